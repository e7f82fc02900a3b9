"""Recovers what was dropped from a custom resource on its way into the cluster.

`kubectl apply` drops a field that has no value, and with `--validate=false` the API server drops a misspelt one.
Either makes a rule match more, with no warning. kubectl's annotation still has the spec as it was written.
"""

import json
from collections.abc import Mapping
from typing import Any

from triage.policy.model import Mode

ANNOTATION = "kubectl.kubernetes.io/last-applied-configuration"


def spec_as_written(obj: Mapping[str, Any]) -> object | None:
    """Return the spec that was applied, if the live one is that spec with some fields dropped."""
    try:
        written, live = json.loads(obj["metadata"]["annotations"][ANNOTATION])["spec"], obj["spec"]
        if live.get("mode") == Mode.ENFORCE and written.get("mode") is None:  # The API server added this default.
            live = {key: value for key, value in live.items() if key != "mode"}
        return written if written != live and _is_part_of(live, written) else None
    except (KeyError, TypeError, AttributeError, ValueError, RecursionError):
        return None


def _is_part_of(live: object, written: object) -> bool:
    if isinstance(live, Mapping) and isinstance(written, Mapping):
        return all(key in written and _is_part_of(value, written[key]) for key, value in live.items())
    if isinstance(live, list) and isinstance(written, list):
        return len(live) == len(written) and all(map(_is_part_of, live, written))
    return live == written

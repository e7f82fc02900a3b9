"""The commands that a notice or a report gives its reader to paste."""

import json
import shlex
from collections.abc import Mapping, Sequence

from triage.text import printable


def explain_command(workload: str, namespace: str, flags: Sequence[str] = ()) -> str:
    """No name can be taken for a flag, or for more than one word."""
    options = ["-n", namespace, *map(printable, flags)]
    words = [*options, "--", workload] if workload.startswith("-") else [workload, *options]
    return shlex.join(["triage", "explain", *words])


def resume_command(resource: str, name: str, namespace: str, patch: Mapping[str, object]) -> str:
    options = ["-n", namespace, *(["--subresource=status"] if "status" in patch else []), "--type=merge"]
    body = json.dumps(patch, separators=(",", ":"))
    return shlex.join(["kubectl", "patch", f"{resource}/{name}", *options, "-p", body])

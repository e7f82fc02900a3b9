"""The commands that a notice or a report gives its reader to paste."""

import shlex
from collections.abc import Sequence

from triage.text import printable


def explain_command(workload: str, namespace: str, flags: Sequence[str] = ()) -> str:
    """No name can be taken for a flag, or for more than one word."""
    options = ["-n", namespace, *map(printable, flags)]
    words = [*options, "--", workload] if workload.startswith("-") else [workload, *options]
    return shlex.join(["triage", "explain", *words])

"""The names that routing labels have in an alert."""

import re

OWN_LABELS = frozenset(
    {"alertname", "severity", "audience", "notice", "namespace", "workload", "result", "cause", "rule", "action"}
)


def label_name(key: str) -> str:
    """Return a name for a Kubernetes label key that every Alertmanager accepts, and that is none of our own."""
    name = re.sub(r"[^A-Za-z0-9_]", "_", key)
    return name if name[:1].isalpha() and name not in OWN_LABELS else f"label_{name}"

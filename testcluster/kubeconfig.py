"""Kubeconfig files with one context."""

import json
from pathlib import Path

from testcluster.api import Json


def write(
    path: Path, name: str, server: str, user: Json, *, ca: Path | None = None, namespace: str | None = None
) -> Path:
    """The file is private to its owner, and replaced in one step, since a running controller may be reading it."""
    cluster = {"server": server} | ({"certificate-authority": str(ca)} if ca else {})
    context = {"cluster": name, "user": name} | ({"namespace": namespace} if namespace else {})
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "contexts": [{"name": name, "context": context}],
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
    }
    draft = path.with_suffix(".draft")
    draft.touch(0o600)
    draft.write_text(json.dumps(config, indent=2))
    return draft.replace(path)

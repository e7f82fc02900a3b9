"""A mutating admission webhook for the Jobs of one namespace."""

import json

from testcluster.webhooks import ALLOWED, encoded, webhook


def mutating_jobs(ns, patch):
    """Apply a JSON patch to every Job that is created in the namespace."""
    response = ALLOWED | {"patchType": "JSONPatch", "patch": encoded(json.dumps(patch).encode())}
    return webhook([ns], "CREATE", "jobs", lambda _request: response)

"""A minimal JobSet CRD, and the objects that the JobSet controller would make. No such controller runs."""

from contextlib import suppress

from testcluster import workloads
from testcluster.api import ApiError, NotFoundError
from tests.e2e.workloads.objects import owned_by

GROUP = "jobset.x-k8s.io"
_NAME = f"jobsets.{GROUP}"
_OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
# What the API conventions, and so the real CRD, ask of a condition.
_CONDITION = {
    "type": "object",
    "required": ["type", "status", "reason", "message", "lastTransitionTime"],
    "properties": {
        "type": {"type": "string"},
        "status": {"type": "string", "enum": ["True", "False", "Unknown"]},
        "reason": {"type": "string", "pattern": "^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$"},
        "message": {"type": "string", "maxLength": 32768},
        "lastTransitionTime": {"type": "string", "format": "date-time"},
        "observedGeneration": {"type": "integer"},
    },
}
_STATUS = {**_OPEN, "properties": {"conditions": {"type": "array", "items": _CONDITION}}}
_VERSION = {
    "name": "v1alpha2",
    "served": True,
    "storage": True,
    "subresources": {"status": {}},
    "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": _OPEN, "status": _STATUS}}},
}


def install_crd(api):
    kind, group, version = "JobSet", GROUP, _VERSION["name"]
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    spec = {"group": group, "scope": "Namespaced", "names": names, "versions": [_VERSION | {"name": version}]}
    crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": spec}
    try:
        api.create({**crd, "metadata": {"name": f"{names['plural']}.{group}"}})
    except ApiError as error:
        if error.status != 409:  # another worker was first
            raise
    path = f"/apis/{group}/{version}/{names['plural']}"
    api.wait_for(f"{kind}s to be served", lambda: api.request("GET", path) and api.path(kind))


def remove_crd(api):
    with suppress(NotFoundError):
        api.delete("CustomResourceDefinition", _NAME)
    api.wait_for("the JobSet CRD to go", lambda: api.find("CustomResourceDefinition", _NAME) is None)


def create(ns, name, status=None, **spec):
    made = ns.create({"apiVersion": f"{GROUP}/v1alpha2", "kind": "JobSet", "metadata": {"name": name}, "spec": spec})
    return ns.patch("JobSet", name, {"status": status}, status=True) if status else made


def add_child(ns, job_set, spec, *, index=0, attempt=0, **job_fields):
    """Create a Job of the replicated job `workers`, and return its name."""
    metadata = job_set["metadata"]
    own = {
        "jobset-name": metadata["name"],
        "jobset-uid": metadata["uid"],
        "replicatedjob-name": "workers",
        "job-index": index,
        "restart-attempt": attempt,
    }
    labels = {f"jobset.sigs.k8s.io/{key}": str(value) for key, value in own.items()}
    name = f"{metadata['name']}-workers-{index}"
    job = workloads.job(name, spec, labels=labels, completionMode="Indexed", completions=1, **job_fields)
    job["metadata"]["labels"] = labels
    ns.create(owned_by(job_set, job))
    return name

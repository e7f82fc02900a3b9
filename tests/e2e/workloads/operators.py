"""Small CRDs with the fields that the shipped kinds use, named and typed as in each operator's source.

The API server drops any other field, so a patch that names a wrong one has no effect. No operator runs.
"""

import json
from dataclasses import dataclass, field

from testcluster.api import ApiError

_INTEGER, _BOOLEAN, _STRING = ({"type": name} for name in ("integer", "boolean", "string"))


def _fields(**properties):
    return {"type": "object", "properties": properties}


_CONDITIONS = _fields(conditions={"type": "array", "items": _fields(type=_STRING, status=_STRING)})
_RUN_POLICY = _fields(runPolicy=_fields(activeDeadlineSeconds=_INTEGER, suspend=_BOOLEAN, cleanPodPolicy=_STRING))


@dataclass(frozen=True)
class Crd:
    group: str
    versions: tuple[str, ...]
    kind: str
    spec: dict = field(default_factory=_fields)
    status: dict = field(default_factory=_fields)

    @property
    def plural(self):
        return f"{self.kind.lower()}s"

    def install(self, api):
        schema = {"openAPIV3Schema": _fields(spec=self.spec, status=self.status)}
        common = {"served": True, "subresources": {"status": {}}, "schema": schema}
        versions = [common | {"name": name, "storage": name == self.versions[0]} for name in self.versions]
        names = {"kind": self.kind, "plural": self.plural}
        crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
        spec = {"group": self.group, "scope": "Namespaced", "names": names, "versions": versions}
        # The API server asks this of the groups under k8s.io, where the Spark operator's is.
        metadata = {"name": f"{self.plural}.{self.group}", "annotations": {"api-approved.kubernetes.io": "unapproved"}}
        try:
            api.create(crd | {"metadata": metadata, "spec": spec})
        except ApiError as error:
            if error.status != 409:  # another worker was first
                raise
        root = f"/apis/{self.group}/{self.versions[0]}"
        api.wait_for(f"{self.plural} to be served", lambda: f'"{self.plural}"'.encode() in api.request("GET", root))


class Custom:
    """One object of such a kind. It goes by its path, since two of the kinds share their name with another."""

    def __init__(self, ns, crd, name, version=None, owner=None, labels=None, **spec):
        crd.install(ns.api)
        version = f"{crd.group}/{version or crd.versions[0]}"
        self._api, folder = ns.api, f"/apis/{version}/namespaces/{ns.name}/{crd.plural}"
        self._path, metadata = f"{folder}/{name}", {"name": name, "labels": labels or {}}
        if owner:
            identity = {key: owner["metadata"][key] for key in ("name", "uid")} | {"controller": True}
            metadata["ownerReferences"] = [identity | {key: owner[key] for key in ("apiVersion", "kind")}]
        self._api.request("POST", folder, {"apiVersion": version, "kind": crd.kind, "metadata": metadata, "spec": spec})

    def get(self):
        return json.loads(self._api.request("GET", self._path))

    def set_status(self, status):
        self._api.request("PATCH", f"{self._path}/status", {"status": status}, None, "application/merge-patch+json")


RAY_CLUSTER = Crd("ray.io", ("v1",), "RayCluster")
RAY_JOB = Crd(
    "ray.io",
    ("v1",),
    "RayJob",
    _fields(
        activeDeadlineSeconds=_INTEGER,
        shutdownAfterJobFinishes=_BOOLEAN,
        ttlSecondsAfterFinished=_INTEGER,
        deletionStrategy=_fields(onFailure=_fields(policy=_STRING)),
        suspend=_BOOLEAN,
    ),
    _fields(jobDeploymentStatus=_STRING),
)
PYTORCH_JOB = Crd("kubeflow.org", ("v1",), "PyTorchJob", _RUN_POLICY, _CONDITIONS)
TF_JOB = Crd("kubeflow.org", ("v1",), "TFJob", _RUN_POLICY, _CONDITIONS)
MPI_JOB = Crd("kubeflow.org", ("v1", "v2beta1"), "MPIJob", _RUN_POLICY, _CONDITIONS)
TRAIN_JOB = Crd("trainer.kubeflow.org", ("v1alpha1",), "TrainJob", _fields(suspend=_BOOLEAN), _CONDITIONS)
SPARK_APPLICATION = Crd(
    "sparkoperator.k8s.io",
    ("v1beta2",),
    "SparkApplication",
    _fields(suspend=_BOOLEAN),
    _fields(applicationState=_fields(state=_STRING)),
)
VOLCANO_JOB = Crd("batch.volcano.sh", ("v1alpha1",), "Job", status=_fields(state=_fields(phase=_STRING)))
QUEUED = Crd("kueue.x-k8s.io", ("v1beta2",), "Workload", _fields(active=_BOOLEAN), _CONDITIONS)
SIMULATION = Crd("example.com", ("v1",), "Simulation", _fields(cancelled=_BOOLEAN), _fields(phase=_STRING))

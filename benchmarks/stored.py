"""Many numbered copies of one Job and its pod, as the real API server stored them."""

import uuid

import msgspec

from benchmarks import samples
from testcluster.api import Json
from testcluster.cluster import Cluster
from testcluster.namespace import Namespace


class Copies:
    def __init__(self, cluster: Cluster) -> None:
        namespace = Namespace.fresh(cluster.api, "sample")
        namespace.create(samples.job("sample"))
        [pod] = namespace.wait_for("the sample's pod", namespace.pods)
        running = {"status": samples.pod_status(samples.RUNNING)}
        pod = namespace.patch("Pod", pod["metadata"]["name"], running, how="strategic", status=True)
        namespace.wait_for("the sample's status", lambda: namespace.get("Job", "sample")["status"].get("ready"))
        self._job, self._pod = namespace.get("Job", "sample"), pod
        cluster.api.delete("Job", "sample", namespace.name)
        namespace.wait_for("the sample's pod to be let go", lambda: not _finalizers(namespace))
        namespace.delete("Pod", pod["metadata"]["name"], grace=0)

    def job(self, number: int, *conditions: str) -> Json:
        status = self._job["status"] | {"conditions": [{"type": type_, "status": "True"} for type_ in conditions]}
        return self._job | {"metadata": self._job["metadata"] | _identity("job", number), "status": status}

    def pod(self, number: int, state: Json = samples.RUNNING, *, in_job: bool = True) -> Json:
        metadata = self._pod["metadata"]
        owners = [metadata["ownerReferences"][0] | _identity("job", number)] if in_job else []
        metadata = metadata | _identity("pod", number) | {"ownerReferences": owners}
        return self._pod | {"metadata": metadata, "status": samples.pod_status(state)}

    def operators_pod(self, number: int) -> Json:
        """A healthy pod whose owner has four."""
        pod = self.pod(number)
        owner = {"apiVersion": "example.com/v1", "kind": "Simulation", "controller": True}
        owners = [owner | _identity("simulation", number - number % 80 + number % 20)]
        return pod | {"metadata": pod["metadata"] | {"ownerReferences": owners}}

    @property
    def pod_size(self) -> int:
        return len(msgspec.json.encode(self.pod(0)))


def _identity(kind: str, number: int) -> Json:
    name = f"{kind}-{number}"
    return {"name": name, "namespace": f"team-{number % 20}", "uid": str(uuid.uuid5(uuid.NAMESPACE_OID, name))}


def _finalizers(namespace: Namespace) -> bool:
    return any(pod["metadata"].get("finalizers") for pod in namespace.pods())

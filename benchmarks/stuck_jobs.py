"""Jobs for the controller to end, with pods from the real Job controller."""

import asyncio
import re

from benchmarks import samples
from benchmarks.load import Load, for_each
from testcluster.api import Json
from testcluster.cluster import Cluster
from testcluster.namespace import Namespace

RULES = [{"match": {"categories": ["ConfigIssue"]}, "action": "FailJob"}]
NO_LIMITS = ("--namespace-budget=0", "--cluster-budget=0", "--requests-per-second=0")


async def jobs_with_pods(
    cluster: Cluster, load: Load, count: int, state: Json = samples.CREATING
) -> tuple[Namespace, list[Json]]:
    """Return once the real Job controller has made each Job's pod, and the cluster has calmed down."""
    namespace = Namespace.fresh(cluster.api, "jobs")
    path = f"/apis/batch/v1/namespaces/{namespace.name}/jobs"
    await for_each(
        range(count), lambda number: load.send("POST", path, samples.job(f"job-{number}", samples.BAD_IMAGE))
    )
    while sum(job["status"].get("active", 0) for job in namespace.list("Job")) < count:  # noqa: ASYNC110  # a poll
        await asyncio.sleep(1 + count / 1000)
    pods = namespace.pods()
    await for_each(pods, lambda pod: load.set_state(namespace.name, pod["metadata"]["name"], state))
    await _until_calm(load)
    return namespace, pods


async def _until_calm(load: Load) -> None:
    before, now = -100.0, await requests_so_far(load, "exempt")
    while now - before > 20:
        await asyncio.sleep(2)
        before, now = now, await requests_so_far(load, "exempt")


async def requests_so_far(load: Load, schema: str = "service-accounts") -> float:
    metrics = (await load.send("GET", "/metrics")).decode()
    counted = re.search(rf'flowcontrol_dispatched_requests_total{{flow_schema="{schema}".*}} (\S+)', metrics)
    return float(counted[1]) if counted else 0.0


def service_account_token(cluster: Cluster) -> str:
    namespace = Namespace.fresh(cluster.api, "controller")
    binding = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": namespace.name},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "namespace": namespace.name, "name": "default"}],
    }
    cluster.api.create(binding)
    return namespace.token()

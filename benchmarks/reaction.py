"""How soon the controller writes after a fault, and how fast it ends thousands of Jobs."""

import asyncio
import re
import statistics
import tempfile
import time
from datetime import datetime
from pathlib import Path

import msgspec

from benchmarks import samples
from benchmarks.load import Load, connected, for_each
from benchmarks.processes import controller, cpu_by_program, write_kubeconfig
from testcluster.api import Json, condition
from testcluster.cluster import Cluster
from testcluster.namespace import Namespace

RULES = [{"match": {"categories": ["ConfigIssue"]}, "action": "FailJob"}]
NO_LIMITS = ("--namespace-budget=0", "--cluster-budget=0", "--requests-per-second=0")


async def latency(cluster: Cluster, load: Load, faults: int) -> None:
    """From the answer to the write that shows the fault, until a watch brings the controller's write."""
    cases = (
        ("a diagnosis", samples.NO_SECRET, "/api/v1/namespaces/{}/pods", "podtriage.io/Diagnosed"),
        ("an ending, with its last look", samples.BAD_NAME, "/apis/batch/v1/namespaces/{}/jobs", "FailureTarget"),
    )
    for title, state, path, written in cases:
        namespace, pods = await _jobs_with_pods(cluster, load, faults)
        delays = []
        async with controller(cluster.kubeconfig, RULES, *NO_LIMITS):
            version = msgspec.json.decode(await load.send("GET", path.format(namespace.name) + "?limit=1"))
            changes = load.watch(path.format(namespace.name), version["metadata"]["resourceVersion"])
            for pod in pods:
                await load.set_state(namespace.name, pod["metadata"]["name"], state)
                began = time.monotonic()
                uids = pod["metadata"]["uid"], pod["metadata"]["ownerReferences"][0]["uid"]
                async for obj in changes:
                    if obj["metadata"]["uid"] in uids and condition(obj, written):
                        break
                delays.append((time.monotonic() - began) * 1000)
                await asyncio.sleep(0.05)
        cuts = statistics.quantiles(delays, n=100, method="inclusive")
        print(f"Fault to first write, {title}, {faults} times: p50 {cuts[49]:.0f} ms, p99 {cuts[98]:.0f} ms")


async def mass_ending(cluster: Cluster, load: Load, count: int) -> None:
    """Both clients act as a service account, so that the API server's fairness applies to them, and counts them."""
    token = _service_account_token(cluster)
    crowd, pods = await _jobs_with_pods(cluster, load, count, samples.BAD_NAME)
    other, [lone] = await _jobs_with_pods(cluster, load, 1)
    with tempfile.TemporaryDirectory() as folder:
        kubeconfig = write_kubeconfig(Path(folder, "kubeconfig"), cluster.server, token, cluster.ca)
        requests = await _requests(load)
        flags = (*NO_LIMITS, f"--namespace={crowd.name}", f"--namespace={other.name}")
        async with controller(kubeconfig, RULES, *flags) as process:
            cpu = cpu_by_program()
            await process.until(lambda: process.count("ended") > count // 10)
            await load.set_state(other.name, lone["metadata"]["name"], samples.BAD_NAME)
            faulted = time.time()
            await process.until(lambda: process.count("ended") > count)
            profiles = {"the controller": cpu_by_program() - cpu}
            ended = {
                line["pod"]: datetime.fromisoformat(line["timestamp"]).timestamp() for line in process.logs("ended")
            }
            began = datetime.fromisoformat(process.logs("watching")[0]["timestamp"]).timestamp()
            peak = process.peak_mib
        requests = await _requests(load) - requests
    ours = count / (max(ended.values()) - began)
    waited = ended[lone["metadata"]["name"]] - faulted
    ahead = sum(when > faulted + waited for when in ended.values())
    example = crowd.get("Job", pods[0]["metadata"]["ownerReferences"][0]["name"])

    crowd, pods = await _jobs_with_pods(cluster, load, count, samples.BAD_NAME)
    async with connected(cluster, token) as bare:
        began, cpu = time.time(), cpu_by_program()
        await for_each(pods, lambda pod: _same_writes(bare, pod, example))
        theirs = count / (time.time() - began)
        profiles["the bare client"] = cpu_by_program() - cpu
    print(f"{count:,} Jobs stuck at once: {ours:.0f} ended a second, {ours / theirs:.0%} of a bare client's rate")
    print(f"  {requests / (count + 1):.2f} requests per Job, lists and watches included; peak {peak:.0f} MiB")
    print(f"  another namespace's Job was ended after {waited:.2f} s, ahead of {ahead:,} of them")
    for title, spent in profiles.items():
        shares = ", ".join(f"{program} {total / count:.1f}" for program, total in spent.most_common(5))
        print(f"  ms of CPU per Job with {title}: {shares}")


async def _same_writes(bare: Load, pod: Json, example: Json) -> None:
    namespace, owner = pod["metadata"]["namespace"], pod["metadata"]["ownerReferences"][0]
    conditions = [condition(example, "podtriage.io/Verdict"), failure := condition(example, "FailureTarget") or {}]
    patch = {"metadata": {"annotations": example["metadata"]["annotations"]}, "status": {"conditions": conditions}}
    await bare.send("PATCH", f"/apis/batch/v1/namespaces/{namespace}/jobs/{owner['name']}/status", patch)
    event = samples.event({"metadata": owner | {"namespace": namespace}}, "ended", failure["message"])
    event["involvedObject"]["kind"] = "Job"
    await bare.send("POST", f"/api/v1/namespaces/{namespace}/events", event)


async def _jobs_with_pods(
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
    before, now = -100.0, await _requests(load, "exempt")
    while now - before > 20:
        await asyncio.sleep(2)
        before, now = now, await _requests(load, "exempt")
    return namespace, pods


async def _requests(load: Load, schema: str = "service-accounts") -> float:
    metrics = (await load.send("GET", "/metrics")).decode()
    counted = re.search(rf'flowcontrol_dispatched_requests_total{{flow_schema="{schema}".*}} (\S+)', metrics)
    return float(counted[1]) if counted else 0.0


def _service_account_token(cluster: Cluster) -> str:
    namespace = Namespace.fresh(cluster.api, "controller")
    binding = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": namespace.name},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "namespace": namespace.name, "name": "default"}],
    }
    cluster.api.create(binding)
    path = cluster.api.path("ServiceAccount", "default", namespace.name) + "/token"
    return str(msgspec.json.decode(cluster.api.request("POST", path, {"spec": {}}))["status"]["token"])

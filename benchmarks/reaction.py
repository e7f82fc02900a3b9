"""How soon the controller writes after a fault."""

import asyncio
import statistics
import time

import msgspec

from benchmarks import samples
from benchmarks.load import Load
from benchmarks.processes import controller
from benchmarks.stuck_jobs import NO_LIMITS, RULES, jobs_with_pods
from testcluster.api import condition
from testcluster.cluster import Cluster


async def latency(cluster: Cluster, load: Load, faults: int) -> None:
    """From the answer to the write that shows the fault, until a watch brings the controller's write."""
    cases = (
        ("a diagnosis", samples.NO_SECRET, "/api/v1/namespaces/{}/pods", "podtriage.io/Diagnosed"),
        ("an ending, with its last look", samples.BAD_NAME, "/apis/batch/v1/namespaces/{}/jobs", "FailureTarget"),
    )
    for title, state, path, written in cases:
        namespace, pods = await jobs_with_pods(cluster, load, faults)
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

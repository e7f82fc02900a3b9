"""How fast the controller ends thousands of Jobs, beside a bare client that makes the same writes."""

import json
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from benchmarks import samples
from benchmarks.load import Load, connected, for_each
from benchmarks.processes import controller, cpu_by_program
from benchmarks.stuck_jobs import NO_LIMITS, RULES, jobs_with_pods, requests_so_far, service_account_token
from testcluster import kubeconfig
from testcluster.api import Json, condition
from testcluster.cluster import Cluster

_NO_RECORDS = "--record-retention=0"


@dataclass(frozen=True)
class _Pass:
    """One client's go at a crowd of Jobs."""

    seconds: float
    cpu: Counter[str]  # milliseconds, by program


async def mass_ending(cluster: Cluster, load: Load, count: int) -> None:
    """All clients act as a service account, so that the API server's fairness applies to them, and counts them."""
    token = service_account_token(cluster)
    print(f"{count:,} Jobs stuck at once:")
    ours, example = await _by_the_controller(cluster, load, token, count)
    passes = {
        "the controller": ours,
        "the controller with no records": (await _by_the_controller(cluster, load, token, count, _NO_RECORDS))[0],
        "a bare client": await _by_a_bare_client(cluster, load, token, count, example, looks=False),
        "one that reads each pod first": await _by_a_bare_client(cluster, load, token, count, example, looks=True),
    }
    for title, each in passes.items():
        ratio = "" if each is ours else f", of which the controller reaches {each.seconds / ours.seconds:.0%}"
        shares = ", ".join(f"{program} {total / count:.1f}" for program, total in each.cpu.most_common(4))
        print(f"  {title}: {count / each.seconds:.0f} a second{ratio}\n    ms of CPU per Job: {shares}")


async def _by_the_controller(cluster: Cluster, load: Load, token: str, count: int, *more: str) -> tuple[_Pass, Json]:
    """Also return one of the Jobs that it ended."""
    crowd, pods = await jobs_with_pods(cluster, load, count, samples.BAD_NAME)
    other, [lone] = await jobs_with_pods(cluster, load, 1)
    with tempfile.TemporaryDirectory() as folder:
        config = kubeconfig.write(Path(folder, "config"), "bench", cluster.server, {"token": token}, ca=cluster.ca)
        requests = await requests_so_far(load)
        flags = (*NO_LIMITS, *more, f"--namespace={crowd.name}", f"--namespace={other.name}")
        async with controller(config, RULES, *flags) as process:
            cpu = cpu_by_program()
            await process.until(lambda: process.count("ended") > count // 10)
            await load.set_state(other.name, lone["metadata"]["name"], samples.BAD_NAME)
            faulted = time.time()
            await process.until(lambda: process.count("ended") > count)
            cpu = cpu_by_program() - cpu
            ended = {
                line["pod"]: datetime.fromisoformat(line["timestamp"]).timestamp() for line in process.logs("ended")
            }
            began = datetime.fromisoformat(process.logs("watching")[0]["timestamp"]).timestamp()
            peak = process.peak_mib
            await process.stop()  # it writes the last sums before it exits
        requests = await requests_so_far(load) - requests
    waited = ended[lone["metadata"]["name"]] - faulted
    ahead = sum(when > faulted + waited for when in ended.values())
    print(f"  {requests / (count + 1):.2f} requests per Job, lists and watches included; peak {peak:.0f} MiB")
    print(f"  another namespace's Job was ended after {waited:.2f} s, ahead of {ahead:,} of them")
    specs = [each["spec"] for each in crowd.list("TriageRecord")]
    left_out = sum(row["count"] for spec in specs for row in spec.get("leftOut", ()))
    print(f"  {len(specs)} records of {len(json.dumps(specs)) / 1024:.0f} KiB in all, which sum up {left_out:,} more")
    example = crowd.get("Job", pods[0]["metadata"]["ownerReferences"][0]["name"])
    return _Pass(max(ended.values()) - began, cpu), example


async def _by_a_bare_client(
    cluster: Cluster, load: Load, token: str, count: int, example: Json, *, looks: bool
) -> _Pass:
    crowd, pods = await jobs_with_pods(cluster, load, count, samples.BAD_NAME)
    async with connected(cluster, token) as bare:

        async def end(pod: Json) -> None:
            if looks:
                await bare.send("GET", f"/api/v1/namespaces/{crowd.name}/pods/{pod['metadata']['name']}")
            await _same_writes(bare, pod, example)

        began, cpu = time.time(), cpu_by_program()
        await for_each(pods, end)
        return _Pass(time.time() - began, cpu_by_program() - cpu)


async def _same_writes(bare: Load, pod: Json, example: Json) -> None:
    namespace, owner = pod["metadata"]["namespace"], pod["metadata"]["ownerReferences"][0]
    conditions = [condition(example, "podtriage.io/Verdict"), failure := condition(example, "FailureTarget") or {}]
    patch = {"metadata": {"annotations": example["metadata"]["annotations"]}, "status": {"conditions": conditions}}
    await bare.send("PATCH", f"/apis/batch/v1/namespaces/{namespace}/jobs/{owner['name']}/status", patch)
    event = samples.event({"metadata": owner | {"namespace": namespace}}, "ended", failure["message"])
    event["involvedObject"]["kind"] = "Job"
    await bare.send("POST", f"/api/v1/namespaces/{namespace}/events", event)

"""How long one namespace's ending takes beside a namespace that does its worst, and what failed pods cost."""

import asyncio
import itertools
import statistics
import tempfile
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from pathlib import Path

from benchmarks import samples
from benchmarks.load import Load, for_each
from benchmarks.processes import Process, controller
from benchmarks.stuck_jobs import RULES, jobs_with_pods, service_account_token
from testcluster import kubeconfig
from testcluster.api import Json
from testcluster.cluster import Cluster
from testcluster.namespace import Namespace
from testcluster.webhooks import TOO_MANY_REQUESTS, obstructing

_ENDINGS = 5  # beside each hostile namespace
_CPU_SECONDS = 60
_ON_EXIT = {"match": {"exitCodes": {"operator": "In", "values": [1]}}, "action": "FailJob"}


async def beside_each(cluster: Cluster, load: Load, pods: int) -> None:
    """The controller acts as a service account, with the default budgets and request limit."""
    with tempfile.TemporaryDirectory() as folder:
        user = {"token": service_account_token(cluster)}
        config = kubeconfig.write(Path(folder, "config"), "bench", cluster.server, user, ca=cluster.ca)
        bench = _Bench(cluster, load, config)
        print(f"Another namespace's ending, {_ENDINGS} times each (target: under 2 s), beside")
        async with bench.controller([]) as process:
            await bench.report("nothing", process)
        await _webhooks(bench)
        await _annotations(bench, pods)
        await _extreme_time(bench)
        await _failed_pods(bench, pods)


class _Bench:
    """Has the other namespace, with Jobs that are yet to get a fault."""

    _other: Namespace
    _pods: list[Json]

    def __init__(self, cluster: Cluster, load: Load, config: Path) -> None:
        self.cluster, self.load, self._config = cluster, load, config

    @asynccontextmanager
    async def controller(self, teams: Sequence[Namespace], *rules: Json) -> AsyncIterator[Process]:
        """The other namespace is new each time, or the controller would also be checking its earlier endings."""
        self._other, self._pods = await jobs_with_pods(self.cluster, self.load, _ENDINGS)
        flags = (f"--namespace={each.name}" for each in (self._other, *teams))
        async with controller(self._config, [*RULES, *rules], *flags) as process:
            yield process

    async def team(self, count: int, state: Json, metadata: Json | None = None) -> Namespace:
        team = Namespace.fresh(self.cluster.api, "team")
        await for_each(range(count), lambda number: self.add_pod(team, f"pod-{number}", state, metadata))
        return team

    async def add_pod(self, team: Namespace, name: str, state: Json, metadata: Json | None = None) -> None:
        pod = samples.pod(name)
        pod["metadata"] |= metadata or {}
        await self.load.send("POST", f"/api/v1/namespaces/{team.name}/pods", pod)
        await self.load.set_state(team.name, name, state)

    async def report(self, beside: str, process: Process) -> None:
        delays = [await self._ending(process) for _ in range(_ENDINGS)]
        print(f"  {beside}: median {statistics.median(delays):.2f} s, longest {max(delays):.2f} s")

    async def _ending(self, process: Process) -> float:
        """From sending the write that shows the fault until the controller has written the verdict."""
        name, began = self._pods.pop()["metadata"]["name"], time.time()
        await self.load.set_state(self._other.name, name, samples.BAD_NAME)

        def ended() -> list[Json]:
            return [line for line in process.logs("ended") if line["pod"] == name]

        await process.until(ended)
        return datetime.fromisoformat(ended()[0]["timestamp"]).timestamp() - began


async def _webhooks(bench: _Bench) -> None:
    stuck = [await bench.team(40, samples.NO_SECRET) for _ in range(4)]
    doomed, _ = await jobs_with_pods(bench.cluster, bench.load, 40, samples.BAD_NAME)
    cases = (
        ("a webhook that hangs on pods/status", stuck[:1], "pods/status", None),
        ("the same in four namespaces", stuck, "pods/status", None),
        ("a webhook that answers 429", stuck[:1], "pods/status", TOO_MANY_REQUESTS),
        ("a webhook that hangs on jobs/status", [doomed], "jobs/status", None),
        ("a webhook that hangs on Events", [doomed], "events", None),
    )
    for title, teams, resource, response in cases:
        with obstructing(teams, resource, response) as writes:
            async with bench.controller(teams) as process:
                await process.until(lambda: len(writes) >= (1 if response else 16))  # noqa: B023  # it is used at once
                await bench.report(title, process)
                began = time.monotonic()
                status = await process.stop()
                print(f"    SIGTERM: status {status} after {time.monotonic() - began:.1f} s")


async def _annotations(bench: _Bench, pods: int) -> None:
    keys = (f"abort-on-exit-codes.podtriage.io/{name}" for name in ("main", "helper", "proxy"))
    team = await bench.team(pods, samples.CRASHED, {"annotations": dict.fromkeys(keys, "forty-two")})
    async with bench.controller([team]) as process:
        await bench.report(f"{pods:,} failed pods with three unreadable abort annotations each", process)
        await process.until_idle()
    print(f"    {len(team.events(reason='TriageInvalidAnnotation'))} Events")


async def _extreme_time(bench: _Bench) -> None:
    team = await bench.team(1, samples.NO_SECRET)
    async with bench.controller([team]) as process:
        await process.until(lambda: process.count("diagnosed"))
    condition = {"type": "podtriage.io/Diagnosed", "lastTransitionTime": "9999-12-31T23:59:59Z"}
    team.patch("Pod", "pod-0", {"status": {"conditions": [condition]}}, how="strategic", status=True)
    async with bench.controller([team]) as process:
        await bench.report("a Diagnosed condition of the year 9999", process)


async def _failed_pods(bench: _Bench, pods: int) -> None:
    team, [first] = await jobs_with_pods(bench.cluster, bench.load, 1)
    team.patch("Job", "job-0", {"spec": {"backoffLimit": 10**6}})
    # The Job controller takes these for the Job's own, and counts those that have its finalizer.
    of_job = {key: first["metadata"][key] for key in ("labels", "ownerReferences")}
    await for_each(range(pods), lambda number: bench.add_pod(team, f"pod-{number}", samples.CRASHED, of_job))
    async with bench.controller([team]) as process, _failing(bench, team, of_job):
        await bench.report(f"{pods:,} failed pods of a Job that fails again every second", process)
        await _report_cpu(process, team)
    with obstructing([team], "jobs/status", {"allowed": False}):
        async with bench.controller([team], _ON_EXIT) as process:
            await bench.report("the same pods with a rule to end their Job, which a webhook refuses", process)
            await _report_cpu(process, team)


async def _report_cpu(process: Process, team: Namespace) -> None:
    with suppress(TimeoutError):  # the first look at each pod is not counted
        await asyncio.wait_for(process.until_idle(), 10)
    failed, cpu, began = team.get("Job", "job-0")["status"].get("failed", 0), process.cpu_seconds, time.monotonic()
    await asyncio.sleep(_CPU_SECONDS)
    share = (process.cpu_seconds - cpu) / (time.monotonic() - began)
    more = team.get("Job", "job-0")["status"].get("failed", 0) - failed
    print(
        f"    {share:.1%} of a core (target: under 2%) over {_CPU_SECONDS} s, in which the Job counted {more} failures"
    )


@asynccontextmanager
async def _failing(bench: _Bench, team: Namespace, of_job: Json) -> AsyncIterator[None]:
    async def fail() -> None:
        counted = of_job | {"finalizers": ["batch.kubernetes.io/job-tracking"]}
        for number in itertools.count():
            await asyncio.gather(bench.add_pod(team, f"new-{number}", samples.CRASHED, counted), asyncio.sleep(1))

    async with asyncio.TaskGroup() as tasks:
        failing = tasks.create_task(fail())
        yield
        failing.cancel()

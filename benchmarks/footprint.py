"""Memory and CPU on a real API server full of healthy pods."""

from contextlib import AsyncExitStack

from benchmarks import samples
from benchmarks.load import Load, for_each
from benchmarks.processes import Process, contender, controller, started
from testcluster.cluster import Cluster
from testcluster.namespace import Namespace

RULES = [{"match": {"categories": ["ConfigIssue"]}, "action": "FailJob"}]
_NAMESPACES = 20


class HealthyPods:
    def __init__(self, cluster: Cluster, load: Load) -> None:
        self.count = 0
        self._cluster, self._load = cluster, load
        self._namespaces = [Namespace.fresh(cluster.api, "team").name for _ in range(_NAMESPACES)]

    async def grow_to(self, count: int) -> None:
        async def add(number: int) -> None:
            namespace = self._namespaces[number % _NAMESPACES]
            await self._load.send("POST", f"/api/v1/namespaces/{namespace}/pods", samples.pod(f"pod-{number}"))
            await self._load.set_state(namespace, f"pod-{number}", samples.RUNNING)

        await for_each(range(self.count, count), add)
        self.count = max(self.count, count)

    async def memory(self) -> None:
        async with controller(self._cluster.kubeconfig, RULES) as process:
            print(f"{self.count:,} healthy pods: peak {process.peak_mib:.0f} MiB, {process.cpu_seconds:.1f} s of CPU")

    async def compare(self, updates: int) -> None:
        """Each syncs alone. Then all three watch the same updates."""
        size = len(await self._load.send("GET", f"/api/v1/namespaces/{self._namespaces[0]}/pods/pod-0"))
        async with AsyncExitStack() as stack:
            running = {"pod-triage": await stack.enter_async_context(controller(self._cluster.kubeconfig, RULES))}
            synced = {"pod-triage": running["pod-triage"].cpu_seconds}
            for name, module in (("stock Watch", "stock"), ("kopf", "with_kopf")):
                running[name] = await stack.enter_async_context(started(contender(module), self._cluster.kubeconfig))
                await _until_seen(running[name], self.count)
                synced[name] = running[name].cpu_seconds

            before = {name: process.cpu_seconds for name, process in running.items()}
            await for_each(range(updates), self._update)
            for name in ("stock Watch", "kopf"):
                await _until_seen(running[name], self.count + updates)
            await running["pod-triage"].until_idle()
            rows = {
                name: (process.peak_mib, synced[name], (process.cpu_seconds - before[name]) / updates * 1e6)
                for name, process in running.items()
            }
        print(f"{self.count:,} running pods of {size / 1000:.1f} KB, then {updates:,} status updates:")
        for name, (memory, sync, update) in rows.items():
            print(f"  {name:12} peak {memory:5.0f} MiB, sync {sync:5.1f} s of CPU, {update:5.0f} us per update")
        ratios = (ours / stock for ours, stock in zip(rows["pod-triage"], rows["stock Watch"], strict=True))
        print("  against the stock Watch: memory {:.3f}x, sync {:.3f}x, update {:.3f}x".format(*ratios))

    async def _update(self, number: int) -> None:
        state = {"running": {"startedAt": "2026-01-01T00:00:06Z"}}
        await self._load.set_state(self._namespaces[number % _NAMESPACES], f"pod-{number}", state)


async def _until_seen(process: Process, count: int) -> None:
    await process.until(lambda: str(count // 100 * 100) in process.lines())

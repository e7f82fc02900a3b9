"""What the watch has told us of the nodes, and which tracked pods a change to them bears on."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache

from triage.diagnosis.fit import fit_of
from triage.diagnosis.needs import Needs, needs_of
from triage.diagnosis.starting_nodes import STARTS_WITHIN
from triage.objects import Node, Pod
from triage.workloads import CompactNode, NodeIndex, WatchedNodes, compact_node


class NodeStore:
    """A change of a node's Ready status or taints wakes its pods at once. Others count from the next `publish`."""

    def __init__(self, wake: Callable[[str], None]) -> None:
        self.is_current: Callable[[], bool] = lambda: False  # whoever watches the nodes sets this
        self.needs_publishing = asyncio.Event()
        self.needs_judging = asyncio.Event()  # which nodes are suspect may have changed
        self.needs_quarantine_check = asyncio.Event()
        self.names: dict[str, str] = {}  # by key
        self._wake = wake
        self.by_name: dict[str, CompactNode] = {}
        self._index, self._has_changed = NodeIndex(()), False
        self._pods_on: dict[str, set[str]] = defaultdict(set)  # by the node's name
        self._unplaced: dict[str, tuple[Needs, datetime]] = {}  # by key, with when the pod was created
        self._planned_without: set[str] = set()  # the pods that were planned while the watch was not current

    def pods_on(self, name: str) -> list[str]:
        """The keys of those that are tracked."""
        return sorted(self._pods_on.get(name, ()))

    def wake_pods_on(self, name: str) -> None:
        for key in self.pods_on(name):
            self._wake(key)

    def view_for(self, key: str) -> WatchedNodes | None:
        """None while the watch is not current. The pod is then woken once it is."""
        if self.is_current():
            return WatchedNodes(self.by_name, self._index)
        self._planned_without.add(key)
        self.needs_publishing.set()
        return None

    def put(self, node: Node, watched: bool) -> None:
        before, after = self.by_name.get(node.metadata.name), compact_node(node)
        if before == after and node.key in self.names:
            return
        self.names[node.key], self.by_name[after.name] = after.name, after
        self._note_change(after.name, wakes_pods=before is None or _bearing_on_pods(before) != _bearing_on_pods(after))
        if before is None:
            self.needs_judging.set()
        if after.quarantine or (before and before.quarantine):
            self.needs_quarantine_check.set()

    def delete(self, key: str) -> None:
        # A list can bring a new node of the same name before it shows that the old one is gone.
        if (name := self.names.pop(key, None)) and name not in self.names.values():
            del self.by_name[name]
            self._note_change(name, wakes_pods=True)
            self.needs_judging.set()

    def track(self, key: str, pod: Pod) -> None:
        if pod.spec.node_name:
            self._pods_on[pod.spec.node_name].add(key)
        if pod.active and (needs := needs_of(pod)):
            self._unplaced[key] = _first_of(needs), pod.created
        else:
            self._unplaced.pop(key, None)

    def forget(self, pod: Pod) -> None:
        self._planned_without.discard(pod.key)
        self._unplaced.pop(pod.key, None)
        if on_node := self._pods_on.get(pod.spec.node_name):
            on_node.discard(pod.key)
            if not on_node:
                del self._pods_on[pod.spec.node_name]

    async def publish(self) -> None:
        """Index the nodes anew, and wake the pods whose plans may change. Only for while the watch is current."""
        self.needs_publishing.clear()
        waiting, self._planned_without = self._planned_without, set()
        for key in sorted(waiting):
            self._wake(key)
        if self._has_changed:
            before, self._index, self._has_changed = self._index, NodeIndex(self.by_name.values()), False
            await self._wake_if_fit_differs(before, self._index)

    async def _wake_if_fit_differs(self, before: NodeIndex, after: NodeIndex) -> None:
        now, alike = datetime.now(UTC), defaultdict(list)
        for key, (needs, created) in self._unplaced.items():
            alike[needs, max(created, now - STARTS_WITHIN)].append(key)  # an earlier time makes no difference
        for (needs, created), keys in alike.items():
            if fit_of(needs, created, before, now) != fit_of(needs, created, after, now):
                for key in keys:
                    self._wake(key)
            await asyncio.sleep(0)  # thousands of different pods must not starve the watches

    def _note_change(self, name: str, *, wakes_pods: bool) -> None:
        self._has_changed = True
        self.needs_publishing.set()
        if wakes_pods:
            self.wake_pods_on(name)


@lru_cache(maxsize=256)
def _first_of(needs: Needs) -> Needs:
    return needs


def _bearing_on_pods(node: CompactNode) -> tuple[object, ...]:
    return node.ready, node.ready_changed, node.taints, node.cordoned

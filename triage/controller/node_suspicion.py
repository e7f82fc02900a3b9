"""Keeps the store's suspect nodes in step with the failures, and passes each change on."""

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

import structlog

from triage.controller.key_states import KeyStates
from triage.controller.store import Store
from triage.controller.tasks import wait_until
from triage.objects.node import Suspicion
from triage.plan.suspect_nodes import Suspect, SuspectNodes

# The failures are judged again as soon as they change, unless that would take over a twentieth of the time.
_SHORTEST_PAUSE, _LONGEST_PAUSE, _PAUSE_FACTOR = 0.1, 10.0, 20

log = structlog.get_logger()


@dataclass(slots=True)
class NodeSuspicion:
    """A standby runs this too, so that it remembers the failures of pods that have gone when it comes to lead."""

    store: Store
    states: KeyStates
    republish: Callable[[str], None]  # hears each namespace whose TriageScope has changed
    on_update: Callable[[Mapping[str, Suspect]], None]  # hears the confirmed suspects
    confirmed: Mapping[str, Suspect] = field(default_factory=dict)
    _judge: SuspectNodes = field(default_factory=SuspectNodes)

    async def run(self) -> None:
        store = self.store
        while True:
            began = time.monotonic()
            now = self.update()
            times = store.node_failures.next_expiry(), self._judge.next_change(now)
            await asyncio.sleep(min(max(_PAUSE_FACTOR * (time.monotonic() - began), _SHORTEST_PAUSE), _LONGEST_PAUSE))
            await wait_until(store.nodes.needs_judging, min(filter(None, times), default=None))

    def update(self) -> datetime:
        """Return the time as of which the nodes were judged."""
        store, now = self.store, datetime.now(UTC)
        store.nodes.needs_judging.clear()
        known = store.nodes.by_name  # it is empty where nodes cannot be watched
        failures = (each for each in store.node_failures.current(now) if each.node in known or not known)
        self._judge.update(failures, len(known), now, store.node_failures.recoveries(now))
        before, after = store.suspects, self._judge.suspects
        store.set_suspects(after)
        for node in before.keys() - after.keys():
            self.states.restore_sightings(store.nodes.pods_on(node))
        for node in sorted(before.keys() ^ after.keys()):
            store.nodes.wake_pods_on(node)
        for namespace in sorted({namespace for namespace, _ in _published(before) ^ _published(after)}):
            self.republish(namespace)
        self._confirm({node: each for node, each in after.items() if now >= each.confirmed_at})
        return now

    def _confirm(self, confirmed: Mapping[str, Suspect]) -> None:
        for node in sorted(confirmed.keys() - self.confirmed.keys()):
            suspicion = confirmed[node].suspicion
            log.warning("node is suspect", node=node, cause=suspicion.cause, workloads=suspicion.workloads)
        for node in sorted(self.confirmed.keys() - confirmed.keys()):
            log.info("node is no longer suspect", node=node)
        self.confirmed = confirmed
        self.on_update(confirmed)


def _published(suspects: Mapping[str, Suspect]) -> set[tuple[str, Suspicion]]:
    return {(namespace, each.suspicion) for each in suspects.values() for namespace in each.namespaces}

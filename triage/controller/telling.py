"""Puts together all that tells of workloads, from the Event to the record and the message, and runs its tasks."""

import asyncio
from collections.abc import Mapping
from functools import partial

from triage.actions.gate import Gate
from triage.controller.follow_ups import FollowUps
from triage.controller.missed_endings import MissedEndings
from triage.controller.promises import Promises
from triage.controller.queue import WorkQueue
from triage.controller.recorder import Recorder
from triage.controller.recoveries import Recoveries
from triage.controller.settings import Settings
from triage.controller.store import Store
from triage.controller.tasks import vital
from triage.kube.reader import Reader
from triage.notices.episodes import Episodes
from triage.notices.event_sink import EventSink
from triage.notices.messenger import Messenger
from triage.notices.node_events import NodeEvents
from triage.notices.notifier import Notifier
from triage.notices.outside.destinations import Destinations
from triage.notices.records.requests import RecordRequests
from triage.notices.stuck_pods import StuckPods
from triage.notices.telemetry_sink import TelemetrySink
from triage.plan.suspect_nodes import Suspect
from triage.telemetry.metrics import Metrics


class Telling:
    def __init__(self, reader: Reader, store: Store, gate: Gate, metrics: Metrics, settings: Settings) -> None:
        client, guard = gate.client, gate.check_may_write
        options, faults = settings.notice_options, WorkQueue(per_namespace=1)
        self._destinations, events = Destinations(options, metrics), EventSink(client, guard)
        self._messenger = messenger = Messenger(self._destinations.put, options.routing_labels, store.namespaces)
        self._recorder = Recorder(RecordRequests(client, guard), settings, messenger, metrics, gate.leading)
        self.stuck_pods, self.promises, self.telemetry = StuckPods(), Promises(), TelemetrySink(metrics)
        self.episodes = Episodes(self.stuck_pods, messenger, self._recorder.save, faults.add)
        self.notifier = Notifier(events, self.telemetry, self.episodes, dry_run=settings.dry_run)
        self.missed_endings = MissedEndings(reader, self.notifier, lambda: gate.leading() and not settings.dry_run)
        recoveries = Recoveries(gate, self.promises, events, messenger)
        self._follow_ups = FollowUps(faults, self.episodes, store, gate, self.notifier, messenger, recoveries)
        self._gate, self._node_events = gate, NodeEvents(client, guard)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            record = partial(self._recorder.run, self.episodes.adopt)
            for run in (self._destinations.run, self._follow_ups.run, self.missed_endings.run, record):
                tasks.create_task(vital(run))
            tasks.create_task(vital(self._node_events.run))

    def tell_of_nodes(self, confirmed: Mapping[str, Suspect]) -> None:
        suspects = confirmed if self._gate.leading() and not self._gate.dry_run else {}
        self._node_events.put(suspects)
        self.episodes.set_suspicions({node: each.suspicion for node, each in suspects.items()})

    async def flush(self) -> None:
        self._messenger.release()
        await self._recorder.flush()
        await self._destinations.flush()

    def on_leadership(self) -> None:
        self._recorder.on_leadership()
        self._node_events.on_leadership()
        self.episodes.follow_up_all()
        self.missed_endings.wake()

    def forget_namespace(self, name: str) -> None:
        self._recorder.forget_namespace(name)

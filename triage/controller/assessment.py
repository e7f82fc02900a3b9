"""Diagnoses a record, asks the policies, and keeps the clocks, gauges and breaker in step with the answer."""

from collections.abc import Hashable
from datetime import datetime
from functools import lru_cache
from typing import TypeVar, cast

from msgspec.structs import replace

from triage.actions.breaker import sightings
from triage.actions.gate import Gate
from triage.actions.verdict import standing_verdict
from triage.controller.store import Record, Store
from triage.diagnosis.causes import Category
from triage.diagnosis.diagnose import diagnose
from triage.diagnosis.episodes import with_clocks
from triage.diagnosis.model import Diagnosis, Snapshot
from triage.objects import Job, Pod
from triage.policy.decide import Ruling, decide
from triage.policy.library import Library, Scope
from triage.telemetry.metrics import Metrics, Stuck

T = TypeVar("T", bound=Hashable)

_WAITS_BY_DESIGN = ("Gated", "Queued")


class Assessor:
    def __init__(self, store: Store, library: Library, gate: Gate, metrics: Metrics, started: datetime) -> None:
        self._store, self._library, self._gate, self._metrics = store, library, gate, metrics
        self.started = started

    def scope(self, snapshot: Snapshot) -> Scope:
        return self._library.scope(snapshot.namespace, snapshot.namespace_labels)

    def rulings(self, record: Record, snapshot: Snapshot, now: datetime) -> list[Ruling]:
        """Leaves the record as it is, so it serves the last look too."""
        diagnoses = [] if standing_verdict(snapshot.subject) else diagnose(snapshot, now)
        if not diagnoses:
            return []
        diagnoses = with_clocks(diagnoses, snapshot.subject, record.clocks, now)
        if job := snapshot.job:
            diagnoses = [
                replace(each, since=self._store.job_clock(job, each.episode, each.since)) if each.by_new_pod else each
                for each in diagnoses
            ]
        scope = self.scope(snapshot)
        rulings = (decide(scope, snapshot, each) for each in diagnoses)
        return [ruling for ruling in rulings if ruling.counts]

    def assess(self, record: Record, snapshot: Snapshot, now: datetime) -> list[Ruling]:
        rulings = self.rulings(record, snapshot, now)
        diagnoses = [ruling.diagnosis for ruling in rulings]
        self._count(record, snapshot, diagnoses, now)
        record.clocks = {_shared(each.episode): each.since for each in diagnoses}
        record.counted = _shared(tuple(f"{each.episode}/{each.cause}" for each in diagnoses))
        subject = snapshot.subject
        self._publish(record, subject, [] if subject.finished or subject.deleting else rulings)
        if record.would_end and not diagnoses and _has_recovered(snapshot):
            for rule, cause in record.would_end if self._gate.leading() else ():
                self._metrics.count(self._metrics.recovered, snapshot.namespace, rule, cause)
            record.would_end = ()
        return rulings

    def withdraw(self, record: Record) -> None:
        self._publish(record, record.subject, [])

    def _count(self, record: Record, snapshot: Snapshot, diagnoses: list[Diagnosis], now: datetime) -> None:
        for each in diagnoses:
            if f"{each.episode}/{each.cause}" in record.counted or not self._gate.leading():
                continue
            inherited = each.since < now and not each.by_new_pod
            history = snapshot.subject.finished and each.began < self.started.replace(microsecond=0)
            if record.clocks is not None or not (inherited or history):  # or else the last controller counted it
                self._metrics.count(self._metrics.diagnoses, snapshot.namespace, each.category, each.cause)

    def _publish(self, record: Record, subject: Pod | Job, rulings: list[Ruling]) -> None:
        diagnoses = [ruling.diagnosis for ruling in rulings]
        namespace = subject.metadata.namespace
        causes = tuple(dict.fromkeys((each.category.value, each.cause) for each in diagnoses))
        causes = tuple(cause for cause in causes if cause[1] not in _WAITS_BY_DESIGN)
        holds = subject.spec.requests() if causes and isinstance(subject, Pod) and subject.spec.node_name else {}
        stuck = Stuck(namespace, causes, tuple(holds.items())) if causes else None
        self._metrics.update_stuck(record.stuck, stuck)
        # Pods wait in many namespaces on any busy day, so only those that a rule would end count towards an outage.
        unusual = (each.diagnosis for each in rulings if each.ending or each.diagnosis.category is not Category.WAITING)
        seen = sightings(namespace, unusual)
        self._gate.breaker.update(record.sightings, seen)
        record.stuck, record.sightings = _shared(stuck), _shared(seen)


def _shared(value: T) -> T:
    """An equal value that is already in memory, if there is one. Pods that are stuck together have much in common."""
    return cast(T, _first_of(value))


@lru_cache(maxsize=1024)
def _first_of(value: Hashable) -> Hashable:
    return value


def _has_recovered(snapshot: Snapshot) -> bool:
    """For a subject with no diagnosis. A pod that is only being deleted, or has only stopped failing, has not."""
    subject = snapshot.subject
    if isinstance(subject, Job):
        return subject.status.ready > 0 or subject.successful
    if subject.status.phase == "Failed":
        return snapshot.job is not None and snapshot.job.successful
    running = subject.status.phase == "Running" and not subject.deleting and not standing_verdict(subject)
    return running or subject.status.phase == "Succeeded"

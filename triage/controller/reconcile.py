"""Brings one pod or Job in line with what the policies ask. It reads the present state, never a list of changes."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import structlog

from triage.actions.gate import Gate
from triage.actions.protections import already_decided
from triage.actions.reports import Reporter
from triage.actions.verdict import RECHECK_FOR, standing_verdict
from triage.controller.admission import looks_healthy
from triage.controller.assessment import Assessor
from triage.controller.enforcement import Enforcer
from triage.controller.store import Record, Store
from triage.diagnosis.causes import Category
from triage.diagnosis.containers import STEADY_AFTER
from triage.diagnosis.diagnose import diagnose
from triage.diagnosis.episodes import DIAGNOSED, describes, diagnosed_condition, recovered_condition
from triage.diagnosis.model import Snapshot
from triage.diagnosis.scheduling import QUEUED_AFTER
from triage.kube.errors import ChangedError
from triage.kube.live import Live
from triage.objects import Condition, Job, Pod
from triage.policy.annotations import abort_rules
from triage.policy.decide import Ruling

log = structlog.get_logger()


class Reconciler:
    def __init__(
        self, store: Store, assessor: Assessor, enforcer: Enforcer, reporter: Reporter, gate: Gate, live: Live
    ) -> None:
        self._store, self._assessor, self._enforcer, self._reporter = store, assessor, enforcer, reporter
        self._gate, self._live = gate, live

    async def reconcile(self, key: str, record: Record) -> datetime | None:
        """Return when to look again even if nothing changes."""
        if record.gone:
            self._forget(key, record)
            return None
        snapshot = await self._snapshot(record)
        now, stored = datetime.now(UTC), record.stored
        rulings = self._assessor.assess(record, snapshot, now)
        if not any(ruling.ending for ruling in rulings):
            self._enforcer.set_held(record, "")

        verdict = standing_verdict(snapshot.subject)
        times: list[datetime | None] = []
        if verdict and self._gate.leading() and not self._gate.dry_run:
            times = [await self._enforcer.finish(snapshot, verdict)]
        elif self._gate.leading() and not verdict:
            times = await self._act(record, snapshot, rulings, now)

        times = [time for time in times if time]
        if record.stored is stored and not times and self._is_over(record, snapshot, rulings, now):
            self._forget(key, record)
            return None
        return min((time for time in (*times, self._next_change(snapshot, rulings, now)) if time), default=None)

    async def _snapshot(self, record: Record) -> Snapshot:
        snapshot = self._store.snapshot(record)
        by_owner = any(rule.match.owner_kinds for policy in self._assessor.scope(snapshot) for rule in policy.rules)
        if by_owner and diagnose(snapshot, datetime.now(UTC)):
            ancestors = (await self._live.with_ancestors(snapshot)).ancestors
            return replace(self._store.snapshot(record), ancestors=ancestors)
        return snapshot

    async def _act(
        self, record: Record, snapshot: Snapshot, rulings: list[Ruling], now: datetime
    ) -> list[datetime | None]:
        pod = snapshot.pod
        if pod and pod.controller(Job) and snapshot.job is None:
            return []  # its Job is over, or has yet to come down the watch, which will wake the pod
        times = []
        endings = [ruling.ending for ruling in rulings if ruling.ending]
        reports = [decision for ruling in rulings for decision in ruling.reports]
        try:
            if self._gate.dry_run:
                reports += endings
            else:
                for decision in sorted(endings, key=lambda each: -each.rule.action.width):
                    times.append(await self._enforcer.end(record, snapshot, decision, now))
        finally:  # an ending that fails must not also keep the owner from being told why the pod is stuck
            await self._update_condition(record, snapshot, rulings, now)
        times += [await self._enforcer.report(record, snapshot, decision, now) for decision in reports]
        if any(ruling.diagnosis.exit_code is not None for ruling in rulings):
            for problem in abort_rules(snapshot.pod_metadata.annotations).errors:
                await self._reporter.complain(snapshot, problem, now)
        return times

    async def _update_condition(self, record: Record, snapshot: Snapshot, rulings: list[Ruling], now: datetime) -> None:
        subject = snapshot.subject
        version = subject.metadata.resource_version
        # A pod that is being deleted can look as if it had recovered.
        if self._gate.dry_run or subject.finished or subject.deleting or record.written_over == version:
            return
        if already_decided(snapshot) or (condition := _wanted_condition(subject, rulings, now)) is None:
            return
        try:
            await self._gate.set_diagnosed(subject, condition)
        except ChangedError:
            pass  # the watch will bring the newer version
        else:
            fields = {"namespace": snapshot.namespace, subject.KIND.lower(): subject.metadata.name}
            if condition.status == "True":
                log.info("diagnosed", **fields, cause=condition.reason, message=condition.message)
            else:
                log.info("recovered", **fields)
        record.written_over = version

    def _is_over(self, record: Record, snapshot: Snapshot, rulings: list[Ruling], now: datetime) -> bool:
        subject = snapshot.subject
        if isinstance(subject, Pod):
            return (not rulings and looks_healthy(subject, now)) or self._store.expiry(subject, now) == now
        if verdict := standing_verdict(subject):
            return subject.finished and (self._gate.leading() or now > verdict.time + RECHECK_FOR)
        return subject.finished or not (rulings or subject.condition(DIAGNOSED) or record.would_end)

    def _next_change(self, snapshot: Snapshot, rulings: list[Ruling], now: datetime) -> datetime | None:
        """When time alone changes the diagnosis, or whether the record is worth keeping."""
        subject = snapshot.subject
        if isinstance(subject, Job):
            return now + RECHECK_FOR if subject.finished else None
        if subject.finished:
            expiry = self._store.expiry(subject, now)
            return expiry if expiry and expiry > now else None
        if not subject.spec.node_name and not rulings:
            return now + QUEUED_AFTER
        restarted = [
            each.state.running.started_at for each in subject.statuses if each.restart_count and each.state.running
        ]
        steady = [started + STEADY_AFTER for started in restarted if started and started + STEADY_AFTER > now]
        return min(steady) + timedelta(milliseconds=100) if steady else None

    def _forget(self, key: str, record: Record) -> None:
        self._assessor.withdraw(record)
        self._enforcer.set_held(record, "")
        self._store.forget(key)


def _wanted_condition(subject: Pod | Job, rulings: list[Ruling], now: datetime) -> Condition | None:
    """The Diagnosed condition to write, or None if the present one will do."""
    present = subject.condition(DIAGNOSED)
    for ruling in rulings:
        diagnosis = ruling.diagnosis
        if present and describes(present, diagnosis):
            stored = present.last_transition_time
            # A clock that has started again must not be found running by the next controller.
            restarted = stored is None or diagnosis.since - stored > timedelta(seconds=5)
            return diagnosed_condition(diagnosis) if restarted else None
    worthy = [
        ruling
        for ruling in rulings
        if ruling.diagnosis.category in (Category.CONFIG, Category.INFRASTRUCTURE) or ruling.ending or ruling.reports
    ]
    if worthy:
        return diagnosed_condition(min(worthy, key=lambda each: (not each.ending, each.diagnosis.since)).diagnosis)
    if present and rulings:  # it has not recovered, but the condition names a fault that is over
        return diagnosed_condition(rulings[0].diagnosis)
    return recovered_condition(now) if present else None

"""Brings one pod or Job in line with its plans. It reads the present state, never a list of changes."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import structlog

from triage.actions.gate import Gate
from triage.controller.claim_look_ups import ClaimLookUps, next_look_up
from triage.controller.due_endings import DueEndings
from triage.controller.due_notices import DueNotices
from triage.controller.due_warnings import DueWarnings
from triage.controller.key_states import KeyStates
from triage.controller.last_look import Work
from triage.controller.obstacle_checks import ObstacleChecks
from triage.controller.requeue import Requeue, requeue
from triage.controller.store import Store, Tracked
from triage.diagnosis.episodes import DIAGNOSED, Clocks
from triage.diagnosis.options import DiagnosisOptions
from triage.kube.errors import ChangedError, KubeError
from triage.kube.reader import Reader
from triage.notices.stuck_pods import stuck_until
from triage.objects import Job, Pod
from triage.plan import (
    RECHECK_FOR,
    Plan,
    Verdict,
    lately_finished,
    looks_healthy,
    make_plans,
    next_change,
    next_stall,
    under_way,
    verdict_to_finish,
    verified_verdict,
    wanted_conditions,
)
from triage.policy.library import Library
from triage.workloads import Snapshot, snapshot_of

# Trying a rule on a diagnosis takes up to 7 microseconds. A namespace whose plans take many tries rests for about four
# times as long as they took, since taking turns does not share out the processor.
_MANY_TRIES, _TRIES_PER_SECOND = 2000, 35_000

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Reconciler:
    store: Store
    states: KeyStates
    library: Library
    reader: Reader
    look_ups: ClaimLookUps
    gate: Gate
    endings: DueEndings
    notices: DueNotices
    warnings: DueWarnings
    obstacles: ObstacleChecks
    rest: Callable[[str, float], None]  # keeps a namespace's keys waiting for that many seconds
    note_fault: Callable[[str], None]  # hears the namespace of each pod or Job that has a diagnosis
    keep_missed: Callable[[Snapshot, Verdict], None]  # hears of what a standby sees go with a verdict
    options: DiagnosisOptions

    def observe_all(self) -> None:
        """Start every clock and fill the breaker, with no request."""
        # A failed pod's clock passes to its replacement, so the oldest come first.
        for key, tracked in sorted(self.store.tracked.items(), key=lambda each: each[1].subject.created):
            with suppress(Exception):  # the key's worker meets the same error, and logs it
                snapshot, now = self._snapshot(tracked), datetime.now(UTC)
                self.states.observe(
                    key, snapshot, self._plans(self.states.clocks(key, snapshot.job), snapshot, now), now
                )

    async def reconcile(self, key: str, tracked: Tracked, *, retrying: bool) -> Requeue | None:
        """Return when to look again even if nothing changes."""
        if tracked.gone:
            if not self.gate.leading() and (verdict := verified_verdict(tracked.subject)):
                self.keep_missed(self._snapshot(tracked), verdict)
            self._forget(key, tracked.subject)
            return None
        stored, snapshot, now = tracked.stored, self._snapshot(tracked), datetime.now(UTC)
        plans = self._plans(self.states.clocks(key, snapshot.job), snapshot, now)
        wanted = [each for plan in plans if plan.decides for each in plan.diagnosis.look_ups]
        if wanted and await self.look_ups.refresh(key, wanted):
            now = datetime.now(UTC)
            plans = self._plans(self.states.clocks(key, snapshot.job), snapshot, now)
        if snapshot.reads and (snapshot.may_have_operator_job or any(plan.depends_on_owners for plan in plans)):
            snapshot = await self.reader.with_owners(snapshot.subject, snapshot.inventory, cached=True)
            now = datetime.now(UTC)
            plans = self._plans(self.states.clocks(key, snapshot.job), snapshot, now)
        self.states.observe(key, snapshot, plans, now)
        if plans:
            self.note_fault(snapshot.namespace)

        times: list[datetime] = []
        verdict = verdict_to_finish(snapshot.subject, now)
        if verdict and self.gate.leading() and not self.gate.dry_run:
            times = await self.endings.finish(snapshot, verdict)
        # An interruption may have been cut short before it began, and a plan must then take it up.
        if (not verdict or verdict.action.interrupts) and self.gate.leading() and not snapshot.orphaned:
            replan = partial(self._replan, key, self.states.clocks(key, snapshot.job))
            times += await self._act(Work(key, tracked, plans, replan, retrying), snapshot, now)

        if tracked.stored is stored and not times and self._is_over(key, snapshot.subject, plans, now):
            self._forget(key, snapshot.subject)
            return None
        changes = [self._next_change(snapshot.subject, plans, now), next_stall(snapshot, self.options, now)]
        changes += [*(plan.diagnosis.changes_at for plan in plans), next_look_up(now) if wanted else None]
        changes += [time for time in map(stuck_until, plans) if time and time > now]
        change = min(filter(None, changes), default=None)
        return requeue(snapshot.subject, plans, self.states[key].held, times, change)

    def _snapshot(self, tracked: Tracked) -> Snapshot:
        subject = tracked.subject
        return snapshot_of(subject, self.store.inventory(subject, tracked))

    def _plans(self, clocks: Clocks, snapshot: Snapshot, now: datetime | None = None) -> list[Plan]:
        scope = self.library.scope(snapshot.namespace, snapshot.namespace_labels)
        plans = make_plans(
            snapshot, scope, self.gate.protected_namespaces, clocks, now or datetime.now(UTC), self.options
        )
        tries = sum(plan.decides for plan in plans) * sum(len(policy.rules) for policy in scope)
        if tries > _MANY_TRIES:
            self.rest(snapshot.namespace, tries / _TRIES_PER_SECOND)
        return plans

    def _replan(self, key: str, clocks: Clocks, snapshot: Snapshot) -> list[Plan]:
        plans = self._plans(clocks, snapshot)
        self.obstacles.known.learn(key, plans)
        return plans

    async def _act(self, work: Work, snapshot: Snapshot, now: datetime) -> list[datetime]:
        times = [plan.wait.until for plan in work.plans if plan.wait and plan.wait.until]
        if not self.gate.dry_run:
            try:
                times += await self.endings.begin(work, now)
            finally:  # an ending that fails must not also keep the owner from being told why the pod is stuck
                await self._update_condition(work, snapshot, now)
        return times + await self.obstacles.check(work, now) + await self._tell(work, now)

    async def _tell(self, work: Work, now: datetime) -> list[datetime]:
        return await self.warnings.give(work, now) + await self.notices.look_and_send(work, now) if work.plans else []

    async def _update_condition(self, work: Work, snapshot: Snapshot, now: datetime) -> None:
        subject = snapshot.subject
        version = subject.metadata.resource_version
        if self.states[work.key].written_over == version:
            return
        if not (conditions := wanted_conditions(snapshot, work.plans, now)):
            return
        try:
            await self.gate.set_conditions(subject, conditions)
        except ChangedError:
            pass  # the watch will bring the newer version
        except KubeError as error:
            if error.is_denial:  # it may last, and an ending waits for its warning
                await self._tell(work, now)
            raise
        else:
            fields = {"namespace": snapshot.namespace, subject.KIND.lower(): subject.metadata.name}
            if (condition := conditions[0]).status == "True":
                log.info("diagnosed", **fields, cause=condition.reason, message=condition.message)
            else:
                log.info("recovered", **fields)
        self.states.mark_written_over(work.key, version)

    def _is_over(self, key: str, subject: Pod | Job, plans: list[Plan], now: datetime) -> bool:
        if isinstance(subject, Pod):
            return (not plans and looks_healthy(subject, now)) or self.store.expiry(subject, now) == now
        if verdict := verified_verdict(subject):
            return subject.finished and (self.gate.leading() or now > verdict.time + RECHECK_FOR)
        if under_way(subject) or (lately_finished(subject, now) and not self.gate.leading()):
            return False
        return subject.finished or not (plans or subject.condition(DIAGNOSED) or self.states[key].would_end)

    def _next_change(self, subject: Pod | Job, plans: list[Plan], now: datetime) -> datetime | None:
        """When time alone changes the diagnosis, or whether the key is worth keeping."""
        if isinstance(subject, Job):
            return now + RECHECK_FOR if subject.finished or lately_finished(subject, now) else None
        if not subject.finished:
            return next_change(subject, diagnosed=bool(plans), now=now)
        expiry = self.store.expiry(subject, now)
        return expiry if expiry and expiry > now else None

    def _forget(self, key: str, subject: Pod | Job) -> None:
        self.states.forget(key, self.store.job_of(subject) if isinstance(subject, Pod) else None)
        self.store.forget(key)

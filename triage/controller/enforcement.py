"""Takes a decision that is due as far as it may go: a report, a hold, or an ending."""

import random
from collections import Counter
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from functools import partial

from triage.actions.endings import Endings
from triage.actions.gangs import Gang
from triage.actions.gate import Gate, Hold
from triage.actions.reports import Reporter
from triage.actions.routes import NoRoute, Route
from triage.actions.verdict import Verdict
from triage.controller.last_look import Confirmed, LastLook
from triage.controller.store import Record
from triage.controller.turns import TRY_AGAIN, Turns
from triage.diagnosis.model import Snapshot
from triage.kube.errors import ChangedError, KubeError, NotLeaderError
from triage.objects import JobSet
from triage.objects.meta import EPOCH
from triage.policy.decide import Decision
from triage.policy.model import Action
from triage.policy.readiness import wait_for
from triage.recent import Recent
from triage.telemetry.metrics import Metrics

# For what only the last look can see, such as a suspended JobSet: no watch will tell us when that changes.
LOOK_AGAIN = timedelta(minutes=1)
_LONGEST_HOLD = 300.0


class Enforcer:
    """Each method returns when to look at the record again, if a time is known."""

    def __init__(
        self,
        gate: Gate,
        last_look: LastLook,
        endings: Endings,
        reporter: Reporter,
        metrics: Metrics,
        turns: Turns,
        started: datetime,
    ) -> None:
        self._gate, self._last_look, self._endings, self._reporter = gate, last_look, endings, reporter
        self._metrics, self._turns, self._started = metrics, turns, started
        self._protected_gangs: Recent[tuple[str, str], datetime] = Recent(1024)
        self.held: Counter[tuple[str, str]] = Counter()  # records, by namespace and reason

    async def report(self, record: Record, snapshot: Snapshot, decision: Decision, now: datetime) -> datetime | None:
        """For a Report rule, an Audit rule, or any rule in a dry run."""
        rule = decision.rule
        if _name(decision) in record.settled:
            return None
        if not rule.action.ends:
            if now < decision.act_at:
                return decision.act_at
            await self._reporter.report(snapshot, decision, "reported" if decision.enforced else "audit", "", now)
        elif wait := wait_for(decision, now, self._started):
            return wait.until
        elif isinstance(route := self._gate.route(snapshot, decision), NoRoute):
            return await self._decline(snapshot, decision, route, now)
        elif not self._reporter.has_audited(snapshot, decision, route.gang):
            if self._last_look.sees_more(snapshot, decision, route):
                found = await self._look(record, snapshot, decision, route)
                if not isinstance(found, Confirmed):
                    return found
            if await self._reporter.audit(snapshot, decision, route.gang, now):
                record.would_end += ((rule.id, decision.diagnosis.cause),)
        record.settled += (_name(decision),)
        return None

    async def end(self, record: Record, snapshot: Snapshot, decision: Decision, now: datetime) -> datetime | None:
        wait = wait_for(decision, now, max(self._started, record.held_at))
        if (wait and not record.held) or _name(decision) in record.settled:
            return wait.until if wait else None
        route = self._gate.route(snapshot, decision)
        hold = self._gate.hold(snapshot.namespace, decision) if isinstance(route, Route) else None
        self.set_held(record, hold.reason if hold and now >= decision.act_at else "")
        if wait:
            return wait.until
        if isinstance(route, NoRoute):
            return await self._decline(snapshot, decision, route, now)
        if hold:
            return await self._hold(record, snapshot, decision, hold, now)
        act = partial(self._look_and_end, record, snapshot, decision, route)
        return await self._in_turn(snapshot, route.gang, decision.rule.id, decision.rule.action, act)

    async def finish(self, snapshot: Snapshot, verdict: Verdict) -> datetime | None:
        if self._endings.is_done(snapshot.subject, verdict):
            return None
        act = partial(self._endings.finish, snapshot.subject, verdict)
        return await self._in_turn(snapshot, verdict.gang, verdict.rule, verdict.action, act)

    def set_held(self, record: Record, reason: str) -> None:
        if record.held != reason:
            namespace = record.subject.metadata.namespace
            self.held.update({(namespace, reason): 1} if reason else {})
            self.held -= Counter({(namespace, record.held): 1})
            record.held = reason

    async def _look_and_end(
        self, record: Record, snapshot: Snapshot, decision: Decision, route: Route
    ) -> datetime | None:
        due = max(decision.act_at, record.news_at)
        found = await self._look(record, snapshot, decision, route)
        if not isinstance(found, Confirmed):
            return found
        now = datetime.now(UTC)
        await self._endings.begin(found.snapshot, found.decision, found.route, found.members)
        self._metrics.action_delay.observe(max(0, (now - due).total_seconds()))
        record.settled += (_name(decision),)
        record.written_over = snapshot.subject.metadata.resource_version
        return None

    async def _look(self, record: Record, snapshot: Snapshot, decision: Decision, route: Route) -> Confirmed | datetime:
        """Take the last look. If it does not bear the ending out, return when to take another."""
        gang = (_workload(snapshot, route.gang), _name(decision)) if route.gang else None
        if gang and (again := self._protected_gangs.get(gang, EPOCH)) > datetime.now(UTC):
            return again
        found = await self._last_look.take(record, snapshot, decision)
        if isinstance(found, Confirmed):
            return found
        now = datetime.now(UTC)
        if found:
            await self._decline(snapshot, decision, found, now)
            if gang and found.result == "reported":  # or else each of its pods at fault would list all the others
                self._protected_gangs[gang] = now + LOOK_AGAIN
        return now + LOOK_AGAIN

    async def _decline(self, snapshot: Snapshot, decision: Decision, route: NoRoute, now: datetime) -> datetime | None:
        if route.result != "moot":
            await self._reporter.report(snapshot, decision, route.result, f"Not ended: {route.why}", now)
        return None

    async def _hold(
        self, record: Record, snapshot: Snapshot, decision: Decision, hold: Hold, now: datetime
    ) -> datetime | None:
        record.held_at = now  # what proved the fault until now will prove nothing once the hold is lifted
        if hold.reason != "stale":
            await self._reporter.report(snapshot, decision, "held", f"{decision.rule.action} is held: {hold.why}", now)
        # Spread the retries over the time that the budget needs for them all, or thousands would wake for one token.
        crowd = self.held[snapshot.namespace, "budget"] * self._gate.budgets.interval if hold.reason == "budget" else 0
        return now + timedelta(seconds=hold.seconds + random.uniform(0, min(crowd / 2, _LONGEST_HOLD)))

    async def _in_turn(
        self,
        snapshot: Snapshot,
        gang: Gang | None,
        rule: str,
        action: Action,
        act: Callable[[], Awaitable[datetime | None]],
    ) -> datetime | None:
        with self._turns.take(_workload(snapshot, gang), snapshot.subject.key) as is_turn:
            if not is_turn:
                return datetime.now(UTC) + TRY_AGAIN
            try:
                return await act()
            except KubeError as error:
                if not isinstance(error, ChangedError | NotLeaderError):
                    self._metrics.count(self._metrics.actions, snapshot.namespace, rule, action, "error")
                raise


def _workload(snapshot: Snapshot, gang: Gang | None) -> str:
    subject, job = snapshot.subject, snapshot.job
    job_set = job.controller(JobSet) if job else None
    return subject.key_of(
        f"{gang.kind}/{gang.id}" if gang else job_set.uid if job_set else (job or subject).metadata.uid
    )


def _name(decision: Decision) -> str:
    rule = decision.rule
    return f"{rule.id}/{rule.mode}/{rule.action}/{decision.diagnosis.cause}"

"""Hands the plans that are due to the executor or the notifier, after the last look."""

import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial

from triage.actions.executor import Executor
from triage.actions.gate import Gate
from triage.controller.key_states import KeyStates
from triage.controller.last_look import LastLook, Replan
from triage.controller.store import Tracked
from triage.controller.workload_locks import TRY_AGAIN, WorkloadLocks
from triage.kube.errors import ChangedError, KubeError, RefusedError
from triage.notices.notice import Notice, notice_of_annotation, notice_of_plan
from triage.notices.notifier import Notifier
from triage.objects import EPOCH
from triage.plan.model import Hold, Plan
from triage.plan.planner import first_to_end
from triage.plan.steps import first_step
from triage.plan.verdict import Verdict
from triage.policy.annotations import abort_rules
from triage.recent import Recent
from triage.telemetry.metrics import Metrics
from triage.workloads import Gang, Snapshot

# For what only the last look can see, such as a suspended owner of the Job: no watch will tell us when that changes.
LOOK_AGAIN = timedelta(minutes=1)
_LONGEST_HOLD = 300.0

_Act = Callable[[], Awaitable[datetime | None]]


@dataclass(frozen=True, slots=True)
class Work:
    """One reconcile of one key."""

    key: str
    tracked: Tracked
    plans: list[Plan]  # made from the store
    replan: Replan
    retrying: bool


@dataclass(frozen=True, slots=True)
class Dispatcher:
    """Each public method returns the times at which to look at the key again."""

    _states: KeyStates
    _last_look: LastLook
    _gate: Gate
    _executor: Executor
    _notifier: Notifier
    _locks: WorkloadLocks
    _metrics: Metrics
    # The notices and gangs' endings that a last look did not bear out, with when to look again and the reason of any
    # hold. Otherwise each pod of a workload would list all the others.
    _turned_down: Recent[str, tuple[datetime, str]] = field(default_factory=lambda: Recent(1024))

    async def end(self, work: Work, now: datetime) -> list[datetime]:
        """Begin an ending that is due and not held."""
        key, times, free, held, held_at = work.key, [], [], "", None
        for plan in work.plans:
            if not (plan.enforces and plan.match and plan.ending) or plan.name in self._states[key].handled:
                continue
            # An ending stays held while it waits for the new proof that a hold calls for.
            if not (plan.is_due or (self._states[key].held and now >= plan.match.due_at)):
                continue
            hold, (again, reason) = self._gate.hold(plan), self._turned_down.get(_gang_and_rule(plan), (EPOCH, ""))
            held = held or (hold.reason if hold else reason)
            if plan.is_due and (hold or again > now):
                times.append(self._retry_time(hold, plan, now) if hold else again)
                held_at = now if hold else held_at
            elif plan.is_due:
                free.append(plan)
        self._states.set_held(key, held, held_at)
        if (first := first_to_end(free)) and first.match and first.ending:
            act, rule = partial(self._look_and_end, work, first, free), first.match.rule
            times += await self._locked(first.snapshot, first.ending.gang, rule.id, rule.action, act)
        return times

    async def finish(self, snapshot: Snapshot, verdict: Verdict) -> list[datetime]:
        """Go on with an ending that has begun."""
        if self._executor.is_done(snapshot.subject, verdict):
            return []
        act = partial(self._executor.finish, snapshot.subject, verdict)
        return await self._locked(snapshot, verdict.gang, verdict.rule, verdict.action, act)

    async def tell(self, work: Work, now: datetime) -> list[datetime]:
        """Send the notices that are due."""
        key, snapshot = work.key, work.plans[0].snapshot
        if any(plan.diagnosis.exit_code is not None for plan in work.plans):
            for problem in abort_rules(snapshot.pod_metadata.annotations).errors:
                await self._notifier.send(notice_of_annotation(await self._last_look.with_chain(snapshot), problem))
        if any(plan.name in self._states[key].handled for plan in work.plans):
            return []  # an ending has begun, and the notices went out with it
        unsent = [each for each in self._notices(work.plans) if not self._is_sent(key, each)]
        again = [self._turned_down.get(each.name, (EPOCH, ""))[0] for each in unsent]
        if not unsent or min(again) > now:
            return again
        await self._send(key, await self._last_look.before_notice(work.tracked, work.replan))
        unsent = [each for each in unsent if not self._is_sent(key, each)]
        self._turned_down.update((each.name, (now + LOOK_AGAIN, "")) for each in unsent)
        return [now + LOOK_AGAIN] if unsent else []

    async def _look_and_end(self, work: Work, first: Plan, free: list[Plan]) -> datetime | None:
        """An ending begins only if both the store and the live objects call for it."""
        due = max(first.due_at or EPOCH, work.tracked.updated_at)
        live = await self._last_look.before_ending(work.tracked, first, work.replan, retrying=work.retrying)
        now, agreed = datetime.now(UTC), {plan.name for plan in free}
        plan = first_to_end([each for each in live if each.name in agreed])
        if plan and plan.match and (step := first_step(plan, now)):
            await self._executor.begin(plan, step, plan.match.rule.action)
            self._metrics.action_delay.observe(max(0, (now - due).total_seconds()))
            for each in free:
                self._states.mark_handled(work.key, each.name)
            self._states.mark_written_over(work.key, first.snapshot.subject.metadata.resource_version)
            await self._send(work.key, [each for each in live if not each.enforces])
            return None
        gangs = {each.name: _gang_and_rule(each) for each in free if each.ending and each.ending.gang}
        for name in gangs.values():
            self._turned_down.pop(name, None)
        for each in live:
            if each.name in gangs and (each.hold or (each.decline and each.decline.tell_owner)):
                self._turned_down[gangs[each.name]] = now + LOOK_AGAIN, each.hold.reason if each.hold else ""
            if each.enforces and each.hold:
                self._states.set_held(work.key, each.hold.reason, now)
        await self._send(work.key, live)
        return now + LOOK_AGAIN

    def _notices(self, plans: list[Plan]) -> list[Notice]:
        now, gate = datetime.now(UTC), self._gate
        due = (notice_of_plan(plan, gate.hold(plan), now, dry_run=gate.dry_run) for plan in plans if plan.is_due)
        return [notice for notice in due if notice]

    def _is_sent(self, key: str, notice: Notice) -> bool:
        """The key that sent a notice remembers it for longer than the notifier, which serves every workload."""
        return notice.name in self._states[key].handled or self._notifier.has_sent(notice)

    async def _send(self, key: str, plans: list[Plan]) -> None:
        for notice in self._notices(plans):
            if not self._is_sent(key, notice) and await self._notifier.send(notice):
                self._states.mark_sent(key, notice)

    def _retry_time(self, hold: Hold, plan: Plan, now: datetime) -> datetime:
        """Spreads retries over the time that the budget needs for them all, or thousands would wake for one token."""
        waiting = self._states.held[plan.snapshot.namespace, "budget"] if hold.reason == "budget" else 0
        spread = min(waiting * self._gate.budgets.interval / 2, _LONGEST_HOLD)
        return now + timedelta(seconds=hold.seconds + random.uniform(0, spread))

    async def _locked(self, snapshot: Snapshot, gang: Gang | None, rule: str, action: str, act: _Act) -> list[datetime]:
        """Act under the workload's lock, and count a write that the gate or the cluster refuses."""
        with self._locks.try_lock(snapshot.workload(gang), snapshot.subject.key) as locked:
            try:
                again = await act() if locked else datetime.now(UTC) + TRY_AGAIN
            except (KubeError, RefusedError) as error:
                if not isinstance(error, ChangedError):
                    result = "refused" if isinstance(error, RefusedError) else "error"
                    self._metrics.count(self._metrics.actions, snapshot.namespace, rule, action, result)
                raise
        return [again] if again else []


def _gang_and_rule(plan: Plan) -> str:
    return f"{plan.ending.key}/{plan.match.rule.id}/{plan.diagnosis.cause}" if plan.ending and plan.match else ""

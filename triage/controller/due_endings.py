"""Hands an ending that is due to the executor, unless it is held or the last look speaks against it."""

import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial

from triage.actions.executor import Executor
from triage.actions.gate import Gate
from triage.controller.due_notices import DueNotices
from triage.controller.key_states import KeyStates
from triage.controller.known_obstacles import KnownObstacles
from triage.controller.last_look import LOOK_AGAIN, LastLook, Work
from triage.controller.workload_locks import TRY_AGAIN, WorkloadLocks, shared_ending
from triage.kube.errors import ChangedError, KubeError, RefusedError
from triage.objects import EPOCH, Job
from triage.plan import (
    PROOF_LASTS,
    Hold,
    Outcome,
    Plan,
    Verdict,
    first_step,
    first_to_end,
    is_held_up,
    is_stopping,
    may_rest_on_silence,
)
from triage.policy.model import Action
from triage.recent import Recent
from triage.telemetry.metrics import Metrics
from triage.workloads import Gang, Snapshot

_LONGEST_HOLD = 300.0
_UNPROVEN = "unproven"
_PACES = ("", "budget", _UNPROVEN)  # no repair lifts these

_Act = Callable[[], Awaitable[datetime | None]]


@dataclass(frozen=True, slots=True)
class DueEndings:
    """Each public method returns the times at which to look at the key again."""

    states: KeyStates
    last_look: LastLook
    gate: Gate
    executor: Executor
    notices: DueNotices
    locks: WorkloadLocks
    metrics: Metrics
    obstacles: KnownObstacles
    # The gangs that a member keeps from being ended, with when to look again and the reason of any hold. Without
    # this, each pod at fault would list all the others.
    _blocked_gangs: Recent[str, tuple[datetime, str]] = field(default_factory=lambda: Recent(1024))

    async def begin(self, work: Work, now: datetime) -> list[datetime]:
        state, times, free, held, proof_is_spent = self.states[work.key], [], [], "", False
        for plan in work.plans:
            if not (plan.enforces and plan.ending and plan.due_at) or plan.name in state.handled:
                continue
            # An ending stays held while it waits for the new proof that a hold calls for.
            if plan.is_due or plan.is_unproven or (state.held and now >= plan.due_at):
                hold, (again, reason) = self.gate.hold(plan), self._blocked_gangs.get(_gang_key(plan), (EPOCH, ""))
                held = held or (hold.reason if hold else reason)
                if plan.is_due and (hold or again > now):
                    times.append(self._retry_time(hold, plan, now) if hold else again)
                    # A budget's next turn may come while the proof is still fresh.
                    proof_is_spent |= hold is not None and hold.reason != "budget"
                elif plan.is_due:
                    free.append(plan)
        is_lifted = state.held not in _PACES and held in _PACES
        if is_lifted and any(map(may_rest_on_silence, work.plans)):
            free, proof_is_spent, times = [], True, [*times, now + TRY_AGAIN]
        held = held or (_UNPROVEN if any(plan.is_unproven for plan in work.plans) else "")
        self.states.set_held(work.key, held, now if proof_is_spent and not free else None)
        if (first := first_to_end(free)) and first.match and first.ending:
            act, rule = partial(self._look_and_end, work, first, free), first.match.rule
            times += await self._locked(first.snapshot, first.ending.gang, rule.id, rule.action, act)
        return times

    async def finish(self, snapshot: Snapshot, verdict: Verdict) -> list[datetime]:
        subject, times = snapshot.subject, []
        # Of a Job and its pod, only the one that is being ended watches the pods stop.
        is_ended = isinstance(subject, Job) or not snapshot.job or verdict.action is Action.FAIL_POD
        stopping, done = is_ended and is_stopping(snapshot, verdict), self.executor.done(subject, verdict)
        # This is set first, since a step that is denied raises an error.
        if held_up := is_ended and done is None and is_held_up(snapshot, verdict, datetime.now(UTC)):
            self.states.set_unfinished(subject.key, unfinished=True)
        if done is None or (stopping and done.check_at <= datetime.now(UTC)):
            act = partial(self.executor.finish, snapshot, verdict)
            times = await self._locked(snapshot, verdict.gang, verdict.rule, verdict.action, act)
        done = self.executor.done(subject, verdict) if stopping else None
        self.states.set_unfinished(subject.key, unfinished=bool((held_up and times) or (done and done.unfinished)))
        return times or ([max(done.check_at, datetime.now(UTC) + TRY_AGAIN)] if done else [])

    async def _look_and_end(self, work: Work, first: Plan, free: list[Plan]) -> datetime | None:
        """An ending begins only if both the store and the live objects call for it."""
        due, from_store = max(first.due_at or EPOCH, work.tracked.updated_at), {plan.name: plan for plan in free}
        live, now = await self.last_look.before_ending(work, first), datetime.now(UTC)
        plan = first_to_end([each for each in live if each.name in from_store])
        if plan and plan.match and (step := first_step(plan, now)):
            try:
                await self.executor.begin(plan, step, plan.match.rule.action)
            except KubeError as error:
                if not (step.begins and error.is_denial) or error.may_pass:
                    raise
                self.obstacles.deny(work.key, plan, error)
                return None
            self.metrics.action_delay.observe(max(0, (now - due).total_seconds()))
            self.states.mark_handled(work.key, *from_store)
            self.states.mark_written_over(work.key, first.snapshot.subject.metadata.resource_version)
            await self.notices.send(work.key, [each for each in live if not each.enforces])
            return None
        for each in live:
            if each.enforces and each.hold:
                self.states.set_held(work.key, each.hold.reason, now)
            elif each.is_unproven:
                self.states.set_held(work.key, _UNPROVEN)
            if each.name in from_store and (gang := _gang_key(from_store[each.name])):
                self._blocked_gangs.pop(gang, None)
                whole = each.snapshot.operator_job
                if each.hold or (each.decline and each.decline.tell_owner) or (whole and whole.decided):
                    self._blocked_gangs[gang] = now + LOOK_AGAIN, each.hold.reason if each.hold else ""
                elif each.outcome is Outcome.NONE and each.snapshot.subject.finished:  # that can no longer change
                    self.states.mark_handled(work.key, each.name)
        await self.notices.send(work.key, live)
        self.states.mark_declined(work.key, live)
        waits = (each.wait.until for each in live if each.wait and each.ending and each.ending.effect.interrupts)
        return min([now + LOOK_AGAIN, *filter(None, waits)])

    def _retry_time(self, hold: Hold, plan: Plan, now: datetime) -> datetime:
        """Spreads retries over the time that the budget needs for them all, or thousands would wake for one token."""
        waiting = self.states.held[plan.snapshot.namespace, "budget"] if hold.reason == "budget" else 0
        spread = min(waiting * self.gate.budgets.interval / 2, _LONGEST_HOLD)
        failure = plan.diagnosis.failure if plan.diagnosis.retried else None
        if failure and failure.seen:  # a turn that comes after the proof has lapsed is lost
            spread = min(spread, max(0, (failure.seen + PROOF_LASTS - now).total_seconds() - hold.seconds - 1))
        return now + timedelta(seconds=hold.seconds + random.uniform(0, spread))

    async def _locked(self, snapshot: Snapshot, gang: Gang | None, rule: str, action: str, act: _Act) -> list[datetime]:
        """Act under the workload's lock, and count a write that the gate or the cluster refuses."""
        with self.locks.try_lock(
            snapshot.workload(gang), snapshot.subject.key, shared_ending(snapshot, rule)
        ) as locked:
            try:
                again = await act() if locked else datetime.now(UTC) + TRY_AGAIN
            except (KubeError, RefusedError) as error:
                if not isinstance(error, ChangedError):
                    result = "refused" if isinstance(error, RefusedError) else "error"
                    self.metrics.count(self.metrics.actions, snapshot.namespace, rule, action, result)
                raise
        return [again] if again else []


def _gang_key(plan: Plan) -> str:
    ending, match = plan.ending, plan.match
    return f"{ending.key}/{match.rule.id}/{plan.diagnosis.cause}" if match and ending and ending.gang else ""

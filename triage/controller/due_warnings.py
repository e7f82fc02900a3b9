"""Gives a warning that is due: first the notice, and then the condition from which the ending's time is taken."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from triage.actions.gate import Gate
from triage.controller.due_notices import DueNotices
from triage.controller.key_states import KeyStates
from triage.controller.last_look import LOOK_AGAIN, LastLook, Work
from triage.kube.errors import KubeError
from triage.notices.episodes import Episodes
from triage.notices.notice import Notice, notice_of_warning
from triage.notices.notifier import Notifier
from triage.objects import EPOCH
from triage.plan import Plan, RuleMatch
from triage.plan.warnings import holder_of, warned_condition, warning_for
from triage.recent import Recent

_WHILE_SENDING = timedelta(milliseconds=200)


@dataclass(frozen=True, slots=True)
class DueWarnings:
    states: KeyStates
    last_look: LastLook
    gate: Gate
    notices: DueNotices
    notifier: Notifier
    episodes: Episodes
    _sending: set[str] = field(default_factory=set)  # the faults of which a pod is warning the owner just now
    _unsent: Recent[str, None] = field(default_factory=lambda: Recent(1024))  # those whose Event is to be tried again
    # When to look again at an ending for which the live objects called for no warning. A gang's pods share it.
    _postponed: Recent[str, datetime] = field(default_factory=lambda: Recent(8192))

    async def give(self, work: Work, now: datetime) -> list[datetime]:
        """Return the times at which to look at the key again."""
        self._recall(work)
        state = self.states[work.key]
        plans = [plan for plan in work.plans if plan.name not in state.handled]
        if (due := _first_due(plans, now)) is None:
            return [plan.warn_at for plan in plans if plan.warn_at]
        plan, match = due
        if state.written_over == plan.snapshot.subject.metadata.resource_version:
            return []  # the watch will bring the version that the condition must be written over
        if self.episodes.has_told(self._notice(plan, match)):  # another pod of the workload has had the last look
            return [await self._give(work.key, plan, match)]
        shared = plan.ending.key if plan.ending and plan.ending.gang else work.key
        if (again := self._postponed.get(f"{shared}/{plan.name}", EPOCH)) > now:
            return [again]
        live = await self.last_look.before_warning(work)
        if due := _first_due(live, now):
            return [await self._give(work.key, *due)]
        # The store's plan waits for its warning, so only this look can say why the workload is not ended.
        await self.notices.send(work.key, live)
        self.states.mark_declined(work.key, live)
        self._postponed[f"{shared}/{plan.name}"] = now + LOOK_AGAIN
        return [now + LOOK_AGAIN]

    def _notice(self, plan: Plan, match: RuleMatch) -> Notice:
        return notice_of_warning(plan, match, warning_for(match, datetime.now(UTC)), dry_run=self.gate.dry_run)

    def _recall(self, work: Work) -> None:
        """An earlier controller's warning shows on the object. If the workload recovers, this one must say so."""
        for plan in work.plans:
            if plan.match and plan.warning and plan.warning not in self.states[work.key].warnings:
                self.states.mark_warned(work.key, plan.warning)
                notice = notice_of_warning(plan, plan.match, plan.warning, dry_run=self.gate.dry_run)
                if not self.gate.dry_run and not self.episodes.has_told(notice):
                    self.episodes.add(notice, repeated=True)

    async def _give(self, key: str, plan: Plan, match: RuleMatch) -> datetime:
        """The notice's time is never later than that of any pod of the workload, since it is worked out first."""
        notice = self._notice(plan, match)
        if notice.fault in self._sending:
            return datetime.now(UTC) + _WHILE_SENDING
        if notice.fault in self._unsent or not self.episodes.has_told(notice):
            await self._send(notice)
        warning, holder = warning_for(match, datetime.now(UTC)), holder_of(plan.snapshot)
        if holder and not self.gate.dry_run:
            try:
                await self.gate.set_conditions(holder, [warned_condition(holder, warning)])
            except KubeError as error:
                if not error.is_denial:  # without the condition, the next controller only warns and waits again
                    raise
        self.states.mark_warned(key, warning)
        return datetime.now(UTC)

    async def _send(self, notice: Notice) -> None:
        self._sending.add(notice.fault)
        self._unsent.pop(notice.fault, None)
        try:
            await self.notifier.send(notice)
        except KubeError as error:
            if not error.is_denial:  # a full quota of Events must not keep a workload from ever being ended
                self._unsent[notice.fault] = None
                raise
        finally:
            self._sending.remove(notice.fault)


def _first_due(plans: list[Plan], now: datetime) -> tuple[Plan, RuleMatch] | None:
    return next(((plan, plan.match) for plan in plans if plan.match and plan.warn_at and plan.warn_at <= now), None)

"""Gives a warning that is due: first the notice, and then the condition from which the ending's time is taken."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from triage.actions.gate import Gate
from triage.controller.due_notices import DueNotices
from triage.controller.key_states import KeyStates
from triage.controller.last_look import LOOK_AGAIN, LastLook, Work
from triage.controller.promises import Promises
from triage.kube.errors import KubeError
from triage.notices.episodes import Episodes
from triage.notices.notice import Notice, notice_of_warning
from triage.notices.notifier import Notifier
from triage.objects import EPOCH
from triage.plan import Plan, RuleMatch
from triage.plan.warnings import holder_of, warned_condition, warning_for
from triage.recent import Recent

_WHILE_ANNOUNCING = timedelta(milliseconds=500)
_MOST_RETRIES = 8  # of the Event, which takes about a minute


@dataclass(frozen=True, slots=True)
class DueWarnings:
    states: KeyStates
    last_look: LastLook
    gate: Gate
    notices: DueNotices
    notifier: Notifier
    episodes: Episodes
    promises: Promises
    _announcing: set[str] = field(default_factory=set)  # the faults of which a pod is warning the owner just now
    # By fault: a warning whose Event is to be tried again, and how often it has failed.
    _unsent: Recent[str, tuple[Notice, int]] = field(default_factory=lambda: Recent(1024))
    # When to look again at an ending for which the live objects called for no warning. A gang's pods share it.
    _postponed: Recent[str, datetime] = field(default_factory=lambda: Recent(8192))

    async def give(self, work: Work, now: datetime) -> list[datetime]:
        """Return the times at which to look at the key again."""
        self._recall(work)
        state = self.states[work.key]
        plans = [plan for plan in work.plans if plan.name not in state.handled]
        if (due := _first_due(plans, now)) is None:
            return [plan.warn_at for plan in plans if plan.warn_at]
        notice = self._notice(*due)
        if state.written_over == notice.snapshot.subject.metadata.resource_version:
            return []  # the watch will bring the version that the condition must be written over
        if notice.fault in self._announcing:
            return [now + _WHILE_ANNOUNCING]
        if notice.fault in self._unsent or not self.episodes.has_warned(notice):
            shared = f"{notice.fault if notice.gang else work.key}/{due[0].name}"
            if (again := self._postponed.get(shared, EPOCH)) > now:
                return [again]
            self._announcing.add(notice.fault)
            try:
                due = await self._announce(work, now)
            finally:
                self._announcing.remove(notice.fault)
            if due is None:
                self._postponed[shared] = now + LOOK_AGAIN
                return [now + LOOK_AGAIN]
        await self._write_condition(work.key, *due)
        return [now]

    def _notice(self, plan: Plan, match: RuleMatch) -> Notice:
        return notice_of_warning(plan, match, warning_for(match, datetime.now(UTC)), dry_run=self.gate.dry_run)

    def _recall(self, work: Work) -> None:
        """An earlier controller's warning shows on the object. If the workload recovers, this one must say so."""
        for plan in () if self.gate.dry_run else work.plans:
            if plan.decides and plan.match and plan.warning:
                notice = notice_of_warning(plan, plan.match, plan.warning, dry_run=False)
                if notice.fault in self.states[work.key].faults and not self.episodes.has_had_warning(notice.fault):
                    self.episodes.add(notice, repeated=True)

    async def _announce(self, work: Work, now: datetime) -> tuple[Plan, RuleMatch] | None:
        """Send the notice if the live objects call for it. Each pod's own time is set later, and is no sooner."""
        live = await self.last_look.before_warning(work)
        if (due := _first_due(live, now)) is None:
            # The store's plan waits for its warning, so only this look can say why the workload is not ended.
            await self.notices.send(work.key, live)
            self.states.mark_declined(work.key, live)
            return None
        notice = self._notice(*due)
        notice, failures = self._unsent.pop(notice.fault, (notice, 0))
        self.promises.give(due[0], warning_for(due[1], datetime.now(UTC)))
        try:
            await self.notifier.send(notice)
        except KubeError as error:
            # Events that cannot be written must not keep a workload from ever being ended.
            if not error.is_denial and failures < _MOST_RETRIES:
                self._unsent[notice.fault] = notice, failures + 1
                raise
        return due

    async def _write_condition(self, key: str, plan: Plan, match: RuleMatch) -> None:
        warning = warning_for(match, datetime.now(UTC))
        if (holder := holder_of(plan.snapshot, warning)) and not self.gate.dry_run:
            try:
                await self.gate.set_conditions(holder, [warned_condition(holder, warning)])
            except KubeError as error:
                if not error.is_denial:  # without the condition, the next controller only warns and waits again
                    raise
        self.states.mark_warned(key, warning)


def _first_due(plans: list[Plan], now: datetime) -> tuple[Plan, RuleMatch] | None:
    return next(((plan, plan.match) for plan in plans if plan.match and plan.warn_at and plan.warn_at <= now), None)

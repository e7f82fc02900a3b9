"""Gives a warning that is due: first the notice, and then the condition from which the ending's time is taken."""

from datetime import UTC, datetime, timedelta

from triage.actions.gate import Gate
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


class DueWarnings:
    def __init__(
        self, states: KeyStates, last_look: LastLook, gate: Gate, notifier: Notifier, episodes: Episodes
    ) -> None:
        self._states, self._last_look, self._gate = states, last_look, gate
        self._notifier, self._episodes = notifier, episodes
        self._sending: set[str] = set()  # the faults of which one pod is warning the workload's owner just now
        self._unsent: Recent[str, None] = Recent(1024)  # the faults whose warning's Event is to be tried again
        self._postponed: Recent[str, datetime] = Recent(8192)  # by key: the live objects called for no warning

    async def give(self, work: Work, now: datetime) -> list[datetime]:
        """Return the times at which to look at the key again."""
        self._recall(work)
        times = [plan.warn_at for plan in work.plans if plan.warn_at]
        if not times or min(times) > now:
            return times
        if self._states[work.key].written_over == work.plans[0].snapshot.subject.metadata.resource_version:
            return []  # the watch will bring the version that the condition must be written over
        if (again := self._postponed.get(work.key, EPOCH)) > now:
            return [again]
        live = await self._last_look.before_warning(work)
        for plan in live:
            if plan.match and plan.warn_at and plan.warn_at <= now:
                return [await self._give(work.key, plan, plan.match)]
        self._postponed[work.key] = now + LOOK_AGAIN
        return [now + LOOK_AGAIN]

    def _recall(self, work: Work) -> None:
        """An earlier controller's warning shows on the object. If the workload recovers, this one must say so."""
        for plan in work.plans:
            if plan.match and plan.warning and plan.warning not in self._states[work.key].warnings:
                self._states.mark_warned(work.key, plan.warning)
                notice = notice_of_warning(plan, plan.match, plan.warning, dry_run=self._gate.dry_run)
                if not self._gate.dry_run and not self._episodes.has_told(notice):
                    self._episodes.add(notice, repeated=True)

    async def _give(self, key: str, plan: Plan, match: RuleMatch) -> datetime:
        """The notice's time is never later than that of any pod of the workload, since it is worked out first."""
        notice = notice_of_warning(plan, match, warning_for(match, datetime.now(UTC)), dry_run=self._gate.dry_run)
        if notice.fault in self._sending:
            return datetime.now(UTC) + _WHILE_SENDING
        if notice.fault in self._unsent or not self._episodes.has_told(notice):
            await self._send(notice)
        warning, holder = warning_for(match, datetime.now(UTC)), holder_of(plan.snapshot)
        if holder and not self._gate.dry_run:
            try:
                await self._gate.set_conditions(holder, [warned_condition(holder, warning)])
            except KubeError as error:
                if not error.is_denial:  # without the condition, the next controller only warns and waits again
                    raise
        self._states.mark_warned(key, warning)
        return datetime.now(UTC)

    async def _send(self, notice: Notice) -> None:
        self._sending.add(notice.fault)
        self._unsent.pop(notice.fault, None)
        try:
            await self._notifier.send(notice)
        except KubeError as error:
            if not error.is_denial:  # a full quota of Events must not keep a workload from ever being ended
                self._unsent[notice.fault] = None
                raise
        finally:
            self._sending.remove(notice.fault)

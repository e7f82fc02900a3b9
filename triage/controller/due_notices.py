"""Hands the notices that are due to the notifier, after the last look."""

from datetime import UTC, datetime

from triage.actions.gate import Gate
from triage.controller.annotation_notices import AnnotationNotices
from triage.controller.key_states import KeyStates
from triage.controller.last_look import LOOK_AGAIN, LastLook, Work
from triage.notices.notice import Notice, notice_of_plan
from triage.notices.notifier import Notifier
from triage.objects import EPOCH
from triage.plan import Plan
from triage.recent import Recent


class DueNotices:
    def __init__(self, states: KeyStates, last_look: LastLook, gate: Gate, notifier: Notifier) -> None:
        self._states, self._last_look, self._gate, self._notifier = states, last_look, gate, notifier
        self._annotations = AnnotationNotices(last_look, notifier)
        # When to look again at a notice that the live objects did not call for. All pods of a workload share it.
        self._postponed: Recent[str, datetime] = Recent(1024)

    async def look_and_send(self, work: Work, now: datetime) -> list[datetime]:
        """Return the times at which to look at the key again."""
        await self._annotations.send(work)
        if any(plan.name in self._states[work.key].handled for plan in work.plans):
            return []  # an ending has begun, and the notices went out with it
        again = [self._postponed.get(notice.name, EPOCH) for notice in self._unsent(work.key, work.plans)]
        if not again or min(again) > now:
            return again
        await self.send(work.key, await self._last_look.before_notice(work))
        left = {notice.name: now + LOOK_AGAIN for notice in self._unsent(work.key, work.plans)}
        self._postponed.update(left)
        return list(left.values())

    async def send(self, key: str, plans: list[Plan]) -> None:
        for notice in self._unsent(key, plans):
            if await self._notifier.send(notice):
                self._states.mark_sent(key, notice)

    def _unsent(self, key: str, plans: list[Plan]) -> list[Notice]:
        """A key remembers that its notice was sent for as long as it has a fault, which the notifier does not."""
        now, gate, handled = datetime.now(UTC), self._gate, self._states[key].handled
        overdue = (plan for plan in plans if plan.is_due or plan.is_unproven)
        due = (notice_of_plan(plan, gate.hold(plan), now, dry_run=gate.dry_run) for plan in overdue)
        notices = [each for each in due if each and each.name not in handled]
        self._states.mark_handled(key, *(each.name for each in notices if self._notifier.has_sent(each)))
        return [each for each in notices if not self._notifier.has_sent(each)]

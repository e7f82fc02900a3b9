"""Looks again at a Retry or a Suspend that could not be done. No watch tells of most changes that would allow it."""

from dataclasses import dataclass
from datetime import datetime

from triage.controller.known_obstacles import KnownObstacles
from triage.controller.last_look import LOOK_AGAIN, LastLook, Work


@dataclass(frozen=True, slots=True)
class ObstacleChecks:
    known: KnownObstacles
    last_look: LastLook

    async def check(self, work: Work, now: datetime) -> list[datetime]:
        """Return the times at which to look at the key again."""
        times = []
        for plan in work.plans:
            at = self.known.next_check(plan) if plan.is_due and plan.decline and plan.decline.tell_owner else None
            if at and at <= now and plan.obstacle and not plan.obstacle.denied:
                self.known.put_off(plan)
                await self.last_look.before_notice(work)
                at = now + LOOK_AGAIN
            times += [at] if at else []
        return times

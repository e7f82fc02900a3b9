"""When to look at a key again if nothing changes, and whether that look may wait in the slow lane."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from triage.objects import Job, Pod
from triage.plan import Plan, verified_verdict

# These holds end by themselves, and the ending should then follow at once.
_PASSING_HOLDS = ("budget", "stale")


class Requeue(NamedTuple):
    deadline: datetime | None = None
    recheck: datetime | None = None  # through the slow lane


def requeue(
    subject: Pod | Job, plans: list[Plan], held: str, times: Iterable[datetime], next_change: datetime | None
) -> Requeue:
    """Of `times`, those that no plan waits for only ask again whether an ending or a notice has become possible."""
    deadlines, rechecks = [next_change] if next_change else [], list[datetime]()
    waits = {plan.wait.until for plan in plans if plan.wait} | {plan.warn_at for plan in plans}
    for time in times:
        (deadlines if time in waits or held in _PASSING_HOLDS or not can_wait(subject) else rechecks).append(time)
    return Requeue(min(deadlines, default=None), min(rechecks, default=None))


def can_wait(subject: Pod | Job) -> bool:
    """A pod that has finished holds no resources, and its Job may keep thousands. An ending in progress cannot wait."""
    return isinstance(subject, Pod) and subject.finished and not verified_verdict(subject)

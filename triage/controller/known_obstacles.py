"""Why a Retry or a Suspend could not be done when it was last looked at.

Most obstacles show only in what the last look reads. Plans from the store go on to the next rule by what is kept
here, and the last look for that rule's ending reads it all again.
"""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from triage.controller.last_look import LOOK_AGAIN
from triage.diagnosis.episodes import Obstacle
from triage.kube.errors import KubeError
from triage.plan import Plan
from triage.recent import Recent
from triage.text import printable
from triage.workloads import Snapshot

# No read shows whether a write would be denied again, so it is tried again after this long.
_DENIAL_LASTS = timedelta(minutes=10)

_Key = tuple[object, ...]


class KnownObstacles:
    def __init__(self, wake: Callable[[str], None]) -> None:
        self._wake = wake
        self._known: Recent[_Key, tuple[Obstacle, datetime]] = Recent(8192)  # each with when it is in doubt again

    def of(self, snapshot: Snapshot, rule: str) -> Obstacle | None:
        obstacle, until = self._known.get(_key(snapshot, rule), (None, None))
        has_lapsed = obstacle and until and obstacle.denied and until <= datetime.now(UTC)
        return None if has_lapsed else obstacle

    def learn(self, key: str, plans: list[Plan]) -> None:
        """From plans that the last look has made. The key is woken if its plans from the store will now differ."""
        for plan in plans:
            if not (plan.match and plan.match.rule.action.interrupts and plan.is_checked):
                continue
            if plan.obstacle and plan.obstacle.denied:
                continue
            name = _key(plan.snapshot, plan.match.rule.id)
            before = self._known.pop(name, (None,))[0]
            if plan.obstacle:
                self._known[name] = plan.obstacle, datetime.now(UTC) + LOOK_AGAIN
            if before != plan.obstacle:
                self._wake(key)

    def deny(self, key: str, plan: Plan, error: KubeError) -> None:
        why = "pod-triage lacks the right" if error.lacks_right else "the cluster denies it"
        obstacle = Obstacle(printable(f"{why}: {error}", 400), error.lacks_right, denied=True)
        name = _key(plan.snapshot, plan.match.rule.id if plan.match else "")
        self._known[name] = obstacle, datetime.now(UTC) + _DENIAL_LASTS
        self._wake(key)

    def next_check(self, plan: Plan) -> datetime | None:
        """When to find out whether the obstacle that a plan has taken from here is still there."""
        is_taken = plan.match and plan.obstacle and (plan.obstacle.denied or not plan.is_checked)
        known = self._known.get(_key(plan.snapshot, plan.match.rule.id)) if plan.match and is_taken else None
        return known[1] if known else None

    def put_off(self, plan: Plan) -> None:
        """So that the workload's other pods do not all check it too, and a check that fails is not repeated at once."""
        if plan.match and plan.obstacle:
            self._known[_key(plan.snapshot, plan.match.rule.id)] = plan.obstacle, datetime.now(UTC) + LOOK_AGAIN


def _key(snapshot: Snapshot, rule: str) -> _Key:
    """The nearest owner is the same whether or not those above it have been read. A new taint calls for a new look."""
    owner = snapshot.owners[0] if snapshot.owners else snapshot.subject.reference
    name, watched = snapshot.pod.spec.node_name if snapshot.pod else "", snapshot.inventory.watched_nodes
    node = watched.by_name.get(name) if watched else None
    return snapshot.subject.key_of(owner.id), rule, name, node.taints if node else ()

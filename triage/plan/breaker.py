"""Finds the causes that have appeared in many namespaces at once, which means an outage and not many typos."""

from collections import Counter
from collections.abc import Iterable
from datetime import timedelta

from triage.diagnosis.causes import CAUSES, Category
from triage.plan.model import Plan

# By default a cause is an outage once it has appeared in this many namespaces within this time.
DEFAULT_SPREAD, DEFAULT_WINDOW = 5, timedelta(minutes=10)

Sighting = tuple[str, str, int]  # cause, namespace, and the second at which the fault began


def sightings(namespace: str, plans: Iterable[Plan]) -> tuple[Sighting, ...]:
    """The faults of one pod or Job that could be part of an outage.

    No outage makes a name invalid or chooses a program's exit code. Pods wait in many namespaces on any busy day, so
    those count only if a rule would end them.
    """
    unusual = (plan for plan in plans if plan.enforces or plan.diagnosis.category is not Category.WAITING)
    return tuple(
        (each.cause, namespace, int(min(each.began, each.since).timestamp()))
        for each in (plan.diagnosis for plan in unusual if plan.decides)
        if each.cause != "InvalidImageName" and each.category is not Category.CONTAINER
    )


class Breaker:
    """Derived from what is stuck now and when each fault began, so it needs no memory of its own.

    It stays open for as long as the pods that opened it stay stuck. With `namespaces` at 0 it never opens.
    """

    def __init__(self, namespaces: int, window: timedelta) -> None:
        self._namespaces, self._window = namespaces, window.total_seconds()
        self._stuck: dict[str, Counter[tuple[int, str]]] = {}
        self._open: dict[str, bool] = {}

    def update(self, before: tuple[Sighting, ...], after: tuple[Sighting, ...]) -> None:
        if before == after:
            return
        for group, change in ((after, 1), (before, -1)):
            for cause, namespace, began in group:
                stuck = self._stuck.setdefault(cause, Counter())
                stuck[began, namespace] += change
                if stuck[began, namespace] == max(change, 0):  # the first of its kind, or the last
                    self._open.pop(cause, None)
                if not stuck[began, namespace]:
                    del stuck[began, namespace]
                if not stuck:
                    del self._stuck[cause]

    def is_open(self, cause: str) -> bool:
        if not self._namespaces or cause not in self._stuck:
            return False
        if cause not in self._open:
            self._open[cause] = self._has_burst(sorted(self._stuck[cause]))
        return self._open[cause]

    def open_causes(self) -> list[str]:
        """Those to raise an alarm about. Pods wait in many namespaces at once on any busy cluster."""
        return [cause for cause in self._stuck if cause not in CAUSES[Category.WAITING] and self.is_open(cause)]

    def _has_burst(self, stuck: list[tuple[int, str]]) -> bool:
        in_window: Counter[str] = Counter()
        start = 0
        for began, namespace in stuck:
            in_window[namespace] += 1
            while began - stuck[start][0] > self._window:
                in_window -= Counter([stuck[start][1]])
                start += 1
            if len(in_window) >= self._namespaces:
                return True
        return False

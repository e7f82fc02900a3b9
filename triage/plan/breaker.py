"""Finds bursts: one cause in far more namespaces at once than is usual, which means an outage and not many typos."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from statistics import median_low
from typing import NamedTuple

from triage.diagnosis.causes import CAUSES, Category
from triage.diagnosis.model import Diagnosis
from triage.plan.model import Outcome, Plan
from triage.plan.node_faults import suspicion_behind

# By default a cause is an outage once it has appeared in this many namespaces within this time.
DEFAULT_SPREAD, DEFAULT_WINDOW = 5, timedelta(minutes=10)
# The usual rate is the median of this many windows, by default from an hour to a day.
_FEWEST_WINDOWS, _MOST_WINDOWS = 6, 144
_NEVER_AN_OUTAGE = ("InvalidImageName", "SidecarLingers")


class Sighting(NamedTuple):
    cause: str
    namespace: str
    onset: int
    is_to_be_ended: bool


def onset(diagnosis: Diagnosis) -> int:
    """The second at which the fault began."""
    return int(min(diagnosis.began, diagnosis.since).timestamp())


def sightings(namespace: str, plans: Iterable[Plan], *, on_suspect_node: bool = False) -> tuple[Sighting, ...]:
    """The faults of one pod or Job that could be part of an outage.

    No outage makes a name invalid, chooses a program's exit code or keeps a helper running, and a fault that is skipped
    is expected. Pods wait or stall in many namespaces on any busy day, so those count only if a rule would end them.
    One suspect node is no outage either, so the faults that are laid to it come only with `on_suspect_node`.
    """
    return tuple(
        Sighting(each.cause, namespace, onset(each), plan.enforces and plan.ending is not None)
        for plan in plans
        if plan.decides and plan.outcome is not Outcome.SKIP
        if (each := plan.diagnosis).cause not in _NEVER_AN_OUTAGE and each.category is not Category.CONTAINER
        if plan.enforces or each.category not in (Category.WAITING, Category.STALLED)
        if (suspicion_behind(plan.snapshot, each) is not None) is on_suspect_node
    )


class Breaker:
    """Holds the faults that began within a window of a burst, for as long as that burst is stuck.

    Bursts follow from what is stuck now. Only the usual rate is learnt, and a new controller starts from none, which
    holds more. With `namespaces` at 0 nothing is held.
    """

    def __init__(self, namespaces: int, window: timedelta, started: datetime) -> None:
        self._namespaces, self._window = namespaces, max(1, int(window.total_seconds()))
        self._first_window = int(started.timestamp()) // self._window
        self._stuck: dict[str, Counter[Sighting]] = defaultdict(Counter)
        self._cleared: dict[str, dict[int, set[str]]] = defaultdict(dict)  # namespaces, by the window of the onset
        self._spreads: dict[str, tuple[int, int]] = {}  # what makes a burst, with the window in which that was so
        self._bursts: dict[str, list[int]] = {}  # the first and last second of each stretch of held onsets, in turn

    def update(self, before: tuple[Sighting, ...], after: tuple[Sighting, ...]) -> None:
        if before == after:
            return
        for each in after:
            self._stuck[each.cause][each] += 1
            if self._stuck[each.cause][each] == 1:
                self._bursts.pop(each.cause, None)
        for each in before:
            stuck = self._stuck[each.cause]
            stuck[each] -= 1
            if not stuck[each]:
                del stuck[each]
                self._bursts.pop(each.cause, None)
                self._remember(each)
            if not stuck:
                del self._stuck[each.cause]

    def holds_fault(self, diagnosis: Diagnosis, now: datetime) -> bool:
        """Where the objects do not date a fault it seems as old as its pod, so when it was first seen counts too."""
        return any(self.holds(diagnosis.cause, at, now) for at in (onset(diagnosis), int(diagnosis.since.timestamp())))

    def holds(self, cause: str, began: int, now: datetime) -> bool:
        return bool(self._namespaces) and cause in self._stuck and bisect(self._held(cause, now), began) % 2 == 1

    def open_causes(self, now: datetime) -> list[str]:
        """Those to raise an alarm about: a new fault would be held, or an ending is.

        Pods wait in many namespaces at once on any busy cluster, so those causes are left out.
        """
        return [
            cause
            for cause, stuck in self._stuck.items()
            if cause not in CAUSES[Category.WAITING]
            if any(self.holds(cause, began, now) for began in (int(now.timestamp()), *_onsets_to_be_ended(stuck)))
        ]

    def _remember(self, cleared: Sighting) -> None:
        windows = self._cleared[cleared.cause]
        windows.setdefault(cleared.onset // self._window, set()).add(cleared.namespace)
        if len(windows) > _MOST_WINDOWS + 1:
            del windows[min(windows)]

    def _held(self, cause: str, now: datetime) -> list[int]:
        window = int(now.timestamp()) // self._window
        if self._spreads.get(cause, (None,))[0] != window:
            self._spreads[cause] = window, max(self._namespaces, 2 * self._usual(cause, window) + 1)
            self._bursts.pop(cause, None)
        if cause not in self._bursts:
            onsets = sorted({(each.onset, each.namespace) for each in self._stuck[cause]})
            self._bursts[cause] = _around_bursts(onsets, self._spreads[cause][1], self._window)
        return self._bursts[cause]

    def _usual(self, cause: str, window: int) -> int:
        """In how many namespaces a fault that later clears begins in a window.

        In an outage nothing clears, so however long one lasts it does not become usual.
        """
        stuck, cleared = {each.namespace for each in self._stuck[cause]}, self._cleared.get(cause, {})
        known = min(max(window - self._first_window, _FEWEST_WINDOWS), _MOST_WINDOWS)
        return median_low(len(cleared.get(each, set()) - stuck) for each in range(window - known, window))


def _onsets_to_be_ended(stuck: Iterable[Sighting]) -> set[int]:
    return {each.onset for each in stuck if each.is_to_be_ended}


def _around_bursts(onsets: list[tuple[int, str]], spread: int, window: int) -> list[int]:
    """The edges of the stretches that reach from a window before each burst to a window after it."""
    edges: list[int] = []
    in_window: Counter[str] = Counter()
    start = 0
    for began, namespace in onsets:
        in_window[namespace] += 1
        while began - onsets[start][0] > window:
            in_window[onsets[start][1]] -= 1
            if not in_window[onsets[start][1]]:
                del in_window[onsets[start][1]]
            start += 1
        if len(in_window) >= spread:
            first, after_last = onsets[start][0] - window, began + window + 1
            edges[-1:] = [after_last] if edges and first <= edges[-1] else [*edges[-1:], first, after_last]
    return edges

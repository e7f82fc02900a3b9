"""Finds the nodes on which several teams' pods fail, when neither those teams nor an outage explain it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from triage.objects.node import Suspicion
from triage.plan.node_failures import WINDOW
from triage.plan.node_faults import Failure

FEWEST_WORKLOADS = 3
# An outage reaches one node first. So a suspicion holds endings at once, and nothing else follows until it has lasted.
CONFIRMED_AFTER = timedelta(seconds=20)
# Where this many namespaces have one fault on a node, the fault says nothing about any of them.
_MANY_NAMESPACES = 3


class Suspect(NamedTuple):
    suspicion: Suspicion
    since: datetime  # when it was found
    counted: tuple[Failure, ...]
    namespaces: frozenset[str]  # all that have a failure there, counted or not
    lapses_at: datetime | None = None  # set once too few failures count, while the node's last pods have yet to start

    @property
    def confirmed_at(self) -> datetime:
        return self.since + CONFIRMED_AFTER


class _Outage(NamedTuple):
    since: datetime
    until: datetime | None = None


class _Cause:
    """Where one cause shows."""

    def __init__(self, failures: Sequence[Failure]) -> None:
        namespaces: dict[str, set[str]] = defaultdict(set)
        for each in failures:
            namespaces[each.node].add(each.namespace)
        self._shared = {node for node, some in namespaces.items() if len(some) >= _MANY_NAMESPACES}
        self._other_nodes = len(namespaces) - len(self._shared)
        # By namespace and workload, the nodes on which it has the fault and few others do.
        self._own: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for each in failures:
            if each.node not in self._shared:
                self._own[each.namespace][each.workload].add(each.node)

    def is_spread(self, nodes: int) -> bool:
        """Each further node takes a further namespace, so that one team's pods are never an outage."""
        most = _most_bad_nodes(nodes)
        if len(self._own) >= _MANY_NAMESPACES and 2 * (len(self._shared) + self._other_nodes) > nodes > 0:
            return True  # a few teams with large Jobs can fill a cluster
        return len(self._shared) > most or len(self._shared) + min(self._other_nodes, len(self._own)) > most + 1

    def follows_workload(self, failure: Failure) -> bool:
        return _has_other(self._own[failure.namespace].get(failure.workload, ()), failure.node)

    def workloads_elsewhere(self, failure: Failure) -> int:
        """How many of its namespace's workloads have the fault on other nodes, up to two."""
        elsewhere = (1 for nodes in self._own[failure.namespace].values() if _has_other(nodes, failure.node))
        return next(elsewhere, 0) + next(elsewhere, 0)


class SuspectNodes:
    """Suspicions follow from the failures. Only when each was found, and the last outage of each cause, are kept."""

    def __init__(self) -> None:
        self.suspects: dict[str, Suspect] = {}  # by the node's name
        self._outages: dict[str, _Outage] = {}  # by cause
        # When each failure first counted in a confirmed suspicion of many namespaces. Later blips do not undo those.
        self._settled: dict[Failure, datetime] = {}

    def update(
        self, failures: Iterable[Failure], nodes: int, now: datetime, recoveries: Container[tuple[str, str]] = ()
    ) -> None:
        """`nodes` is how many the cluster has, or 0 if that is not known. It takes time in step with the failures.

        `recoveries` has the node and cause of the failures that pods have lately got past.
        """
        by_node: dict[str, list[Failure]] = defaultdict(list)
        by_cause: dict[str, list[Failure]] = defaultdict(list)
        for each in failures:
            by_node[each.node].append(each)
            by_cause[each.cause].append(each)
        causes = {cause: _Cause(some) for cause, some in by_cause.items()}
        self._note_outages({name for name, cause in causes.items() if cause.is_spread(nodes)}, now)
        before, self.suspects = self.suspects, {}
        for node, here in by_node.items():
            if (last := before.get(node)) is None and len(here) < FEWEST_WORKLOADS:
                continue
            counted, namespaces = self._counted(here, causes), frozenset(each.namespace for each in here)
            if are_enough(counted):
                self.suspects[node] = Suspect(
                    _suspicion(here, counted), last.since if last else now, counted, namespaces
                )
            elif last and now >= last.confirmed_at and any((node, each.cause) in recoveries for each in counted):
                # The pods of a mended node start one by one, and the first must not lift the hold on the others.
                lapses_at = last.lapses_at or now + WINDOW
                if now < lapses_at:
                    self.suspects[node] = last._replace(counted=counted, namespaces=namespaces, lapses_at=lapses_at)
        self._settle(by_node, now)

    def next_change(self, now: datetime) -> datetime | None:
        """When time alone changes the answer."""
        times = [each.until + WINDOW for each in self._outages.values() if each.until]
        times += [each.lapses_at or each.confirmed_at for each in self.suspects.values()]
        return min((time for time in times if time > now), default=None)

    def _note_outages(self, spread: set[str], now: datetime) -> None:
        for cause, outage in list(self._outages.items()):
            if outage.until is None and cause not in spread:
                self._outages[cause] = outage._replace(until=now)
            elif outage.until and now - outage.until >= WINDOW:
                del self._outages[cause]
        for cause in spread:
            self._outages[cause] = _Outage(self._outages[cause].since if cause in self._outages else now)

    def _is_part_of_outage(self, failure: Failure) -> bool:
        """After an outage each pod waits out its back-off, and the last to recover must not be laid to their node."""
        outage, settled_at = self._outages.get(failure.cause), self._settled.get(failure)
        if outage is None or (outage.until and failure.onset > outage.until):
            return False
        return settled_at is None or (outage.until is None and outage.since - settled_at < WINDOW)

    def _counted(self, here: list[Failure], causes: dict[str, _Cause]) -> tuple[Failure, ...]:
        """A namespace counts once if one of its workloads has the fault elsewhere, and not at all if more have."""
        counted: list[Failure] = []
        once: dict[tuple[str, str], Failure] = {}
        for each in here:
            cause = causes[each.cause]
            if self._is_part_of_outage(each) or cause.follows_workload(each):
                continue
            elsewhere = 0 if each in self._settled else cause.workloads_elsewhere(each)
            if elsewhere == 0:
                counted.append(each)
            elif elsewhere == 1:
                key = each.namespace, each.cause
                once[key] = max(once.get(key, each), each, key=lambda failure: failure.onset)
        return (*counted, *once.values())

    def _settle(self, by_node: dict[str, list[Failure]], now: datetime) -> None:
        still_there = (each for node in {each.node for each in self._settled} for each in by_node.get(node, ()))
        self._settled = {each: self._settled[each] for each in still_there if each in self._settled}
        for suspect in self.suspects.values():
            if now >= suspect.confirmed_at and len({each.namespace for each in suspect.counted}) >= _MANY_NAMESPACES:
                for each in suspect.counted:
                    self._settled.setdefault(each, now)


def are_enough(failures: Iterable[Failure]) -> bool:
    """Whether, of one node's failures, some that began within one window make it suspect."""
    in_order = sorted(failures, key=lambda each: each.onset)
    if len({each.namespace for each in in_order}) < 2:
        return False
    latest: dict[tuple[str, str], Failure] = {}
    for failure in in_order:
        latest[failure.workload, failure.cause] = failure
        latest = {key: each for key, each in latest.items() if failure.onset - each.onset <= WINDOW}
        if len({each.workload for each in latest.values()}) >= FEWEST_WORKLOADS and _cross_teams(latest.values()):
            return True
    return False


def _cross_teams(failures: Collection[Failure]) -> bool:
    """Two namespaces must share a cause. One team's broken volume and another's failed sandbox are unrelated."""
    namespaces_of = Counter(cause for cause, _ in {(each.cause, each.namespace) for each in failures})
    return max(namespaces_of.values()) > 1 or len({each.namespace for each in failures}) >= _MANY_NAMESPACES


def _suspicion(here: Sequence[Failure], counted: Sequence[Failure]) -> Suspicion:
    """The count takes in every workload that failed there, so that each of them is one of that number."""
    workloads_of = Counter(cause for cause, _ in {(each.cause, each.workload) for each in counted})
    cause = max(sorted(workloads_of), key=workloads_of.__getitem__)
    return Suspicion(here[0].node, cause, len({each.workload for each in here}))


def _most_bad_nodes(nodes: int) -> int:
    """How many nodes can have one fault that is still their own. On a cluster's only node, a fault is everywhere."""
    return -1 if nodes == 1 else max(1, min((nodes - 1) // 2, max(10, nodes // 100)))


def _has_other(nodes: Collection[str], node: str) -> bool:
    return len(nodes) > (node in nodes)

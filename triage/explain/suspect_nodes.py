"""The suspect nodes as `explain` knows them: from the controller's TriageScopes, or else from the pods that it read."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime

from triage.diagnosis.diagnose import diagnose
from triage.diagnosis.episodes import with_clocks
from triage.explain.contents import Contents
from triage.explain.controller_scopes import ControllerScope
from triage.explain.entries import Entry
from triage.objects import Pod
from triage.objects.node import Suspicion
from triage.plan import looks_healthy
from triage.plan.node_failures import NodeFailures
from triage.plan.node_faults import suspicion_behind
from triage.plan.suspect_nodes import FEWEST_WORKLOADS, SuspectNodes
from triage.workloads import all_nodes, snapshot_of


def suspect_nodes(contents: Contents, scopes: Mapping[str, ControllerScope], now: datetime) -> dict[str, Suspicion]:
    """Where a controller watches a namespace that has failures on a node, it has the say about that node."""
    published = sorted((each for scope in scopes.values() for each in scope.spec.suspect_nodes), key=_workloads)
    return _shown_by_pods(contents, scopes, now) | {each.node: each for each in published}


def suspicion_of(entry: Entry) -> Suspicion | None:
    """That of the node which an entry's fault is laid to, now or according to its record."""
    if entry.plans:
        return suspicion_behind(entry.plans[0].snapshot, entry.diagnosis)
    return entry.past.spec.suspicion if entry.past else None


def _shown_by_pods(contents: Contents, scopes: Mapping[str, ControllerScope], now: datetime) -> dict[str, Suspicion]:
    placed = [pod for pod in contents.all(Pod).values() if pod.spec.node_name]
    troubled = [pod for pod in placed if not looks_healthy(pod, now)]
    namespaces = defaultdict(list)
    for pod in troubled:
        namespaces[pod.spec.node_name].append(pod.metadata.namespace)
    shared = (set(some) for some in namespaces.values() if len(some) >= FEWEST_WORKLOADS)
    if not any(len(some - scopes.keys()) > 1 for some in shared):
        return {}  # which spares diagnosing every pod twice
    failures, judge = NodeFailures(), SuspectNodes()
    for pod in troubled:
        with suppress(ArithmeticError, ValueError):  # the explainer meets the same error, and tells of it
            snapshot = snapshot_of(pod, contents)
            failures.observe(pod.key, snapshot, with_clocks(diagnose(snapshot, now), snapshot, None, now), now)
    judge.update(failures.current(now), _node_count(contents, {pod.spec.node_name for pod in placed}), now)
    return {node: each.suspicion for node, each in judge.suspects.items() if each.namespaces.isdisjoint(scopes)}


def _node_count(contents: Contents, with_pods: set[str]) -> int:
    """That all the pods are on one node does not show that the cluster has no other."""
    index = all_nodes(contents)
    listed = {each.name for each in index.nodes} if index else set()
    return len(listed | with_pods) if listed or len(with_pods) > 1 else 0


def _workloads(suspicion: Suspicion) -> int:
    return suspicion.workloads

"""Which pods and Jobs have each fault of each workload, and what they hold."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import NamedTuple

from triage.diagnosis.causes import Category
from triage.plan import Outcome, Plan


class Share(NamedTuple):
    """What one pod adds to its workload's fault. A Job that cannot create pods has a share too."""

    since: datetime
    is_pod: bool = True
    node: str = ""
    resources: tuple[tuple[str, float], ...] = ()


def fault_key(workload: str, cause: str) -> str:
    """Like a workload's key, it begins with the namespace."""
    return f"{workload}/{cause}"


def faults_in(plans: list[Plan]) -> list[str]:
    """Those of which a rule may come to tell. A pod counts in its own workload, and in any gang that a rule ends."""
    faults = (
        fault_key(plan.snapshot.workload(gang), plan.diagnosis.cause)
        for plan in plans
        if plan.match and plan.outcome is not Outcome.SKIP and _is_stuck(plan)
        for gang in {None, plan.ending.gang if plan.ending else None}
    )
    return list(dict.fromkeys(faults))


def share_of(fault: str, plans: list[Plan], resources: tuple[tuple[str, float], ...]) -> Share | None:
    """None if the pod does not have the fault now. As in the metrics, its resources count under its first cause."""
    plan = next((each for each in plans if fault.endswith(f"/{each.diagnosis.cause}") and _is_stuck(each)), None)
    if plan is None:
        return None
    pod, diagnosis = plan.snapshot.pod, plan.diagnosis
    holds = diagnosis.cause == plans[0].diagnosis.cause and not diagnosis.by_new_pod
    since = max(diagnosis.since, plan.snapshot.subject.created)
    return Share(since, pod is not None, pod.spec.node_name if pod else "", resources if holds else ())


def _is_stuck(plan: Plan) -> bool:
    """A pod that has failed still has its fault for as long as its Job goes on trying."""
    diagnosis = plan.diagnosis
    return diagnosis.by_new_pod or diagnosis.category is Category.STALLED or not plan.snapshot.subject.finished


class StuckPods:
    """A pod whose fault has cleared stays, with no share, until it has recovered or is gone."""

    def __init__(self) -> None:
        self._shares: dict[str, dict[str, Share | None]] = {}  # by fault, and by the pod's key
        # It hears the fault, the pod's share before and after, and whether the pod has left because it has recovered.
        self.on_change: Callable[[str, Share | None, Share | None, bool], None] = lambda *_: None

    def __contains__(self, fault: str) -> bool:
        return fault in self._shares

    def shares(self, fault: str) -> Iterator[Share]:
        return filter(None, self._shares.get(fault, {}).values())

    def put(self, fault: str, key: str, share: Share | None) -> None:
        shares = self._shares.setdefault(fault, {})
        before, shares[key] = shares.get(key), share
        if before != share:
            self.on_change(fault, before, share, False)

    def remove(self, fault: str, key: str, *, recovered: bool) -> None:
        before = self._shares[fault].pop(key)
        if not self._shares[fault]:
            del self._shares[fault]
        self.on_change(fault, before, None, recovered)

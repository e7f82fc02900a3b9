"""Which pods and Jobs have each fault of each workload, and what they hold."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import NamedTuple

from triage.diagnosis.causes import Category
from triage.plan import Outcome, Plan

# A Job's back-off can keep a pod's replacement away for this long.
REPLACED_WITHIN = timedelta(minutes=11)


class Left(Enum):
    """How a pod has left its workload's fault."""

    GONE = auto()
    RUNNING = auto()
    SUCCEEDED = auto()


class Share(NamedTuple):
    """What one pod adds to its workload's fault. A Job that cannot create pods has a share too."""

    since: datetime
    is_pod: bool = True
    node: str = ""
    resources: tuple[tuple[str, float], ...] = ()


def fault_key(workload: str, cause: str) -> str:
    """Like a workload's key, it begins with the namespace."""
    return f"{workload}/{cause}"


def _workload_in(fault: str) -> str:
    return fault.rpartition("/")[0]


def faults_in(plans: list[Plan]) -> list[str]:
    """Those of which a rule may come to tell, and every exit: between two, a container looks as if it had recovered."""
    told = (plan for plan in plans if (plan.match and plan.outcome is not Outcome.SKIP) or plan.diagnosis.exit_code)
    return list(dict.fromkeys(fault_key(key, plan.diagnosis.cause) for plan in told for key in plan.workloads))


def shares_of(
    faults: Iterable[str], plans: list[Plan], resources: tuple[tuple[str, float], ...]
) -> Iterator[tuple[str, Share | None]]:
    """The pod's share in each fault, or None if it does not have that fault now.

    Its resources count once: under its first cause, as in the metrics, and there for its gang if a rule ends one.
    """
    for fault in faults:
        plan = next((each for each in plans if fault.endswith(f"/{each.diagnosis.cause}")), None)
        if plan is None:
            yield fault, None
            continue
        pod, diagnosis = plan.snapshot.pod, plan.diagnosis
        widest = max((each.workloads for each in plans if each.diagnosis.cause == diagnosis.cause), key=len)[0]
        holds = fault == fault_key(widest, plans[0].diagnosis.cause) and not diagnosis.by_new_pod
        since = max(diagnosis.since, plan.snapshot.subject.created)
        yield fault, Share(since, pod is not None, pod.spec.node_name if pod else "", resources if holds else ())


def is_stuck(plan: Plan, now: datetime) -> bool:
    if plan.diagnosis.category is Category.STALLED or not plan.snapshot.subject.finished:
        return True
    return now < (stuck_until(plan) or now)


def stuck_until(plan: Plan) -> datetime | None:
    """A Job's pod that has failed stands for its fault for as long as its replacement can take to come."""
    pod = plan.snapshot.pod
    return pod.last_change + REPLACED_WITHIN if pod and pod.finished and plan.diagnosis.by_new_pod else None


class StuckPods:
    """A pod whose fault has cleared stays, with no share, until it has recovered or is gone."""

    def __init__(self) -> None:
        self._shares: dict[str, dict[str, Share | None]] = {}  # by fault, and by the pod's key
        self._faults: Counter[str] = Counter()  # how many each workload has
        # It hears the fault, the pod's share before and after, and how the pod has left, if it has.
        self.on_change: Callable[[str, Share | None, Share | None, Left | None], None] = lambda *_: None

    def __contains__(self, fault: str) -> bool:
        return fault in self._shares

    def has_other(self, fault: str) -> bool:
        """Whether the workload has another fault."""
        return self._faults[_workload_in(fault)] > (fault in self)

    def shares(self, fault: str) -> Iterator[Share]:
        return filter(None, self._shares.get(fault, {}).values())

    def put(self, fault: str, key: str, share: Share | None) -> None:
        if fault not in self._shares:
            self._faults[_workload_in(fault)] += 1
        shares = self._shares.setdefault(fault, {})
        before, shares[key] = shares.get(key), share
        if before != share:
            self.on_change(fault, before, share, None)

    def remove(self, fault: str, key: str, left: Left) -> None:
        before = self._shares[fault].pop(key)
        if not self._shares[fault]:
            del self._shares[fault]
            if left_over := self._faults.pop(_workload_in(fault)) - 1:
                self._faults[_workload_in(fault)] = left_over
        self.on_change(fault, before, None, left)

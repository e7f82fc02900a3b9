"""The times that warnings have given for each workload. A new controller learns them from the pods' conditions."""

from collections.abc import Iterator

from triage.diagnosis.episodes import GivenWarning
from triage.notices.stuck_pods import StuckPods, fault_key
from triage.plan import Plan
from triage.recent import Recent


class Promises:
    def __init__(self, stuck: StuckPods) -> None:
        self._stuck = stuck
        self._given: Recent[str, dict[str, GivenWarning]] = Recent(8192)  # by workload and fault

    def to(self, workload: str) -> Iterator[GivenWarning]:
        """Those for the faults from which the workload has yet to recover."""
        return (warning for fault, warning in self._given.get(workload, {}).items() if fault in self._stuck)

    def keep(self, plan: Plan, warning: GivenWarning, *, is_announced: bool) -> None:
        """A pod that is warned after its workload was has a later time, which must not put off the others."""
        for workload in plan.workloads:
            given = self._given[workload] = self._given.get(workload, {})
            known = given.get(fault := fault_key(workload, plan.diagnosis.cause))
            if is_announced or known is None or known.not_before < plan.diagnosis.since:
                given[fault] = warning

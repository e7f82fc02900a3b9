"""The time that a warning has given for each workload, until that recovers.

A plan sees the conditions of one pod and its Job. This carries their times to the workload's other pods and Jobs.
"""

from collections.abc import Iterable

from triage.diagnosis.episodes import GivenWarning
from triage.plan import Plan
from triage.plan.warnings import written_on
from triage.recent import Recent


class Promises:
    def __init__(self) -> None:
        self._given: Recent[str, dict[str, GivenWarning]] = Recent(8192)  # by workload and cause

    def to(self, workload: str) -> Iterable[GivenWarning]:
        return self._given.get(workload, {}).values()

    def give(self, plan: Plan, warning: GivenWarning) -> None:
        for workload in plan.workloads:
            self._given[workload] = self._given.get(workload, {}) | {warning.cause: warning}

    def learn(self, plan: Plan) -> None:
        """From an earlier controller's conditions. A pod that was warned later must not put off the others."""
        for warning in filter(None, (*written_on(plan.snapshot.job), plan.warning)):
            known = self._given.get(plan.workloads[0], {}).get(warning.cause)
            if known is None or known.not_before < min(plan.diagnosis.since, warning.not_before):
                self.give(plan, warning)

    def forget(self, workload: str, cause: str) -> None:
        self._given.get(workload, {}).pop(cause, None)

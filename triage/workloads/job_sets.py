"""JobSets."""

from typing import ClassVar

from triage.objects import Condition
from triage.objects.meta import Wire
from triage.workloads.job_groups import GroupState, JobGroup

# The pods of one replicated job share these. Old versions of JobSet set only the first two and the last.
ROLE_LABELS = tuple(
    f"jobset.sigs.k8s.io/{key}" for key in ("jobset-name", "replicatedjob-name", "jobset-uid", "restart-attempt")
)


class _Rule(Wire, frozen=True):
    action: str = ""


class _FailurePolicy(Wire, frozen=True):
    max_restarts: int = 0
    rules: tuple[_Rule, ...] = ()


class _Spec(Wire, frozen=True):
    suspend: bool = False
    managed_by: str = ""
    failure_policy: _FailurePolicy = _FailurePolicy()


class _Status(Wire, frozen=True):
    restarts: int = 0
    restarts_count_towards_max: int = 0
    conditions: tuple[Condition, ...] = ()


class JobSet(JobGroup, frozen=True):
    API_VERSION: ClassVar[str] = "jobset.x-k8s.io/v1alpha2"
    KIND: ClassVar[str] = "JobSet"
    NAME_LABEL: ClassVar[str] = "jobset.sigs.k8s.io/jobset-name"
    ATTEMPT_LABEL: ClassVar[str] = "jobset.sigs.k8s.io/restart-attempt"
    JOB_FAILURE_REASON: ClassVar[str] = "PodFailurePolicy"  # its rules admit only Kubernetes' own reasons
    FAILED_STATUS: ClassVar[dict[str, str]] = {"terminalState": "Failed"}

    spec: _Spec = _Spec()
    status: _Status = _Status()

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return self.status.conditions

    @property
    def state(self) -> GroupState:
        spec, policy = self.spec, self.spec.failure_policy
        manager = "" if spec.managed_by == "jobset.sigs.k8s.io/jobset-controller" else spec.managed_by
        ignores_limit = any(rule.action not in ("FailJobSet", "RestartJobSet") for rule in policy.rules)
        may_restart = ignores_limit or self.status.restarts_count_towards_max < policy.max_restarts
        uncounted = self.status.restarts - self.status.restarts_count_towards_max if ignores_limit else 0
        return GroupState(spec.suspend, self.status.restarts, manager, may_restart, bool(policy.rules), uncounted)

"""JobSets."""

from typing import ClassVar

from triage.objects import Condition, Job
from triage.objects.meta import Wire
from triage.workloads.job_groups import JobGroup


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
    JOB_FAILURE_REASON: ClassVar[str] = "PodFailurePolicy"  # its rules admit only Kubernetes' own reasons
    FAILED_STATUS: ClassVar[dict[str, str]] = {"terminalState": "Failed"}

    spec: _Spec = _Spec()
    status: _Status = _Status()

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return self.status.conditions

    @property
    def suspended(self) -> bool:
        return self.spec.suspend

    @property
    def restarts(self) -> int:
        return self.status.restarts

    @property
    def foreign_manager(self) -> str:
        return "" if self.spec.managed_by == "jobset.sigs.k8s.io/jobset-controller" else self.spec.managed_by

    @property
    def may_restart(self) -> bool:
        policy = self.spec.failure_policy
        return self.status.restarts_count_towards_max < policy.max_restarts or any(
            rule.action not in ("FailJobSet", "RestartJobSet") for rule in policy.rules
        )

    @property
    def has_failure_rules(self) -> bool:
        return bool(self.spec.failure_policy.rules)

    def attempt_of(self, job: Job) -> int | None:
        label = job.metadata.labels.get("jobset.sigs.k8s.io/restart-attempt", "")
        return int(label) if label.isdecimal() else None

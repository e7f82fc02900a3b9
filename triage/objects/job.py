"""Jobs, and the CronJobs that own them."""

from datetime import datetime
from typing import ClassVar, Generic

import msgspec

from triage.objects.meta import Condition, Meta, Object, T, Time, Wire, decode
from triage.objects.pod import PodSpec

NOTHING = msgspec.Raw(b"null")


class Template(Wire, frozen=True):
    metadata: Meta = Meta()
    spec: PodSpec = PodSpec()


class ManagedMeta(Meta, frozen=True):
    managed_fields: msgspec.Raw = NOTHING


class OnExitCodes(Wire, frozen=True):
    container_name: str = ""
    operator: str = "In"
    values: tuple[int, ...] = ()


class PodFailureRule(Wire, frozen=True):
    action: str = ""
    on_exit_codes: OnExitCodes | None = None
    on_pod_conditions: tuple[Condition, ...] = ()


class Rules(Wire, Generic[T], frozen=True):
    rules: tuple[T, ...] = ()


class SuccessRule(Wire, frozen=True):
    succeeded_indexes: str = ""
    succeeded_count: int | None = None


class LabelSelector(Wire, frozen=True):
    match_labels: dict[str, str] | None = None


class JobSpec(Wire, frozen=True):
    parallelism: int = 1
    completions: int | None = None
    backoff_limit: int = 6
    backoff_limit_per_index: int | None = None
    suspend: bool = False
    managed_by: str = ""
    manual_selector: bool = False
    selector: LabelSelector = LabelSelector()
    pod_replacement_policy: str = ""  # with Failed, a pod that is being deleted is replaced only once it has stopped
    pod_failure_policy: Rules[PodFailureRule] = Rules()
    success_policy: Rules[SuccessRule] = Rules()
    template: msgspec.Raw = NOTHING  # decoded only for the few Jobs that have a fault


class Uncounted(Wire, frozen=True):
    succeeded: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()


class JobStatus(Wire, frozen=True):
    start_time: Time | None = None
    active: int = 0
    ready: int = 0
    terminating: int = 0
    succeeded: int = 0
    failed: int = 0
    completed_indexes: str = ""
    failed_indexes: str = ""
    uncounted_terminated_pods: Uncounted = Uncounted()
    conditions: tuple[Condition, ...] = ()


class Job(Object, frozen=True):
    API_VERSION: ClassVar[str] = "batch/v1"
    KIND: ClassVar[str] = "Job"

    metadata: ManagedMeta = ManagedMeta()
    spec: JobSpec = JobSpec()
    status: JobStatus = JobStatus()

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return self.status.conditions

    @property
    def template(self) -> Template:
        try:
            return decode(self.spec.template, Template)
        except ValueError:
            return Template()

    @property
    def succeeded(self) -> int:
        return self.status.succeeded + len(self.status.uncounted_terminated_pods.succeeded)

    @property
    def failed(self) -> int:
        return self.status.failed + len(self.status.uncounted_terminated_pods.failed)

    @property
    def suspended(self) -> bool:
        return self.spec.suspend or self.condition("Suspended") is not None

    @property
    def resumed_at(self) -> datetime | None:
        """When its latest suspension ended, by the Job controller's clock."""
        resumed = self.condition("Suspended", "False")
        return resumed.last_transition_time if resumed else None

    @property
    def finished(self) -> bool:
        return bool(self.condition("Complete") or self.condition("Failed"))

    @property
    def successful(self) -> bool:
        """Whether it has done its work, even if the Job controller has yet to say so."""
        if self.condition("Complete") or self.condition("SuccessCriteriaMet"):
            return True
        if self.condition("Failed") or self.condition("FailureTarget"):
            return False
        if self.spec.completions is None:
            return self.succeeded > 0 and self.status.active == 0
        return self.succeeded >= self.spec.completions

    @property
    def decided(self) -> bool:
        return bool(self.condition("FailureTarget") or self.condition("Failed") or self.successful)


class JobTemplateSpec(Wire, frozen=True):
    template: msgspec.Raw = NOTHING


class JobTemplate(Wire, frozen=True):
    spec: JobTemplateSpec = JobTemplateSpec()


class CronJobSpec(Wire, frozen=True):
    job_template: JobTemplate = JobTemplate()


class CronJob(Object, frozen=True):
    API_VERSION: ClassVar[str] = "batch/v1"
    KIND: ClassVar[str] = "CronJob"

    metadata: ManagedMeta = ManagedMeta()
    spec: CronJobSpec = CronJobSpec()

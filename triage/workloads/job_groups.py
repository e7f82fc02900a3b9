"""The contract for an owner that runs several Jobs as one workload, and that FailJobSet ends as a whole."""

from typing import ClassVar

from triage.objects import Job, Object


class JobGroup(Object, frozen=True):
    NAME_LABEL: ClassVar[str]  # the label that holds its name, on its Jobs and their pods
    JOB_FAILURE_REASON: ClassVar[str]  # the reason with which its Jobs are failed, in place of the cause
    FAILED_STATUS: ClassVar[dict[str, str]]  # the fields of its status that go with a Failed condition

    @property
    def finished(self) -> bool:
        return bool(self.condition("Completed") or self.condition("Failed"))

    @property
    def suspended(self) -> bool:
        raise NotImplementedError

    @property
    def restarts(self) -> int:
        raise NotImplementedError

    @property
    def foreign_manager(self) -> str:
        """The controller that manages it in place of its usual one, if there is one."""
        raise NotImplementedError

    @property
    def may_restart(self) -> bool:
        """Whether it could answer a failed Job by starting its Jobs again."""
        raise NotImplementedError

    @property
    def has_failure_rules(self) -> bool:
        """Whether its answer to a failed Job depends on the reason and message with which the Job failed."""
        raise NotImplementedError

    def attempt_of(self, job: Job) -> int | None:
        """How often it had restarted when it made the Job."""
        raise NotImplementedError

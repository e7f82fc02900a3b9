"""The contract for an owner that runs several Jobs as one workload, and that FailJobSet ends as a whole."""

from typing import ClassVar, NamedTuple

from triage.objects import Object


class GroupState(NamedTuple):
    suspended: bool
    restarts: int
    foreign_manager: str  # the controller that manages it in place of its usual one, if there is one
    may_restart: bool  # it could answer a failed Job by starting its Jobs again
    has_failure_rules: bool  # that answer depends on the reason and message with which the Job failed
    uncounted_restarts: int  # those that did not count towards its own limit


class JobGroup(Object, frozen=True):
    NAME_LABEL: ClassVar[str]  # on its Jobs and their pods, this label holds its name
    ATTEMPT_LABEL: ClassVar[str]  # on each of its Jobs, this label holds how often it had restarted by then
    JOB_FAILURE_REASON: ClassVar[str]  # the reason with which its Jobs are failed, in place of the cause
    FAILED_STATUS: ClassVar[dict[str, str]]  # the fields of its status that go with a Failed condition

    @property
    def finished(self) -> bool:
        return bool(self.condition("Completed") or self.condition("Failed"))

    @property
    def state(self) -> GroupState:
        raise NotImplementedError

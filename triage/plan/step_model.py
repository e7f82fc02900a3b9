"""A step: one write of an ending."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from enum import Enum, auto
from typing import Any

from msgspec import Struct

from triage.objects import Condition, Object
from triage.plan.verdict import Verdict
from triage.workloads import Read, Snapshot


class Write(Enum):
    PATCH = auto()  # the step's conditions, annotations and status fields
    DEADLINE = auto()  # the kubelet then stops the pod and marks it Failed, which keeps the pod and its logs
    MERGE = auto()  # the step's patch, with its annotations
    DELETE = auto()
    FORCE_DELETE = auto()  # with no grace period, so that nothing waits for the kubelet
    NOTICE = auto()  # tell the owner of the ending
    WITHDRAWAL_NOTICE = auto()
    INTERRUPTION_NOTICE = auto()
    UNFINISHED_NOTICE = auto()


class Step(Struct, frozen=True):
    snapshot: Snapshot  # of the pod or Job that is being ended
    verdict: Verdict
    target: Object
    write: Write = Write.PATCH
    conditions: Sequence[Condition] = ()
    annotations: Mapping[str, str | None] = {}  # None removes one
    status: Mapping[str, Any] = {}
    patch: Mapping[str, Any] = {}
    instead: "Step | None" = None  # the way on if the cluster denies this write
    optional: bool = False  # the ending goes on without it if the cluster denies it
    if_denied: str = ""  # what the owner is then told, if anything
    more_to_come: bool = False  # on the first step for a member: a later reconcile takes the last ones
    then: Sequence["Step"] = ()  # on the first step of an interruption: those that follow it at once or never
    begins: bool = False  # an interruption cannot begin without it, so a denial is an obstacle and not a hold-up
    closes: bool = False  # the last step of an interruption, after which the next may take its place on the Job
    note: str = ""  # this and the next are for a notice
    resume: str = ""


class Remaining(Struct):
    """The steps that can be taken now, in order. Then come `reads` and another plan, or a wait `until`, or nothing."""

    before: list[Step] = []
    members: list[list[Step]] = []  # each member's steps are tried even if another's fail
    after: list[Step] = []
    reads: tuple[Read, ...] = ()
    until: datetime | None = None
    unfinished: str = ""  # why the workload has not stopped, if that is overdue and no step can help

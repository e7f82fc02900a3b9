"""TriageRecords: what became of one workload in one episode, kept after the workload is gone.

Stored records must stay readable: add fields with defaults, and never rename or remove one. `outcome`, `state` and
`result` are read as plain text, since a later release may write values that this one does not know.
"""

from datetime import datetime
from enum import StrEnum
from typing import ClassVar

from msgspec import field

from triage.objects.meta import EPOCH, Object, OwnerReference, Time, Wire
from triage.objects.node import Suspicion


class RecordOutcome(StrEnum):
    """The most that a rule did about an episode, or would have done."""

    WOULD_REPORT = "WouldReport"
    REPORTED = "Reported"
    WARNED = "Warned"
    HELD = "Held"
    WOULD_RETRY = "WouldRetry"
    WOULD_SUSPEND = "WouldSuspend"
    WOULD_END = "WouldEnd"
    RETRIED = "Retried"
    SUSPENDED = "Suspended"
    ENDED = "Ended"
    WITHDRAWN = "Withdrawn"
    LEFT_OUT = "LeftOut"  # the record has only `left_out`, and its `time` is the start of that day in UTC


def would_do(action: str) -> RecordOutcome:
    """The outcome of an audit of an action that stops pods."""
    outcomes = {"Retry": RecordOutcome.WOULD_RETRY, "Suspend": RecordOutcome.WOULD_SUSPEND}
    return outcomes.get(action, RecordOutcome.WOULD_END)


class RecordState(StrEnum):
    STUCK = "Stuck"
    CLEARED = "Cleared"  # no pod has the fault now, and it is not yet known whether the workload has recovered
    RECOVERED = "Recovered"
    OVER = "Over"  # the workload was ended or suspended, failed or was deleted, without having recovered


class Told(Wire, frozen=True):
    """One notice of an episode."""

    time: Time = EPOCH
    result: str = ""
    rule: str = ""
    note: str = ""


class LeftOut(Wire, frozen=True):
    """The sum of some episodes that are alike, and for which a namespace had no room."""

    cause: str = ""  # the cause and the rule are empty in the sum of all that did not fit in the list either
    rule: str = ""
    outcome: str = ""
    count: int = 0
    recovered: int = 0
    resource_seconds: dict[str, float] = field(default_factory=dict)  # of those that are no longer stuck


class RecordSpec(Wire, frozen=True):
    workload: str = ""  # as kubectl takes it, such as job/train
    workload_id: str = ""  # its UID, or its gang's name
    objects: tuple[str, ...] = ()  # the other names that lead to this record: its owners, pods and gang members
    subject: OwnerReference | None = None  # the Job at fault, or else the pod
    owner: OwnerReference | None = None  # the top owner, which has our Events
    labels: dict[str, str] = field(default_factory=dict)  # the routing labels

    outcome: str = ""
    time: Time = EPOCH  # of the outcome
    rule: str = ""
    action: str = ""
    hint: str = ""
    note: str = ""  # why the workload was held, or only reported
    not_before: Time | None = None  # what its warning said, if it had one
    resume: str = ""  # the command that resumes a workload that was suspended

    category: str = ""
    cause: str = ""
    reason: str = ""
    evidence: str = ""
    fix: str = ""
    pod: str = ""
    container: str = ""
    exit_code: int | None = None

    state: str = ""
    since: Time = EPOCH
    until: Time | None = None  # when the fault was last there, and None while it still is
    pods: int = 0  # the most that had the fault at one time
    nodes: tuple[str, ...] = ()
    suspicion: Suspicion | None = None  # if one of those nodes was suspect, and the fault can be that node's
    held: dict[str, float] = field(default_factory=dict)  # the most that they requested on nodes at one time
    held_seconds: dict[str, float] = field(default_factory=dict)  # what they held until `counted_at`, times seconds
    counted_at: Time | None = None
    holding: dict[str, float] = field(default_factory=dict)  # what they have held since then
    notices: tuple[Told, ...] = ()

    left_out: tuple[LeftOut, ...] = ()

    @property
    def is_closed(self) -> bool:
        return self.state not in (RecordState.STUCK, RecordState.CLEARED)

    def has_told(self, told: Told) -> bool:
        """Whether it has had a notice of that result and rule. Each warning gives a time of its own, and so is news."""
        same = (each for each in self.notices if (each.result, each.rule) == (told.result, told.rule))
        return any(told.result != "warned" or each.time >= told.time for each in same)

    def resource_seconds(self, start: datetime, end: datetime) -> dict[str, float]:
        """What the workload held between two times. What has been counted is taken to be spread evenly."""
        counted_at = self.counted_at or self.since
        counted_until = min(counted_at, self.until or counted_at)
        counted_for = (counted_until - self.since).total_seconds()
        part = _overlap(self.since, counted_until, start, end) / counted_for if counted_for > 0 else 0
        seconds, names = _overlap(counted_at, self.until or end, start, end), {**self.held_seconds, **self.holding}
        return {name: self.held_seconds.get(name, 0) * part + self.holding.get(name, 0) * seconds for name in names}


class Record(Object, frozen=True):
    API_VERSION: ClassVar[str] = "podtriage.io/v1alpha1"
    KIND: ClassVar[str] = "TriageRecord"

    spec: RecordSpec = RecordSpec()


def _overlap(first: datetime, last: datetime, start: datetime, end: datetime) -> float:
    return max(0, (min(last, end) - max(first, start)).total_seconds())

"""A plan: what follows from one rule for one diagnosis."""

from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from triage.diagnosis.episodes import GivenWarning, Obstacle
from triage.diagnosis.model import Diagnosis
from triage.plan.interruptions import Steering
from triage.policy.model import Action
from triage.policy.rule_order import RuleMatch as RuleMatch
from triage.workloads import Gang, Read, Snapshot, Suspension


class Outcome(StrEnum):
    NONE = "none"  # no rule matches, or nothing is left to do
    SKIP = "skip"
    REPORT = "report"
    AUDIT = "audit"
    PROTECTED = "protected"
    HELD = "held"
    END = "end"


class Wait(Struct, frozen=True):
    why: str
    until: datetime | None = None  # None where only an update or an Event can end the wait
    unproven: bool = False  # the ending is overdue, and lacks only its proof


class Hold(Struct, frozen=True):
    """Why an ending may not begin for now."""

    reason: str  # access, policy or node from the plan; stale, breaker or budget from the gate; or unproven
    why: str
    seconds: float  # until it is worth asking again


class Decline(Struct, frozen=True):
    """Why an ending that a rule asks for is not carried out."""

    why: str
    outcome: Outcome = Outcome.PROTECTED
    tell_owner: bool = False  # the owner gets an Event in place of the ending
    final: bool = False  # it holds for the rest of the episode, so nothing need be read again


class Retry(NamedTuple):
    """How a Job's work is run again."""

    nodes: tuple[str, ...] = ()  # that are blamed
    steering: Steering | None = None  # None where only the pod at fault is replaced
    refund: int = 0  # what is added to the backoffLimit
    answered: tuple[str, ...] = ()  # the UIDs of other failed pods that a replacement answers too
    wait: Wait | None = None  # it is not yet known whether it can be done


class Unread(NamedTuple):
    """What must be read to know whether a Retry or a Suspend can be done."""

    reads: tuple[Read, ...]


class Ending(Struct, frozen=True):
    effect: Action  # the rule's action, narrowed to the owners that there are
    key: str  # of the pod, Job, group or gang that is ended
    objects: tuple[str, ...] = ()  # that object or the gang's members, each as TYPE/NAME
    gang: Gang | None = None
    members: tuple[Snapshot, ...] = ()  # of the gang
    succeeded: tuple[datetime, ...] = ()  # when each of the gang's pods that has succeeded did so
    part_of: datetime | None = None  # the time of the workload's ending that this one goes with, if there is one
    means: Retry | Suspension | None = None  # of an interruption, once all that it needs has been read


class Plan(Struct, frozen=True):
    """It is carried out only when `wait` is None and `reads` is empty."""

    snapshot: Snapshot
    diagnosis: Diagnosis
    match: RuleMatch | None = None
    outcome: Outcome = Outcome.NONE
    wait: Wait | None = None
    hold: Hold | None = None
    decline: Decline | None = None
    ending: Ending | None = None  # also in Audit mode, and while held
    reads: tuple[Read, ...] = ()  # what must be read first, since the answer could change the plan
    decides: bool = False  # it is the plan to show for its diagnosis
    depends_on_owners: bool = False  # an owner that is not known could change which rules match
    warn_at: datetime | None = None  # when to warn of the ending, if that is yet to be done
    warning: GivenWarning | None = None  # the one that has been given
    obstacle: Obstacle | None = None  # to the rule's Retry or Suspend
    is_checked: bool = True  # all that could show such an obstacle has been read

    @property
    def enforces(self) -> bool:
        """Whether an enforced rule asks for an ending, whatever comes of it."""
        return self.match is not None and self.match.enforced and self.match.rule.action.ends and not self.obstacle

    @property
    def due_at(self) -> datetime | None:
        """When the rule's `after` runs out, whether or not anything follows."""
        return self.match.due_at if self.match and self.outcome is not Outcome.SKIP else None

    @property
    def is_due(self) -> bool:
        """Whether there is an ending to begin or a notice to send now."""
        return self.wait is None and self.outcome not in (Outcome.NONE, Outcome.SKIP)

    @property
    def is_unproven(self) -> bool:
        """Whether an enforced ending would have begun by now, if its fault had been proven."""
        return self.enforces and self.ending is not None and self.wait is not None and self.wait.unproven

    @property
    def workloads(self) -> tuple[str, ...]:
        """The keys of the gang that the rule ends, if there is one, and of the subject's own workload."""
        gang = self.ending.gang if self.ending else None
        return (self.snapshot.workload(gang), self.snapshot.workload()) if gang else (self.snapshot.workload(),)

    @property
    def name(self) -> str:
        """The same for the plans of one rule and one episode, from one look at the objects to the next."""
        rule = self.match.rule if self.match else None
        return f"{rule.id}/{rule.mode}/{rule.action}/{self.diagnosis.episode}" if rule else ""

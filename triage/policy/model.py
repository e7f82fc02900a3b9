"""Policies as the rest of the program sees them: validated, compiled and immutable."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum
from typing import Literal, Protocol

from triage.diagnosis.causes import Category
from triage.workloads import WorkloadKind

API_VERSION = "podtriage.io/v1alpha1"


class Action(StrEnum):
    """In order of width: when several are due, the last one wins."""

    SKIP = "Skip"
    REPORT = "Report"
    RETRY = "Retry"
    SUSPEND = "Suspend"
    FAIL_POD = "FailPod"
    FAIL_JOB = "FailJob"
    FAIL_JOB_SET = "FailJobSet"
    FAIL_GANG = "FailGang"

    @property
    def ends(self) -> bool:
        """Whether it stops pods, and so needs proof and passes the gate. That includes the two that interrupt."""
        return self not in (Action.SKIP, Action.REPORT)

    @property
    def interrupts(self) -> bool:
        """Whether it keeps the workload. Where such an action cannot be taken, the next rule decides."""
        return self in (Action.RETRY, Action.SUSPEND)

    @property
    def verb(self) -> str:
        """What an action that `ends` does to a workload, for messages."""
        return self.lower() if self.interrupts else "end"

    @property
    def width(self) -> int:
        return list(Action).index(self)


class Mode(StrEnum):
    ENFORCE = "Enforce"
    AUDIT = "Audit"


class Regex(Protocol):
    """A compiled RE2 expression."""

    @property
    def pattern(self) -> str: ...

    def search(self, text: str) -> object | None: ...


@dataclass(frozen=True, slots=True)
class Expressions:
    """A list of RE2 expressions. They are compiled as one, so that a long list costs one search."""

    patterns: frozenset[str]
    any_of: Regex = field(compare=False)


@dataclass(frozen=True, slots=True)
class ExitCodes:
    ranges: tuple[tuple[int, int], ...]  # both ends included
    negated: bool = False  # the NotIn operator

    def matches(self, code: int) -> bool:
        return code != 0 and any(low <= code <= high for low, high in self.ranges) != self.negated


@dataclass(frozen=True, slots=True)
class Requirement:
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: frozenset[str] = frozenset()

    def matches(self, labels: Mapping[str, str]) -> bool:
        if self.operator in ("In", "NotIn"):
            return (labels.get(self.key) in self.values) == (self.operator == "In")
        return (self.key in labels) == (self.operator == "Exists")


@dataclass(frozen=True, slots=True)
class Selector:
    """A label selector. Each entry of `matchLabels` is an In requirement."""

    requirements: tuple[Requirement, ...]

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements)


@dataclass(frozen=True, slots=True)
class Match:
    """An empty set or None leaves a field out."""

    categories: frozenset[Category] = frozenset()
    causes: frozenset[str] = frozenset()
    reasons: frozenset[str] = frozenset()
    message: Regex | None = None
    exit_codes: ExitCodes | None = None
    containers: frozenset[str] = frozenset()
    images: Expressions | None = None
    selector: Selector | None = None
    owner_kinds: frozenset[str] = frozenset()
    requests: frozenset[str] = frozenset()
    min_requests: tuple[tuple[str, float], ...] = ()  # each resource with its amount in base units
    priority_classes: frozenset[str] = frozenset()
    min_failures: int | None = None
    others_started: bool | None = None
    superseded: bool | None = None
    can_ever_fit: bool | None = None


@dataclass(frozen=True, slots=True)
class Rule:
    policy: str
    name: str
    match: Match
    action: Action
    mode: Mode = Mode.ENFORCE  # its own, or else its policy's
    after: timedelta | None = None  # None takes the diagnosis' default
    hint: str = ""
    gang_label: str | None = None  # FailGang only: the label whose value names the gang
    warn_after: timedelta | None = None  # only with an `after`, which is longer
    retries: int = 3  # Retry only: how often one workload may be retried, by whichever rules
    line: int = field(default=0, compare=False)

    @property
    def id(self) -> str:
        return f"{self.policy}/{self.name}"

    @property
    def lead(self) -> timedelta:
        """The least time between the warning and the ending."""
        return timedelta(0) if self.after is None or self.warn_after is None else self.after - self.warn_after


@dataclass(frozen=True, slots=True)
class Policy:
    name: str
    namespace: str | None  # None for a ClusterTriagePolicy
    rules: tuple[Rule, ...]
    namespace_selector: Selector | None = None
    mandatory: bool = False
    paused: bool = False  # holds every ending in the policy's scope
    source: str = field(default="", compare=False)  # the file or resource that it came from
    line: int = field(default=0, compare=False)
    copy: str = field(default="", compare=False, repr=False)  # as YAML, for the namespaces that it applies to


@dataclass(frozen=True, slots=True)
class Problem:
    """An error or a warning about a policy. `line` counts from 1, and is 0 where there is none."""

    source: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.source}:{self.line}: {self.message}" if self.line else f"{self.source}: {self.message}"


@dataclass(frozen=True, slots=True)
class Loaded:
    """What one file or one custom resource gave. It has policies, kinds or errors, never two of them."""

    source: str
    policies: tuple[Policy, ...] = ()
    errors: tuple[Problem, ...] = ()
    # With errors: the namespaces that the source may have spoken for. None means all of them.
    scope: frozenset[str] | None = None
    kinds: tuple[WorkloadKind, ...] = ()

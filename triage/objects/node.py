"""Nodes, and what we say of them."""

from typing import ClassVar

from msgspec import field

from triage.objects.meta import Condition, Object, Time, Wire, decode
from triage.plurals import count

SUSPECT_TAINT = "podtriage.io/suspect"
QUARANTINE = "podtriage.io/quarantine"  # the annotation


class Suspicion(Wire, frozen=True):
    """That a node is suspect. Every team whose pods failed there may read it, so it names no team or workload."""

    node: str = ""
    cause: str = ""  # the commonest there
    workloads: int = 0  # that failed there

    @property
    def others(self) -> int:
        """As one of those workloads sees it."""
        return max(0, self.workloads - 1)

    @property
    def others_failed(self) -> str:
        return f"{count(self.others, 'other workload')} failed on this node"


class Quarantine(Wire, frozen=True):
    """A node's latest quarantine. Every release must be able to read it: add fields with defaults, and rename none."""

    cause: str
    since: Time
    until: Time
    not_before: Time | None = None  # set once it is over: only pods that come from then on count towards another

    @property
    def is_open(self) -> bool:
        return self.not_before is None


class Taint(Wire, frozen=True):
    key: str = ""
    value: str = ""
    effect: str = ""
    time_added: Time | None = None


class NodeSpec(Wire, frozen=True):
    taints: tuple[Taint, ...] = ()
    unschedulable: bool = False


class NodeStatus(Wire, frozen=True):
    conditions: tuple[Condition, ...] = ()
    capacity: dict[str, str | float] = field(default_factory=dict)
    allocatable: dict[str, str | float] = field(default_factory=dict)


class Node(Object, frozen=True):
    API_VERSION: ClassVar[str] = "v1"
    KIND: ClassVar[str] = "Node"

    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return self.status.conditions

    @property
    def quarantine(self) -> Quarantine | None:
        """None also if the annotation cannot be read."""
        try:
            return decode(self.metadata.annotations[QUARANTINE].encode(), Quarantine)
        except (KeyError, ValueError, RecursionError):
            return None

"""What is kept of a Node. Nodes have most of it in common, and share the memory for that."""

import re
from collections.abc import Hashable
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple, TypeVar, cast

from msgspec import Struct

from triage.objects import Condition, Meta, Node
from triage.objects.node import SUSPECT_TAINT, NodeStatus, Quarantine, Taint
from triage.objects.quantity import parse_quantity

T = TypeVar("T", bound=Hashable)

# These labels tend to differ on every node. A wrong guess only costs memory.
_OWN_LABEL = re.compile(r"(?:hostname|node-?name|[-_./]u?u?id|[-_./]ip)$", re.IGNORECASE)


class Offer(NamedTuple):
    """How much a node has of one resource."""

    resource: str
    allocatable: float
    capacity: float


class CompactNode(Struct, frozen=True, gc=False):
    """A heartbeat changes none of this."""

    name: str
    created: datetime
    ready: str  # the status of the Ready condition, or empty if there is none
    ready_changed: datetime | None
    label_keys: tuple[str, ...]  # those of the common values, and then those of its own
    common_values: tuple[str, ...]
    own_values: tuple[str, ...]
    taints: tuple[Taint, ...]  # only those that keep pods away
    offers: tuple[Offer, ...]
    cordoned: bool = False
    quarantine: Quarantine | None = None

    def label(self, key: str) -> str | None:
        if key not in self.label_keys:
            return None
        position, common = self.label_keys.index(key), len(self.common_values)
        return self.common_values[position] if position < common else self.own_values[position - common]

    def offer(self, resource: str) -> Offer | None:
        for each in self.offers:
            if each.resource == resource:
                return each
        return None

    def as_node(self) -> Node:
        """A Node with only the name, the creation time and the Ready condition."""
        ready = (Condition("Ready", self.ready, last_transition_time=self.ready_changed),) if self.ready else ()
        return Node(Meta(self.name, creation_timestamp=self.created), status=NodeStatus(ready))


def compact_node(node: Node) -> CompactNode:
    name, labels, status = node.metadata.name, node.metadata.labels, node.status
    ready = next((each for each in status.conditions if each.type == "Ready"), Condition())
    # The API server takes a node that states no allocatable amounts to offer its whole capacity.
    amounts = status.capacity | status.allocatable
    offers = tuple([_offer(key, amount, status.capacity.get(key, amount)) for key, amount in amounts.items()])
    keys, common = _label_order(tuple(labels))
    values = [labels[key] for key in keys]
    return CompactNode(
        name,
        node.created,
        _shared(ready.status),
        ready.last_transition_time,
        keys,
        _common_values(tuple(values[:common])),
        tuple([name if value == name else value for value in values[common:]]),
        _shared(tuple(_compact_taint(each) for each in node.spec.taints if each.effect != "PreferNoSchedule")),
        _shared(offers),
        node.spec.unschedulable,
        node.quarantine,
    )


def _compact_taint(taint: Taint) -> Taint:
    """Only the time of our own taint matters. Any other would keep nodes from sharing their taints."""
    return taint if taint.key == SUSPECT_TAINT else Taint(taint.key, taint.value, taint.effect)


@lru_cache(maxsize=128)
def _label_order(keys: tuple[str, ...]) -> tuple[tuple[str, ...], int]:
    """The keys with the node's own labels last, and how many come before those."""
    common = [key for key in keys if not _OWN_LABEL.search(key)]
    return tuple(map(_first_of_text, (*common, *filter(_OWN_LABEL.search, keys)))), len(common)


def _common_values(values: tuple[str, ...]) -> tuple[str, ...]:
    return _shared(tuple(map(_first_of_text, values)))


@lru_cache(maxsize=512)
def _offer(resource: str, allocatable: str | float, capacity: str | float) -> Offer:
    return Offer(_first_of_text(resource), round(parse_quantity(allocatable), 3), round(parse_quantity(capacity), 3))


def _shared(value: T) -> T:
    return cast(T, _first_of(value))


@lru_cache(maxsize=512)
def _first_of(value: Hashable) -> Hashable:
    return value


@lru_cache(maxsize=2048)
def _first_of_text(text: str) -> str:
    return text

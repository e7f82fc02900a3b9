"""Which suspect nodes get the taint, and when it goes. All that must outlast a restart is written on the Node."""

from collections.abc import Collection, Mapping, Set
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from triage.objects.node import SUSPECT_TAINT, Quarantine, Taint
from triage.plan.suspect_nodes import CONFIRMED_AFTER, Suspect, are_enough
from triage.workloads import CompactNode

DEFAULT_DURATION, DEFAULT_MAX_PERCENT = timedelta(minutes=30), 5
# A person who removes the taint has the say for this long, or for the quarantine's duration if that is longer.
LEFT_ALONE_FOR = timedelta(hours=1)


class NodeChange(NamedTuple):
    """One write. `taint` says whether the node has our taint afterwards."""

    quarantine: Quarantine
    taint: bool
    why: str


def taint_of(quarantine: Quarantine) -> Taint:
    """Its time tells it from a taint of the same key that a person has put there."""
    return Taint(SUSPECT_TAINT, effect="NoSchedule", time_added=quarantine.since)


def has_suspect_taint(node: CompactNode) -> bool:
    return any(each.key == SUSPECT_TAINT for each in node.taints)


def beginning(cause: str, duration: timedelta, now: datetime) -> NodeChange:
    return NodeChange(Quarantine(cause, now.replace(microsecond=0), _rounded_up(now + duration)), True, cause)


def ending_of(node: CompactNode, now: datetime, last_seen: Quarantine | None = None) -> NodeChange | None:
    """The write that ends the node's quarantine, if one is due. `last_seen` stands in for a removed annotation."""
    quarantine = node.quarantine or (None if has_suspect_taint(node) else last_seen)
    if quarantine is None or not quarantine.is_open:
        return None
    if taint_of(quarantine) not in node.taints:
        left_alone = max(LEFT_ALONE_FOR, quarantine.until - quarantine.since)
        return NodeChange(replace(quarantine, not_before=_rounded_up(now + left_alone)), False, "a person removed it")
    if now >= quarantine.until:
        return NodeChange(replace(quarantine, not_before=_rounded_up(now)), False, "it has expired")
    return None


def calls_for_taint(suspect: Suspect, node: CompactNode) -> bool:
    """Only pods that came to this very node after its last quarantine count."""
    last = node.quarantine
    if has_suspect_taint(node) or (last and last.is_open):
        return False
    earliest = max(node.created, last.not_before) if last and last.not_before else node.created
    return are_enough(each for each in suspect.counted if each.arrived >= earliest)


def obstacle_to(
    node: CompactNode, nodes: Collection[CompactNode], suspects: Collection[str], also: Set[str], max_percent: int
) -> str:
    """Why the node may not be tainted now, if it may not. `also` names nodes whose taints `nodes` may not show."""
    tainted = also | {each.name for each in nodes if has_suspect_taint(each)}
    if len(tainted - {node.name}) >= (most := max(1, len(nodes) * max_percent // 100)):
        return f"no more than {most} of {len(nodes)} nodes may be tainted at once"
    if not any(each.name not in tainted and each.name not in suspects and _can_stand_in(each, node) for each in nodes):
        return "no other node could take its pods"
    return ""


class Candidates:
    """The nodes that call for the taint. Each must do so without a break until it is confirmed."""

    def __init__(self) -> None:
        self.due_at: dict[str, datetime] = {}  # by name

    def due(self, suspects: Mapping[str, Suspect], nodes: Mapping[str, CompactNode], now: datetime) -> list[Suspect]:
        """The node on which the most workloads failed comes first."""
        self.due_at = {
            name: max(self.due_at.get(name, now + CONFIRMED_AFTER), suspect.confirmed_at)
            for name, suspect in suspects.items()
            if name in nodes and calls_for_taint(suspect, nodes[name])
        }
        due = (suspects[name] for name, time in self.due_at.items() if time <= now)
        return sorted(due, key=lambda each: (-each.suspicion.workloads, each.suspicion.node))


def _can_stand_in(other: CompactNode, node: CompactNode) -> bool:
    """It is up, has no taint that the node lacks, and has each kind of device that the node has."""
    if other.name == node.name or other.ready in ("False", "Unknown") or other.cordoned:
        return False
    return set(other.taints) <= set(node.taints) and _devices(other) >= _devices(node)


def _devices(node: CompactNode) -> set[str]:
    return {each.resource for each in node.offers if "/" in each.resource and each.capacity}


def _rounded_up(time: datetime) -> datetime:
    return time + timedelta(microseconds=-time.microsecond % 1_000_000)

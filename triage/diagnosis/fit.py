"""Whether any node that exists could hold a pod if it were empty, and if none could, what is in the way."""

import operator
import re
from collections.abc import Iterator
from datetime import datetime
from functools import partial, reduce
from typing import Literal, NamedTuple

from triage.diagnosis.needs import Needs, Request, Source, is_extended
from triage.diagnosis.starting_nodes import StartingNodes, starting_nodes
from triage.diagnosis.taints import is_passing_taint
from triage.objects.node import Taint
from triage.objects.placement import NodeSelector, NodeSelectorTerm, Requirement
from triage.workloads import CompactNode, Groups, NodeIndex, Ranking

# Feature discovery sets these some minutes after a node is Ready. A kubelet brings the others when it registers.
_DISCOVERED = re.compile(r"(?:feature\.node\.kubernetes\.io|nvidia\.com|amd\.com|intel\.com|habana\.ai)/")
_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")
_MOST_VALUES = 5  # a label with more values than this is not worth spelling out


class Unmatched(NamedTuple):
    """No node that meets the needs before it meets this one."""

    field: Literal["nodeSelector", "node affinity"]
    requirement: Requirement | None  # None for an affinity that has no term
    values: tuple[str, ...] | None  # those that the label has on any node, or None if they are many
    alone: bool  # no node at all meets it


class TooLarge(NamedTuple):
    request: Request
    node: str  # the largest of those that meet the needs before it; empty if no node lists the resource
    allocatable: float


class NotOffered(NamedTuple):
    """The node should have enough of the resource, so its device plugin is starting or at fault."""

    resource: str
    node: str


class Untolerated(NamedTuple):
    taint: Taint
    node: str  # one that meets every other need


Obstacle = Unmatched | TooLarge | NotOffered | Untolerated


class Fit(NamedTuple):
    fits: bool | None  # None if a node may yet turn out to, or if Nodes do not show all that the pod needs
    obstacle: Obstacle | None = None
    rests_on_young_nodes: bool = False  # time alone will change the answer


class _Nodes(NamedTuple):
    """The sets of nodes that meet one need."""

    do: int
    may: int  # it includes those that do

    def both(self, other: "_Nodes") -> "_Nodes":
        return _Nodes(self.do & other.do, self.may & other.may)


def fit_of(needs: Needs, pod_created: datetime, index: NodeIndex, now: datetime) -> Fit:
    if not index.nodes:
        return Fit(None)
    starting = starting_nodes(index, pod_created, now)
    return index.answer((needs, starting.young, starting.joined_for_pod), _Filter(needs, index, starting).fit)


def nodes_for(needs: Needs, index: NodeIndex, now: datetime) -> list[CompactNode]:
    """Those that meet every need that shows on a Node. Taints that pass by themselves are left out of account."""
    nodes = _Filter(needs, index, starting_nodes(index, now, now)).meeting_all()
    return [node for position, node in enumerate(index.nodes) if nodes >> position & 1]


class _Filter(NamedTuple):
    needs: Needs
    indexed: NodeIndex
    starting: StartingNodes

    def fit(self) -> Fit:
        """Taints come last, so that one is named only if the pod would fit behind it."""
        needs, left = self.needs, _Nodes(self.indexed.all, self.indexed.all)
        obstacle: Obstacle | None = None
        counted = [each for each in needs.requests if self._is_counted(each)]
        for nodes, describe in self._checks(counted):
            if left.do and not left.do & nodes.do:
                obstacle = describe(left.do)
            left = left.both(nodes)
        if left.do:
            return Fit(True if len(counted) == len(needs.requests) and not needs.has_resource_claims else None)
        return Fit(None if left.may else False, obstacle, bool(left.may & self.starting.young))

    def meeting_all(self) -> int:
        checks = self._checks([each for each in self.needs.requests if self._is_counted(each)])
        return reduce(operator.and_, (nodes.do for nodes, _ in checks))

    def _checks(self, requests: list[Request]) -> Iterator[tuple[_Nodes, partial[Obstacle]]]:
        """Each need's nodes, with a function that says what is wrong with the nodes that are left."""
        for key, value in self.needs.selector:
            requirement = Requirement(key, "In", (value,))
            yield self._label(requirement), partial(self._unmatched, "nodeSelector", requirement)
        if affinity := self.needs.affinity:
            yield self._affinity(affinity), partial(self._unmatched_affinity, affinity)
        for request in requests:
            yield self._request(request), partial(self._too_large, request)
        yield self._taints(), partial(self._untolerated)

    def _affinity(self, affinity: NodeSelector) -> _Nodes:
        do = may = 0
        for term in affinity.node_selector_terms:
            nodes = _Nodes(self.indexed.all, self.indexed.all)
            for _, each in (parts := list(self._parts(term))):
                nodes = nodes.both(each)
            if parts:  # an empty term matches no node
                do, may = do | nodes.do, may | nodes.may
        return _Nodes(do, may)

    def _parts(self, term: NodeSelectorTerm) -> Iterator[tuple[Requirement, _Nodes]]:
        for each in term.match_expressions:
            yield each, self._label(each)
        for each in term.match_fields:
            names = self.indexed.groups("name", lambda node: node.name)
            nodes = self._matching(each, names) if each.key == "metadata.name" else None
            yield each, _Nodes(0, self.indexed.all) if nodes is None else _Nodes(nodes, nodes)

    def _label(self, requirement: Requirement) -> _Nodes:
        groups, starting = self.indexed.label(requirement.key), self.starting
        if (nodes := self._matching(requirement, groups)) is None:
            return _Nodes(0, self.indexed.all)
        if requirement.operator == "DoesNotExist":
            return _Nodes(nodes, nodes)
        late = starting.all if _DISCOVERED.search(requirement.key) else starting.down | starting.joined_for_pod
        return _Nodes(nodes, nodes | (late & ~groups.all & starting.could_join(groups.all)))

    def _matching(self, requirement: Requirement, groups: Groups) -> int | None:
        """None for a requirement that we cannot judge."""
        match requirement.operator, requirement.values:
            case "In", values:
                return groups.having(values)
            case "NotIn", values:
                return self.indexed.all & ~groups.having(values)
            case "Exists", _:
                return groups.all
            case "DoesNotExist", _:
                return self.indexed.all & ~groups.all
            case (("Gt" | "Lt"), (bound,)) if _INTEGER.fullmatch(bound):
                holds = operator.gt if requirement.operator == "Gt" else operator.lt
                numbers = (each for each in groups.values if _INTEGER.fullmatch(each))
                return groups.having(each for each in numbers if holds(int(each), int(bound)))
        return None

    def _is_counted(self, request: Request) -> bool:
        if request.source is Source.NODES_IF_LISTED:
            return self.indexed.listing(request.resource) != 0
        return request.source is Source.NODES

    def _request(self, request: Request) -> _Nodes:
        resource, index = request.resource, self.indexed
        listing = index.listing(resource)
        nodes = self._allocatable(resource).at_least(request.amount) if listing else 0
        # A virtual kubelet hands its pods to a service, and the amounts that it states are only nominal.
        may = nodes | index.label("type").having(["virtual-kubelet"])
        may |= ~listing & self.starting.could_join(listing)
        return _Nodes(nodes, may | self._withheld(request))

    def _allocatable(self, resource: str) -> Ranking:
        return self.indexed.ranking(("allocatable", resource), partial(_amount, resource, "allocatable"))

    def _withheld(self, request: Request) -> int:
        """Unhealthy devices count only in the capacity. While their plugin is away, the kubelet sets that to 0 too."""
        if not (is_extended(resource := request.resource) and self.indexed.listing(resource)):
            return 0
        capacities = self.indexed.ranking(("capacity", resource), partial(_amount, resource, "capacity"))
        return capacities.at_least(request.amount) | (self.indexed.listing(resource) & ~capacities.at_least(0.001))

    def _taints(self) -> _Nodes:
        groups = self.indexed.groups("taints", lambda node: node.taints)
        tolerated = partial(groups.having, (each for each in groups.values if not self._first_untolerated(each)))
        nodes = self.indexed.answer(("tolerated", self.needs.tolerations), tolerated)
        # A pool's startup taints can have any name. They show by being gone from its settled nodes.
        starting = self.starting
        pooled = sum(each for each, settled in starting.pools if settled & nodes)
        lost = self.indexed.where("lost", lambda node: node.ready == "Unknown")
        late = starting.joined_for_pod | (starting.young & starting.down & ~lost)
        cordoned = self.indexed.where("cordoned", _is_cordoned)  # tools for maintenance add taints of their own
        return _Nodes(nodes, nodes | pooled | cordoned | (late & starting.could_join(nodes)))

    def _first_untolerated(self, taints: tuple[Taint, ...]) -> Taint | None:
        lasting = (taint for taint in taints if not is_passing_taint(taint.key))
        return next((taint for taint in lasting if not any(t.tolerates(taint) for t in self.needs.tolerations)), None)

    def _unmatched(self, field: Literal["nodeSelector", "node affinity"], wanted: Requirement, _: int) -> Obstacle:
        groups = self.indexed.label(wanted.key)
        values = tuple(sorted(groups.values)) if len(groups.values) <= _MOST_VALUES else None
        return Unmatched(field, wanted, values, not self._matching(wanted, groups))

    def _unmatched_affinity(self, affinity: NodeSelector, left: int) -> Obstacle:
        """Every term fails, and the first stands for them all."""
        for term in affinity.node_selector_terms:
            for requirement, nodes in self._parts(term):
                if not left & nodes.do and requirement in term.match_fields:
                    return Unmatched("node affinity", requirement, None, not nodes.do)
                if not left & nodes.do:
                    return self._unmatched("node affinity", requirement, left)
                left &= nodes.do
        return Unmatched("node affinity", None, None, True)

    def _too_large(self, request: Request, left: int) -> Obstacle:
        if withheld := left & self._withheld(request):
            return NotOffered(request.resource, self.indexed.oldest(withheld).name)
        if not self.indexed.listing(request.resource):
            return TooLarge(request, "", 0)
        largest = self.indexed.oldest(self._allocatable(request.resource).highest(left))
        return TooLarge(request, largest.name, _amount(request.resource, "allocatable", largest))

    def _untolerated(self, left: int) -> Obstacle:
        control_plane = self.indexed.where("control plane", _is_control_plane)
        node = self.indexed.oldest(left & ~control_plane or left)
        return Untolerated(self._first_untolerated(node.taints) or Taint(), node.name)


def _amount(resource: str, field: Literal["allocatable", "capacity"], node: CompactNode) -> float:
    offer = node.offer(resource)
    return 0 if offer is None else offer.allocatable if field == "allocatable" else offer.capacity


def _is_cordoned(node: CompactNode) -> bool:
    return any(taint.key == "node.kubernetes.io/unschedulable" for taint in node.taints)


def _is_control_plane(node: CompactNode) -> bool:
    return any(taint.key == "node-role.kubernetes.io/control-plane" for taint in node.taints)

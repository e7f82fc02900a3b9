"""Keeps a retried Job's pods away from the nodes on which it has failed, and leaves them somewhere to run."""

from collections.abc import Container, Iterator, Sequence
from datetime import datetime
from typing import Any

import msgspec

from triage.diagnosis.fit import nodes_for
from triage.diagnosis.needs import Needs, needs_in
from triage.objects import Job, Node, Pod, convert
from triage.objects.node import Taint
from triage.objects.placement import Affinity
from triage.plan.interruptions import Steering
from triage.workloads import CompactNode, Inventory, all_nodes

Json = dict[str, Any]

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
MOST_AVOIDED = 8
_KARPENTER_POOL = "karpenter.sh/nodepool"


def is_closed_to(pod: Pod, node: Node | None) -> bool:
    """Whether a taint keeps a pod like this one off the node. A cordon is a taint too."""
    taints = (each for each in node.spec.taints if each.effect != "PreferNoSchedule") if node else ()
    return any(not _tolerates(pod, taint) for taint in taints)


def steering_for(
    pod: Pod,
    job: Job,
    node: Node | None,
    blamed: Sequence[str],
    earlier: Sequence[str],
    inventory: Inventory,
    now: datetime,
) -> Steering | None:
    """None if no other node could take the pod. `blamed` has this retry's nodes, and `earlier` those of the others.

    Other nodes are required only where the Nodes prove that these can hold the Job. The node that failed longest ago
    is the first to be allowed again.
    """
    failed_on = list(dict.fromkeys([*blamed, *reversed(earlier)]))[:MOST_AVOIDED]
    is_karpenters = node is not None and _KARPENTER_POOL in node.metadata.labels
    if (
        is_karpenters and list(blamed) == [pod.spec.node_name] and is_closed_to(pod, node)
    ):  # Karpenter adds no node for a pod whose affinity names nodes
        return Steering()
    index, own = all_nodes(inventory), _affinity_in(msgspec.to_builtins(pod.spec.affinity), earlier)
    needs = needs_in(msgspec.structs.replace(pod.spec, affinity=convert({"nodeAffinity": own}, Affinity)), "")
    if not (index and index.nodes and needs):
        return Steering(tuple(failed_on))
    usable = [each for each in nodes_for(needs, index, now) if _takes_pods(each, pod, inventory)]
    for count in range(len(failed_on), 0, -1):
        if others := [each for each in usable if each.name not in failed_on[:count]]:
            is_proven = _could_hold(others, needs, job) and not (is_karpenters or any(_needs_more(_pod_spec(job))))
            return Steering(tuple(failed_on[:count]), is_proven)
    return None


def steered_template(job: Job, steering: Steering, earlier: Container[str]) -> Json:
    """The patch of the Job's pod template. It takes the place of the steering of earlier retries."""
    affinity = _affinity_in(_pod_spec(job).get("affinity"), earlier)
    required, preferred = (affinity.get(_REQUIRED) or {}).get("nodeSelectorTerms"), affinity[_PREFERRED]
    away = [_not_on(node) for node in steering.nodes]

    def with_away(term: Json) -> Json:
        """A term with no requirement matches no node, and must stay so."""
        return term | {"matchFields": [*term.get("matchFields", ()), *away]} if any(term.values()) else term

    if away and steering.required:
        required = list(map(with_away, required)) if required else [{"matchFields": away}]
    elif away:  # the Job's own preferences might otherwise outweigh ours
        preferred = [each | {"preference": with_away(each["preference"])} for each in preferred]
        preferred.append({"weight": 100, "preference": {"matchFields": away}})
    patch = {_REQUIRED: {"nodeSelectorTerms": required} if required else None, _PREFERRED: preferred or None}
    return {"spec": {"affinity": {"nodeAffinity": patch}}}


def _affinity_in(affinity: Json | None, earlier: Container[str]) -> Json:
    """The node affinity without what we have added for those nodes."""

    def without_ours(term: Json) -> Json | None:
        """None for a term that had nothing else, and so now lets every node in."""
        fields = term.get("matchFields") or ()
        kept = [each for each in fields if not _is_ours(each, earlier)]
        rest = {key: value for key, value in (term | {"matchFields": kept}).items() if value}
        return rest if rest or not fields else None

    own = (affinity or {}).get("nodeAffinity") or {}
    required = [without_ours(term) for term in (own.get(_REQUIRED) or {}).get("nodeSelectorTerms") or ()]
    preferred = [each | {"preference": without_ours(each.get("preference", {}))} for each in own.get(_PREFERRED) or ()]
    return {
        _REQUIRED: {"nodeSelectorTerms": required} if required and None not in required else None,
        _PREFERRED: [each for each in preferred if each["preference"] is not None],
    }


def _not_on(node: str) -> Json:
    """By name, since a node's hostname label need not be its name. Such a requirement takes only one value."""
    return {"key": "metadata.name", "operator": "NotIn", "values": [node]}


def _is_ours(requirement: Json, earlier: Container[str]) -> bool:
    values = list(requirement.get("values") or ())
    return len(values) == 1 and values[0] in earlier and requirement | {"values": values} == _not_on(values[0])


def _pod_spec(job: Job) -> Json:
    spec: Json = (msgspec.json.decode(job.spec.template) or {}).get("spec") or {}
    return spec


def _tolerates(pod: Pod, taint: Taint) -> bool:
    return any(each.tolerates(taint) for each in pod.spec.tolerations)


def _takes_pods(node: CompactNode, pod: Pod, inventory: Inventory) -> bool:
    is_open = node.ready == "True" and all(_tolerates(pod, taint) for taint in node.taints)
    return is_open and node.name not in inventory.suspect_nodes


def _could_hold(nodes: list[CompactNode], needs: Needs, job: Job) -> bool:
    """Whether they have room for all of the Job's pods at once, if nothing else runs there."""

    def room(node: CompactNode) -> float:
        offers = ((node.offer(each.resource), each.amount) for each in needs.requests if each.amount)
        return min((offer.allocatable // amount if offer else 0 for offer, amount in offers), default=wanted)

    wanted = min(job.spec.parallelism, (job.spec.completions or job.spec.parallelism) - job.succeeded)
    return sum(map(room, nodes)) >= wanted


def _needs_more(spec: Json) -> Iterator[object]:
    """What can tie a pod to certain nodes, and does not show on the Nodes."""
    affinity = spec.get("affinity") or {}
    yield spec.get("resourceClaims")
    yield from (each.get("persistentVolumeClaim") for each in spec.get("volumes") or ())
    yield from ((affinity.get(kind) or {}).get(_REQUIRED) for kind in ("podAffinity", "podAntiAffinity"))
    yield from (
        each.get("whenUnsatisfiable") == "DoNotSchedule" for each in spec.get("topologySpreadConstraints") or ()
    )
    yield from (port.get("hostPort") for each in spec.get("containers") or () for port in each.get("ports") or ())

"""What a pod needs of a node. The pods of one workload usually have equal needs, and share the answer."""

from enum import Enum, auto
from typing import NamedTuple

from triage.objects import Pod
from triage.objects.placement import NodeSelector, Toleration
from triage.objects.pod import PodSpec
from triage.objects.quantity import parse_quantity

FARGATE = "fargate-scheduler"
_OWN_RESOURCES = ("cpu", "memory", "ephemeral-storage", "hugepages-")
# A pod can list tens of thousands, and judging them all would hold up other teams' pods.
_MOST_NEEDS, _MOST_VALUES = 200, 5000


class Source(Enum):
    """Where a requested resource comes from. DRA, an extender or another scheduler can serve what no Node lists."""

    NODES = auto()
    NODES_IF_LISTED = auto()  # from the nodes, provided that any of them lists it
    UNKNOWN = auto()


class Request(NamedTuple):
    resource: str
    amount: float
    source: Source


class Needs(NamedTuple):
    selector: tuple[tuple[str, str], ...]
    affinity: NodeSelector | None
    tolerations: tuple[Toleration, ...]
    requests: tuple[Request, ...]  # extended resources first
    has_resource_claims: bool


def needs_of(pod: Pod) -> Needs | None:
    """None unless a scheduler has refused the pod and chooses among the nodes. Fargate makes one for each pod."""
    spec, refused = pod.spec, pod.condition("PodScheduled", "False")
    if spec.node_name or refused is None or refused.reason == "SchedulingGated" or spec.scheduler_name == FARGATE:
        return None
    return needs_in(spec, refused.message)


def needs_in(spec: PodSpec, refusal: str) -> Needs | None:
    """None if they are too many to judge. `refusal` is the scheduler's message, if there is one."""
    amounts = sorted(_requests(spec).items(), key=lambda each: (not is_extended(each[0]), each[0]))
    needs = Needs(
        tuple(sorted((spec.node_selector or {}).items())),
        spec.affinity.node_affinity.required if spec.affinity else None,
        spec.tolerations,
        tuple(Request(name, round(amount, 3), _source(name, spec, refusal)) for name, amount in amounts),
        bool(spec.resource_claims),
    )
    return None if _are_too_many(needs) else needs


def is_extended(resource: str) -> bool:
    return "/" in resource or not resource.startswith(_OWN_RESOURCES)


def has_default_scheduler(spec: PodSpec) -> bool:
    return spec.scheduler_name in ("", "default-scheduler")


def _are_too_many(needs: Needs) -> bool:
    terms = needs.affinity.node_selector_terms if needs.affinity else ()
    requirements = [each for term in terms for each in term.match_expressions + term.match_fields]
    count = sum(map(len, (needs.selector, needs.tolerations, needs.requests, terms, requirements)))
    return count > _MOST_NEEDS or sum(len(each.values) for each in requirements) > _MOST_VALUES


def _requests(spec: PodSpec) -> dict[str, float]:
    """As the scheduler counts: an init container runs beside the sidecars before it, and the overhead comes on top."""
    running: dict[str, float] = {}
    peak: dict[str, float] = {}
    stages = [(each, each.restart_policy == "Always") for each in spec.init_containers]
    for container, keeps_running in (*stages, *((each, True) for each in spec.containers)):
        for name, amount in container.resources.amounts().items():
            together = running.get(name, 0) + amount
            peak[name] = max(peak.get(name, 0), together)
            if keeps_running:
                running[name] = together
    # The pod's own request takes the place of its containers'. Its limit does so only where they request nothing.
    total = spec.resources.amounts() | peak
    total |= {name: parse_quantity(amount) for name, amount in (spec.resources.requests or {}).items()}
    for name, overhead in (spec.overhead or {}).items():
        total[name] = total.get(name, 0) + parse_quantity(overhead)
    return {name: amount for name, amount in total.items() if amount > 0}


def _source(resource: str, spec: PodSpec, message: str) -> Source:
    if not is_extended(resource):
        return Source.NODES
    if resource.startswith("deviceclass.resource.kubernetes.io/") or "cannot allocate all claims" in message:
        return Source.UNKNOWN
    if not has_default_scheduler(spec):  # whole GPUs are counted as usual, and shares of one are not
        return Source.NODES_IF_LISTED if resource.endswith("/gpu") else Source.UNKNOWN
    is_named = any(f"Insufficient {resource}{end}" in f"{message}," for end in (",", ". ", ".,"))
    return Source.NODES if is_named else Source.NODES_IF_LISTED

"""The node that a pod is on. It is read only when a plan depends on it."""

from triage.objects import Node, OwnerReference, Pod
from triage.workloads.inventory import Inventory, Read


def node_reads(pod: Pod, inventory: Inventory) -> tuple[Read, ...]:
    return inventory.unanswered(_read(pod)) if pod.spec.node_name else ()


def node_of(pod: Pod, inventory: Inventory) -> Node | str:
    """The node, or else why it is not known."""
    name = pod.spec.node_name
    return inventory.all(Node).get(("", name)) or inventory.answer(_read(pod)) or f"node {name} is gone"


def _read(pod: Pod) -> Read:
    return Read(OwnerReference(Node.API_VERSION, Node.KIND, pod.spec.node_name), "", optional=True)

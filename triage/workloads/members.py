"""The members of a gang, among the objects that have been read."""

from collections import defaultdict
from datetime import datetime

from msgspec.structs import replace

from triage.objects import EPOCH, Job, Pod
from triage.workloads.gangs import Gang
from triage.workloads.inventory import Inventory, Read, name_of
from triage.workloads.snapshot import Snapshot, snapshot_of


def gang_members(
    inventory: Inventory, namespace: str, gang: Gang, until: datetime | None
) -> tuple[list[Snapshot], tuple[Read, ...]]:
    """Return the members, or else what must be read first. What was created after `until` belongs to another run.

    There is a snapshot for each pod, and for each Job that has no pod. A driver comes first.
    """
    gang = replace(gang, until=EPOCH)
    lists = Read.of(Pod, namespace, labels=gang.selector, keep=gang), Read.of(Job, namespace, keep=gang)
    if reads := inventory.unanswered(*lists):
        return [], reads

    index = inventory.derived(("gangs", gang.kind, gang.label), lambda: _index(inventory, gang))
    found = {id(obj): obj for key in gang.keys for obj in index.get((namespace, key), ())}.values()
    in_run = [obj for obj in found if until is None or obj.created <= until or gang.is_of_driver(obj)]
    in_run.sort(key=lambda obj: (isinstance(obj, Job), not gang.is_driver(obj), obj.created, obj.metadata.name))
    snapshots = [snapshot_of(obj, inventory) for obj in in_run]
    with_pods = {name_of(each.job) for each in snapshots if each.job and each.pod}
    members = [each for each in snapshots if each.pod or name_of(each.subject) not in with_pods]
    reads = tuple(dict.fromkeys(read for member in members if is_active(member) for read in member.reads))
    return [] if reads else members, reads


def _index(inventory: Inventory, gang: Gang) -> dict[tuple[str, tuple[str, str]], list[Pod | Job]]:
    index: dict[tuple[str, tuple[str, str]], list[Pod | Job]] = defaultdict(list)
    subjects: list[Pod | Job] = [*inventory.all(Pod).values(), *inventory.all(Job).values()]
    for subject in subjects:
        for key in gang.identifiers(subject):
            index[subject.metadata.namespace, key].append(subject)
    return index


def is_active(member: Snapshot) -> bool:
    """Whether anything is left to end: a Job that is undecided, or an active pod that has no Job."""
    if member.job:
        return not (member.job.decided or member.job.deleting or member.orphaned)
    return member.pod is not None and member.pod.active and not member.orphaned

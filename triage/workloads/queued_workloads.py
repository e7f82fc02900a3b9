"""The Workload with which Kueue admits a job. Kueue resumes an admitted job that anyone else suspends."""

from typing import NamedTuple

from triage.objects import Object, OwnerReference
from triage.workloads.inventory import Inventory, Read
from triage.workloads.operator_jobs import Finished, OperatorJob, WorkloadKind, WorkloadKinds

_JOB_UID, _QUEUE_NAME = "kueue.x-k8s.io/job-uid", "kueue.x-k8s.io/queue-name"
_DEACTIVATE = {"spec": {"active": False}}

# A release of Kueue serves one of these versions, or both.
QUEUE_KINDS = WorkloadKinds(
    WorkloadKind(f"kueue.x-k8s.io/{version}", "Workload", "workloads", Finished(("Finished",)), suspend=_DEACTIVATE)
    for version in ("v1beta2", "v1beta1")
)


class Queueing(NamedTuple):
    """With no field set, no queue manages the job."""

    workload: OperatorJob | None = None
    why_unseen: str = ""  # the job names a queue, and its Workload may not be read
    reads: tuple[Read, ...] = ()


def queueing_of(job: Object, inventory: Inventory) -> Queueing:
    """Kueue can be set to manage jobs that name no queue, so every job is looked up."""
    uid, namespace = job.metadata.uid, job.metadata.namespace
    for kind in QUEUE_KINDS.all:
        reference = OwnerReference(kind.api_version, kind.kind)
        read = Read(reference, namespace, labels=f"{_JOB_UID}={uid}", optional=True)
        if (answer := inventory.answer(read)) is None:
            return Queueing(reads=(read,))
        if answer:
            return Queueing(why_unseen=answer if _QUEUE_NAME in job.metadata.labels else "")
        for each in inventory.all(QUEUE_KINDS.type_of(reference) or OperatorJob).values():
            if each.metadata.labels.get(_JOB_UID) == uid and not each.finished:
                return Queueing(each)
    return Queueing()

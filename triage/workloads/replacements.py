"""The pods that an owner has made in the place of one that failed."""

from datetime import datetime

from triage.objects import Job, Pod
from triage.workloads.inventory import Read
from triage.workloads.job_pods import index_of, read_of_pods, spans
from triage.workloads.snapshot import Snapshot


def will_be_replaced(pod: Pod, job: Job | None) -> bool:
    """Whether the Job answers this pod's failure with another pod, for as long as its limit allows."""
    if job is None:
        return pod.controller(Job) is not None
    index = index_of(pod)
    if index is not None and any(index in span for span in spans(job.status.failed_indexes)):
        return False
    return job.spec.completions is not None or not job.succeeded  # a work queue makes no pods after one success


def replacement_reads(snapshot: Snapshot) -> tuple[Read, ...]:
    """What must be read before `working_replacement` can be trusted for a pod of a Job."""
    job = snapshot.job
    return snapshot.inventory.unanswered(read_of_pods(job)) if job and (job.status.active or job.succeeded) else ()


def working_replacement(snapshot: Snapshot, failed_at: datetime) -> Pod | None:
    """A pod that the subject's controller made after that time for the same work, and that runs or has succeeded."""
    subject, inventory = snapshot.subject, snapshot.inventory
    owner = subject.reference if isinstance(subject, Job) else subject.owner
    if owner is None or not (owner.controller or isinstance(subject, Job)):
        return None
    pods = inventory.derived(("working", snapshot.namespace, owner), lambda: _working(snapshot, owner.name, owner.uid))
    pod, earliest = snapshot.pod, failed_at.replace(microsecond=0)
    later = (each for each in pods if each.created >= earliest and each.created > subject.created)
    return next((each for each in later if pod is None or index_of(each) == index_of(pod)), None)


def _working(snapshot: Snapshot, owner_name: str, owner_uid: str) -> list[Pod]:
    return [
        pod
        for (namespace, _), pod in snapshot.inventory.all(Pod).items()
        if namespace == snapshot.namespace and pod.owner and (pod.owner.name, pod.owner.uid) == (owner_name, owner_uid)
        if pod.status.phase == "Succeeded" or (pod.active and any(each.state.running for each in pod.statuses))
    ]

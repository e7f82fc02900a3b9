"""The pods that an owner has made in the place of one that failed."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta

from triage.objects import Job, OwnerReference, Pod
from triage.workloads.inventory import Read
from triage.workloads.job_pods import index_of, read_of_pods, read_of_pods_not_failed, spans
from triage.workloads.siblings import read_of_role
from triage.workloads.snapshot import Snapshot

# The Job controller's back-off before it replaces a failed pod doubles from 10 s, and is at most ten minutes.
_FIRST_BACK_OFF, _LONGEST_BACK_OFF = timedelta(seconds=10), timedelta(minutes=10)
_MARGIN = timedelta(minutes=1)


def replaced_within(job: Job, failing_for: timedelta) -> timedelta:
    """How soon the Job replaces its latest failed pod. Failures that it does not count lengthen its back-off too."""
    return min(max(_FIRST_BACK_OFF * 2 ** min(job.failed, 6), 2 * failing_for), _LONGEST_BACK_OFF) + _MARGIN


def will_be_replaced(pod: Pod, job: Job | None) -> bool:
    """Whether the Job answers this pod's failure with another pod, for as long as its limit allows."""
    if job is None:
        return pod.controller(Job) is not None
    index = index_of(pod)
    if index is not None and any(index in span for span in spans(job.status.failed_indexes)):
        return False
    return job.spec.completions is not None or not job.succeeded  # a work queue makes no pods after one success


def replacement_reads(snapshot: Snapshot, failed_for: timedelta) -> tuple[Read, ...]:
    """What must be read before `working_replacements` and `much_later_pod` can be trusted."""
    job = snapshot.job
    if job is None and (read := read_of_role(snapshot)):
        return snapshot.inventory.unanswered(read._replace(fields="status.phase!=Failed"))
    if not (job and (job.status.active or job.succeeded or job.failed > 1)):
        return ()
    could_be_much_later = failed_for >= _LONGEST_BACK_OFF
    return snapshot.inventory.unanswered(read_of_pods(job) if could_be_much_later else read_of_pods_not_failed(job))


def much_later_pod(snapshot: Snapshot, failed_at: datetime) -> Pod | None:
    """A pod of the Job for the same work, made so long after a failure that others have run in between."""
    job, pod, inventory = snapshot.job, snapshot.pod, snapshot.inventory
    if job is None:
        return None
    newest = inventory.derived(("newest", job.key), lambda: _newest_of_each_index(inventory.pods_of(job)))
    found = newest.get(index_of(pod)) if pod else max(newest.values(), key=lambda each: each.created, default=None)
    return found if found and found.created > failed_at + _LONGEST_BACK_OFF + _MARGIN else None


def _newest_of_each_index(pods: Iterable[Pod]) -> dict[int | None, Pod]:
    return {index_of(pod): pod for pod in sorted(pods, key=lambda pod: pod.created)}


def working_replacements(snapshot: Snapshot, failed_at: datetime) -> Iterator[Pod]:
    """The controller's later pods for the same work that have started and have not failed."""
    return _replacements(snapshot, failed_at, _works)


def failed_replacements(snapshot: Snapshot, failed_at: datetime) -> Iterator[Pod]:
    """The controller's later pods for the same work that have started and then failed."""
    return _replacements(snapshot, failed_at, _started_and_failed)


def _works(pod: Pod) -> bool:
    """A pod that is being restarted or deleted counts, so that the answer does not depend on the moment of asking."""
    return pod.status.phase == "Succeeded" or (pod.has_started and not pod.finished)


def _started_and_failed(pod: Pod) -> bool:
    return pod.status.phase == "Failed" and pod.has_started


def _replacements(snapshot: Snapshot, failed_at: datetime, wanted: Callable[[Pod], bool]) -> Iterator[Pod]:
    subject, inventory = snapshot.subject, snapshot.inventory
    owner = subject.reference if isinstance(subject, Job) else subject.owner
    if owner is None or not (owner.controller or isinstance(subject, Job)):
        return
    pods = inventory.derived((wanted, snapshot.namespace, owner), lambda: [*filter(wanted, _pods_of(snapshot, owner))])
    pod, earliest = snapshot.pod, failed_at.replace(microsecond=0)
    later = (each for each in pods if each.created >= earliest and each.created > subject.created)
    yield from (each for each in later if pod is None or index_of(each) == index_of(pod))


def _pods_of(snapshot: Snapshot, owner: OwnerReference) -> Iterator[Pod]:
    return (
        pod
        for (namespace, _), pod in snapshot.inventory.all(Pod).items()
        if namespace == snapshot.namespace and pod.owner and (pod.owner.name, pod.owner.uid) == (owner.name, owner.uid)
    )

"""What a Job's pods show before its status does, since the Job controller counts them about a second late."""

import re

from triage.objects import Job, Pod
from triage.objects.job import SuccessRule
from triage.workloads.inventory import Read
from triage.workloads.snapshot import Snapshot

_INDEX = "batch.kubernetes.io/job-completion-index"
_UNCOUNTED = "batch.kubernetes.io/job-tracking"
_NUMBER = "[0-9]{1,10}"  # an index has 32 bits
_SPAN = re.compile(f"{_NUMBER}(-{_NUMBER})?")


def read_of_pods(job: Job) -> Read:
    """Kubernetes puts a Job's name on its pods, unless the Job has a manual selector."""
    labels = job.spec.selector.match_labels if job.spec.manual_selector else {"job-name": job.metadata.name}
    return Read.of(Pod, job.metadata.namespace, labels=",".join(map("=".join, (labels or {}).items())))


def read_of_pods_not_failed(job: Job) -> Read:
    """A Job may keep thousands of failed pods, so they are left out wherever they cannot change the answer."""
    return read_of_pods(job)._replace(fields="status.phase!=Failed")


def index_of(pod: Pod) -> int | None:
    """Which part of an Indexed Job's work the pod does."""
    index = pod.metadata.annotations.get(_INDEX, "")
    return int(index) if re.fullmatch(_NUMBER, index) else None


def has_succeeded(snapshot: Snapshot) -> bool:
    """Whether the subject's Job has done its work, although its status does not say so yet.

    This matters because workers often exit with an error in the second after their leader has succeeded.
    """
    job, inventory = snapshot.job, snapshot.inventory
    if job is None or not _could_have_succeeded(job, snapshot.pod) or success_reads(snapshot):
        return False
    return inventory.derived(("succeeded", job.key, job.metadata.name), lambda: _succeeded(job, inventory.pods_of(job)))


def success_reads(snapshot: Snapshot) -> tuple[Read, ...]:
    """What must be read before `has_succeeded` can be trusted. Pods are listed only if they could change the answer."""
    job = snapshot.job
    if job is None or not _could_have_succeeded(job, snapshot.pod):
        return ()
    # A work queue has succeeded once no pod is active, and only the full list shows that a known pod has failed since.
    is_work_queue = job.spec.completions is None
    return snapshot.inventory.unanswered(read_of_pods(job) if is_work_queue else read_of_pods_not_failed(job))


def is_uncounted(pod: Pod, job: Job) -> bool:
    """Whether a pod that has finished is in none of the Job's counts yet."""
    listed = job.status.uncounted_terminated_pods
    return _UNCOUNTED in pod.metadata.finalizers and pod.metadata.uid not in (*listed.succeeded, *listed.failed)


def _succeeded(job: Job, pods: list[Pod]) -> bool:
    uncounted = [pod for pod in pods if pod.status.phase == "Succeeded" and is_uncounted(pod, job)]
    counted = spans(job.status.completed_indexes)
    new = {index for index in map(index_of, uncounted) if index is not None}
    indexes = counted + [range(index, index + 1) for index in new if not any(index in span for span in counted)]
    successes = _size(indexes) or job.succeeded + len(uncounted)
    if job.spec.completions is None:
        return successes > 0 and not any(pod.active for pod in pods)
    return successes >= job.spec.completions or any(_meets(rule, indexes) for rule in job.spec.success_policy.rules)


def _could_have_succeeded(job: Job, member: Pod | None) -> bool:
    if job.spec.success_policy.rules:
        return True
    if member and member.active:
        return False
    # A lone failed pod cannot be the one that succeeded.
    alone = member is not None and member.status.phase == "Failed" and job.spec.parallelism == 1 and not job.failed
    return not alone and job.succeeded + job.status.active >= (job.spec.completions or 1)


def _meets(rule: SuccessRule, succeeded: list[range]) -> bool:
    if not rule.succeeded_indexes:
        return rule.succeeded_count is not None and _size(succeeded) >= rule.succeeded_count
    wanted = spans(rule.succeeded_indexes)
    # Spans of one list never overlap, so any overlap is between the two.
    shared, reached = 0, 0
    for span in sorted(wanted + succeeded, key=lambda each: each.start):
        shared += len(range(span.start, min(span.stop, reached)))
        reached = max(reached, span.stop)
    return shared >= (rule.succeeded_count or _size(wanted))


def spans(text: str) -> list[range]:
    """Read Kubernetes' `1,3-5`, which may stand for more indexes than fit in memory."""
    parts = (part.partition("-") for part in text.split(",") if _SPAN.fullmatch(part))
    return [range(int(first), int(last or first) + 1) for first, _, last in parts]


def _size(indexes: list[range]) -> int:
    return sum(map(len, indexes))

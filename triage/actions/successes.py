"""Whether a Job has done its work although its status does not say so yet.

The Job controller counts a finished pod about a second late. That is just when the workers of a leader that has
succeeded exit with an error.
"""

from triage.kube.client import Client
from triage.kube.listing import Query, items
from triage.kube.resources import PODS, Resource
from triage.objects import Job, Pod
from triage.objects.job import SuccessRule
from triage.objects.meta import Meta

_INDEX = "batch.kubernetes.io/job-completion-index"
_UNCOUNTED = "batch.kubernetes.io/job-tracking"


class _TrackedMeta(Meta, frozen=True):
    finalizers: tuple[str, ...] = ()


class _TrackedPod(Pod, frozen=True):
    metadata: _TrackedMeta = _TrackedMeta()


_TRACKED_PODS = Resource(PODS.api_version, PODS.kind, PODS.plural, _TrackedPod)


async def has_succeeded(client: Client, job: Job, member: Pod | None) -> bool:
    """`member` is any pod of the Job, as just read. The others are listed only if they could change the answer."""
    if not _could_have_succeeded(job, member):
        return False
    query = Query(_TRACKED_PODS, job.metadata.namespace, labels=f"batch.kubernetes.io/job-name={job.metadata.name}")
    pods = [pod async for pod in items(client, query) if pod.owner and pod.owner.uid == job.metadata.uid]
    uncounted = [
        pod
        for pod in pods
        if pod.status.phase == "Succeeded"
        and _UNCOUNTED in pod.metadata.finalizers
        and pod.metadata.uid not in job.status.uncounted_terminated_pods.succeeded
    ]
    counted = _spans(job.status.completed_indexes)
    new = {int(index) for pod in uncounted if (index := pod.metadata.annotations.get(_INDEX, "")).isdecimal()}
    indexes = counted + [range(index, index + 1) for index in new if not any(index in span for span in counted)]
    successes = _size(indexes) or job.succeeded + len(uncounted)
    if job.spec.completions is None:
        return successes > 0 and all(pod.finished or pod.deleting for pod in pods)
    return successes >= job.spec.completions or any(_meets(rule, indexes) for rule in job.spec.success_policy.rules)


def _could_have_succeeded(job: Job, member: Pod | None) -> bool:
    if job.spec.success_policy.rules:
        return True
    if member and not member.finished and not member.deleting:
        return False
    # A lone failed pod cannot be the one that succeeded.
    alone = member is not None and member.status.phase == "Failed" and job.spec.parallelism == 1 and not job.failed
    return not alone and job.succeeded + job.status.active >= (job.spec.completions or 1)


def _meets(rule: SuccessRule, succeeded: list[range]) -> bool:
    if not rule.succeeded_indexes:
        return rule.succeeded_count is not None and _size(succeeded) >= rule.succeeded_count
    wanted = _spans(rule.succeeded_indexes)
    # Spans of one list never overlap, so any overlap is between the two.
    shared, reached = 0, 0
    for span in sorted(wanted + succeeded, key=lambda each: each.start):
        shared += len(range(span.start, min(span.stop, reached)))
        reached = max(reached, span.stop)
    return shared >= (rule.succeeded_count or _size(wanted))


def _spans(text: str) -> list[range]:
    """Read Kubernetes' `1,3-5`, which may stand for more indexes than fit in memory."""
    parts = (part.partition("-") for part in text.split(",") if part)
    return [range(int(first), int(last or first) + 1) for first, _, last in parts]


def _size(spans: list[range]) -> int:
    return sum(map(len, spans))

"""Whether a workload can be suspended, so that it stays so until its owner resumes it."""

from triage.diagnosis.episodes import Obstacle
from triage.objects import Job, Pod
from triage.plan.model import Unread
from triage.plan.pod_failure_policy import failure_action
from triage.workloads import (
    OperatorJob,
    Snapshot,
    Suspension,
    is_followed,
    is_uncounted,
    manager_of,
    queueing_of,
    read_of_pods,
    suspension_of,
    whole_of,
    whole_reads,
)


def suspension_for(snapshot: Snapshot) -> Suspension | Obstacle | Unread:
    if reads := snapshot.reads if snapshot.may_have_operator_job or snapshot.group or snapshot.operator_job else ():
        return Unread(reads)
    pod, job, whole = snapshot.pod, snapshot.job, whole_of(snapshot)
    if why := snapshot.why_no_operator_job:
        return Obstacle(f"the pod belongs, or may belong, to an operator's job, and {why}", lacks_right=True)
    if whole is None:
        owner = snapshot.subject.owner
        return Obstacle(f"its {owner.kind} is not a job of an enabled kind" if owner else "it has no owner to keep it")
    if is_followed(snapshot.pod_metadata):
        return Obstacle("its engine waits on this very pod")
    if job and job.decided and not job.successful:
        return Obstacle("the Job has already failed")
    if job and job.spec.completions is None and job.succeeded:
        return Obstacle("a work queue with a success is complete once it has no pod")
    queueing = queueing_of(whole, snapshot.inventory)
    counting = job if pod and pod.finished else None
    of_failures = whole_reads(snapshot) + snapshot.inventory.unanswered(read_of_pods(counting)) if counting else ()
    if reads := queueing.reads + of_failures:
        return Unread(reads)
    if counting and _is_failing(counting, snapshot.inventory.pods_of(counting)):
        return Obstacle("its pods' failures fail the Job")
    if queueing.why_unseen:
        return Obstacle(f"only its queue can suspend it, and {queueing.why_unseen}", lacks_right=True)
    if (manager := manager_of(whole)) and not queueing.workload:
        return Obstacle(f"its {manager} may resume the {whole.KIND}")
    target = queueing.workload or whole
    suspension = suspension_of(target)
    if suspension is None or (isinstance(target, OperatorJob) and not target.can_be_suspended):
        return Obstacle(f"this {whole.KIND} cannot be suspended")
    return suspension


def _is_failing(job: Job, pods: list[Pod]) -> bool:
    """A Job counts the pods that have already failed, although it is suspended."""
    failed = [(pod, failure_action(job, pod)) for pod in pods if pod.status.phase == "Failed"]
    uncounted = sum(action != "Ignore" and is_uncounted(pod, job) for pod, action in failed)
    return any(action == "FailJob" for _, action in failed) or job.failed + uncounted > job.spec.backoff_limit

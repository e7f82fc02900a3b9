"""What to do about an ending whose steps have all been taken, and whose pods have not stopped."""

from datetime import datetime, timedelta

from triage.objects import Event, Node, Pod
from triage.objects.evidence import Topic
from triage.plan.interruptions import under_way
from triage.plan.step_model import Remaining, Step, Write
from triage.plan.stopping import mark_failed
from triage.plan.verdict import Verdict
from triage.policy.model import Action
from triage.workloads import Read, Snapshot, node_of, node_reads, read_of_pods

# Most pods have stopped by then, so that nothing need be read.
FIRST_CHECK = timedelta(seconds=15)
# How long past its grace period a pod may take. The kubelet needs two minutes to fail one that waits for a volume.
DELETED_WITHIN, EXPIRED_WITHIN = timedelta(minutes=1), timedelta(minutes=3)
_LONGEST_GRACE = 366 * 86400


def is_stopping(snapshot: Snapshot, verdict: Verdict) -> bool:
    """Whether the ending waits only for pods to stop."""
    job, pod = snapshot.job, snapshot.pod
    if verdict.action.interrupts:  # it is no longer under way once they have
        return under_way(job) is not None
    if job and verdict.action is not Action.FAIL_POD:
        return job.decided and not job.finished and job.status.terminating > 0
    return pod is not None and not pod.finished


def unfinished_steps(snapshot: Snapshot, verdict: Verdict, now: datetime) -> Remaining:
    if now - verdict.time < FIRST_CHECK or not is_stopping(snapshot, verdict):
        return Remaining()
    inventory, job = snapshot.inventory, snapshot.job if verdict.action is not Action.FAIL_POD else None
    if job and (reads := inventory.unanswered(read_of_pods(job))):
        return Remaining(reads=reads)
    pods = [pod for pod in (inventory.pods_of(job) if job else [snapshot.pod]) if pod and not pod.finished]
    return steps_for_stopping(snapshot, verdict, pods, now)


def steps_for_stopping(snapshot: Snapshot, verdict: Verdict, pods: list[Pod], now: datetime) -> Remaining:
    """For pods that have been told to stop and have not finished. With no step or reason, they are not yet late."""
    inventory = snapshot.inventory
    failed_kills = Read.of(Event, snapshot.namespace, fields="reason=FailedKillPod")
    if not all(pod.has_started for pod in pods) and (reads := inventory.unanswered(failed_kills)):
        return Remaining(reads=reads)
    if steps := [step for pod in pods if (step := _finish_for_kubelet(snapshot, verdict, pod))]:
        return Remaining(members=[[step] for step in steps])
    late = [pod for pod in pods if now > _grace_ends(pod, verdict)]
    if not late:
        return Remaining()
    pod = min(late, key=lambda each: (_grace_ends(each, verdict), each.metadata.name))
    return Remaining(reads=node_reads(pod, inventory), unfinished=_why_not_stopped(snapshot, verdict, pod, now))


def is_overdue(pod: Pod, verdict: Verdict, now: datetime) -> bool:
    return now >= _grace_ends(pod, verdict) + (DELETED_WITHIN if pod.deleting else EXPIRED_WITHIN)


def _finish_for_kubelet(snapshot: Snapshot, verdict: Verdict, pod: Pod) -> Step | None:
    """A kubelet that has begun to kill a pod starts nothing of it again, even if it can never remove the sandbox."""
    if pod.has_started or (Topic.SANDBOX_STAYS, "") not in snapshot.inventory.evidence_about(pod):
        return None
    if pod.deleting:
        return Step(snapshot, verdict, pod, Write.FORCE_DELETE) if pod.metadata.deletion_grace_period_seconds else None
    return mark_failed(snapshot, verdict, pod) if pod.has_stop_deadline else None


def _grace_ends(pod: Pod, verdict: Verdict) -> datetime:
    grace = timedelta(seconds=min(max(0, pod.spec.termination_grace_period_seconds), _LONGEST_GRACE))
    return pod.metadata.deletion_timestamp or verdict.time + grace


def _why_not_stopped(snapshot: Snapshot, verdict: Verdict, pod: Pod, now: datetime) -> str:
    name, node = pod.spec.node_name, node_of(pod, snapshot.inventory)
    if isinstance(node, Node) and not node.condition("Ready"):
        return f"pod {pod.metadata.name} may still be running on node {name}, which is not Ready"
    if not is_overdue(pod, verdict, now):
        return ""
    return f"pod {pod.metadata.name} may still be running, since the kubelet of node {name} has not stopped it"

"""Whether a pod's work can be run again on another node, and in which of two ways.

Where no other pod of the Job is at work, the Job is suspended, steered away from the node and resumed. Otherwise only
the one pod is replaced, which helps only if a taint keeps its replacement off the node.
"""

from datetime import datetime

from triage.diagnosis.causes import Category
from triage.diagnosis.episodes import Obstacle
from triage.diagnosis.model import Diagnosis
from triage.objects import Job, Node, Pod
from triage.plan.interruptions import blamed_nodes, retries_used, shares_retry
from triage.plan.model import Retry, Unread, Wait
from triage.plan.pod_failure_policy import failure_action
from triage.plan.shared_faults import TOGETHER, siblings_of
from triage.plan.steering import MOST_AVOIDED, is_closed_to, steering_for
from triage.plan.unfinished import DELETED_WITHIN
from triage.plurals import count
from triage.policy.match import mismatch
from triage.policy.model import Rule
from triage.workloads import (
    Snapshot,
    all_nodes_reads,
    is_followed,
    manager_of,
    node_of,
    node_reads,
    queueing_of,
    read_of_pods,
    whole_reads,
)


def retry_for(snapshot: Snapshot, diagnosis: Diagnosis, rule: Rule, now: datetime) -> Retry | Obstacle | Unread:
    pod, job, inventory = snapshot.pod, snapshot.job, snapshot.inventory
    if pod is None or not pod.spec.node_name:
        return Obstacle("the fault is on no node")
    if job is None:
        return Obstacle(f"its owner is a {pod.owner.kind}, not a Job" if pod.owner else "no owner would make a new pod")
    if why := _plain_obstacle(snapshot, pod, job, rule):
        return Obstacle(why)
    queueing = queueing_of(job, inventory)
    reads = inventory.unanswered(read_of_pods(job)) + node_reads(pod, inventory) + all_nodes_reads(inventory)
    if reads := reads + queueing.reads + whole_reads(snapshot):
        return Unread(reads)

    pod, pods = inventory.current(pod) or pod, inventory.pods_of(job)
    others = [each for each in pods if each.metadata.name != pod.metadata.name]
    if why := _may_be_running(pod, snapshot, now):
        return Obstacle(why)

    def matches(fault: Diagnosis) -> bool:
        return not mismatch(rule, fault, snapshot)

    found, siblings = node_of(pod, inventory), siblings_of(pod, diagnosis, job, others, matches, now)
    node, name = found if isinstance(found, Node) else None, pod.spec.node_name
    is_queued = queueing.workload or queueing.why_unseen
    why = "its queue would resume the Job" if is_queued else _why_not_suspended(snapshot, job, others, now)
    if why or siblings.at_work:
        if is_closed_to(pod, node):
            here = [each for each in siblings.failed if each.spec.node_name == name]
            return _with_refund(Retry((name,), answered=tuple(each.metadata.uid for each in here)), job, [pod, *here])
        if not why and diagnosis.category is Category.CONTAINER and now < diagnosis.since + TOGETHER:
            return Retry(wait=Wait("the Job's other pods may yet fail with it", diagnosis.since + TOGETHER))
        return Obstacle(f"{why or 'other pods of the Job are at work'}, and no taint keeps a new pod off node {name}")
    blamed = siblings.nodes[:MOST_AVOIDED]
    if (steering := steering_for(pod, job, node, blamed, blamed_nodes(job), inventory, now)) is None:
        return Obstacle(f"no node but {blamed[0]} could take the pod")
    # A suspended Job does not count the pods that it deletes.
    return _with_refund(Retry(blamed, steering), job, [] if pod.active else [pod, *siblings.failed])


def _plain_obstacle(snapshot: Snapshot, pod: Pod, job: Job, rule: Rule) -> str:
    """One that shows with no read."""
    if (used := retries_used(job)) >= rule.retries + shares_retry(pod, job):
        return f"it has been retried {count(used, 'time')}, and the rule allows {rule.retries}"
    if job.decided and not job.successful:
        return "the Job has already failed"
    if whole := snapshot.operator_job or snapshot.group:
        return f"the Job belongs to a {whole.KIND}, which alone may restart it"
    if is_followed(snapshot.pod_metadata):
        return "its engine waits on this very pod"
    pinned = job.template.spec.node_name
    return f"nodeName pins it to node {pinned}" if pinned else ""


def _why_not_suspended(snapshot: Snapshot, job: Job, others: list[Pod], now: datetime) -> str:
    """Why the Job must not be suspended for a moment, even if none of its pods is at work."""
    if job.spec.completions is None and (job.succeeded or any(each.status.phase == "Succeeded" for each in others)):
        return "a work queue with a success is complete once it has no pod"
    if manager := manager_of(job):
        return f"its {manager} may resume the Job"
    return next(filter(None, (_may_be_running(each, snapshot, now) for each in others)), "")


def _may_be_running(pod: Pod, snapshot: Snapshot, now: datetime) -> str:
    """Only a node that answers keeps a pod's status up to date, and can stop the pod."""
    if pod.finished or not pod.spec.node_name:
        return ""
    if pod.has_started and (stopped_by := pod.metadata.deletion_timestamp) and now > stopped_by + DELETED_WITHIN:
        return f"pod {pod.metadata.name} does not stop, and may still be running"
    node = node_of(pod, snapshot.inventory)
    if isinstance(node, Node) and (node.condition("Ready", "Unknown") or node.condition("Ready", "False")):
        return f"pod {pod.metadata.name} may still be running on node {pod.spec.node_name}, which is not Ready"
    return ""


def _with_refund(retry: Retry, job: Job, failing: list[Pod]) -> Retry | Obstacle:
    """The backoffLimit is raised by one for each of these pods that the Job counts."""
    actions = [failure_action(job, each) for each in failing]
    if {"FailJob", "FailIndex"} & set(actions):
        return Obstacle("the Job's podFailurePolicy allows no retry after this failure")
    if "Count" in actions and job.spec.backoff_limit_per_index is not None:
        return Obstacle("the pod's failure counts against backoffLimitPerIndex, which cannot be raised")
    return retry._replace(refund=actions.count("Count"))

"""What is never ended, whatever the rules say."""

from collections.abc import Set

from triage.actions.verdict import standing_verdict, written_verdict
from triage.diagnosis.diagnose import is_placeholder
from triage.diagnosis.model import Snapshot
from triage.objects import Job, JobSet, Pod
from triage.policy.model import Action

DEFAULT_NAMESPACES = frozenset({"kube-system"})

# Their pods would only come back.
_REPLACING_KINDS = ("ReplicaSet", "StatefulSet", "DaemonSet", "ReplicationController")


def protection(snapshot: Snapshot, named_kinds: Set[str], namespaces: Set[str]) -> str | None:
    """Why the subject must be left alone, if it must. `named_kinds` is the rule's `ownerKinds`."""
    if snapshot.namespace in namespaces:
        return f"namespace {snapshot.namespace} is protected"
    if snapshot.pod and (why := _pod_protection(snapshot.pod, named_kinds)):
        return why
    if snapshot.job and (why := job_protection(snapshot.job)):
        return why
    if snapshot.job and snapshot.job_set:
        return job_set_protection(snapshot.job_set, snapshot.job)
    return None


def already_decided(snapshot: Snapshot) -> bool:
    """Whether the workload's end is settled, by us or by anyone, so that there is nothing to add."""
    job, job_set = snapshot.job, snapshot.job_set
    if standing_verdict(snapshot.subject) or (job and (job.decided or standing_verdict(job))):
        return True
    if not (job and job_set):
        return False
    verdict = written_verdict(job_set)  # perhaps from a sibling Job, through which the whole set is being failed
    this_run = verdict and verdict.attempt == job.attempt and verdict.time >= (job.status.start_time or job.created)
    return job_set.finished or bool(verdict and this_run and verdict.action is Action.FAIL_JOB_SET)


def job_protection(job: Job) -> str | None:
    if job.suspended:  # a FailureTarget would wedge it
        return "the Job is suspended"
    if job.deleting:
        return "the Job is being deleted"
    if job.spec.managed_by not in ("", "kubernetes.io/job-controller"):
        return f"the Job is managed by {job.spec.managed_by}"
    return None


def job_set_protection(job_set: JobSet, job: Job) -> str | None:
    if job_set.spec.suspend:
        return "the JobSet is suspended"
    if job_set.deleting:
        return "the JobSet is being deleted"
    if job_set.spec.managed_by not in ("", "jobset.sigs.k8s.io/jobset-controller"):
        return f"the JobSet is managed by {job_set.spec.managed_by}"
    if job.attempt is not None and job.attempt < job_set.status.restarts:
        return "the Job belongs to an earlier attempt of its JobSet"
    return None


def _pod_protection(pod: Pod, named_kinds: Set[str]) -> str | None:
    if "kubernetes.io/config.mirror" in pod.metadata.annotations:
        return "it is a mirror pod"
    if is_placeholder(pod):
        return "it is a scheduler's placeholder"
    kind = pod.owner.kind if pod.owner else ""
    if kind in _REPLACING_KINDS and kind not in named_kinds:
        kind = "Deployment" if kind == "ReplicaSet" and "pod-template-hash" in pod.metadata.labels else kind
        if kind not in named_kinds:
            return f"its {kind} would only replace it, and the rule does not name {kind} in ownerKinds"
    return None

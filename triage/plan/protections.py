"""What is never ended, whatever the rules say."""

from collections.abc import Set

from triage.objects import Job, Pod
from triage.plan.model import Hold
from triage.plan.verdict import verified_verdict, written_verdict
from triage.policy.model import Action
from triage.policy.rule_order import RuleMatch
from triage.workloads import JobGroup, OperatorJob, Snapshot, always_replaces, is_placeholder

DEFAULT_NAMESPACES = frozenset({"kube-system"})


def protection(snapshot: Snapshot, named_kinds: Set[str], namespaces: Set[str]) -> str | None:
    """Why the subject must be left alone, if it must. `named_kinds` is the rule's `ownerKinds`."""
    pod, job, group = snapshot.pod, snapshot.job, snapshot.group
    if snapshot.namespace in namespaces:
        return f"namespace {snapshot.namespace} is protected"
    if why := (_pod_protection(pod, snapshot, named_kinds) if pod else None) or (job_protection(job) if job else None):
        return why
    if why := group_protection(group, snapshot.attempt) if group else None:
        return why
    return operator_protection(snapshot.operator_job) if snapshot.operator_job else None


def access_hold(snapshot: Snapshot, uncertain: RuleMatch) -> Hold:
    """The hold for a workload that a rule might spare, if only its owners could be read. It names the missing right."""
    rule = uncertain.rule
    kinds = " or ".join(sorted(filter(snapshot.could_have_owner, rule.match.owner_kinds)))
    return Hold("access", f"rule {rule.id} applies if the owners include {kinds}, and {snapshot.why_unseen}", 60)


def already_decided(snapshot: Snapshot) -> bool:
    """Whether the workload's end is settled, by us or by anyone, so that there is nothing to add."""
    return bool(snapshot.operator_job and snapshot.operator_job.decided) or decided_below_operator(snapshot)


def decided_below_operator(snapshot: Snapshot) -> bool:
    """As `already_decided`, whatever has become of an operator's job above the subject."""
    job, group = snapshot.job, snapshot.group
    if verified_verdict(snapshot.subject) or (job and (job.decided or verified_verdict(job))):
        return True
    if not (job and group):
        return False
    verdict = written_verdict(group)  # it may come from a sibling Job, through which the whole group is being failed
    started = job.status.start_time or job.created
    this_run = verdict and verdict.attempt == snapshot.attempt and verdict.time >= started
    return group.finished or bool(verdict and this_run and verdict.action is Action.FAIL_JOB_SET)


def job_protection(job: Job) -> str | None:
    if job.suspended:  # a FailureTarget would leave it unable to ever finish
        return "the Job is suspended"
    if job.deleting:
        return "the Job is being deleted"
    if job.spec.managed_by not in ("", "kubernetes.io/job-controller"):
        return f"the Job is managed by {job.spec.managed_by}"
    return None


def group_protection(group: JobGroup, attempt: int | None) -> str | None:
    state = group.state
    if state.suspended:
        return f"the {group.KIND} is suspended"
    if group.deleting:
        return f"the {group.KIND} is being deleted"
    if state.foreign_manager:
        return f"the {group.KIND} is managed by {state.foreign_manager}"
    if attempt is not None and attempt < state.restarts:
        return f"the Job belongs to an earlier attempt of its {group.KIND}"
    return None


def operator_protection(job: OperatorJob) -> str | None:
    if job.suspended:
        return f"the {job.KIND} is suspended"
    return f"the {job.KIND} is being deleted" if job.deleting else None


def _pod_protection(pod: Pod, snapshot: Snapshot, named_kinds: Set[str]) -> str | None:
    if "kubernetes.io/config.mirror" in pod.metadata.annotations:
        return "it is a mirror pod"
    if is_placeholder(pod):
        return "it is a scheduler's placeholder"
    kind = pod.owner.kind if pod.owner else ""
    if pod.owner and always_replaces(pod.owner) and kind not in named_kinds:
        kind = "Deployment" if kind == "ReplicaSet" and snapshot.template_hash else kind
        if kind not in named_kinds:
            return f"its {kind} would only replace it, and the rule does not name {kind} in ownerKinds"
    return None

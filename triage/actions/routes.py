"""What an action comes down to for one pod or Job."""

from collections.abc import Set
from dataclasses import dataclass
from typing import Literal

from triage.actions.gangs import Gang, gang_of
from triage.actions.protections import already_decided, protection
from triage.diagnosis.causes import Category
from triage.diagnosis.episodes import DIAGNOSED
from triage.diagnosis.model import Snapshot
from triage.objects import Job, JobSet, Pod
from triage.objects.job import PodFailureRule
from triage.policy.decide import Decision
from triage.policy.model import Action

# For native podFailurePolicy rules. They match on type alone, so these are written only when we end the pod.
NATIVE_CONDITIONS = {
    Category.CONFIG: "ConfigIssue",
    Category.INFRASTRUCTURE: "InfrastructureIssue",
    Category.CONTAINER: "FatalExit",
}
_KILLED = 137  # what the kubelet reports for a container that had not exited when its pod was deleted


@dataclass(frozen=True, slots=True)
class Route:
    action: Action  # the rule's, narrowed to the owners that there are
    gang: Gang | None = None


@dataclass(frozen=True, slots=True)
class NoRoute:
    why: str
    result: Literal["moot", "protected", "reported"]  # `reported`: the user is told, in place of the ending


def route_for(snapshot: Snapshot, decision: Decision, protected_namespaces: Set[str]) -> Route | NoRoute:
    """For a decision whose action ends something."""
    if already_decided(snapshot):
        return NoRoute("its end is already decided", "moot")
    if why := protection(snapshot, decision.rule.match.owner_kinds, protected_namespaces):
        return NoRoute(why, "protected")
    pod, job, action = snapshot.pod, snapshot.job, decision.rule.action
    if action is Action.FAIL_GANG and (gang := gang_of(snapshot.subject, decision.rule.gang_label)):
        return Route(action, gang)
    if action is Action.FAIL_JOB_SET and job and job.controller(JobSet):
        return Route(action)
    if action is not Action.FAIL_POD and (pod is None or pod.controller(Job)):
        return Route(Action.FAIL_JOB)
    if pod is None:
        return NoRoute("there is no pod for FailPod to end", "reported")
    if pod.finished or pod.deleting:
        return NoRoute("the pod has already ended", "moot")
    if job and decision.diagnosis.category is Category.CONFIG and _ignored(job, pod):
        return NoRoute("the Job's own Ignore rule would replace the pod again and again", "reported")
    return Route(Action.FAIL_POD)


def anchor_of(snapshot: Snapshot, action: Action) -> Pod | Job | None:
    """The object whose one write commits us to the ending, or None if all that is left is a finished pod."""
    pod, job = snapshot.pod, snapshot.job
    running = pod if pod and not pod.finished and not pod.deleting else None
    if job is None or action is Action.FAIL_POD:
        return running
    hurried = could_complete(job) or (snapshot.job_set and _could_restart_wrongly(snapshot.job_set, job, action))
    keeps_logs = running and running.has_started and not hurried
    return running if keeps_logs else job


def could_complete(job: Job) -> bool:
    """A work-queue Job with one success is Complete as soon as its other pods have stopped, however they stop."""
    return job.spec.completions is None and job.succeeded > 0


def _could_restart_wrongly(job_set: JobSet, job: Job, action: Action) -> bool:
    """Whether stopping the pod first could fail the Job in Kubernetes' words, and so restart a set that should end."""
    if action is Action.FAIL_JOB_SET:
        return job_set.may_restart
    fails_by_itself = job.failed >= job.spec.backoff_limit or any(
        rule.action in ("FailJob", "FailIndex") for rule in job.spec.pod_failure_policy.rules
    )
    return job_set.may_restart and bool(job_set.spec.failure_policy.rules) and fails_by_itself


def _ignored(job: Job, pod: Pod) -> bool:
    """Whether the Job's podFailurePolicy would not count the pod, were we to end it for a ConfigIssue."""
    rule = next((rule for rule in job.spec.pod_failure_policy.rules if _would_match(rule, pod)), None)
    return rule is not None and rule.action == "Ignore"


def _would_match(rule: PodFailureRule, pod: Pod) -> bool:
    if codes := rule.on_exit_codes:
        exits = [
            status.state.terminated.exit_code if status.state.terminated else _KILLED
            for status in pod.statuses
            if codes.container_name in ("", status.name)
        ]
        return any(code != 0 and (code in codes.values) == (codes.operator == "In") for code in exits)
    conditions = {each.type: each.status for each in pod.conditions}
    conditions |= {NATIVE_CONDITIONS[Category.CONFIG]: "True", DIAGNOSED: "True"}
    return any(conditions.get(each.type) == (each.status or "True") for each in rule.on_pod_conditions)

"""The steps of an ending for one pod with its Job and that Job's group."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from triage.objects import Condition, Job, Object, Pod
from triage.plan.protections import group_protection, job_protection
from triage.plan.step_model import Remaining, Step, Write
from triage.plan.stopping import condition_of, failure_target, stop_pod, use_up_backoff_limit
from triage.plan.unfinished import EXPIRED_WITHIN
from triage.plan.verdict import ANNOTATION, RECHECK_FOR, Verdict, verified_verdict, written_verdict
from triage.policy.model import Action
from triage.workloads import (
    OWNER,
    JobGroup,
    Read,
    Snapshot,
    has_succeeded,
    is_followed,
    read_of_pods_not_failed,
    success_reads,
)

# We wait for the pod at fault to stop before failing its Job, which would delete it and its logs. The wait is its
# grace period, up to the first of these, plus the second.
LONGEST_GRACE = timedelta(minutes=5)
STOP_MARGIN = timedelta(seconds=30)
JOB_STATUS_LAGS = timedelta(seconds=2)


def first_target(snapshot: Snapshot, effect: Action) -> Pod | Job | None:
    """The pod is stopped before its Job is failed only where that keeps logs or serves an engine, and risks nothing."""
    pod, job = snapshot.pod if snapshot.pod and snapshot.pod.active else None, snapshot.job
    if job is None or effect is Action.FAIL_POD:
        return pod
    risky = _could_complete(job) or (snapshot.group and _could_restart_wrongly(snapshot.group, job, effect))
    return pod if pod and (pod.has_started or is_followed(pod.metadata)) and not risky else job


def own_steps(
    snapshot: Snapshot, verdict: Verdict, pod: Pod | None, on_job: bool, since: datetime, now: datetime
) -> Remaining:
    """`pod` is the pod that has the verdict, if one does, and `on_job` says whether the Job has it."""
    job, group, steps = snapshot.job, snapshot.group, Remaining()
    if job and (job.successful or job.status.start_time != verdict.job_started or job_protection(job)):
        job = None
    # The verdict is copied to the Job, which outlasts the pod, and to the group, which outlasts the Job.
    if job and not on_job and verified_verdict(job) is None:
        on_job = verdict.action is not Action.FAIL_POD
        steps.before += [verdict_step(snapshot, verdict, job)] if on_job else _copy(snapshot, verdict, job)
    steps.before += _copy(snapshot, verdict, group) if job and group else []

    fail_group = []
    ends_group = verdict.action is Action.FAIL_JOB_SET and on_job
    if ends_group and job and group and not group.finished and not group_protection(group, snapshot.attempt):
        failed = [condition_of("Failed", verdict.cause, verdict, now)]
        fail_group = [Step(snapshot, verdict, group, conditions=failed, status=group.FAILED_STATUS)]
        if group.state.may_restart:  # it must fail before a failed Job can restart it
            steps.before, fail_group = steps.before + fail_group, []
    # An operator may delete the owners in between, and the Event would then go to one of those a second time.
    is_cut_off = verdict.gang and verdict.gang.kind == OWNER and not snapshot.operator_job
    if is_underway(snapshot, verdict, pod, now) and not is_cut_off:
        steps.before.append(Step(snapshot, verdict, snapshot.subject, Write.NOTICE))
    steps.after += stop_pod(snapshot, verdict, pod) if pod and pod.active else []
    if not (job and on_job):
        return steps

    asked = max(0, pod.spec.termination_grace_period_seconds) if pod else 0
    grace = timedelta(seconds=min(asked, LONGEST_GRACE.seconds))
    limit = since + grace + stop_margin(snapshot)
    if not job.decided:
        others, unread = _other_followed_pods(snapshot, job, verdict) if now < limit else ([], ())
        # The Job's failure deletes those that cannot be stopped.
        stops = (step for other in others for step in stop_pod(snapshot, verdict, other))
        steps.after += (replace(step, instead=None, optional=True) for step in stops)
        if unread:
            steps.after, steps.reads = [], unread
        elif (others or (pod and pod.active)) and not _could_complete(job) and now < limit:
            steps.until = limit
        elif reads := success_reads(snapshot):
            steps.reads = reads
        elif has_succeeded(snapshot):
            steps.until = now + JOB_STATUS_LAGS
        else:
            steps.after.append(Step(snapshot, verdict, job, conditions=[failure_target(snapshot, verdict, now)]))
    if steps.reads or steps.until:
        return steps
    steps.after += use_up_backoff_limit(snapshot, verdict, job)
    if fail_group and not job.finished and now < limit:
        steps.until = limit  # a finished group deletes the Jobs that are still active, and their logs with them
    else:
        steps.after += fail_group
    return steps


def stop_margin(snapshot: Snapshot) -> timedelta:
    """An engine that follows the pod is worth waiting for a kubelet that is busy with a volume."""
    return EXPIRED_WITHIN if is_followed(snapshot.pod_metadata) else STOP_MARGIN


def _other_followed_pods(snapshot: Snapshot, job: Job, verdict: Verdict) -> tuple[list[Pod], tuple[Read, ...]]:
    """An engine may wait on any pod of its Job, so all are stopped before the Job's failure can delete them."""
    could_succeed = _could_complete(job) or job.spec.success_policy.rules
    has_others = job.spec.parallelism > 1 or verdict.action is Action.FAIL_GANG
    if not (is_followed(snapshot.pod_metadata) and has_others) or could_succeed or snapshot.group:
        return [], ()
    others = (pod for pod in snapshot.inventory.pods_of(job) if pod.metadata.uid != verdict.uid)
    unread = snapshot.inventory.unanswered(read_of_pods_not_failed(job))
    return [pod for pod in others if pod.active and pod.created <= verdict.time], unread


def _could_complete(job: Job) -> bool:
    """A work-queue Job with one success is Complete as soon as its other pods have stopped, however they stop."""
    return job.spec.completions is None and job.succeeded > 0


def _could_restart_wrongly(group: JobGroup, job: Job, effect: Action) -> bool:
    """Whether stopping the pod first could fail the Job in Kubernetes' words, and restart a group that should end."""
    if effect is Action.FAIL_JOB_SET:
        return group.state.may_restart
    has_fail_rule = any(rule.action in ("FailJob", "FailIndex") for rule in job.spec.pod_failure_policy.rules)
    fails_by_itself = has_fail_rule or job.failed >= job.spec.backoff_limit
    return group.state.may_restart and group.state.has_failure_rules and fails_by_itself


def is_underway(snapshot: Snapshot, verdict: Verdict, pod: Pod | None, now: datetime) -> bool:
    job_open = snapshot.job is not None and not snapshot.job.decided and verdict.action is not Action.FAIL_POD
    return bool(pod and pod.active) or job_open or now - verdict.time < RECHECK_FOR


def verdict_step(
    snapshot: Snapshot, verdict: Verdict, target: Pod | Job, *conditions: Condition, or_else: Step | None = None
) -> Step:
    """An object's annotations may be near their limit of 256 KiB, while its conditions have none."""
    failure = [failure_target(snapshot, verdict, verdict.time)] if fails_at_once(snapshot, verdict, target) else []
    whole = [verdict.condition(whole=True), *conditions, *failure]
    in_condition = Step(snapshot, verdict, target, conditions=whole, instead=or_else)
    written, annotations = [verdict.condition(), *conditions, *failure], {ANNOTATION: verdict.text}
    return Step(snapshot, verdict, target, conditions=written, annotations=annotations, instead=in_condition)


def fails_at_once(snapshot: Snapshot, verdict: Verdict, target: Pod | Job) -> bool:
    """Where no step has to come between, a Job's verdict and its failure are one write, and cannot be half done."""
    between = snapshot.group or verdict.gang or verified_verdict(snapshot.subject) or is_followed(snapshot.pod_metadata)
    return target is snapshot.job and not between


def _copy(snapshot: Snapshot, verdict: Verdict, owner: Object) -> list[Step]:
    """Put the annotation on an owner that has no later one. Without its condition it ends nothing."""
    written = written_verdict(owner)
    is_newer = written is None or written.time < verdict.time
    return [Step(snapshot, verdict, owner, annotations={ANNOTATION: verdict.text}, optional=True)] if is_newer else []

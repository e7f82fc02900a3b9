"""The steps of an ending, each of which can be seen on the objects once it has been taken.

`first_step` commits to the ending with one write. `remaining_steps` works out from the objects what is left, so the
same code serves the first attempt, a retry, and a controller that has only just started.
"""

from collections.abc import Set
from datetime import datetime, timedelta

from msgspec import UNSET
from msgspec.structs import replace

from triage.diagnosis.episodes import diagnosed_condition
from triage.objects import Condition, Job, Object, Pod
from triage.plan.model import Plan
from triage.plan.operator_endings import end_patch, wait_for_operator
from triage.plan.pod_failure_policy import NATIVE_CONDITIONS
from triage.plan.protections import (
    already_decided,
    decided_below_operator,
    group_protection,
    job_protection,
    protection,
)
from triage.plan.step_model import Remaining, Step, Write
from triage.plan.stopping import condition_of, failure_target, stop_pod, use_up_backoff_limit
from triage.plan.unfinished import EXPIRED_WITHIN, unfinished_steps
from triage.plan.verdict import ANNOTATION, RECHECK_FOR, Verdict, verdict_for, verified_verdict, written_verdict
from triage.plan.withdrawal import HELD_UP_AFTER, is_untouched, withdrawal_steps
from triage.policy.library import Scope
from triage.policy.model import Action
from triage.workloads import (
    OWNER,
    Gang,
    JobGroup,
    Read,
    Snapshot,
    gang_members,
    has_succeeded,
    is_active,
    is_followed,
    read_of_pods_not_failed,
    success_reads,
)

# We wait for the pod at fault to stop before failing its Job, which would delete it and its logs. The wait is its
# grace period, up to the first of these, plus the second.
LONGEST_GRACE = timedelta(minutes=5)
STOP_MARGIN = timedelta(seconds=30)
_JOB_STATUS_LAGS = timedelta(seconds=2)


def first_step(plan: Plan, now: datetime) -> Step | None:
    """The write that puts the verdict on a pod or Job. None if nothing of the workload is left to end."""
    snapshot, match, ending = plan.snapshot, plan.match, plan.ending
    if not (match and ending):
        return None
    verdict = replace(
        verdict_for(snapshot, match, ending.effect, now), gang=ending.gang, part_of=ending.part_of or UNSET
    )
    target = first_target(snapshot, ending.effect)
    if target is None:  # the pod at fault has finished, and finished pods are never edited
        for member in ending.members:
            if not member.job or member.job.status.start_time:
                return _verdict_step(member, _for_member(verdict, member, ending.gang), member.job or member.subject)
        return next(iter(end_patch(snapshot, verdict)), None)
    conditions = [diagnosed_condition(plan.diagnosis)] if target is snapshot.subject else []
    if target is snapshot.pod and (native := NATIVE_CONDITIONS.get(plan.diagnosis.category)):
        conditions.append(condition_of(native, verdict.cause, verdict, now))
    # A pod that cannot be written to must not keep its Job from failing, although its logs then go.
    job = snapshot.job if target is snapshot.pod and ending.effect is not Action.FAIL_POD else None
    or_else = _verdict_step(snapshot, verdict, job) if job else None
    return _verdict_step(snapshot, verdict, target, *conditions, or_else=or_else)


def remaining_steps(
    snapshot: Snapshot, verdict: Verdict, scope: Scope, protected: Set[str], since: datetime, now: datetime
) -> Remaining:
    """For a pod or Job that has the verdict. `since` is when this controller began to work on the ending."""
    pod = snapshot.pod if snapshot.pod and verified_verdict(snapshot.pod) == verdict else None
    on_job = snapshot.job is not None and verified_verdict(snapshot.job) == verdict
    if snapshot.namespace in protected or snapshot.orphaned:
        return Remaining()
    if not (pod or on_job):  # where no pod could take the verdict, the patch of an operator's job was the one step
        is_patched = verdict.gang and snapshot.operator_job and snapshot.operator_job.is_ending
        return Remaining(before=[Step(snapshot, verdict, snapshot.subject, Write.NOTICE)] if is_patched else [])
    if snapshot.reads:
        return Remaining(reads=snapshot.reads)
    if withdrawal := withdrawal_steps(snapshot, verdict, scope, now):
        return withdrawal
    steps = _own_steps(snapshot, verdict, pod, on_job, since, now)
    if verdict.gang and _is_underway(snapshot, verdict, pod, now):
        _add_members(steps, snapshot, verdict, verdict.gang, protected, since, now)
    if steps.members or steps.after or steps.reads or steps.until or steps.unfinished:
        return steps
    return replace(unfinished_steps(snapshot, verdict, now), before=steps.before)


def is_held_up(snapshot: Snapshot, verdict: Verdict, now: datetime) -> bool:
    """Whether the step that would stop the workload is overdue, since it is denied or waits for new proof."""
    job, pod, age = snapshot.job, snapshot.pod, now - verdict.time
    if job and verdict.action is not Action.FAIL_POD:
        overdue = age > LONGEST_GRACE + _stop_margin(snapshot) + HELD_UP_AFTER
        return not job.decided and job.status.start_time == verdict.job_started and overdue
    return pod is not None and is_untouched(pod) and age > HELD_UP_AFTER


def _add_members(
    steps: Remaining,
    snapshot: Snapshot,
    verdict: Verdict,
    gang: Gang,
    protected: Set[str],
    since: datetime,
    now: datetime,
) -> None:
    # The member whose verdict names the gang is ended last, so that a new controller can pick up from it until the
    # end. A driver cannot wait, since it would replace its executors.
    if gang.is_driver(snapshot.subject):
        steps.before, steps.after = steps.before + steps.after, []
    others = _member_steps(snapshot, verdict, gang, protected, now)
    steps.before, steps.members = steps.before + others.before, others.members
    if others.reads or others.until:
        steps.after, steps.reads, steps.until = [], others.reads, others.until
    elif waiting := wait_for_operator(snapshot, verdict, since, now):
        steps.after, steps.reads, steps.until, steps.unfinished = waiting.after, (), waiting.until, waiting.unfinished


def _own_steps(
    snapshot: Snapshot, verdict: Verdict, pod: Pod | None, on_job: bool, since: datetime, now: datetime
) -> Remaining:
    """`pod` is the pod that has the verdict, if one does, and `on_job` says whether the Job has it."""
    job, group, steps = snapshot.job, snapshot.group, Remaining()
    if job and (job.successful or job.status.start_time != verdict.job_started or job_protection(job)):
        job = None
    # The verdict is copied to the Job, which outlasts the pod, and to the group, which outlasts the Job.
    if job and not on_job and verified_verdict(job) is None:
        on_job = verdict.action is not Action.FAIL_POD
        steps.before += [_verdict_step(snapshot, verdict, job)] if on_job else _copy(snapshot, verdict, job)
    steps.before += _copy(snapshot, verdict, group) if job and group else []

    fail_group = []
    ends_group = verdict.action is Action.FAIL_JOB_SET and on_job
    if ends_group and job and group and not group.finished and not group_protection(group, snapshot.attempt):
        failed = [condition_of("Failed", verdict.cause, verdict, now)]
        fail_group = [Step(snapshot, verdict, group, conditions=failed, status=group.FAILED_STATUS)]
        if group.state.may_restart:  # it must fail before a failed Job can restart it
            steps.before, fail_group = steps.before + fail_group, []
    if _is_underway(snapshot, verdict, pod, now):
        steps.before.append(Step(snapshot, verdict, snapshot.subject, Write.NOTICE))
    steps.after += stop_pod(snapshot, verdict, pod) if pod and pod.active else []
    if not (job and on_job):
        return steps

    asked = max(0, pod.spec.termination_grace_period_seconds) if pod else 0
    grace = timedelta(seconds=min(asked, LONGEST_GRACE.seconds))
    limit = since + grace + _stop_margin(snapshot)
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
            steps.until = now + _JOB_STATUS_LAGS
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


def _stop_margin(snapshot: Snapshot) -> timedelta:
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


def _member_steps(snapshot: Snapshot, verdict: Verdict, gang: Gang, protected: Set[str], now: datetime) -> Remaining:
    whole = snapshot.operator_job
    # An operator would replace its pods until its job has finished. Those that it then leaves running are stopped.
    has_leftovers = whole is not None and (not whole.DEFINITION.end or (whole.is_ending and whole.finished))
    if gang.kind == OWNER and not has_leftovers:
        return Remaining()
    until = None if whole and gang.kind == OWNER and whole.is_ending else gang.until
    members, reads = gang_members(snapshot.inventory, snapshot.namespace, gang, until)
    steps, seen = Remaining(reads=reads), {(snapshot.job or snapshot.subject).key}
    for member in filter(is_active, members):
        target, own, pod = member.job or member.subject, _for_member(verdict, member, None), member.pod
        # A driver would replace its executors, so they are left alone until it has been stopped.
        is_driver = gang.is_driver(member.subject)
        if is_driver and pod and verified_verdict(pod) == own:
            steps.before += stop_pod(member, own, pod)
        # The rule's ownerKinds were checked for every member before the ending began.
        spared = protection(member, member.owner_kinds, protected) or _is_later_attempt(member, snapshot)
        theirs = member.operator_job
        is_leftover = has_leftovers and whole and theirs and theirs.key == whole.key
        if target.key in seen or spared or (decided_below_operator if is_leftover else already_decided)(member):
            continue
        seen.add(target.key)
        if theirs and theirs.DEFINITION.end and not is_leftover:
            if theirs.key not in seen and not (whole and theirs.key == whole.key):
                steps.members.append([*end_patch(member, own), Step(member, own, target, Write.NOTICE)])
            seen.add(theirs.key)
            continue
        if reads := success_reads(member):  # it is read just before this member's write, since it may succeed any time
            steps.reads = reads
            break
        if member.job and member.job.status.start_time is None:
            steps.until = now + _JOB_STATUS_LAGS
        elif not has_succeeded(member):
            first = _verdict_step(member, own, target)
            rest = _own_steps(member, own, None if member.job else pod, bool(member.job), now, now)
            copied = member.group and member.group.key in seen  # the group's first Job has put the verdict on it
            before = [step for step in rest.before if not (copied and step.target is member.group)]
            first = replace(first, more_to_come=bool(rest.reads or rest.until))
            all_steps = [first, *before, *([] if _fails_at_once(member, own, target) else rest.after)]
            if is_driver:
                steps.before += all_steps
            else:
                steps.members.append(all_steps)
            seen.add((member.group or target).key)
    return steps


def first_target(snapshot: Snapshot, effect: Action) -> Pod | Job | None:
    """The pod is stopped before its Job is failed only where that keeps logs or serves an engine, and risks nothing."""
    pod, job = snapshot.pod if snapshot.pod and snapshot.pod.active else None, snapshot.job
    if job is None or effect is Action.FAIL_POD:
        return pod
    risky = _could_complete(job) or (snapshot.group and _could_restart_wrongly(snapshot.group, job, effect))
    return pod if pod and (pod.has_started or is_followed(pod.metadata)) and not risky else job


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


def _is_underway(snapshot: Snapshot, verdict: Verdict, pod: Pod | None, now: datetime) -> bool:
    job_open = snapshot.job is not None and not snapshot.job.decided and verdict.action is not Action.FAIL_POD
    return bool(pod and pod.active) or job_open or now - verdict.time < RECHECK_FOR


def _is_later_attempt(member: Snapshot, first: Snapshot) -> bool:
    """Ending one member may restart its group, whose new Jobs carry the gang's id and can be of the same second."""
    same_group = member.group is not None and member.workload() == first.workload()
    return same_group and member.attempt != first.attempt


def _for_member(verdict: Verdict, member: Snapshot, gang: Gang | None) -> Verdict:
    started = member.job.status.start_time if member.job else None
    return replace(verdict, job_started=started, attempt=member.attempt, gang=gang)


def _verdict_step(
    snapshot: Snapshot, verdict: Verdict, target: Pod | Job, *conditions: Condition, or_else: Step | None = None
) -> Step:
    """An object's annotations may be near their limit of 256 KiB, while its conditions have none."""
    failure = [failure_target(snapshot, verdict, verdict.time)] if _fails_at_once(snapshot, verdict, target) else []
    whole = [verdict.condition(whole=True), *conditions, *failure]
    in_condition = Step(snapshot, verdict, target, conditions=whole, instead=or_else)
    written, annotations = [verdict.condition(), *conditions, *failure], {ANNOTATION: verdict.text}
    return Step(snapshot, verdict, target, conditions=written, annotations=annotations, instead=in_condition)


def _fails_at_once(snapshot: Snapshot, verdict: Verdict, target: Pod | Job) -> bool:
    """Where no step has to come between, a Job's verdict and its failure are one write, and cannot be half done."""
    between = snapshot.group or verdict.gang or verified_verdict(snapshot.subject) or is_followed(snapshot.pod_metadata)
    return target is snapshot.job and not between


def _copy(snapshot: Snapshot, verdict: Verdict, owner: Object) -> list[Step]:
    """Put the annotation on an owner that has no later one. Without its condition it ends nothing."""
    written = written_verdict(owner)
    is_newer = written is None or written.time < verdict.time
    return [Step(snapshot, verdict, owner, annotations={ANNOTATION: verdict.text}, optional=True)] if is_newer else []

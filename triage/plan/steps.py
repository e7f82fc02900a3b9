"""The steps of an ending, each of which can be seen on the objects once it has been taken.

`first_step` commits to the ending with one write. `remaining_steps` works out from the objects what is left, so the
same code serves the first attempt, a retry, and a controller that has only just started.
"""

from collections.abc import Set
from datetime import datetime

from msgspec import UNSET
from msgspec.structs import replace

from triage.diagnosis.episodes import diagnosed_condition
from triage.diagnosis.options import DiagnosisOptions
from triage.plan.interruption_steps import first_retry_step, first_suspend_step, remaining_interruption_steps
from triage.plan.member_steps import add_members, for_member
from triage.plan.model import Plan
from triage.plan.operator_endings import end_patch
from triage.plan.own_steps import LONGEST_GRACE, first_target, is_underway, own_steps, stop_margin, verdict_step
from triage.plan.pod_failure_policy import NATIVE_CONDITIONS
from triage.plan.step_model import Remaining, Step, Write
from triage.plan.stopping import condition_of
from triage.plan.unfinished import unfinished_steps
from triage.plan.verdict import Verdict, verdict_for, verified_verdict
from triage.plan.withdrawal import HELD_UP_AFTER, is_untouched, withdrawal_steps
from triage.policy.library import Scope
from triage.policy.model import Action
from triage.workloads import Snapshot, Suspension


def first_step(plan: Plan, now: datetime) -> Step | None:
    """The write that puts the verdict on a pod or Job. None if nothing of the workload is left to end."""
    snapshot, match, ending = plan.snapshot, plan.match, plan.ending
    if not (match and ending):
        return None
    verdict = replace(
        verdict_for(snapshot, match, ending.effect, now), gang=ending.gang, part_of=ending.part_of or UNSET
    )
    if isinstance(ending.means, Suspension):
        return first_suspend_step(snapshot, verdict, ending.means)
    if ending.effect.interrupts:
        pod, job, retry = snapshot.pod, snapshot.job, ending.means
        return first_retry_step(snapshot, verdict, match.rule, retry, pod, job) if retry and pod and job else None
    target = first_target(snapshot, ending.effect)
    if target is None:  # the pod at fault has finished, and finished pods are never edited
        for member in ending.members:
            if not member.job or member.job.status.start_time:
                return verdict_step(member, for_member(verdict, member, ending.gang), member.job or member.subject)
        return next(iter(end_patch(snapshot, verdict)), None)
    conditions = [diagnosed_condition(plan.diagnosis)] if target is snapshot.subject else []
    if target is snapshot.pod and (native := NATIVE_CONDITIONS.get(plan.diagnosis.category)):
        conditions.append(condition_of(native, verdict.cause, verdict, now))
    # A pod that cannot be written to must not keep its Job from failing, although its logs then go.
    job = snapshot.job if target is snapshot.pod and ending.effect is not Action.FAIL_POD else None
    or_else = verdict_step(snapshot, verdict, job) if job else None
    return verdict_step(snapshot, verdict, target, *conditions, or_else=or_else)


def remaining_steps(
    snapshot: Snapshot,
    verdict: Verdict,
    scope: Scope,
    options: DiagnosisOptions,
    protected: Set[str],
    since: datetime,
    now: datetime,
) -> Remaining:
    """For a pod or Job that has the verdict. `since` is when this controller began to work on the ending."""
    if verdict.action.interrupts:
        return remaining_interruption_steps(snapshot, verdict, since, now)
    pod = snapshot.pod if snapshot.pod and verified_verdict(snapshot.pod) == verdict else None
    on_job = snapshot.job is not None and verified_verdict(snapshot.job) == verdict
    if snapshot.namespace in protected or snapshot.orphaned:
        return Remaining()
    if not (pod or on_job):  # where no pod could take the verdict, the patch of an operator's job was the one step
        is_patched = verdict.gang and snapshot.operator_job and snapshot.operator_job.is_ending
        return Remaining(before=[Step(snapshot, verdict, snapshot.subject, Write.NOTICE)] if is_patched else [])
    if snapshot.reads:
        return Remaining(reads=snapshot.reads)
    if withdrawal := withdrawal_steps(snapshot, verdict, scope, options, now):
        return withdrawal
    steps = own_steps(snapshot, verdict, pod, on_job, since, now)
    if verdict.gang and is_underway(snapshot, verdict, pod, now):
        add_members(steps, snapshot, verdict, verdict.gang, protected, since, now)
    if steps.members or steps.after or steps.reads or steps.until or steps.unfinished:
        return steps
    return replace(unfinished_steps(snapshot, verdict, now), before=steps.before)


def is_held_up(snapshot: Snapshot, verdict: Verdict, now: datetime) -> bool:
    """Whether the step that would stop the workload is overdue, since it is denied or waits for new proof."""
    job, pod, age = snapshot.job, snapshot.pod, now - verdict.time
    if verdict.action.interrupts:
        return False
    if job and verdict.action is not Action.FAIL_POD:
        overdue = age > LONGEST_GRACE + stop_margin(snapshot) + HELD_UP_AFTER
        return not job.decided and job.status.start_time == verdict.job_started and overdue
    return pod is not None and is_untouched(pod) and age > HELD_UP_AFTER

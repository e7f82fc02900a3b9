"""The steps of an ending for the other members of a gang, or of an operator's job."""

from collections.abc import Set
from datetime import datetime

from msgspec.structs import replace

from triage.plan.operator_endings import end_patch, wait_for_operator
from triage.plan.own_steps import JOB_STATUS_LAGS, fails_at_once, own_steps, verdict_step
from triage.plan.protections import already_decided, decided_below_operator, protection
from triage.plan.step_model import Remaining, Step, Write
from triage.plan.stopping import stop_pod
from triage.plan.verdict import Verdict, verified_verdict
from triage.workloads import OWNER, Gang, Snapshot, gang_members, has_succeeded, is_active, success_reads


def add_members(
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


def _member_steps(snapshot: Snapshot, verdict: Verdict, gang: Gang, protected: Set[str], now: datetime) -> Remaining:
    whole = snapshot.operator_job
    # An operator would replace its pods until its job has finished. Those that it then leaves running are stopped.
    has_leftovers = whole is not None and (not whole.DEFINITION.end or (whole.is_ending and whole.finished))
    if gang.kind == OWNER and not has_leftovers:
        return Remaining()
    until = None if gang.kind == OWNER and not gang.driver else gang.until  # only a driver can be submitted again
    members, reads = gang_members(snapshot.inventory, snapshot.namespace, gang, until)
    steps, seen = Remaining(reads=reads), {(snapshot.job or snapshot.subject).key}
    for member in filter(is_active, members):
        target, own, pod = member.job or member.subject, for_member(verdict, member, None), member.pod
        # A driver would replace its executors, so they are left alone until it has been stopped.
        is_driver = gang.is_driver(member.subject)
        if is_driver and pod and verified_verdict(pod) == own:
            steps.before += stop_pod(member, own, pod)
        # The rule's ownerKinds were checked for every member before the ending began.
        spared = protection(member, member.owner_kinds, protected) or _is_later_attempt(member, snapshot)
        theirs = member.operator_job
        is_leftover = has_leftovers and whole and theirs and theirs.key == whole.key
        # What lies between the job and such a pod would replace it, and is the operator's to delete.
        if is_leftover and whole and whole.DEFINITION.end and member.owners[0].uid == gang.through:
            continue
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
            steps.until = now + JOB_STATUS_LAGS
        elif not has_succeeded(member):
            first = verdict_step(member, own, target)
            rest = own_steps(member, own, None if member.job else pod, bool(member.job), now, now)
            copied = member.group and member.group.key in seen  # the group's first Job has put the verdict on it
            before = [step for step in rest.before if not (copied and step.target is member.group)]
            first = replace(first, more_to_come=bool(rest.reads or rest.until))
            all_steps = [first, *before, *([] if fails_at_once(member, own, target) else rest.after)]
            if is_driver:
                steps.before += all_steps
            else:
                steps.members.append(all_steps)
            seen.add((member.group or target).key)
    return steps


def _is_later_attempt(member: Snapshot, first: Snapshot) -> bool:
    """Ending one member may restart its group, whose new Jobs carry the gang's id and can be of the same second."""
    same_group = member.group is not None and member.workload() == first.workload()
    return same_group and member.attempt != first.attempt


def for_member(verdict: Verdict, member: Snapshot, gang: Gang | None) -> Verdict:
    started = member.job.status.start_time if member.job else None
    return replace(verdict, job_started=started, attempt=member.attempt, gang=gang)

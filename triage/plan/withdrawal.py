"""Keeps a verdict from outliving its fault.

An ending can be held up after its first write, by a denial, an outage or a crash. If the workload can still be spared
then, the fault must be proven again. If it has gone, the verdict is withdrawn and the workload is judged afresh.
"""

from datetime import datetime, timedelta

from triage.diagnosis.containers import STEADY_AFTER
from triage.diagnosis.diagnose import diagnose
from triage.diagnosis.model import Diagnosis
from triage.objects import EPOCH, Condition, Job, Object, Pod
from triage.plan.pod_failure_policy import NATIVE_CONDITIONS
from triage.plan.proof import PROOF_LASTS, read_of_events
from triage.plan.step_model import Remaining, Step, Write
from triage.plan.verdict import ANNOTATION, VERDICT_CONDITION, Verdict, verified_verdict, written_verdict
from triage.policy.model import Action
from triage.workloads import Snapshot, gang_members, read_of_pods, snapshot_of, working_replacement

# A fault that Kubernetes retries still shows after it has been mended. This is long enough for a failover.
_SHOWN_FAULT_COUNTS_FOR = timedelta(minutes=1)
_LOOK_AGAIN = timedelta(seconds=10)  # less than a proof lasts


def withdrawal_steps(snapshot: Snapshot, verdict: Verdict, now: datetime) -> Remaining | None:
    """None while the verdict stands. Otherwise the steps that withdraw it, or what to read or wait for first."""
    job, pod, inventory = snapshot.job, snapshot.pod, snapshot.inventory
    withdrawn = job.condition(VERDICT_CONDITION, "False") if job else None
    if withdrawn and (withdrawn.last_transition_time or EPOCH) > verdict.time:
        return _withdraw(snapshot, pod, verdict, now)
    if now - verdict.time <= PROOF_LASTS or not _could_be_spared(snapshot, verdict):
        return None
    if job and not (pod and pod.active) and verdict.uid:
        if reads := inventory.unanswered(read_of_pods(job)):
            return Remaining(reads=reads)
        pod = next((each for each in inventory.pods_of(job) if each.metadata.uid == verdict.uid), None)
    if verdict.gang:
        members, reads = gang_members(inventory, snapshot.namespace, verdict.gang, verdict.gang.until)
        if reads or any(_has_verdict_of_member(each.job or each.subject, verdict) for each in members):
            return Remaining(reads=reads) if reads else None
    at_fault = snapshot_of(pod, inventory) if pod else snapshot
    if not verdict.uid or (pod and _is_untouched(pod)):
        return _unless_still_at_fault(snapshot, at_fault, verdict, now)
    return None if pod and not pod.finished else _if_replaced(snapshot, at_fault, verdict, now)


def _unless_still_at_fault(snapshot: Snapshot, at_fault: Snapshot, verdict: Verdict, now: datetime) -> Remaining | None:
    if reads := at_fault.inventory.unanswered(read_of_events(at_fault)):
        return Remaining(reads=reads)
    same = [
        each for each in diagnose(at_fault, now) if (each.cause, each.container) == (verdict.cause, verdict.container)
    ]
    if any(_is_proven(each, verdict, now) for each in same):
        return None
    return Remaining(until=now + _LOOK_AGAIN) if same else _withdraw(snapshot, at_fault.pod, verdict, now)


def _if_replaced(snapshot: Snapshot, at_fault: Snapshot, verdict: Verdict, now: datetime) -> Remaining | None:
    """For a Job whose pod at fault has stopped."""
    pod = at_fault.pod
    working = working_replacement(at_fault, pod.last_change if pod else verdict.time)
    if working is None:
        return None
    if working.active and now - working.created < STEADY_AFTER:  # it may be about to fail as the first one did
        return Remaining(until=now + _LOOK_AGAIN)
    return _withdraw(snapshot, pod, verdict, now)


def _could_be_spared(snapshot: Snapshot, verdict: Verdict) -> bool:
    """A gang or a group of which something has been ended is ended whole."""
    job, pod, group = snapshot.job, snapshot.pod, snapshot.group
    is_other_pod = pod is not None and pod.metadata.uid != verdict.uid
    is_member = verdict.action is Action.FAIL_GANG and (verdict.gang is None or is_other_pod)
    if is_member or (group and group.finished) or (job and job.decided):
        return False
    return bool(job and verdict.action is not Action.FAIL_POD) or bool(pod and _is_untouched(pod))


def _has_verdict_of_member(member: Pod | Job, verdict: Verdict) -> bool:
    written = verified_verdict(member)
    return written is not None and written.time == verdict.time and written.gang is None


def _is_untouched(pod: Pod) -> bool:
    return pod.active and pod.spec.active_deadline_seconds != 1


def _is_proven(diagnosis: Diagnosis, verdict: Verdict, now: datetime) -> bool:
    failure = diagnosis.failure
    if diagnosis.restarted or diagnosis.progress or (diagnosis.retried and failure is None):
        return False
    is_fresh = failure and failure.seen and timedelta() <= now - failure.seen <= PROOF_LASTS
    return bool(not diagnosis.retried or is_fresh or now - verdict.time <= _SHOWN_FAULT_COUNTS_FOR)


def _withdraw(snapshot: Snapshot, pod: Pod | None, verdict: Verdict, now: datetime) -> Remaining:
    """A pod that has been stopped keeps its verdict, so its Job says that the verdict no longer counts."""

    def step(holder: Object, types: list[str]) -> Step:
        why, at = "The ending was held up, and the fault is no longer proven.", now.replace(microsecond=0)
        conditions = [Condition(type_, "False", "Withdrawn", why, at) for type_ in types]
        removed = {ANNOTATION: None} if written_verdict(holder) == verdict else {}
        return Step(snapshot, verdict, holder, conditions=conditions, annotations=removed, optional=not types)

    job, group, steps = snapshot.job, snapshot.group, []
    if group and written_verdict(group) == verdict:
        steps.append(step(group, []))
    if job and verified_verdict(job) in (None, verdict):
        earlier = job.condition(VERDICT_CONDITION, "False")
        if not (earlier and (earlier.last_transition_time or EPOCH) > verdict.time):
            steps.append(step(job, [VERDICT_CONDITION]))
    if pod and _is_untouched(pod) and verified_verdict(pod) == verdict:
        steps.append(
            step(pod, [each for each in (VERDICT_CONDITION, *NATIVE_CONDITIONS.values()) if pod.condition(each)])
        )
    return Remaining(
        before=[*steps, Step(snapshot, verdict, snapshot.subject, Write.WITHDRAWAL_NOTICE)] if steps else []
    )

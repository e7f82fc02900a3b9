"""Which pods and Jobs need a plan at all, and for how long."""

from datetime import datetime, timedelta

from triage.diagnosis.containers import STEADY_AFTER
from triage.diagnosis.episodes import DIAGNOSED
from triage.diagnosis.options import DiagnosisOptions
from triage.diagnosis.scheduling import QUEUED_AFTER
from triage.diagnosis.stalls import may_stall, stalls_of
from triage.diagnosis.stalls.terminating import may_outlast_deletion
from triage.objects import Job, Pod
from triage.plan.interruptions import lately_finished, under_way
from triage.plan.verdict import RECHECK_FOR, VERDICT_CONDITION, verified_verdict
from triage.workloads import Snapshot

# A failed pod that no Job retries can still be reported, or end its gang, but not for ever.
FAILED_POD_KEPT = timedelta(minutes=10)

_SIGNS_OF_TROUBLE = frozenset({DIAGNOSED, VERDICT_CONDITION, "DisruptionTarget"})


def looks_healthy(pod: Pod, now: datetime) -> bool:
    """A quick test that spares nearly every update a diagnosis."""
    status = pod.status
    if may_outlast_deletion(pod):
        return False
    if status.phase == "Succeeded":
        return True
    if status.phase != "Running":
        return False
    for condition in status.conditions:
        if condition.type in _SIGNS_OF_TROUBLE and condition.status == "True":
            return False
    for each in status.init_container_statuses + status.container_statuses + status.ephemeral_container_statuses:
        state = each.state
        if state.waiting or (state.terminated and state.terminated.exit_code):
            return False
        if each.restart_count and state.running and abs(now - (state.running.started_at or now)) < STEADY_AFTER:
            return False
    return pod.condition("Ready") is not None or not may_stall(pod)


def failed_pod_expiry(pod: Pod, now: datetime) -> datetime:
    """Until when a failed pod matters, unless its Job is still active."""
    return min(pod.last_change, now) + FAILED_POD_KEPT


def job_needs_attention(job: Job, now: datetime) -> bool:
    if verdict := verified_verdict(job):
        return not job.finished or now - verdict.time < RECHECK_FOR
    if under_way(job) or lately_finished(job, now):
        return True
    return not job.finished and job.condition(DIAGNOSED) is not None


def next_stall(snapshot: Snapshot, options: DiagnosisOptions, now: datetime) -> datetime | None:
    """When a wait of the pod will have lasted long enough to count as a stall."""
    return min((each.began for each in stalls_of(snapshot, options) if each.began > now), default=None)


def next_change(pod: Pod, *, diagnosed: bool, now: datetime) -> datetime | None:
    """When time alone could change the diagnosis of a pod that has not finished."""
    if not pod.spec.node_name and not diagnosed:
        return now + QUEUED_AFTER
    restarted = [each.state.running.started_at for each in pod.statuses if each.restart_count and each.state.running]
    steady = [started + STEADY_AFTER for started in restarted if started and started + STEADY_AFTER > now]
    return min(steady) + timedelta(milliseconds=100) if steady else None

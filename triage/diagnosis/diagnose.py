"""Finds every fault of one pod or Job."""

from datetime import datetime

from triage.diagnosis.containers import diagnose_containers
from triage.diagnosis.jobs import diagnose_job
from triage.diagnosis.messages import Names, Stage, classify
from triage.diagnosis.model import Diagnosis, diagnosis_of
from triage.diagnosis.scheduling import diagnose_scheduling
from triage.diagnosis.setup import diagnose_setup
from triage.objects import Job, Pod
from triage.workloads import Snapshot, is_placeholder


def diagnose(snapshot: Snapshot, now: datetime) -> list[Diagnosis]:
    """Return one diagnosis for each fault. `since` is a guess until `episodes` has set the clocks."""
    pod, evidence = snapshot.subject, snapshot.evidence
    if isinstance(pod, Job):
        return diagnose_job(pod, evidence)
    if pod.status.phase == "Succeeded" or pod.status.reason == "DeadlineExceeded" or is_placeholder(pod):
        return []
    if not pod.active and snapshot.job and snapshot.job.decided:
        return []
    resumed = snapshot.job.resumed_at if snapshot.job and pod.finished else None
    if resumed and last_change(pod) < resumed:
        return []  # The pod is from before the Job was suspended, and the Job may have been repaired since.
    if stopped := _stopped_from_outside(pod):
        return [stopped]
    if pod.deleting or pod.condition("DisruptionTarget"):
        return []  # The containers are being stopped, so their exits are not faults.
    if not pod.spec.node_name and not pod.finished and not pod.statuses:
        return diagnose_scheduling(pod, evidence, now)
    return list(diagnose_containers(pod, evidence, now)) or diagnose_setup(pod, evidence)


def _stopped_from_outside(pod: Pod) -> Diagnosis | None:
    target = pod.condition("DisruptionTarget")
    if pod.finished and pod.status.reason:
        reason, message = pod.status.reason, pod.status.message
    elif target and not pod.active:  # While the pod is active, the disruption may be called off.
        reason, message = target.reason, target.message
    else:
        return None
    found = classify(Stage.POD, reason, message, Names(pod.metadata.namespace))
    return diagnosis_of(found, reason, message, last_change(pod))


def last_change(pod: Pod) -> datetime:
    """Return the latest time in the pod's status. For a finished pod, that is about when it finished."""
    times = [each.state.terminated.finished_at for each in pod.statuses if each.state.terminated]
    times += [condition.last_transition_time for condition in pod.conditions]
    return max((time for time in times if time), default=pod.status.start_time or pod.created)

"""The writes that stop one pod or fail one Job."""

from datetime import datetime
from typing import Any

from msgspec.structs import replace

from triage.objects import Condition, Container, Job, Pod
from triage.plan.pod_failure_policy import KILLED
from triage.plan.protections import job_protection
from triage.plan.step_model import Step, Write
from triage.plan.verdict import Verdict
from triage.policy.model import Action
from triage.workloads import Snapshot, annotations_to_release_quota, engine_counting_failures, is_followed, shows_labels

_CAUSE_LABEL = "podtriage.io/cause"


def stop_pod(snapshot: Snapshot, verdict: Verdict, pod: Pod) -> list[Step]:
    annotations = annotations_to_release_quota(pod)
    why = "its queue keeps the pod group's quota, since the annotation that releases it is denied"
    release = [Step(snapshot, verdict, pod, annotations=annotations, optional=True, if_denied=why)]
    patch = {"metadata": {"labels": {_CAUSE_LABEL: verdict.cause}}}
    needs_label = shows_labels(pod.metadata) and _CAUSE_LABEL not in pod.metadata.labels
    label = [Step(snapshot, verdict, pod, Write.MERGE, patch=patch, optional=True)] if needs_label else []
    return (release if annotations else []) + label + _stop(snapshot, verdict, pod)


def _stop(snapshot: Snapshot, verdict: Verdict, pod: Pod) -> list[Step]:
    """Only the kubelet can promise that nothing runs later, so a pod that has a node is never marked Failed."""
    job, delete = snapshot.job, Step(snapshot, verdict, pod, Write.DELETE)
    if pod.controller(Job) and not (pod.has_started or is_followed(pod.metadata)):
        # This is quicker than a deadline, and loses no logs.
        return [replace(delete, instead=_fail_job_instead(snapshot, verdict))]
    if not pod.spec.node_name:
        return [mark_failed(snapshot, verdict, pod)]
    # A full quota with the scope Terminating denies a deadline. Only a Job's failure is worth the loss of logs.
    may_delete = not pod.has_started or (job and verdict.action is not Action.FAIL_POD)
    instead = _fail_job_instead(snapshot, verdict) or (delete if may_delete else None)
    return [] if pod.has_stop_deadline else [Step(snapshot, verdict, pod, Write.DEADLINE, instead=instead)]


def mark_failed(snapshot: Snapshot, verdict: Verdict, pod: Pod) -> Step:
    """For a pod of which nothing has run. Some engines look only at the containers, so those are marked too."""
    terminated = {"exitCode": KILLED, "reason": verdict.cause, "message": verdict.message}

    def ended(container: Container) -> dict[str, Any]:
        return {"name": container.name, "image": container.image, "state": {"terminated": terminated}}

    containers = {"containerStatuses": pod.spec.containers, "initContainerStatuses": pod.spec.init_containers}
    statuses = {key: list(map(ended, some)) for key, some in containers.items() if some}
    status = {"phase": "Failed", "reason": verdict.cause, "message": verdict.message} | statuses
    return Step(snapshot, verdict, pod, status=status)


def failure_target(snapshot: Snapshot, verdict: Verdict, now: datetime) -> Condition:
    """The Job controller answers this by deleting the active pods and failing the Job with the same words."""
    reason = snapshot.group.JOB_FAILURE_REASON if snapshot.group else verdict.cause
    return condition_of("FailureTarget", reason, verdict, now)


def use_up_backoff_limit(snapshot: Snapshot, verdict: Verdict, job: Job) -> list[Step]:
    """For a Job whose failure is decided, so that the lower limit changes nothing but what its engine sees."""
    engine = engine_counting_failures(snapshot.pod_metadata)
    if not engine or job.spec.backoff_limit == 0 or job.failed > job.spec.backoff_limit:
        return []
    why = f"{engine} notices a failed Job only when its backoffLimit is used up, and lowering that is denied"
    patch = {"spec": {"backoffLimit": 0}}
    return [Step(snapshot, verdict, job, Write.MERGE, patch=patch, optional=True, if_denied=why)]


def condition_of(type_: str, reason: str, verdict: Verdict, now: datetime) -> Condition:
    return Condition(type_, "True", reason, verdict.message, now.replace(microsecond=0))


def _fail_job_instead(snapshot: Snapshot, verdict: Verdict) -> Step | None:
    """The Job controller then deletes the pod. With a success policy, the Job's other pods must be read first."""
    job = snapshot.job
    if job is None or verdict.action is Action.FAIL_POD or job.spec.success_policy.rules:
        return None
    if job.decided or job.status.start_time != verdict.job_started or job_protection(job):
        return None
    return Step(snapshot, verdict, job, conditions=[failure_target(snapshot, verdict, verdict.time)])

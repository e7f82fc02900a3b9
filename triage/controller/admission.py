"""Which objects are worth keeping, and in what form. A healthy pod is not."""

from datetime import datetime, timedelta

import msgspec
from msgspec.structs import replace

from triage.actions.verdict import RECHECK_FOR, SEAL, standing_verdict
from triage.diagnosis.containers import STEADY_AFTER
from triage.diagnosis.diagnose import last_change
from triage.diagnosis.episodes import DIAGNOSED
from triage.objects import CronJob, Job, Pod
from triage.objects.job import NOTHING

# A failed pod that no Job retries can still be reported, or end its gang, but not for ever.
FAILED_POD_KEPT = timedelta(minutes=10)

_TELLING = frozenset({DIAGNOSED, SEAL, "DisruptionTarget"})
_UNREAD = frozenset({"Initialized", "ContainersReady"})
_LONGEST_FOREIGN_ANNOTATION = 253


def looks_healthy(pod: Pod, now: datetime) -> bool:
    """The quick test that nearly every update ends at."""
    status = pod.status
    if status.phase == "Succeeded":
        return True
    if status.phase != "Running":
        return False
    for condition in status.conditions:
        if condition.type in _TELLING and condition.status == "True":
            return False
    for each in status.init_container_statuses + status.container_statuses + status.ephemeral_container_statuses:
        state = each.state
        if state.waiting or (state.terminated and state.terminated.exit_code):
            return False
        if each.restart_count and state.running and abs(now - (state.running.started_at or now)) < STEADY_AFTER:
            return False
    return True


def failed_pod_expiry(pod: Pod, now: datetime) -> datetime:
    """Until when a failed pod matters, unless its Job is still active."""
    return min(last_change(pod), now) + FAILED_POD_KEPT


def job_needs_attention(job: Job, now: datetime) -> bool:
    if verdict := standing_verdict(job):
        return not job.finished or now - verdict.time < RECHECK_FOR
    return not job.finished and job.condition(DIAGNOSED) is not None


def compact_pod(pod: Pod) -> Pod:
    conditions = tuple(
        replace(each, message="") if each.type == "Ready" else each
        for each in pod.conditions
        if each.type not in _UNREAD
    )
    metadata = replace(pod.metadata, annotations=_short(pod.metadata.annotations))
    return replace(pod, metadata=metadata, status=replace(pod.status, conditions=conditions))


def compact_job(job: Job) -> Job:
    """Raw fields are views into a whole page of a list, so they are copied or dropped."""
    if job.controller(CronJob):  # `superseded` compares the whole template
        template, managed = job.spec.template.copy(), job.metadata.managed_fields.copy()
    else:
        template, managed = msgspec.Raw(msgspec.json.encode(job.template)), NOTHING
    metadata = replace(job.metadata, annotations=_short(job.metadata.annotations), managed_fields=managed)
    return replace(job, metadata=metadata, spec=replace(job.spec, template=template))


def compact_cron_job(cron_job: CronJob) -> CronJob:
    metadata = replace(cron_job.metadata, annotations=_short(cron_job.metadata.annotations))
    return msgspec.json.decode(msgspec.json.encode(replace(cron_job, metadata=metadata)), type=CronJob)


def _short(annotations: dict[str, str]) -> dict[str, str]:
    """Of other tools' annotations we read only ids, and some hold whole manifests."""
    return {
        key: value if "podtriage.io/" in key or len(value) <= _LONGEST_FOREIGN_ANNOTATION else ""
        for key, value in annotations.items()
    }

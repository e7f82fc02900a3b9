"""What the watches have told us: pods that may have a fault, active Jobs, CronJobs and namespaces."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from triage.actions.breaker import Sighting
from triage.controller import admission
from triage.diagnosis.evidence import Evidence, Slot, Topic, evidence_in, file_evidence
from triage.diagnosis.inference import evidence_in_update
from triage.diagnosis.model import Snapshot
from triage.objects import CronJob, Event, Job, Object, Pod
from triage.objects.meta import EPOCH
from triage.recent import Recent
from triage.telemetry.metrics import Stuck

# Events travel on another watch than their pod, and may come first.
_EARLY_EVIDENCE = 2000
_POD_DECODER = msgspec.msgpack.Decoder(Pod)


@dataclass(slots=True)
class Record:
    """A pod or Job that needs attention. The store sets the first three fields, and the reconciler the rest."""

    stored: bytes | Job  # a pod is kept encoded, in a third of the memory
    evidence: dict[Slot, Evidence]
    news_at: datetime
    gone: bool = False

    clocks: dict[str, datetime] | None = None  # by episode; None until first diagnosed
    counted: tuple[str, ...] = ()
    stuck: Stuck | None = None
    sightings: tuple[Sighting, ...] = ()
    settled: tuple[str, ...] = ()  # decisions that have been dealt with
    would_end: tuple[tuple[str, str], ...] = ()  # rule and cause
    held: str = ""
    held_at: datetime = EPOCH
    written_over: str = ""  # the version that our last write replaced: the watch has yet to bring the next
    failures: int = 0

    @property
    def subject(self) -> Pod | Job:
        return _POD_DECODER.decode(self.stored) if isinstance(self.stored, bytes) else self.stored


@dataclass(slots=True)
class _JobEntry:
    job: Job | None = None
    pods: set[str] = field(default_factory=set)  # those that have a record
    clocks: dict[str, datetime] = field(default_factory=dict)  # episodes that go on from one failed pod to the next
    recovered_at: datetime = EPOCH


class Store:
    """Calls `wake` with the key of each record that an update bears on. Only `forget` drops a record."""

    def __init__(self, wake: Callable[[str], None]) -> None:
        self.records: dict[str, Record] = {}
        self.cron_jobs: dict[str, CronJob] = {}
        self.namespaces: dict[str, Object] = {}  # by name
        self._jobs: dict[str, _JobEntry] = {}
        self._early: Recent[str, dict[Slot, Evidence]] = Recent(_EARLY_EVIDENCE)
        self._wake = wake

    def snapshot(self, record: Record) -> Snapshot:
        subject = record.subject
        job = subject if isinstance(subject, Job) else self._job_of(subject)
        owner = job.controller(CronJob) if job else None
        namespace = self.namespaces.get(subject.metadata.namespace)
        return Snapshot(
            subject,
            record.evidence,
            job=job,
            cron_job=self.cron_jobs.get(subject.key_of(owner.uid)) if owner else None,
            namespace_labels=namespace.metadata.labels if namespace else None,
        )

    def job_clock(self, job: Job, episode: str, since: datetime) -> datetime:
        """When the first of the Job's pods failed in the way that one has had since `since`."""
        entry = self._jobs.get(job.key)
        return entry.clocks.setdefault(episode, since) if entry and since > entry.recovered_at else since

    def pod_keys(self) -> list[str]:
        return [key for key, record in self.records.items() if isinstance(record.stored, bytes)]

    def job_keys(self) -> list[str]:
        return [key for key, entry in self._jobs.items() if entry.job]

    def wake_namespace(self, namespace: str | None) -> None:
        """None wakes every record."""
        prefix = "" if namespace is None else f"{namespace}/"
        for key in self.records:
            if key.startswith(prefix):
                self._wake(key)

    def put_pod(self, pod: Pod, watched: bool) -> None:
        now, key = datetime.now(UTC), pod.key
        record = self.records.get(key)
        if record is None and (admission.looks_healthy(pod, now) or self.expiry(pod, now) == now):
            return
        before = _POD_DECODER.decode(record.stored) if record and isinstance(record.stored, bytes) else None
        if before and before.controller(Job) != pod.controller(Job):
            self._unlink(before)
        record = self._track(key, msgspec.msgpack.encode(admission.compact_pod(pod)), now)
        for evidence in evidence_in_update(before, pod, now, watched=watched):
            file_evidence(record.evidence, evidence)
        if owner := pod.controller(Job):
            self._jobs.setdefault(pod.key_of(owner.uid), _JobEntry()).pods.add(key)

    def expiry(self, pod: Pod, now: datetime) -> datetime | None:
        """When a failed pod stops mattering, and `now` if it already has. None for any other pod."""
        job = self._job_of(pod)
        if pod.status.phase != "Failed" or (job and not job.finished):
            return None
        return now if job else max(now, admission.failed_pod_expiry(pod, now))

    def put_job(self, job: Job, watched: bool) -> None:
        now, key = datetime.now(UTC), job.key
        entry = self._jobs.get(key)
        refused = not job.finished and (Topic.CREATE_FAILED, "") in self._early.get(key, ())
        attention = key in self.records or refused or admission.job_needs_attention(job, now)
        if job.finished and not attention and not (entry and entry.pods):
            self._jobs.pop(key, None)
            return
        entry = self._jobs.setdefault(key, _JobEntry())
        before, entry.job = entry.job, admission.compact_job(job)
        if job.status.ready or (before and job.succeeded > before.succeeded):
            entry.clocks, entry.recovered_at = {}, now
        if attention:
            self._track(key, entry.job, now)
        if before is None or _standing(before) != _standing(job):
            for pod in entry.pods:
                self._wake(pod)

    def put_cron_job(self, cron_job: CronJob, watched: bool) -> None:
        before, after = self.cron_jobs.get(cron_job.key), admission.compact_cron_job(cron_job)
        if before and before.spec == after.spec:
            # Managed fields cannot say which field an edit touched. Keep them as of the template's last change.
            edits = {"generation": before.metadata.generation, "managed_fields": before.metadata.managed_fields}
            after = replace(after, metadata=replace(after.metadata, **edits))
        self.cron_jobs[cron_job.key] = after
        if before is None or (before.spec, before.metadata.annotations) != (after.spec, after.metadata.annotations):
            self.wake_namespace(cron_job.metadata.namespace)

    def put_namespace(self, namespace: Object, watched: bool) -> None:
        name = namespace.metadata.name
        before, self.namespaces[name] = self.namespaces.get(name), namespace
        if before is None or before.metadata.labels != namespace.metadata.labels:
            self.wake_namespace(name)

    def put_event(self, event: Event, watched: bool) -> None:
        now = datetime.now(UTC)
        if (evidence := evidence_in(event, now if watched else None)) is None:
            return
        key = event.key_of(event.about.uid)
        if record := self.records.get(key):
            if file_evidence(record.evidence, evidence):
                record.news_at = now
                self._wake(key)
            return
        self._early[key] = early = self._early.get(key, {})
        file_evidence(early, evidence)
        if evidence.topic is Topic.CREATE_FAILED and (entry := self._jobs.get(key)) and entry.job:
            self._track(key, entry.job, now)

    def delete(self, key: str) -> None:
        """A pod or Job is gone from the cluster."""
        self._early.pop(key, None)
        if record := self.records.get(key):
            record.gone = True
            self._wake(key)
        if entry := self._jobs.get(key):
            entry.job = None
            for pod in entry.pods:
                self._wake(pod)
            self._prune(key)

    def forget(self, key: str) -> None:
        record = self.records.pop(key)
        if isinstance(subject := record.subject, Pod):
            if record.would_end and (job := self._job_of(subject)):  # the Job may yet recover, with another pod
                self._track(job.key, job, record.news_at).would_end += record.would_end
            self._unlink(subject)
        self._prune(key)

    def _track(self, key: str, stored: bytes | Job, now: datetime) -> Record:
        if record := self.records.get(key):
            record.stored, record.news_at, record.gone = stored, now, False
        else:
            record = self.records[key] = Record(stored, self._early.pop(key, {}), now)
        self._wake(key)
        return record

    def _job_of(self, pod: Pod) -> Job | None:
        owner = pod.controller(Job)
        entry = self._jobs.get(pod.key_of(owner.uid)) if owner else None
        return entry.job if entry else None

    def _unlink(self, pod: Pod) -> None:
        if (owner := pod.controller(Job)) and (entry := self._jobs.get(key := pod.key_of(owner.uid))):
            entry.pods.discard(pod.key)
            self._prune(key)

    def _prune(self, key: str) -> None:
        entry = self._jobs.get(key)
        if entry and not entry.pods and key not in self.records and (entry.job is None or entry.job.finished):
            del self._jobs[key]


def _standing(job: Job) -> tuple[object, ...]:
    """All of a Job that bears on its pods. Most updates change none of it."""
    counts = (min(job.status.ready, 2), job.succeeded > 0, job.failed, job.decided)
    return *counts, job.spec.suspend, job.deleting, job.conditions, job.status.start_time, job.metadata.annotations

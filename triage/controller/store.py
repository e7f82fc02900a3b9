"""What the watches have told us: pods that may have a fault, active Jobs, CronJobs, namespaces and nodes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from triage.controller.early_evidence import EarlyEvidence
from triage.controller.node_store import NodeStore
from triage.controller.requeued_episodes import RequeuedEpisodes
from triage.controller.started_pods import StartedPods
from triage.controller.store_filter import compact_cron_job, compact_job, compact_pod
from triage.diagnosis.episodes import JobClock
from triage.diagnosis.inference import evidence_in_update
from triage.diagnosis.stalls.terminating import may_outlast_deletion
from triage.objects import EPOCH, CronJob, Event, Job, Object, Pod
from triage.objects.evidence import Evidence, Slot, Topic, evidence_in, keep_latest
from triage.objects.node import Suspicion
from triage.plan import failed_pod_expiry, job_needs_attention, looks_healthy, verified_verdict
from triage.plan.node_failures import NodeFailures
from triage.plan.suspect_nodes import Suspect
from triage.recent import Recent
from triage.workloads import (
    NO_KINDS,
    READ_OF_NODES,
    READ_OF_STORAGE_CLASSES,
    Found,
    Inventory,
    LookUp,
    Read,
    WorkloadKinds,
    is_requeue,
    is_started,
    role_of,
)

# A change of a Job wakes its finished pods at once if they are few, as under the default backoffLimit.
# Otherwise it wakes the newest at once, and the rest slowly.
_FEW_PODS, FAILED_PODS_WOKEN = 8, 2
_POD_DECODER = msgspec.msgpack.Decoder(Pod)


@dataclass(slots=True)
class Tracked:
    """A pod or Job that needs attention, as the watches last showed it. Only the store changes it."""

    stored: bytes | Job  # a pod is kept encoded, in a third of the memory
    evidence: dict[Slot, Evidence]
    updated_at: datetime
    first_seen: datetime
    gone: bool = False

    @property
    def subject(self) -> Pod | Job:
        return _POD_DECODER.decode(self.stored) if isinstance(self.stored, bytes) else self.stored


@dataclass(slots=True)
class _JobEntry:
    job: Job | None = None
    pods: dict[str, bool] = field(default_factory=dict)  # those that are tracked, and whether each has finished
    clocks: dict[str, JobClock] = field(default_factory=dict)  # by episode
    recovered_at: datetime = EPOCH
    resumed_at: datetime = EPOCH


class Store:
    """Calls `wake` with the key of each tracked object that an update bears on. Only `forget` drops one."""

    def __init__(
        self,
        wake: Callable[[str], None],
        wake_slowly: Callable[..., None] | None = None,
        kinds: WorkloadKinds = NO_KINDS,
        *,
        namespaced: bool = False,
    ) -> None:
        self.tracked: dict[str, Tracked] = {}
        self.cron_jobs: dict[str, CronJob] = {}
        self.namespaces: dict[str, Object] = {}  # by name
        self._jobs: dict[str, _JobEntry] = {}
        self._early = EarlyEvidence()
        self._kinds, self._started = kinds, StartedPods(self._wake_pods)
        self.requeued = RequeuedEpisodes()
        self.nodes = NodeStore(wake)
        self.node_failures = NodeFailures()
        self.suspects: Mapping[str, Suspect] = {}  # by the node's name
        self._suspicions: Mapping[str, Suspicion] = {}
        self.found: Recent[LookUp, Found] = Recent(8192)  # the latest answer about each claim that was looked up
        self._namespaced = namespaced
        self._wake, self._wake_slowly = wake, wake_slowly

    def new_inventory(self) -> Inventory:
        inventory = Inventory(self._kinds)
        inventory.is_from_watches, inventory.found_earlier = True, self.found
        inventory.suspect_nodes = self._suspicions
        for read in (READ_OF_NODES, READ_OF_STORAGE_CLASSES) if self._namespaced else ():
            inventory.mark(read, "nothing cluster-wide is read with --namespaced")
        return inventory

    def inventory(self, subject: Pod | Job, tracked: Tracked) -> Inventory:
        """The objects around a tracked subject. A Job that is not here is over, or will wake its pods when it comes."""
        inventory, namespace = self.new_inventory(), subject.metadata.namespace
        inventory.watched_evidence[subject.key] = tracked.evidence
        if isinstance(subject, Pod):
            inventory.watched_nodes = self.nodes.view_for(subject.key)
        if self._started.has_others(subject.key):
            inventory.with_others_started.add(subject.key)
        verdict = verified_verdict(subject)
        if verdict and verdict.uid and (at_fault := self.tracked.get(key := subject.key_of(verdict.uid))):
            inventory.watched_evidence[key] = at_fault.evidence
        job = subject if isinstance(subject, Job) else self.job_of(subject)
        owner = job.controller(CronJob) if job else None
        for obj in filter(None, (subject, job, self.cron_jobs.get(subject.key_of(owner.uid)) if owner else None)):
            inventory.add(obj)
        inventory.abridged = {each.key for each in (subject, job) if each}
        if job is None and (missing := subject.controller(Job)):
            inventory.mark(Read(missing, namespace))
        if namespace in self.namespaces:
            inventory.add(self.namespaces[namespace], "Namespace")
        return inventory

    def set_suspects(self, suspects: Mapping[str, Suspect]) -> None:
        if suspects or self.suspects:
            self.nodes.needs_quarantine_check.set()
        self.suspects, self._suspicions = suspects, {node: each.suspicion for node, each in suspects.items()}

    def suspicions_in(self, namespace: str) -> list[Suspicion]:
        """Those of the nodes on which the namespace's pods have failed."""
        return [each.suspicion for _, each in sorted(self.suspects.items()) if namespace in each.namespaces]

    def job_clocks(self, job: Job | None) -> tuple[Mapping[str, JobClock], datetime]:
        """When the first of the Job's pods failed in each way, and when the Job was last seen suspended or resumed."""
        entry = self._jobs.get(job.key) if job else None
        return (entry.clocks, entry.resumed_at) if entry else ({}, EPOCH)

    def keep_job_clock(self, job: Job, episode: str, clock: JobClock) -> None:
        """The pod that failed last has the say."""
        if (entry := self._jobs.get(job.key)) and clock.since > entry.recovered_at:
            entry.clocks[episode] = max(clock, entry.clocks.get(episode, clock), key=lambda each: each.failed_at)

    def pod_keys(self) -> list[str]:
        return [*self._started.roles, *(key for key, each in self.tracked.items() if isinstance(each.stored, bytes))]

    def job_keys(self) -> list[str]:
        return [key for key, entry in self._jobs.items() if entry.job]

    def wake_namespace(self, namespace: str | None) -> None:
        """None wakes every key."""
        prefix = "" if namespace is None else f"{namespace}/"
        for key in self.tracked:
            if key.startswith(prefix):
                self._wake(key)

    def put_pod(self, pod: Pod, watched: bool) -> None:
        now, key = datetime.now(UTC), pod.key
        tracked, role = self.tracked.get(key), role_of(pod, self._kinds)
        self._started.put(key, role if role and is_started(pod) else None)
        if tracked is None and (looks_healthy(pod, now) or self.expiry(pod, now) == now):
            return
        before = _POD_DECODER.decode(tracked.stored) if tracked and isinstance(tracked.stored, bytes) else None
        if before and before.controller(Job) != pod.controller(Job):
            self._unlink(before)
        tracked = self.track(key, msgspec.msgpack.encode(compact_pod(pod)), now)
        self._started.track(key, role, finished=pod.finished)
        self.nodes.track(key, pod)
        for evidence in evidence_in_update(before, pod, now, watched=watched):
            keep_latest(tracked.evidence, evidence)
        if owner := pod.controller(Job):
            self._jobs.setdefault(pod.key_of(owner.uid), _JobEntry()).pods[key] = pod.finished

    def expiry(self, pod: Pod, now: datetime) -> datetime | None:
        """When a failed pod stops mattering, and `now` if it already has. None for any other pod."""
        job = self.job_of(pod)
        if pod.status.phase != "Failed" or (job and not job.finished) or may_outlast_deletion(pod):
            return None
        return now if job else max(now, failed_pod_expiry(pod, now))

    def put_job(self, job: Job, watched: bool) -> None:
        now, key = datetime.now(UTC), job.key
        entry = self._jobs.get(key)
        refused = not job.finished and self._early.has(key, Topic.CREATE_FAILED)
        attention = key in self.tracked or refused or job_needs_attention(job, now)
        if job.finished and not attention and not (entry and entry.pods):
            self._jobs.pop(key, None)
            return
        entry = self._jobs.setdefault(key, _JobEntry())
        before, entry.job = entry.job, compact_job(job)
        # Each index of an Indexed Job has its own clocks, so another's success says nothing of them.
        if before and job.succeeded > before.succeeded and not job.status.completed_indexes:
            entry.clocks, entry.recovered_at = {}, now
        if before and _run(before) != _run(job) and (before.status.start_time or before.suspended):
            entry.resumed_at = now
        if attention:
            self.track(key, entry.job, now)
        if before is None or (before.decided, before.finished) != (job.decided, job.finished):
            for pod in entry.pods:
                self._wake(pod)
        elif _bearing_on_pods(before) != _bearing_on_pods(entry.job):
            self._wake_pods(entry.pods)

    def put_cron_job(self, cron_job: CronJob, watched: bool) -> None:
        before, after = self.cron_jobs.get(cron_job.key), compact_cron_job(cron_job)
        if before and before.spec == after.spec:
            # Managed fields cannot say which field an edit touched. Keep them as of the template's last change.
            edits = {"generation": before.metadata.generation, "managed_fields": before.metadata.managed_fields}
            after = replace(after, metadata=replace(after.metadata, **edits))
        self.cron_jobs[cron_job.key] = after
        if before is None and not watched:  # a list has too many CronJobs to search the Jobs for each
            self.wake_namespace(cron_job.metadata.namespace)
        elif before is None or (before.spec, before.metadata.annotations) != (after.spec, after.metadata.annotations):
            self._wake_runs(cron_job)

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
        if tracked := self.tracked.get(key):
            if keep_latest(tracked.evidence, evidence):
                tracked.updated_at = now
                self._wake(key)
            return
        self._early.keep(key, evidence)
        if evidence.topic is Topic.CREATE_FAILED and (entry := self._jobs.get(key)) and entry.job:
            self.track(key, entry.job, now)

    def put_stop(self, event: Event, watched: bool) -> None:
        """A queue has suspended a workload. An Event from a list may be about any earlier run."""
        self.requeued.stopped(event.key_of(event.about.uid), datetime.now(UTC), requeued=watched and is_requeue(event))

    def delete(self, key: str) -> None:
        """A pod or Job is gone from the cluster."""
        self._started.put(key, None)
        self._early.discard(key)
        if tracked := self.tracked.get(key):
            tracked.gone = True
            self._wake(key)
        if entry := self._jobs.get(key):
            entry.job = None
            for pod in entry.pods:
                self._wake(pod)
            self._prune(key)

    def forget(self, key: str) -> None:
        tracked = self.tracked.pop(key)
        self._started.track(key, None)
        if isinstance(subject := tracked.subject, Pod):
            self._unlink(subject)
            self.nodes.forget(subject)
            if not (tracked.gone or subject.finished):
                self._early.take_back(key, tracked.evidence)
        self._prune(key)

    def track(self, key: str, stored: bytes | Job, now: datetime) -> Tracked:
        if tracked := self.tracked.get(key):
            tracked.stored, tracked.updated_at, tracked.gone = stored, now, False
        else:
            tracked = self.tracked[key] = Tracked(stored, self._early.take(key), now, now)
        if isinstance(stored, Job):
            self._started.track(key, role_of(stored, self._kinds) if stored.owner else None)
        self._wake(key)
        return tracked

    def job_of(self, pod: Pod) -> Job | None:
        owner = pod.controller(Job)
        return self.job(pod.key_of(owner.uid)) if owner else None

    def job(self, key: str) -> Job | None:
        entry = self._jobs.get(key)
        return entry.job if entry else None

    def _wake_runs(self, cron_job: CronJob) -> None:
        for key, entry in self._jobs.items():
            is_tracked = key in self.tracked
            owner = entry.job.controller(CronJob) if entry.job and (entry.pods or is_tracked) else None
            if owner and owner.uid == cron_job.metadata.uid:
                self._wake_pods(entry.pods | ({key: False} if is_tracked else {}))

    def _wake_pods(self, pods: dict[str, bool]) -> None:
        finished = [pod for pod, has_finished in pods.items() if has_finished]
        older = finished[:-FAILED_PODS_WOKEN] if self._wake_slowly and len(finished) > _FEW_PODS else []
        for pod in [pod for pod, has_finished in pods.items() if not has_finished] + finished[len(older) :]:
            self._wake(pod)
        if self._wake_slowly and older:
            self._wake_slowly(*older)

    def _unlink(self, pod: Pod) -> None:
        if (owner := pod.controller(Job)) and (entry := self._jobs.get(key := pod.key_of(owner.uid))):
            entry.pods.pop(pod.key, None)
            self._prune(key)

    def _prune(self, key: str) -> None:
        entry = self._jobs.get(key)
        if entry and not entry.pods and key not in self.tracked and (entry.job is None or entry.job.finished):
            del self._jobs[key]


def _run(job: Job) -> tuple[object, ...]:
    """Changes when the Job is suspended or resumed, even if the watch missed the time between."""
    return job.suspended, job.status.start_time, job.resumed_at


def _bearing_on_pods(job: Job) -> tuple[object, ...]:
    """All of a Job that can change the plans for its pods. Most updates change none of it."""
    counts = (job.succeeded > 0, min(job.status.ready, 2), job.failed)
    ours = {key: value for key, value in job.metadata.annotations.items() if "podtriage.io/" in key}
    return *counts, *_run(job), job.deleting, job.conditions, job.owner, ours

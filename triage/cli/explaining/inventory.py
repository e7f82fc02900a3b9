"""The objects of a dump or a cluster, and how they belong together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from triage.diagnosis.evidence import Evidence, Slot, evidence_in, file_evidence
from triage.diagnosis.model import Snapshot
from triage.objects import CronJob, Event, Job, JobSet, Object, OwnerReference, Pod
from triage.policy.model import Loaded

T = TypeVar("T", bound=Object)
Name = tuple[str, str]  # namespace and name


def name_of(obj: Object) -> Name:
    return obj.metadata.namespace, obj.metadata.name


class Inventory:
    """Objects are found by name, and told apart by UID where there is one: dumps that were edited often have none."""

    def __init__(self) -> None:
        self.pods: dict[Name, Pod] = {}
        self.jobs: dict[Name, Job] = {}
        self.cron_jobs: dict[Name, CronJob] = {}
        self.job_sets: dict[Name, JobSet] = {}
        self.namespaces: dict[str, Object] = {}
        self.policies: dict[str, Loaded] = {}  # by source
        self.gaps: list[str] = []  # what could not be seen or read, in words for the user
        self.has_events = False
        self._owners: dict[tuple[str, Name], Object] = {}  # of any other kind
        self._events: dict[Name, list[Event]] = defaultdict(list)
        self._pods_of: dict[Name, list[Pod]] | None = None
        self._started: dict[Name, list[Pod]] = {}

    def add(self, obj: Object, kind: str = "") -> None:
        """`kind` is needed only for a plain Object."""
        if isinstance(obj, Event):
            self.has_events = True
            self._events[obj.metadata.namespace, obj.about.name or obj.about.uid].append(obj)
        elif isinstance(obj, Pod):
            _keep_newer(self.pods, obj)
            self._pods_of = None
        elif isinstance(obj, Job):
            _keep_newer(self.jobs, obj)
        elif isinstance(obj, CronJob):
            _keep_newer(self.cron_jobs, obj)
        elif isinstance(obj, JobSet):
            _keep_newer(self.job_sets, obj)
        elif kind == "Namespace":
            self.namespaces[obj.metadata.name] = obj
        else:
            self._owners[kind, name_of(obj)] = obj

    def snapshot(self, subject: Pod | Job) -> Snapshot:
        job = subject if isinstance(subject, Job) else self.job_of(subject)
        namespace = self.namespaces.get(subject.metadata.namespace)
        snapshot = Snapshot(
            subject,
            dossier(self.events_about(subject)),
            job=job,
            cron_job=_owner(self.cron_jobs, job, job.controller(CronJob)) if job else None,
            job_set=self.job_set_of(job) if job else None,
            sibling_started=isinstance(subject, Pod) and self._sibling_started(subject),
            namespace_labels=namespace.metadata.labels if namespace else None,
        )
        while (owners := snapshot.owners) and (above := self._above(subject, owners[-1])) and above not in owners:
            snapshot = replace(snapshot, ancestors=(*snapshot.ancestors, above))
        return snapshot

    def job_of(self, pod: Pod) -> Job | None:
        return _owner(self.jobs, pod, pod.controller(Job))

    def job_set_of(self, job: Job) -> JobSet | None:
        return _owner(self.job_sets, job, job.controller(JobSet))

    def pods_of(self, job: Job) -> list[Pod]:
        return [pod for pod in self._by_job().get(name_of(job), ()) if self.job_of(pod) is job]

    def jobs_of(self, owner: CronJob | JobSet) -> list[Job]:
        """The oldest first."""
        jobs = (job for job in self.jobs.values() if job.metadata.namespace == owner.metadata.namespace)
        owned = (job for job in jobs if _refers_to(job.controller(type(owner)), owner))
        return sorted(owned, key=lambda job: (job.created, job.metadata.name))

    def events_about(self, obj: Object) -> Iterator[Event]:
        namespace, uid = obj.metadata.namespace, obj.metadata.uid
        for event in (*self._events.get(name_of(obj), ()), *self._events.get((namespace, uid), ())):
            about = event.about
            if uid and about.uid:
                if about.uid == uid:
                    yield event
            elif about.kind in ("", obj.KIND) and event.last >= obj.created:  # or it is about an earlier namesake
                yield event

    def _by_job(self) -> dict[Name, list[Pod]]:
        if self._pods_of is None:
            self._pods_of, self._started = {}, {}
            for pod in self.pods.values():
                if owner := pod.controller(Job):
                    job = (pod.metadata.namespace, owner.name)
                    self._pods_of.setdefault(job, []).append(pod)
                    if pod.status.phase == "Succeeded" or (pod.condition("Ready") and not pod.deleting):
                        self._started.setdefault(job, []).append(pod)
        return self._pods_of

    def _sibling_started(self, pod: Pod) -> bool:
        self._by_job()
        owner = pod.controller(Job)
        started = self._started.get((pod.metadata.namespace, owner.name), ()) if owner else ()
        return any(other is not pod and other.controller(Job) == owner for other in started)

    def _above(self, subject: Object, reference: OwnerReference) -> OwnerReference | None:
        name = (subject.metadata.namespace, reference.name)
        found = self.pods.get(name) if reference.is_a(Pod) else self._owners.get((reference.kind, name))
        return found.owner if found and _refers_to(reference, found) else None


def dossier(events: Iterable[Event]) -> dict[Slot, Evidence]:
    filed: dict[Slot, Evidence] = {}
    for event in sorted(events, key=lambda event: event.last):
        if evidence := evidence_in(event):
            file_evidence(filed, evidence)
    return filed


def _refers_to(reference: OwnerReference | None, obj: Object) -> bool:
    if reference is None or reference.name != obj.metadata.name:
        return False
    return reference.uid == obj.metadata.uid or not (reference.uid and obj.metadata.uid)


def _owner(candidates: dict[Name, T], owned: Object, reference: OwnerReference | None) -> T | None:
    found = candidates.get((owned.metadata.namespace, reference.name)) if reference else None
    return found if found and _refers_to(reference, found) else None


def _keep_newer(objects: dict[Name, T], new: T) -> None:
    """Dumps that overlap hold one object twice."""
    old = objects.get(name_of(new))
    if old is None or _age(old) <= _age(new):
        objects[name_of(new)] = new


def _age(obj: Object) -> tuple[object, ...]:
    version = obj.metadata.resource_version  # a decimal number, of any length
    return obj.created, len(version), version

"""Everything that there is to say about the objects that were asked for."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from triage.cli.explaining.aftermath import ended_entry, failed_entry
from triage.cli.explaining.entries import Entry, present_entries
from triage.cli.explaining.inventory import Inventory, name_of
from triage.cli.explaining.targets import Workload
from triage.cli.explaining.unlabelled import without_label_selectors
from triage.controller.admission import looks_healthy
from triage.diagnosis.model import Snapshot
from triage.objects import CronJob, Job, JobSet, Pod
from triage.policy.library import Library, Scope

Member = Pod | Job | JobSet


def in_order(workloads: Iterable[Workload]) -> list[Member]:
    """Each once: pods, then Jobs, then JobSets, by name."""
    members = {id(each): each for each in workloads if not isinstance(each, CronJob)}
    return sorted(members.values(), key=lambda each: ((Pod, Job, JobSet).index(type(each)), name_of(each)))


class Survey:
    def __init__(self, inventory: Inventory, library: Library, now: datetime) -> None:
        self.inventory, self.library, self.now = inventory, library, now
        self._unlabelled = without_label_selectors(library)
        self._scopes: dict[str, Scope] = {}

    def members(self, workloads: Iterable[Workload]) -> list[Member]:
        """The workloads and all that they own."""
        return in_order(member for workload in workloads for member in self._members(workload))

    def entries(self, members: Sequence[Member]) -> list[Entry]:
        """The present diagnoses, and the verdicts already given."""
        present: list[Entry] = []
        ended: dict[int, Entry] = {}
        for member in members:
            if entry := ended_entry(member, self.inventory):
                job = self.inventory.job_of(member) if isinstance(member, Pod) else None
                if not (job and job.successful):
                    ended[id(member)] = entry
            elif isinstance(member, Job) or (isinstance(member, Pod) and not looks_healthy(member, self.now)):
                snapshot = self.inventory.snapshot(member)
                present += present_entries(snapshot, self._scope(snapshot), self.now)
        return present + self._once(ended)

    def explained(self, workload: Workload) -> list[Entry]:
        """As `entries` for one workload, with the reason for a failure that has no verdict."""
        members = self.members([workload])
        if isinstance(workload, CronJob):  # of its finished runs, only the last one is news
            runs = self.inventory.jobs_of(workload)
            last = [job for job in runs if job.finished][-1:]
            members = self.members([*last, *(job for job in runs if not job.finished)])
        entries = self.entries(members)
        told = {id(entry.subject) for entry in entries}
        for member in members:
            asked = member is workload or isinstance(member, Job)
            if asked and id(member) not in told and not (isinstance(member, JobSet) and entries):
                entries += filter(None, [failed_entry(member, self.inventory, self.now)])
        return entries

    def _scope(self, snapshot: Snapshot) -> Scope:
        namespace, labels = snapshot.namespace, snapshot.namespace_labels
        if namespace not in self._scopes:
            self._scopes[namespace] = (self._unlabelled if labels is None else self.library).scope(namespace, labels)
        return self._scopes[namespace]

    def _members(self, workload: Workload) -> Iterator[Member]:
        if not isinstance(workload, CronJob):
            yield workload
        if isinstance(workload, Job):
            yield from self.inventory.pods_of(workload)
        elif isinstance(workload, CronJob | JobSet):
            for job in self.inventory.jobs_of(workload):
                yield from self._members(job)

    def _once(self, ended: dict[int, Entry]) -> list[Entry]:
        """One verdict is written on a pod, its Job and their JobSet. The Job speaks for all three."""
        spoken: set[int] = set()
        for entry in ended.values():
            subject = entry.subject
            if isinstance(subject, Pod) and id(self.inventory.job_of(subject)) in ended:
                spoken.add(id(subject))
            elif isinstance(subject, Job):
                spoken.add(id(self.inventory.job_set_of(subject)))
        return [entry for key, entry in ended.items() if key not in spoken]

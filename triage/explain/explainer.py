"""Everything that there is to say about the objects that were asked for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import groupby

from triage.diagnosis.options import DEFAULT_OPTIONS, DiagnosisOptions
from triage.explain.contents import Contents
from triage.explain.controller_scopes import ControllerScope
from triage.explain.entries import Entry, entry_of
from triage.explain.finished_workloads import ended_entry, failed_entry, suspended_entry
from triage.explain.in_force import Flags, Published
from triage.explain.ownership import ownership_in
from triage.explain.policies import library_of, without_label_selectors
from triage.explain.refused_replicas import refusal_entries
from triage.explain.suspect_nodes import suspect_nodes
from triage.explain.targets import Member, Named, Selection
from triage.objects import CronJob, Job, Object, Pod
from triage.objects.owner import Owner, Replicated
from triage.plan import Plan, looks_healthy, make_plans
from triage.policy.library import Library, Scope
from triage.text import printable
from triage.workloads import JobGroup, Read, Snapshot, name_of, reads_of_nodes_under, snapshot_of


def _in_order(workloads: Iterable[Object], contents: Contents) -> list[Member]:
    """Each once: pods, then Jobs, then their owners, by name. A manifest has no state to explain."""
    members = {id(each): each for each in workloads if isinstance(each, Member) and not contents.is_manifest(each)}
    return sorted(
        members.values(), key=lambda each: (not isinstance(each, Pod), not isinstance(each, Job), name_of(each))
    )


class Explainer:
    def __init__(
        self,
        inventory: Contents,
        library: Library,
        now: datetime,
        options: DiagnosisOptions = DEFAULT_OPTIONS,
        published: Published | None = None,
    ) -> None:
        """`library` and `options` are for the namespaces for which no controller has published its own."""
        self.inventory, self.library, self.now, self._options = inventory, library, now, options
        self.published = published or Published({}, Flags(), inventory)
        self._unlabelled = without_label_selectors(library)
        self._scopes: dict[str, Scope] = {}

    def selected(self, selection: Selection) -> list[Member]:
        found = selection.among(self.inventory)
        return self.members(found) if selection.targets else _in_order(found, self.inventory)

    def members(self, workloads: Iterable[Named]) -> list[Member]:
        """The workloads and all that they own."""
        return _in_order((member for workload in workloads for member in self._members(workload)), self.inventory)

    def entries(self, members: Sequence[Member]) -> list[Entry]:
        """The present diagnoses, and the verdicts already given."""
        present: list[Entry] = []
        ended: dict[int, Entry] = {}
        for member in members:
            if isinstance(member, Replicated):
                present += refusal_entries(member, self.inventory)
            elif entry := ended_entry(member, self.inventory):
                job = self.inventory.controller_of(member) if isinstance(member, Pod) else None
                if not (isinstance(job, Job) and job.successful):
                    ended[id(member)] = entry
            elif entry := suspended_entry(member, self.inventory):
                present.append(entry)
            elif not isinstance(member, JobGroup) and self._may_have_fault(member):
                plans = self._plans(member)
                present += (entry_of(list(some)) for _, some in groupby(plans, lambda plan: id(plan.diagnosis)))
        return present + self._once(ended)

    def explained(self, workload: Named) -> list[Entry]:
        """As `entries` for one workload, with the reason for a failure that has no verdict."""
        members = self.members([workload])
        if isinstance(workload, CronJob):  # of its finished runs, only the last one is shown
            runs = self.inventory.jobs_of(workload)
            last = [job for job in runs if job.finished][-1:]
            members = self.members([*last, *(job for job in runs if not job.finished)])
        entries = self.entries(members)
        covered = {id(entry.subject) for entry in entries}
        for member in members:
            if isinstance(member, Replicated):
                continue
            asked = member is workload or isinstance(member, Job)
            if asked and id(member) not in covered and not (isinstance(member, JobGroup) and entries):
                entries += filter(None, [failed_entry(member, self.inventory, self.now)])
        return entries

    def reads(self, selection: Selection) -> list[Read]:
        """What must still be read from the cluster. A table of many workloads reads only owners that a rule needs."""
        members, reads = self.selected(selection), list[Read]()
        for plan in (plan for entry in self.entries(members) for plan in entry.plans):
            needs_owners = plan.depends_on_owners or plan.snapshot.may_have_operator_job
            needless = () if selection.named or needs_owners else plan.snapshot.reads
            reads += (read for read in plan.reads if not (read.owners_only and read in needless))
        for member in members if selection.named else ():
            reads += snapshot_of(member, self.inventory).reads if isinstance(member, Pod | Job) else ()
        troubled = (each for each in members if isinstance(each, Pod) and self._may_have_fault(each))
        return list(dict.fromkeys([*reads, *reads_of_nodes_under(troubled, self.inventory)]))

    def scope(self, snapshot: Snapshot) -> Scope:
        namespace, labels = snapshot.namespace, snapshot.namespace_labels
        if namespace not in self._scopes:
            own = self._unlabelled if labels is None else self.library
            policies = self.published if namespace in self.published.scopes else own
            self._scopes[namespace] = policies.scope(namespace, labels)
        return self._scopes[namespace]

    def options(self, namespace: str) -> DiagnosisOptions:
        return self.published.options(namespace) if namespace in self.published.scopes else self._options

    def _plans(self, member: Pod | Job) -> list[Plan]:
        """A value that one object has must not keep all the others from being explained."""
        try:
            snapshot, namespace = snapshot_of(member, self.inventory), member.metadata.namespace
            protected = self.published.protected(namespace)
            return make_plans(snapshot, self.scope(snapshot), protected, None, self.now, self.options(namespace))
        except (ArithmeticError, ValueError) as error:
            where = f"{member.type_and_name} in namespace {member.metadata.namespace}"
            self.inventory.gaps.append(printable(f"Left out {where}: {error}."))
            return []

    def _may_have_fault(self, member: Pod | Job) -> bool:
        """A Job's own faults show only in its Events."""
        if isinstance(member, Job):
            return any(self.inventory.events_about(member))
        return not looks_healthy(member, self.now)

    def _members(self, workload: Named) -> Iterator[Object]:
        yield workload
        if isinstance(workload, Owner):
            yield from ownership_in(self.inventory).under(workload)
        elif isinstance(workload, Job):
            yield from self.inventory.pods_of(workload)
        elif isinstance(workload, CronJob | JobGroup):
            for job in self.inventory.jobs_of(workload):
                yield from self._members(job)

    def _once(self, ended: dict[int, Entry]) -> list[Entry]:
        """One verdict is written on a pod, its Job and that Job's group. The Job's entry stands for all three."""
        covered: set[int] = set()
        for entry in ended.values():
            owner = self.inventory.controller_of(entry.subject)
            if isinstance(owner, Job) and id(owner) in ended:
                covered.add(id(entry.subject))
            elif isinstance(owner, JobGroup):
                covered.add(id(owner))
        return [entry for key, entry in ended.items() if key not in covered]


def explainer_for(contents: Contents, scopes: Mapping[str, ControllerScope], flags: Flags) -> Explainer:
    library, options = library_of(flags.files, contents), DEFAULT_OPTIONS._replace(**flags.options)
    contents.suspect_nodes = suspect_nodes(contents, scopes, flags.now or datetime.now(UTC))
    return Explainer(contents, library, flags.now or datetime.now(UTC), options, Published(scopes, flags, contents))

"""The objects that have been read so far, from the watches, the cluster or a dump, and what is still unread."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Self, TypeVar

from triage.objects import Event, Job, Object, OwnerReference, Pod, VolumeClaim
from triage.objects.evidence import Evidence, LatestEvidence, Slot, evidence_in, keep_latest
from triage.objects.node import Suspicion
from triage.workloads.compact_nodes import CompactNode
from triage.workloads.gangs import Gang
from triage.workloads.kinds import type_of
from triage.workloads.look_ups import Found, LookUp
from triage.workloads.node_index import NodeIndex
from triage.workloads.operator_jobs import NO_KINDS, WorkloadKinds
from triage.workloads.roles import Role

T = TypeVar("T")
Typed = TypeVar("Typed", bound=Object)
Name = tuple[str, str]  # namespace and name

ONLY_OWNERS = "only its owners were read"


class Read(NamedTuple):
    """Something to ask the cluster for: one object, or with no name a list."""

    target: OwnerReference
    namespace: str
    labels: str = ""
    fields: str = ""
    keep: Gang | Role | None = None  # of a list, only what this includes is kept
    owners_only: bool = False  # only the object's own owners matter, so a cached answer will do
    optional: bool = False  # the plan can do without it, so a missing right is an answer and no error

    @classmethod
    def of(cls, type_: type[Object], namespace: str, **selectors: Any) -> Self:
        return cls(OwnerReference(type_.API_VERSION, type_.KIND), namespace, **selectors)

    @classmethod
    def again(cls, obj: Object) -> Self:
        return cls(obj.reference, obj.metadata.namespace)


class WatchedNodes(NamedTuple):
    by_name: Mapping[str, CompactNode]
    indexed: NodeIndex  # it may be some seconds behind


def name_of(obj: Object) -> Name:
    return obj.metadata.namespace, obj.metadata.name


class Inventory:
    """Objects are found by name, and told apart by UID where there is one: dumps that were edited often have none."""

    def __init__(self, workload_kinds: WorkloadKinds = NO_KINDS) -> None:
        self.workload_kinds = workload_kinds
        self.namespaces: dict[str, Object] = {}
        self._answers: dict[Read, str] = {}  # the reads that have been made, each with why it failed, if it did
        self.watched_evidence: dict[str, LatestEvidence] = {}  # by key
        self.with_others_started: set[str] = set()  # the keys for which the watches show a started pod in the role
        self.is_from_watches = False
        self.abridged: set[str] = set()  # the keys of objects that lack what the store does not keep
        self.suspect_nodes: Mapping[str, Suspicion] = {}  # by name
        self.watched_nodes: WatchedNodes | None = None  # only while the watch on nodes is current
        self.listed_nodes: NodeIndex | None = None  # a list of all nodes is too large to keep as objects
        self.found_earlier: Mapping[LookUp, Found] = {}  # good for a diagnosis, but no proof
        self._typed: dict[type[Object], dict[Name, Any]] = defaultdict(dict)
        self._others: dict[tuple[str, Name], list[Object]] = defaultdict(list)  # API groups can share a kind's name
        self.events: dict[Name, list[Event]] = defaultdict(list)
        self._derived: dict[Hashable, Any] = {}

    def add(self, obj: Object, kind: str = "") -> None:
        """`kind` is needed only for a plain Object. Of two versions of one object, the newer is kept."""
        self._derived.clear()
        if isinstance(obj, Event):
            self.events[obj.metadata.namespace, obj.about.name or obj.about.uid].append(obj)
        elif type(obj) is not Object:
            objects = self._typed[type(obj)]
            if (old := objects.get(name_of(obj))) is None or _age(old) <= _age(obj):
                objects[name_of(obj)] = obj
                if self.abridged:
                    self.abridged.discard(obj.key)
            if isinstance(obj, VolumeClaim):  # `find` looks for it here, and it can be a pod's owner
                self._others[obj.KIND, name_of(obj)].insert(0, obj)
        elif kind == "Namespace":
            self.namespaces[obj.metadata.name] = obj
        else:
            self._others[kind, name_of(obj)].insert(0, obj)

    def forget(self, obj: Object) -> None:
        """Drop a pod, Job or owner, so that it is read again."""
        self._derived.clear()
        self._typed[type(obj)].pop(name_of(obj), None)
        self._answers = {read: why for read, why in self._answers.items() if read.target.uid != obj.metadata.uid}

    def answer(self, read: Read) -> str | None:
        """None if the read has yet to be made, "" if it has been, or else why it could not be."""
        return self._answers.get(read, self._answers.get(read._replace(fields="")))  # a wider list answers it too

    def mark(self, read: Read, why_not: str = "") -> None:
        """Note that the read has been made, or why it could not be."""
        self._derived.clear()
        self._answers[read] = why_not

    def unanswered(self, *reads: Read) -> tuple[Read, ...]:
        return tuple(read for read in reads if self.answer(read) is None)

    def derived(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute a value once for as long as the objects stay the same, however many pods of a workload need it."""
        if key not in self._derived:
            self._derived[key] = compute()
        value: T = self._derived[key]
        return value

    def all(self, type_: type[Typed]) -> dict[Name, Typed]:
        return self._typed[type_]

    def names_of(self, kind: str) -> set[str]:
        """For a kind of which only the metadata is read."""
        return self.derived(("names", kind), lambda: {name for each, (_, name) in self._others if each == kind})

    def current(self, obj: Typed) -> Typed | None:
        """The latest version of that very object. Another that has taken its name does not count."""
        found = self.all(type(obj)).get(name_of(obj))
        return found if found and found.metadata.uid == obj.metadata.uid else None

    def find(self, namespace: str, reference: OwnerReference, *, owners_only: bool = False) -> Object | None:
        """With `owners_only`, an object of a typed kind may come with nothing but its identity and its owners."""
        name, type_ = (namespace, reference.name), self.type_of(reference)
        named = [self._typed[type_].get(name)]
        if owners_only or type_ is Object:
            named += self._others.get((reference.kind, name), ())
        return next((each for each in named if each and _refers_to(reference, each)), None)

    def type_of(self, reference: OwnerReference) -> type[Object]:
        return self.workload_kinds.type_of(reference) or type_of(reference)

    def controller_of(self, obj: Object) -> Object | None:
        return self.find(obj.metadata.namespace, obj.owner) if obj.owner and obj.owner.controller else None

    def pods_of(self, job: Job) -> list[Pod]:
        return self._owned(Pod, job)

    def jobs_of(self, owner: Object) -> list[Job]:
        """The oldest first."""
        return sorted(self._owned(Job, owner), key=lambda job: (job.created, job.metadata.name))

    def events_about(self, obj: Object) -> Iterator[Event]:
        namespace, uid = obj.metadata.namespace, obj.metadata.uid
        for event in (*self.events.get(name_of(obj), ()), *self.events.get((namespace, uid), ())):
            about = event.about
            if uid and about.uid:
                if about.uid == uid:
                    yield event
            elif about.kind in ("", obj.KIND) and event.last >= obj.created:  # or it is about an earlier namesake
                yield event

    def evidence_about(self, obj: Object) -> LatestEvidence:
        watched = self.watched_evidence.get(obj.key, {})
        return latest_evidence(self.events_about(obj), watched) if self.events else watched

    def _owned(self, type_: type[Typed], owner: Object) -> list[Typed]:
        def by_owner() -> dict[Name, list[Typed]]:
            index = defaultdict(list)
            for obj in self.all(type_).values():
                if obj.owner:
                    index[obj.metadata.namespace, obj.owner.name].append(obj)
            return index

        named = self.derived(("by owner", type_), by_owner).get(name_of(owner), ())
        return [obj for obj in named if _refers_to(obj.controller(type(owner)), owner)]


def latest_evidence(events: Iterable[Event], known: LatestEvidence | None = None) -> LatestEvidence:
    latest: dict[Slot, Evidence] = dict(known or {})
    for event in sorted(events, key=lambda event: event.last):
        if evidence := evidence_in(event):
            keep_latest(latest, evidence)
    return latest


def _refers_to(reference: OwnerReference | None, obj: Object) -> bool:
    if reference is None or reference.name != obj.metadata.name:
        return False
    return reference.uid == obj.metadata.uid or not (reference.uid and obj.metadata.uid)


def _age(obj: Object) -> tuple[object, ...]:
    version = obj.metadata.resource_version  # a decimal number, of any length
    return obj.created, len(version), version

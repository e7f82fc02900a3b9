"""A snapshot: one pod or Job with its owners and evidence. This is the only walk up an owner chain."""

from itertools import takewhile
from types import UnionType
from typing import TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from triage.objects import CronJob, Job, Meta, Object, OwnerReference, Pod
from triage.objects.evidence import LatestEvidence
from triage.objects.job import JobStatus
from triage.objects.pod import PodSpec
from triage.workloads.gangs import Gang, gang_of
from triage.workloads.inventory import ONLY_OWNERS, Inventory, Read
from triage.workloads.job_groups import JobGroup
from triage.workloads.kinds import could_lie_above, is_never_read, type_of
from triage.workloads.operator_jobs import OperatorJob

T = TypeVar("T", bound=Object)

LONGEST_CHAIN = 12


class Snapshot(Struct, frozen=True):
    """The subject is a pod, or a Job that cannot create pods."""

    subject: Pod | Job
    evidence: LatestEvidence = field(default_factory=dict)
    inventory: Inventory = field(default_factory=Inventory)  # all that has been read beside it
    owners: tuple[OwnerReference, ...] = ()  # nearest first; a Job that is the subject is the first
    job: Job | None = None
    cron_job: CronJob | None = None
    group: JobGroup | None = None
    assumed: Object | None = None  # an empty stand-in for the Job, CronJob or group, if that has not been read
    orphaned: bool = False  # its Job, that Job's group, or its operator's job is gone
    unseen: Read | None = None  # the read of the first owner that is not known, if there is one
    why_unseen: str = ""  # empty if nobody has tried to read that owner yet
    operator_job: OperatorJob | None = None  # the nearest owner of an enabled kind; empty if it has not been read
    may_have_operator_job: bool = False  # there could be one above the owners that are known
    why_no_operator_job: str = ""  # why it, or an owner on the way to it, cannot be read

    @property
    def namespace(self) -> str:
        return self.subject.metadata.namespace

    @property
    def namespace_labels(self) -> dict[str, str] | None:
        """None where they cannot be read."""
        namespace = self.inventory.namespaces.get(self.namespace)
        return namespace.metadata.labels if namespace else None

    @property
    def pod(self) -> Pod | None:
        return self.subject if isinstance(self.subject, Pod) else None

    @property
    def pod_metadata(self) -> Meta:
        """The pod's, or that of the pods that the Job would make."""
        return self.subject.metadata if isinstance(self.subject, Pod) else self.subject.template.metadata

    @property
    def pod_spec(self) -> PodSpec:
        return self.subject.spec if isinstance(self.subject, Pod) else self.subject.template.spec

    @property
    def requests(self) -> dict[str, float]:
        return self.pod_spec.requests()

    @property
    def attempt(self) -> int | None:
        """How often the Job's group had restarted when it made the Job."""
        label = self.job.metadata.labels.get(self.group.ATTEMPT_LABEL, "") if self.group and self.job else ""
        return int(label) if label.isdecimal() and len(label) <= 10 else None

    @property
    def read_owners(self) -> list[Object]:
        """The owners of which the state and the annotations count."""
        return [each for each in (self.job, self.cron_job, self.group, self.operator_job) if each]

    @property
    def reads(self) -> tuple[Read, ...]:
        """The next owner to read, if there is one."""
        return (self.unseen,) if self.unseen and not self.why_unseen else ()

    @property
    def template_hash(self) -> str | None:
        """Only a Deployment's pods have this label, so it shows the Deployment even if the ReplicaSet is not read."""
        in_replica_set = any(owner.kind == "ReplicaSet" for owner in self.owners)
        return self.subject.metadata.labels.get("pod-template-hash") if in_replica_set else None

    @property
    def owner_kinds(self) -> frozenset[str]:
        return frozenset([owner.kind for owner in self.owners] + (["Deployment"] if self.template_hash else []))

    def could_have_owner(self, kind: str) -> bool:
        """Whether the kind could be in the part of the owner chain that is not known."""
        return self.unseen is not None and could_lie_above(kind, self.unseen.target)

    @property
    def top_owner(self) -> OwnerReference:
        """The object that people know the workload by, such as a CronJob. Events go there."""
        owners = [owner for owner in self.owners if owner.kind != "Node"]  # a Node owns its mirror pods
        return owners[-1] if owners else self.subject.reference

    @property
    def top_owner_name(self) -> str:
        """As kubectl takes it, such as cronjob/nightly."""
        top, suffix = self.top_owner, self.template_hash
        if top.kind == "ReplicaSet" and suffix and top.name.endswith(f"-{suffix}"):
            return f"deployment/{top.name.removesuffix(f'-{suffix}')}"
        return top.type_and_name

    def workload(self, gang: Gang | None = None) -> str:
        """The key of the subject's workload: the gang that a rule acts on, or else what its user submitted."""
        subject, whole = self.subject, self.operator_job or self.group
        if not (gang or self.owners) and (own := gang_of(subject, None)) and not own.driver:
            gang = own
        owner = whole.reference if whole else self.owners[0] if self.owners else subject.reference
        return subject.key_of(gang.name if gang else owner.id)


def snapshot_of(subject: Pod | Job, inventory: Inventory) -> Snapshot:
    """A plan rests on the state of the Job and of the Job's owner. Of the other owners it needs only the kinds."""
    job, missing = (subject, None) if isinstance(subject, Job) else _controller(subject, Job, inventory)
    parent, missing = _controller(job, CronJob | JobGroup, inventory) if job else (None, missing)
    owners, unseen, why_unseen = _chain(subject, inventory)
    answer = inventory.answer(missing) if missing else ""
    if missing and answer is None:
        unseen, why_unseen = missing, ""
    elif missing and unseen and unseen.target == missing.target:  # it is gone, or is taken to have no owner
        unseen, why_unseen = None, ""
    assumed = _assumed(missing.target, subject, inventory) if missing and answer != "" else None
    orphaned = missing is not None and answer == "" and not missing.target.is_a(CronJob)
    found = _first(Job, job, assumed), _first(CronJob, parent, assumed), _first(JobGroup, parent, assumed)
    evidence = inventory.evidence_about(subject)
    snapshot = Snapshot(subject, evidence, inventory, owners, *found, assumed, orphaned, unseen, why_unseen)
    return _with_operator_job(snapshot) if inventory.workload_kinds.all else snapshot


def whole_reads(snapshot: Snapshot) -> tuple[Read, ...]:
    """For a plan that needs what the store does not keep of the pod and its Job, such as their tolerations."""
    inventory, objects = snapshot.inventory, filter(None, (snapshot.pod, snapshot.job))
    return inventory.unanswered(*(Read.again(each) for each in objects if each.key in inventory.abridged))


def _with_operator_job(snapshot: Snapshot) -> Snapshot:
    subject, inventory, kinds = snapshot.subject, snapshot.inventory, snapshot.inventory.workload_kinds
    controllers = list(takewhile(lambda each: each.controller or each == subject.reference, snapshot.owners))
    if (owner := kinds.nearest(controllers)) is None:
        is_open = snapshot.unseen is not None and controllers[-1:] == [snapshot.unseen.target]
        if is_open and kinds.could_lie_above(controllers):
            return replace(snapshot, may_have_operator_job=True, why_no_operator_job=snapshot.why_unseen)
        return snapshot
    if isinstance(found := inventory.find(snapshot.namespace, owner), OperatorJob):
        return replace(snapshot, operator_job=found)
    read = Read(owner, snapshot.namespace, optional=True)
    answer = inventory.answer(read)
    if answer == "":
        return replace(snapshot, orphaned=True, unseen=None, why_unseen="")
    blank = _first(OperatorJob, _assumed(owner, subject, inventory))
    snapshot = replace(snapshot, operator_job=blank, why_no_operator_job="" if answer == ONLY_OWNERS else answer or "")
    is_next = answer is None and (snapshot.unseen is None or snapshot.unseen.owners_only)
    return replace(snapshot, unseen=read, why_unseen="") if is_next else snapshot


def _chain(subject: Pod | Job, inventory: Inventory) -> tuple[tuple[OwnerReference, ...], Read | None, str]:
    """The owners as far as the inventory has them. If there may be more, also the read that is lacking, and why."""
    namespace, owners = subject.metadata.namespace, [subject.reference] if isinstance(subject, Job) else []
    below: Object | None = subject
    while below and (owner := below.owner) and owner not in owners:
        owners.append(owner)
        if is_never_read(owner):
            break
        read = Read(owner, namespace, owners_only=True)
        if len(owners) == LONGEST_CHAIN:
            return tuple(owners), read, f"the owner chain is longer than {LONGEST_CHAIN - 1}"
        below = inventory.find(namespace, owner, owners_only=True)
        if below is None and (answer := inventory.answer(read)) != "":
            return tuple(owners), read, answer or ""
    return tuple(owners), None, ""


def _controller(obj: Object, types: type | UnionType, inventory: Inventory) -> tuple[Object | None, Read | None]:
    """The object's controller, if that is of one of the types. If the inventory lacks it, the read to make."""
    owner = obj.owner
    if not (owner and owner.controller and issubclass(type_of(owner), types)):
        return None, None
    found = inventory.find(obj.metadata.namespace, owner)
    return found, None if found else Read(owner, obj.metadata.namespace)


def _first(type_: type[T], *objects: Object | None) -> T | None:
    return next((each for each in objects if isinstance(each, type_)), None)


def _assumed(owner: OwnerReference, subject: Object, inventory: Inventory) -> Object:
    blank = inventory.type_of(owner)()
    metadata = replace(blank.metadata, name=owner.name, namespace=subject.metadata.namespace, uid=owner.uid)
    return replace(blank, metadata=metadata, **({"status": JobStatus(subject.created)} if owner.is_a(Job) else {}))

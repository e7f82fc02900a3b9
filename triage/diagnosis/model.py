"""What diagnosis takes, and what it gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import msgspec

from triage.diagnosis.causes import Category
from triage.diagnosis.evidence import Dossier, Evidence
from triage.diagnosis.messages import Finding
from triage.objects import CronJob, Job, JobSet, Meta, OwnerReference, Pod
from triage.text import printable


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A pod, or a Job that cannot create pods, with what is known around it."""

    subject: Pod | Job
    evidence: Dossier = field(default_factory=dict)
    job: Job | None = None  # the subject itself, if that is a Job
    cron_job: CronJob | None = None
    job_set: JobSet | None = None
    ancestors: tuple[OwnerReference, ...] = ()  # owners further up than the objects above name
    sibling_started: bool = False  # known from the other pods, ahead of the Job's own counts
    namespace_labels: Mapping[str, str] | None = None  # None where they cannot be read

    @property
    def namespace(self) -> str:
        return self.subject.metadata.namespace

    @property
    def pod(self) -> Pod | None:
        return self.subject if isinstance(self.subject, Pod) else None

    @property
    def pod_metadata(self) -> Meta:
        """The pod's, or that of the pods that the Job would make."""
        return self.subject.metadata if isinstance(self.subject, Pod) else self.subject.template.metadata

    @property
    def requests(self) -> dict[str, float]:
        return (self.subject.spec if isinstance(self.subject, Pod) else self.subject.template.spec).requests()

    @property
    def owners(self) -> tuple[OwnerReference, ...]:
        """The owner chain, nearest first. A Job that is the subject counts as the owner of the pods it lacks."""
        chain = [self.subject.owner if self.pod else self.subject.reference]
        chain += [owner.owner for owner in (self.job, self.cron_job, self.job_set) if owner]
        return tuple(dict.fromkeys(owner for owner in (*chain, *self.ancestors) if owner))

    @property
    def owner_kinds(self) -> frozenset[str]:
        kinds = {owner.kind for owner in self.owners}
        if "ReplicaSet" in kinds and "pod-template-hash" in self.subject.metadata.labels:
            kinds.add("Deployment")
        return frozenset(kinds)

    @property
    def top_owner(self) -> OwnerReference:
        owners = [owner for owner in self.owners if owner.kind != "Node"]  # a Node owns its mirror pods
        return owners[-1] if owners else self.subject.reference


class Diagnosis(msgspec.Struct, frozen=True, gc=False, kw_only=True):
    category: Category
    cause: str
    container: str | None = None
    reason: str  # Kubernetes' own, as is the message
    message: str
    fix: str
    subject: str = ""  # the Secret, image or other thing at fault
    exit_code: int | None = None  # only where the program itself chose it, or ran out of memory
    restarts: int = 0

    episode: str  # equal for as long as the same fault goes on
    began: datetime  # the best guess at when it did, from clocks that may be skewed
    since: datetime  # what `after` counts from

    retried: bool = False  # Kubernetes tries again, so only a new failure shows that the fault is still there
    by_new_pod: bool = False  # the pod has failed, so the next try is its replacement
    failure: Evidence | None = None  # the latest failed try, unless there has been progress since
    progress: str = ""  # a sign that it is about to clear
    restarted: bool = False  # the container exited a moment ago and runs again
    unsettled: bool = False  # the status of the pod or its Job may be about to tell another story
    auxiliary: bool = False  # of a sidecar or ephemeral container: it counts only for a rule that names it

    @property
    def evidence(self) -> str:
        """Kubernetes' words, fit to show."""
        text = printable(self.message, 400)
        if self.exit_code is None:
            return text or printable(self.reason, 100)
        return f"exit code {self.exit_code}: {text}" if text else f"exit code {self.exit_code}"

    @property
    def default_after(self) -> timedelta:
        at_once = self.category in (Category.CONTAINER, Category.DISRUPTION) or self.cause == "InvalidImageName"
        return timedelta(0) if at_once else timedelta(minutes=5)


def diagnosis_of(found: Finding, reason: str, message: str, began: datetime, **details: object) -> Diagnosis:
    """Build a diagnosis whose episode lasts while the cause, the container and the thing at fault stay the same."""
    diagnosis = Diagnosis(
        category=found.category,
        cause=found.cause,
        reason=reason,
        message=message,
        fix=found.fix,
        subject=found.subject,
        episode=f"{found.cause}/{details.get('container', '')}/{found.subject}",
        began=began,
        since=began,
    )
    return msgspec.structs.replace(diagnosis, **details)

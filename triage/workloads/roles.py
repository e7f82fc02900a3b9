"""A role: the pods of one workload that do the same work, so that one that starts shows that the others could."""

from typing import NamedTuple

from triage.objects import Job, Pod
from triage.workloads.gangs import as_pod, gang_of, is_placeholder
from triage.workloads.job_sets import ROLE_LABELS
from triage.workloads.kinds import always_replaces
from triage.workloads.operator_jobs import WorkloadKinds

# These count even where their kind is not enabled. A head and its workers often share an image.
OPERATORS_ROLE_LABELS = (
    "spark-role",
    "ray.io/node-type",
    "training.kubeflow.org/replica-type",
    "training.kubeflow.org/job-role",
    "volcano.sh/task-spec",
)


class Role(NamedTuple):
    workload: str  # with its namespace
    labels: str = ""  # a label selector that all its pods meet
    images: tuple[str, ...] = ()  # where no label names the role

    def includes(self, subject: Pod | Job) -> bool:
        """True for all pods of the role, and for others of its workload."""
        return _workload_of(subject) == self.workload


def role_of(subject: Pod | Job, kinds: WorkloadKinds) -> Role | None:
    """None for a pod that stands alone or is a service's replica, and where the role is just one Job."""
    workload = _workload_of(subject)
    if workload is None:
        return None
    pod = as_pod(subject)
    labels, owner = pod.metadata.labels, subject.owner
    if isinstance(subject, Job) or subject.controller(Job):
        return Role(workload, ",".join(f"{key}={labels[key]}" for key in ROLE_LABELS if key in labels))
    own = (kind.role_label for kind in kinds.all if owner and (kind.is_kind_of(owner) or kind.passes_through(owner)))
    if key := next((key for key in (*own, *OPERATORS_ROLE_LABELS) if key in labels), None):
        return Role(workload, f"{key}={labels[key]}")
    return Role(workload, images=tuple(each.image for each in pod.spec.containers))


def is_started(pod: Pod) -> bool:
    return pod.status.phase == "Succeeded" or (pod.condition("Ready") is not None and pod.active)


def _workload_of(subject: Pod | Job) -> str | None:
    owner = subject.owner
    if isinstance(subject, Job) or subject.controller(Job):
        labels = as_pod(subject).metadata.labels
        in_job_set = all(key in labels for key in ROLE_LABELS[:2])
        return subject.key_of(f"JobSet/{labels[ROLE_LABELS[0]]}") if in_job_set else None
    if is_placeholder(subject) or (owner and (always_replaces(owner) or owner.kind == "Node")):
        return None
    if owner:
        return subject.key_of(owner.id)
    gang = gang_of(subject, None)
    return subject.key_of(gang.name) if gang else None

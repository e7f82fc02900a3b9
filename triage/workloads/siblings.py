"""Whether other pods in the subject's role have started."""

from collections import defaultdict
from collections.abc import Iterable

from triage.objects import Pod
from triage.workloads.inventory import Inventory, Read
from triage.workloads.job_pods import read_of_pods
from triage.workloads.roles import Role, is_started, role_of
from triage.workloads.snapshot import Snapshot

_COULD_HAVE_STARTED = "status.phase!=Pending,status.phase!=Failed"


def others_started(snapshot: Snapshot) -> bool:
    """Whether another pod of the subject's workload, in the same role, is ready or has succeeded."""
    job, pod, inventory = snapshot.job, snapshot.pod, snapshot.inventory
    if snapshot.subject.key in inventory.with_others_started:
        return True
    if job:
        itself = 1 if pod and pod.condition("Ready") else 0
        if job.succeeded > 0 or job.status.ready > itself:
            return True
        key = ("started", job.key, job.metadata.name)
        if _has_other(inventory.derived(key, lambda: [*filter(is_started, inventory.pods_of(job))]), pod):
            return True
    role = _role(snapshot)
    return role is not None and _has_other(inventory.derived("started", lambda: _by_role(inventory))[role], pod)


def sibling_reads(snapshot: Snapshot) -> tuple[Read, ...]:
    """What must be read before `others_started` can be trusted. A plain Job of one pod needs nothing."""
    job = snapshot.job
    if not (read := read_of_role(snapshot)):
        if job is None or max(job.spec.parallelism, job.spec.completions or 1, job.status.active) < 2:
            return ()
        read = read_of_pods(job)
    return () if others_started(snapshot) else snapshot.inventory.unanswered(read._replace(fields=_COULD_HAVE_STARTED))


def read_of_role(snapshot: Snapshot) -> Read | None:
    role = _role(snapshot)
    return Read.of(Pod, snapshot.namespace, labels=role.labels, keep=role) if role else None


def _role(snapshot: Snapshot) -> Role | None:
    return role_of(snapshot.subject, snapshot.inventory.workload_kinds)


def _has_other(started: Iterable[Pod], pod: Pod | None) -> bool:
    return any(pod is None or each.metadata.name != pod.metadata.name for each in started)


def _by_role(inventory: Inventory) -> dict[Role | None, list[Pod]]:
    found = defaultdict(list)
    for pod in filter(is_started, inventory.all(Pod).values()):
        found[role_of(pod, inventory.workload_kinds)].append(pod)
    return found

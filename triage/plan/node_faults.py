"""Which faults can be the node's, and when a pod has got past one."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from triage.diagnosis.causes import Category
from triage.diagnosis.inference import START_ERRORS
from triage.diagnosis.model import Diagnosis
from triage.objects.node import Suspicion
from triage.plan.verdict import verified_verdict
from triage.workloads import Snapshot

# With these reasons the runtime failed, whatever its words. An unknown error of a pull may still be a mistyped name.
_RUNTIME_ERRORS = frozenset({"CreateContainerError", "RunContainerError", "ImageInspectError", *START_ERRORS})
# A sound node refuses a pod that asks for a feature which the node was never meant to have.
_UNSUPPORTED = ("AppArmor", "SysctlForbidden", "SMTAlignmentError", "PodOS", "PodFeature", "PodLevel", "Supplemental")


class Failure(NamedTuple):
    """That a pod could not start on a node, or was refused by it."""

    node: str
    namespace: str
    workload: str
    cause: str
    arrived: datetime  # when the pod came to the node
    onset: datetime


def can_be_nodes_fault(category: str, cause: str, reason: str) -> bool:
    """For a pod that has a node."""
    if cause == "NodeRejected":
        return not reason.startswith(_UNSUPPORTED)
    return category == Category.INFRASTRUCTURE or (category == Category.UNKNOWN and reason in _RUNTIME_ERRORS)


def failure_in(snapshot: Snapshot, diagnoses: Sequence[Diagnosis]) -> Failure | None:
    """From the first of the pod's faults that can be its node's."""
    pod = snapshot.pod
    if pod is None or not pod.spec.node_name:
        return None
    for each in diagnoses:
        if not each.auxiliary and can_be_nodes_fault(each.category, each.cause, each.reason):
            # The node's clock may be skewed, so its times are bounded by the API server's and the controller's.
            arrived = max(pod.created, min(pod.status.start_time or pod.created, each.since))
            onset = max(arrived, min(each.began, each.since))
            return Failure(pod.spec.node_name, snapshot.namespace, snapshot.workload(), each.cause, arrived, onset)
    return None


def has_got_past(snapshot: Snapshot, diagnoses: Sequence[Diagnosis]) -> bool:
    """For a pod whose failure no longer shows. One that is being stopped has only lost its diagnosis."""
    pod, job = snapshot.subject, snapshot.job
    if any(each.exit_code for each in diagnoses) or (snapshot.pod and snapshot.pod.status.phase == "Succeeded"):
        return True
    is_stopped = job is not None and (job.suspended or job.decided or verified_verdict(job) is not None)
    is_evicted = pod.condition("DisruptionTarget") is not None
    return not (pod.finished or pod.deleting or verified_verdict(pod) or is_stopped or is_evicted)


def suspicion_behind(snapshot: Snapshot, diagnosis: Diagnosis) -> Suspicion | None:
    """That of the pod's node, if the node is suspect and the fault can be its own."""
    suspicion = snapshot.inventory.suspect_nodes.get(snapshot.pod.spec.node_name) if snapshot.pod else None
    return (
        suspicion if suspicion and can_be_nodes_fault(diagnosis.category, diagnosis.cause, diagnosis.reason) else None
    )

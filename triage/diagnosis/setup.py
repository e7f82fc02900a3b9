"""Faults that only events show: the kubelet cannot set up the pod's volumes or its sandbox."""

from datetime import timedelta

from triage.diagnosis.containers import ON_ITS_WAY
from triage.diagnosis.messages import Names, Stage, classify
from triage.diagnosis.model import Diagnosis, diagnosis_of
from triage.objects import Pod
from triage.objects.evidence import LatestEvidence, Topic

# The kubelet tries each volume at least every 122 s. One that has been silent for longer while another went on
# failing has been mounted, or its events are throttled. Either way it is no evidence.
_MOUNT_RETRY = timedelta(seconds=150)


def diagnose_setup(pod: Pod, evidence: LatestEvidence) -> list[Diagnosis]:
    if not _before_containers(pod, evidence):
        return []
    names = Names(pod.metadata.namespace)
    sandbox = evidence.get((Topic.SANDBOX, ""))
    # The kubelet makes the sandbox only once every volume is mounted.
    if not (sandbox and sandbox.reason == "FailedCreatePodSandBox") and (volumes := _volumes(evidence, names)):
        return volumes
    if sandbox is None:
        return []
    found = classify(Stage.SANDBOX, sandbox.reason, sandbox.message, names)
    return [diagnosis_of(found, sandbox.reason, sandbox.message, sandbox.first, retried=True, failure=sandbox)]


def _before_containers(pod: Pod, evidence: LatestEvidence) -> bool:
    """During a slow pull the status looks just as it did before the mount, and only the Pulling event tells."""
    if pod.status.phase != "Pending" or pod.has_started or pod.condition("PodReadyToStartContainers"):
        return False
    if any(status.state.waiting and status.state.waiting.reason not in ON_ITS_WAY for status in pod.statuses):
        return False
    reached = (Topic.CONTAINER_PROGRESS, Topic.CONTAINER_FAILED, Topic.PULL_FAILED)
    return not any(topic in reached for topic, _ in evidence)


def _volumes(evidence: LatestEvidence, names: Names) -> list[Diagnosis]:
    """Return one diagnosis for each cause, from the volume that failed last.

    The volumes of one category share an episode: all are tried from the start, and once events are throttled it is
    chance which of them reports.
    """
    latest_first = sorted(evidence.values(), key=lambda each: (each.last, each.about), reverse=True)
    failures = [each for each in latest_first if each.topic is Topic.VOLUME and each.reason != "SuccessfulAttachVolume"]
    classified = [(classify(Stage.VOLUME, each.reason, each.message, names), each) for each in failures]
    classified = [(found, each) for found, each in classified if not found.vague] or classified
    by_cause: dict[str, Diagnosis] = {}
    for found, each in classified:
        if found.cause not in by_cause and classified[0][1].last - each.last <= _MOUNT_RETRY:
            by_cause[found.cause] = diagnosis_of(
                found, each.reason, each.message, each.first, retried=True, failure=each, episode=found.category.value
            )
    return list(by_cause.values())

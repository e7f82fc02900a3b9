"""What Kueue writes on the workloads that it admits, and what it needs from us."""

from triage.objects import Event, Pod

STOPPED_REASON = "Stopped"  # of its Event on a workload that it has suspended
_GROUP_NAME = "kueue.x-k8s.io/pod-group-name"
_RETRIABLE = "kueue.x-k8s.io/retriable-in-group"
# With any other message, a person or a limit has taken the workload out of the queue.
_REQUEUED = ("Exceeded the PodsReady timeout", "Preempted to accommodate")


def pod_group_of(pod: Pod) -> str | None:
    return pod.metadata.annotations.get(_GROUP_NAME) or pod.metadata.labels.get(_GROUP_NAME)


def annotations_to_release_quota(pod: Pod) -> dict[str, str]:
    """Without this, Kueue keeps a pod group's quota for a failed pod's replacement. A service's group never ends."""
    annotations = pod.metadata.annotations
    is_needed = pod_group_of(pod) and annotations.get("kueue.x-k8s.io/pod-group-serving") != "true"
    return {_RETRIABLE: "false"} if is_needed and annotations.get(_RETRIABLE) != "false" else {}


def is_requeue(stopped: Event) -> bool:
    """Whether the queue will start the workload again by itself."""
    return stopped.text.startswith(_REQUEUED)

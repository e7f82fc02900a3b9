"""Infers failed tries from other signs, because the kubelet throttles the events that would report them."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from triage.objects import ContainerStatus, Pod
from triage.objects.evidence import Evidence, Topic

START_ERRORS = ("StartError", "ContainerCannotRun")
_PULL_ERRORS = ("ErrImagePull", "RegistryUnavailable")

# The kubelet publishes a failure, or tries again, at its next sync of the pod, which is about 14 s later.
_SYNC_WITHIN = timedelta(seconds=30)
# A try that succeeds shows in the status within a second or two, and the next is at least 10 s away.
_OUTCOME_WITHIN = timedelta(seconds=8)
# A container that waits for one of these reasons takes up none of a sync's time.
_PASSED_OVER = ("ImagePullBackOff", "CrashLoopBackOff", "PodInitializing", "InvalidImageName", "ErrImageNeverPull")


def evidence_in_update(before: Pod | None, after: Pod, now: datetime, *, watched: bool) -> Iterator[Evidence]:
    """Yield the failures that a change of a pod's status shows."""
    earlier = {status.name: status for status in before.statuses} if before else {}
    for status in after.statuses:
        was, waiting = earlier.get(status.name), status.state.waiting
        if waiting and waiting.reason in _PULL_ERRORS and (not was or was.state != status.state):
            # The status has no timestamp, so only a change from the back-off that we watched counts as a new try.
            flipped = watched and was and was.state.waiting and was.state.waiting.reason == "ImagePullBackOff"
            seen = now if flipped and not _may_be_delayed(status.name, earlier, after) else None
            at = now - _SYNC_WITHIN
            yield Evidence(Topic.PULL_STATUS, status.name, waiting.reason, waiting.message, at, at, 1, seen, True)
        ended = status.state.terminated or status.last_state.terminated
        is_news = watched and was and ended not in (was.state.terminated, was.last_state.terminated)
        if is_news and ended and ended.reason in START_ERRORS and (failed := ended.finished_at):
            yield Evidence(Topic.CONTAINER_FAILED, status.name, ended.reason, ended.message, failed, failed, 1, now)


def failure_before(new_try: Evidence | None) -> Evidence | None:
    """Infer that a container's config failed again from the image event that begins the kubelet's next try.

    A throttled kubelet sends one event in five minutes, and that may always be the image event. We know of the
    failure once the new try has had time to show in the status, and has not.
    """
    if new_try is None or new_try.seen is None or new_try.reason not in ("Pulling", "Pulled"):
        return None
    at, seen = min(new_try.last, new_try.seen) - _SYNC_WITHIN, new_try.seen + _OUTCOME_WITHIN
    return Evidence(Topic.CONTAINER_FAILED, new_try.about, new_try.reason, "", at, at, 1, seen, True)


def _may_be_delayed(name: str, earlier: dict[str, ContainerStatus], pod: Pod) -> bool:
    """The kubelet publishes the status after it has synced every container, so a later one's slow pull delays it."""
    order = [container.name for container in pod.spec.init_containers + pod.spec.containers]
    later = order[order.index(name) + 1 :] if name in order else order
    for status in (each for each in pod.statuses if each.name in later):
        was, waiting = earlier.get(status.name), status.state.waiting
        if not was or was.state != status.state or (waiting and waiting.reason not in _PASSED_OVER):
            return True
    return False

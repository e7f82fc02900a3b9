"""Failed tries that no event reports, because the kubelet's events are throttled, but that other signs give away."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from triage.objects import ContainerStatus, Pod
from triage.objects.evidence import Evidence, Topic

START_ERRORS = ("StartError", "ContainerCannotRun")

# The kubelet publishes a failure, or tries again, at its next sync of the pod, which is about 14 s later.
_SYNC_WITHIN = timedelta(seconds=30)
# A try that succeeds shows in the status within a second or two, and the next is at least 10 s away.
_OUTCOME_WITHIN = timedelta(seconds=8)
# States in which a container takes up none of a sync's time.
_PASSED_OVER = ("ImagePullBackOff", "CrashLoopBackOff", "PodInitializing", "InvalidImageName", "ErrImageNeverPull")


def evidence_in_update(before: Pod | None, after: Pod, now: datetime, *, watched: bool) -> Iterator[Evidence]:
    """The failures that a change of a pod's status shows."""
    earlier = {status.name: status for status in before.statuses} if before else {}
    for status in after.statuses:
        was, waiting = earlier.get(status.name), status.state.waiting
        if (
            waiting
            and waiting.reason in ("ErrImagePull", "RegistryUnavailable")
            and (not was or was.state != status.state)
        ):
            # Only a watched flip from the back-off is a new try. It has no timestamp.
            flipped = watched and was and was.state.waiting and was.state.waiting.reason == "ImagePullBackOff"
            seen = now if flipped and not _may_be_delayed(status.name, earlier, after) else None
            at = now - _SYNC_WITHIN
            yield Evidence(Topic.PULL_STATUS, status.name, waiting.reason, waiting.message, at, at, 1, seen, True)
        ended = status.state.terminated or status.last_state.terminated
        is_news = watched and was and ended not in (was.state.terminated, was.last_state.terminated)
        if is_news and ended and ended.reason in START_ERRORS and (failed := ended.finished_at):
            yield Evidence(Topic.CONTAINER_FAILED, status.name, ended.reason, ended.message, failed, failed, 1, now)


def failure_before(new_try: Evidence | None) -> Evidence | None:
    """For a container whose config is at fault: each try begins with the image, and only follows one that failed.

    The one event in five minutes can always go to that first step. We know of the failure once the new try has had
    time to show in the status, and has not.
    """
    if new_try is None or new_try.seen is None or new_try.reason not in ("Pulling", "Pulled"):
        return None
    at, seen = min(new_try.last, new_try.seen) - _SYNC_WITHIN, new_try.seen + _OUTCOME_WITHIN
    return Evidence(Topic.CONTAINER_FAILED, new_try.about, new_try.reason, "", at, at, 1, seen, True)


def _may_be_delayed(name: str, earlier: dict[str, ContainerStatus], pod: Pod) -> bool:
    """A sync takes the containers in order and publishes at its end, so a later one's slow pull holds the news back."""
    order = [container.name for container in pod.spec.init_containers + pod.spec.containers]
    later = order[order.index(name) + 1 :] if name in order else order
    for status in pod.statuses:
        was, waiting = earlier.get(status.name), status.state.waiting
        if status.name in later and (
            not was or was.state != status.state or (waiting and waiting.reason not in _PASSED_OVER)
        ):
            return True
    return False

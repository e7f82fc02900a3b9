"""Infers failed tries from other signs, because the kubelet throttles the events that would report them.

In each sync of a pod the kubelet first publishes its status, which shows how the sync before went. It then tries the
waiting containers one after another. A pull or a postStart hook can hold a sync up for any length of time, and all
that while the status shows faults that may be over.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from triage.objects import Container, ContainerStatus, Job, Pod
from triage.objects.evidence import Evidence, Topic

START_ERRORS = ("StartError", "ContainerCannotRun")
CONFIG_ERROR = "CreateContainerConfigError"
_PULL_ERRORS = ("ErrImagePull", "RegistryUnavailable")
_PULL_STATES = (*_PULL_ERRORS, "ImagePullBackOff")
# A container that waits for one of these reasons took up none of the last sync's time.
_PASSED_OVER = ("ImagePullBackOff", "CrashLoopBackOff", "PodInitializing", "InvalidImageName", "ErrImageNeverPull")

# A sync that fails is followed by the next about 14 s later. Beside a crash loop, newer kubelets can wait 90 s.
_SYNC_WITHIN, _SYNC_IN_CRASH_LOOP_WITHIN = timedelta(seconds=30), timedelta(seconds=105)
# A try that succeeds shows in the status within a second or two, and the next is at least 10 s away.
OUTCOME_WITHIN = timedelta(seconds=8)


def evidence_in_update(before: Pod | None, after: Pod, now: datetime, *, watched: bool) -> Iterator[Evidence]:
    """Yield the failures that a change of a pod's status shows."""
    if watched and after.status.phase == "Failed" and not (before and before.finished):
        yield Evidence(Topic.POD_FAILED, "", "", "", now, min(after.last_change, now), 1, now, True)
    earlier = {status.name: status for status in before.statuses} if before else {}
    # The status has no timestamp. Only a change between a pull and its back-off, if we watched it, dates a sync.
    flipped = [
        status.name
        for status in after.statuses
        if watched and (was := _reason(earlier.get(status.name))) in _PULL_STATES
        if _reason(status) in _PULL_STATES and (was == "ImagePullBackOff") != (_reason(status) == "ImagePullBackOff")
    ]
    for status in after.statuses:
        was_status, waiting = earlier.get(status.name), status.state.waiting
        is_fresh = bool(flipped) and not _was_held_back(status.name, earlier, after)
        if waiting and waiting.reason in _PULL_ERRORS and (not was_status or was_status.state != status.state):
            at, seen = now - _sync_within(after), now if is_fresh and status.name in flipped else None
            yield Evidence(Topic.PULL_STATUS, status.name, waiting.reason, waiting.message, at, at, 1, seen, True)
        elif waiting and waiting.reason == CONFIG_ERROR and is_fresh:
            at, seen = now - _sync_within(after), now + OUTCOME_WITHIN
            yield Evidence(Topic.CONFIG_STATUS, status.name, waiting.reason, waiting.message, at, at, 1, seen, True)
        if watched and status.state.terminated and not (after.deleting or after.controller(Job)):
            yield Evidence(Topic.EXITED, status.name, "", "", after.created, after.created, 1, now, True)
        ended = status.state.terminated or status.last_state.terminated
        is_news = (
            watched and was_status and ended not in (was_status.state.terminated, was_status.last_state.terminated)
        )
        if is_news and ended and ended.reason in START_ERRORS and (failed := ended.finished_at):
            yield Evidence(Topic.CONTAINER_FAILED, status.name, ended.reason, ended.message, failed, failed, 1, now)


def unreported_failure(sign: Evidence | None, reported: Evidence | None, pod: Pod) -> Evidence | None:
    """Infer that a container failed again, from an event that shows the kubelet about to try it with no pull.

    A throttled kubelet sends one event in five minutes, and that may always be this one. We know of the failure once
    the new try has had time to show in the status, and has not. That needs a sync that nothing can hold up.
    """
    if sign is None or sign.seen is None:
        return None
    if reported and sign.last - reported.last <= _sync_within(pod):  # this try's failure would be reported too
        return None
    statuses = {status.name: status for status in pod.statuses}
    if any(_could_take_long(each, statuses.get(each.name)) for each in _containers_from(sign.about, pod)):
        return None
    at, seen = min(sign.last, sign.seen), sign.seen + OUTCOME_WITHIN
    return Evidence(Topic.CONTAINER_FAILED, sign.about, sign.reason, "", at, at, 1, seen, True)


def _could_take_long(container: Container, status: ContainerStatus | None) -> bool:
    """Whether the container could hold up the sync that is under way."""
    reason = _reason(status)
    if (status and status.state.running) or reason in ("PodInitializing", "InvalidImageName"):
        return False
    has_image = bool(status and status.has_started) or reason in (CONFIG_ERROR, "ErrImageNeverPull")
    pulls = container.image_pull_policy == "Always" or not has_image or reason in _PULL_STATES
    return pulls or container.lifecycle.post_start is not None


def _was_held_back(name: str, earlier: dict[str, ContainerStatus], pod: Pod) -> bool:
    """Whether a later container could have held up the last sync, so that this one's result is older than it looks."""
    statuses = {status.name: status for status in pod.statuses}
    for container in _containers_from(name, pod):
        status, was = statuses.get(container.name), earlier.get(container.name)
        reason = _reason(status)
        if status is None or container.name == name or reason in _PASSED_OVER:
            continue
        if reason == CONFIG_ERROR:
            if container.image_pull_policy == "Always" or _reason(was) != reason:
                return True
        elif reason is not None or was is None or was.state != status.state:
            return True
    return False


def _containers_from(name: str, pod: Pod) -> tuple[Container, ...]:
    """The named container and those that a sync tries after it. All of them, for any other name."""
    order = pod.spec.init_containers + pod.spec.containers
    return order[next((index for index, each in enumerate(order) if each.name == name), 0) :]


def _reason(status: ContainerStatus | None) -> str | None:
    return status.state.waiting.reason if status and status.state.waiting else None


def _sync_within(pod: Pod) -> timedelta:
    return _SYNC_IN_CRASH_LOOP_WITHIN if "CrashLoopBackOff" in map(_reason, pod.statuses) else _SYNC_WITHIN

"""Which of a Job's other pods are at work, and which have the fault of the pod that is to be retried."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple

from triage.diagnosis.causes import Category
from triage.diagnosis.diagnose import diagnose
from triage.diagnosis.episodes import DIAGNOSED
from triage.diagnosis.model import Diagnosis
from triage.objects import Job, Pod
from triage.plan.interruptions import was_retried
from triage.workloads import Snapshot

# The pods of one Job that fail this close together have failed for one fault, as the ranks of a training run do.
TOGETHER = timedelta(seconds=30)


_Matches = Callable[[Diagnosis], bool]


class Siblings(NamedTuple):
    at_work: bool
    failed: list[Pod]  # with the pod, or earlier on its node and in the same way; no retry has answered them
    nodes: tuple[str, ...]  # that are to blame, the likeliest first


def siblings_of(
    pod: Pod, diagnosis: Diagnosis, job: Job, others: list[Pod], matches: _Matches, now: datetime
) -> Siblings:
    """`matches` says whether the rule that asks for the retry would match a sibling's fault too."""
    node = pod.spec.node_name
    lost = [each for each in others if _is_lost(each) and not was_retried(each, job)] if not pod.active else []
    together = [each for each in lost if each.last_change >= pod.last_change - TOGETHER]
    earlier = (each for each in lost if each.last_change < pod.last_change - TOGETHER)
    repeats = [each for each in earlier if each.spec.node_name == node and _failure(each) == _failure(pod)]
    alike, at_work = [], False
    for each in others:
        if each.active and _has_fault(each, diagnosis, matches, now):
            alike.append(each)
        else:
            at_work |= each.active and each.has_started
    at_fault = [pod, *(each for each in together if _has_fault(each, diagnosis, matches, now)), *alike]
    if diagnosis.category is Category.CONTAINER:  # the other ranks exit because the first one has
        first = min(map(_exit_time, at_fault))
        at_fault = [each for each in at_fault if _exit_time(each) == first]
    nodes = dict.fromkeys(each.spec.node_name for each in at_fault if each.spec.node_name)
    return Siblings(at_work, together + repeats, tuple(nodes))


def _is_lost(pod: Pod) -> bool:
    """Whether the Job counts it as failed, or will once it has stopped."""
    is_evicted = pod.deleting and not pod.finished and pod.condition("DisruptionTarget") is not None
    return is_evicted or pod.status.phase == "Failed"


def _has_fault(pod: Pod, diagnosis: Diagnosis, matches: _Matches, now: datetime) -> bool:
    """A stalled pod may yet be doing its work. The other pods' Events are not read, so their condition stands in."""
    if diagnosis.category is Category.STALLED:
        return False
    if pod.active and not pod.has_started:
        return (written := pod.condition(DIAGNOSED)) is not None and written.reason == diagnosis.cause
    present = (
        each for each in diagnose(Snapshot(pod, {}), now) if not each.restarted or now - _exit_time(pod) <= TOGETHER
    )
    return any(
        (each.cause, each.container) == (diagnosis.cause, diagnosis.container) and matches(each) for each in present
    )


def _failure(pod: Pod) -> tuple[object, ...]:
    return pod.status.reason, *(each.state.terminated and each.state.terminated.exit_code for each in pod.statuses)


def _exit_time(pod: Pod) -> datetime:
    exits = (each.state.terminated or each.last_state.terminated for each in pod.statuses)
    return min(
        (each.finished_at for each in exits if each and each.exit_code and each.finished_at), default=pod.last_change
    )

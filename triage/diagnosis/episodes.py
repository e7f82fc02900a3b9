"""The clocks that `after` counts on, and the Diagnosed condition that carries one across a restart.

A clock starts when the controller first sees the fault, by the controller's own time. No node's clock is trusted
with it, and when in doubt it starts again.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from triage.diagnosis.causes import Category
from triage.diagnosis.containers import STEADY_AFTER
from triage.diagnosis.inference import START_ERRORS
from triage.diagnosis.model import Diagnosis
from triage.objects import EPOCH, Condition, Job, Pod, Terminated
from triage.objects.times import timestamp
from triage.text import printable, sentence
from triage.workloads import Snapshot, replaced_within

DIAGNOSED = "podtriage.io/Diagnosed"

# A Job's pod that ran this long had recovered, as the kubelet also judges when it resets a container's back-off.
RAN_WELL = timedelta(minutes=10)
# The Job controller makes a resumed Job's pods before it says that the Job is resumed.
_RESUME_TAKES = timedelta(seconds=5)
# The condition has one time of its own, so the clock of `canEverFit` is kept in its message.
_FIT_CLOCK = re.compile(r" \(canEverFit: (true|false) since (2\d{3}-\d\d-\d\dT\d\d:\d\d:\d\dZ)\)")
# The fix for these changes with the nodes, the claims and the Events, while the wait goes on.
_FIX_VARIES = ("Unschedulable", "Queued")


class JobClock(NamedTuple):
    """An episode that passes from a failed pod to its replacement."""

    since: datetime
    failed_at: datetime  # when its latest pod failed


class GivenWarning(NamedTuple):
    """That a rule has warned of an ending."""

    cause: str
    action: str
    rule: str
    mandatory: bool
    given_at: datetime
    not_before: datetime


class Obstacle(NamedTuple):
    """Why a Retry or a Suspend cannot be done."""

    why: str
    lacks_right: bool = False  # the rule then reports, since a missing right must not let a later rule end the workload
    denied: bool = False  # the cluster has refused the write, which no read can show


@dataclass(frozen=True, slots=True)
class Clocks:
    """What a controller remembers of one pod or Job. `explain` has none, and estimates instead."""

    started: datetime  # when the controller started
    own: Mapping[str, datetime] | None = None  # when each open episode began, and None on first sight
    of_job: Mapping[str, JobClock] = field(default_factory=dict)  # by episode
    resumed_at: datetime = EPOCH  # when the controller last saw the Job suspended or resumed
    held_at: datetime = EPOCH  # when an ending was last held
    first_seen: datetime | None = None  # when the controller began to track it
    # By the name of each recent ending: when it began, and the key of what it ended first.
    first_endings: Mapping[str, tuple[datetime, str]] = field(default_factory=dict)
    # When an episode of the subject began, if it goes on from before its queue stopped the workload.
    carried: Callable[[Snapshot, str, datetime], datetime | None] = lambda *_: None
    warnings: tuple[GivenWarning, ...] = ()  # also those that no condition could be written for
    # The warnings of an episode that goes on from before a requeue, and those that a workload's owner has been given.
    carried_warnings: Callable[[Snapshot, str], Iterable[GivenWarning]] = lambda *_: ()
    promised: Callable[[str], Iterable[GivenWarning]] = lambda _: ()
    known_obstacle: Callable[[Snapshot, str], Obstacle | None] = lambda *_: None  # by a rule's id


def with_clocks(
    diagnoses: Sequence[Diagnosis], snapshot: Snapshot, clocks: Clocks | None, now: datetime
) -> list[Diagnosis]:
    """Set each diagnosis' `since`. No clock that ran before the Job was resumed counts, unless a queue resumed it."""
    subject = snapshot.subject
    resumed = max((snapshot.job and snapshot.job.resumed_at) or EPOCH, clocks.resumed_at if clocks else EPOCH)
    # The clock of a pod that was made for this run is older than the run only if it was carried over.
    is_new = snapshot.pod is not None and subject.created >= resumed - _RESUME_TAKES and not subject.finished
    earliest = EPOCH if is_new else resumed

    def since(diagnosis: Diagnosis) -> datetime:
        stored = stored_clock(diagnosis, subject) if clocks is None or clocks.own is None else None
        stored = stored if stored and stored >= earliest else None
        if clocks is None:
            return stored or min(max(diagnosis.began, subject.created, resumed), now)
        # The condition's time was cut to whole seconds, so the episode began up to a second later.
        own = stored + timedelta(seconds=1) if stored else (clocks.own or {}).get(diagnosis.episode)
        of_job = _job_clock(diagnosis, snapshot, clocks) if diagnosis.by_new_pod else None
        carried = None if subject.finished else clocks.carried(snapshot, diagnosis.episode, now)
        floors = (of_job, resumed), (own, earliest), (carried, EPOCH), (now, EPOCH)
        return min(time for time, floor in floors if time and time >= floor)

    timed = [replace(each, since=since(each)) for each in diagnoses]
    return [each if each.can_ever_fit is None else _with_fit_clock(each, snapshot, clocks, now) for each in timed]


def _with_fit_clock(diagnosis: Diagnosis, snapshot: Snapshot, clocks: Clocks | None, now: datetime) -> Diagnosis:
    """The time for which a pod waited before `canEverFit` got its value does not count for a rule on that value."""
    condition = snapshot.subject.condition(DIAGNOSED)
    stored = _stored_fit_clock(condition, diagnosis) if condition else None
    if clocks is None:
        began = stored or (now if condition else diagnosis.fit_since or diagnosis.since)
    else:
        own = stored and stored + timedelta(seconds=1) if clocks.own is None else clocks.own.get(diagnosis.fit_episode)
        began = min(own or now, clocks.carried(snapshot, diagnosis.fit_episode, now) or now)
    return replace(diagnosis, fit_since=max(diagnosis.since, min(began, now)))


def _stored_fit_clock(condition: Condition, diagnosis: Diagnosis) -> datetime | None:
    found = _FIT_CLOCK.search(condition.message)
    with suppress(ValueError):
        if found and (found[1] == "true") is diagnosis.can_ever_fit:
            return datetime.fromisoformat(found[2])
    return None


def _job_clock(diagnosis: Diagnosis, snapshot: Snapshot, clocks: Clocks) -> datetime | None:
    """When the fault began in the pods that this one replaces.

    A finished pod is never edited, so a controller that has just started takes the time from the failed pods.
    """
    pod, job, clock = snapshot.pod, snapshot.job, clocks.of_job.get(diagnosis.episode)
    if pod is None or job is None:
        return None
    if clock and not ran_well(pod):
        latest = clock.failed_at + replaced_within(job, clock.failed_at - clock.since)
        if clock.since - timedelta(seconds=1) <= pod.created <= latest:
            return clock.since
    failed_at = max(pod.last_change, pod.created) + timedelta(seconds=1)
    may_have_recovered = job.succeeded and not job.status.completed_indexes
    return failed_at if clocks.own is None and failed_at <= clocks.started and not may_have_recovered else None


def ran_well(pod: Pod) -> bool:
    """Whether the pod ran for so long before its exit that the exit begins a new episode."""
    return any(_ran_for(each.state.terminated, RAN_WELL) for each in pod.statuses)


def _ran_for(ended: Terminated | None, time: timedelta) -> bool:
    if ended is None or ended.reason in START_ERRORS or not (ended.started_at and ended.finished_at):
        return False
    return ended.finished_at - ended.started_at >= time


def diagnosed_condition(diagnosis: Diagnosis) -> Condition:
    fit = ""
    if diagnosis.fit_since:
        fit = f" (canEverFit: {str(diagnosis.can_ever_fit).lower()} since {timestamp(diagnosis.fit_since)})"
    message = f"{_prefix(diagnosis)}{sentence(diagnosis.evidence)}{fit} {diagnosis.fix}"
    return Condition(DIAGNOSED, "True", diagnosis.cause, message, diagnosis.since.replace(microsecond=0))


def recovered_condition(now: datetime) -> Condition:
    return Condition(DIAGNOSED, "False", "Recovered", "The fault has cleared.", now.replace(microsecond=0))


def describes(condition: Condition, diagnosis: Diagnosis) -> bool:
    """Whether the condition is about this fault. The evidence may differ between tries; the fix names the thing."""
    return (
        condition.reason == diagnosis.cause
        and condition.message.startswith(_prefix(diagnosis))
        and condition.message.endswith(diagnosis.fix)
        and _has_fit_clock(condition, diagnosis)
    )


def _has_fit_clock(condition: Condition, diagnosis: Diagnosis) -> bool:
    """A clock that has stopped or started again must not be found running by the next controller."""
    if diagnosis.fit_since is None:
        return diagnosis.cause != "Unschedulable" or not _FIT_CLOCK.search(condition.message)
    stored = _stored_fit_clock(condition, diagnosis)
    return stored is not None and diagnosis.fit_since - stored <= timedelta(seconds=5)


def _prefix(diagnosis: Diagnosis) -> str:
    return f"container {printable(diagnosis.container, 63)}: " if diagnosis.container else ""


def stored_clock(diagnosis: Diagnosis, subject: Pod | Job) -> datetime | None:
    """When the Diagnosed condition says that this fault began, if it may still be believed."""
    condition = subject.condition(DIAGNOSED)
    if not (condition and condition.last_transition_time):
        return None
    if not (condition.reason == diagnosis.cause in _FIX_VARIES or describes(condition, diagnosis)):
        return None
    stored = condition.last_transition_time
    return None if _recovered_since(stored, diagnosis, subject) else stored


def _recovered_since(stored: datetime, diagnosis: Diagnosis, subject: Pod | Job) -> bool:
    """Whether the fault may have cleared and come back while no controller was watching."""
    if isinstance(subject, Job):
        resumed = subject.status.start_time is not None and subject.status.start_time > stored
        return resumed or subject.succeeded + subject.failed + subject.status.active > 0
    if diagnosis.category is Category.STALLED and diagnosis.began > stored + timedelta(seconds=5):
        return True  # The objects date the stall later than the condition does, so it is another one.
    for status in subject.statuses:
        ran = status.state.terminated or status.last_state.terminated
        if status.name != diagnosis.container or not (ran and ran.started_at and ran.finished_at):
            continue
        if ran.finished_at > stored and ran.reason not in START_ERRORS:
            return diagnosis.exit_code is None or _ran_for(ran, STEADY_AFTER)
    return False

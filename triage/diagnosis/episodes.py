"""The clocks that `after` counts on, and the Diagnosed condition that carries one across a restart.

A clock starts when the controller first sees the fault, by the controller's own time. No node's clock is trusted
with it, and when in doubt it starts again.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from triage.diagnosis.containers import STEADY_AFTER
from triage.diagnosis.inference import START_ERRORS
from triage.diagnosis.model import Diagnosis
from triage.objects import Condition, Job, Pod
from triage.text import printable, sentence

DIAGNOSED = "podtriage.io/Diagnosed"


def with_clocks(
    diagnoses: Sequence[Diagnosis], subject: Pod | Job, clocks: Mapping[str, datetime] | None, now: datetime
) -> list[Diagnosis]:
    """Set `since` as the controller does. `clocks` holds the open episodes, and is None on first sight."""
    if clocks is None:
        # The condition's time was cut to whole seconds, so the episode began up to a second later.
        clocks = {
            each.episode: min(stored + timedelta(seconds=1), now)
            for each in diagnoses
            if (stored := _stored_clock(each, subject))
        }
    return [replace(each, since=clocks.get(each.episode, now)) for each in diagnoses]


def with_stored_clocks(diagnoses: Sequence[Diagnosis], subject: Pod | Job, now: datetime) -> list[Diagnosis]:
    """Set `since` as an onlooker can: the controller's clock where it is on the object, or else the best guess."""
    return [
        replace(each, since=_stored_clock(each, subject) or min(max(each.began, subject.created), now))
        for each in diagnoses
    ]


def diagnosed_condition(diagnosis: Diagnosis) -> Condition:
    message = f"{_prefix(diagnosis)}{sentence(diagnosis.evidence)} {diagnosis.fix}"
    return Condition(DIAGNOSED, "True", diagnosis.cause, message, diagnosis.since.replace(microsecond=0))


def recovered_condition(now: datetime) -> Condition:
    return Condition(DIAGNOSED, "False", "Recovered", "The fault has cleared.", now.replace(microsecond=0))


def describes(condition: Condition, diagnosis: Diagnosis) -> bool:
    """Whether the condition is about this fault. The evidence may differ between tries; the fix names the thing."""
    return (
        condition.reason == diagnosis.cause
        and condition.message.startswith(_prefix(diagnosis))
        and condition.message.endswith(diagnosis.fix)
    )


def _prefix(diagnosis: Diagnosis) -> str:
    return f"container {printable(diagnosis.container, 63)}: " if diagnosis.container else ""


def _stored_clock(diagnosis: Diagnosis, subject: Pod | Job) -> datetime | None:
    condition = subject.condition(DIAGNOSED)
    if not (condition and condition.last_transition_time and describes(condition, diagnosis)):
        return None
    stored = condition.last_transition_time
    return None if _recovered_since(stored, diagnosis, subject) else stored


def _recovered_since(stored: datetime, diagnosis: Diagnosis, subject: Pod | Job) -> bool:
    """Whether the fault may have cleared and come back while no controller was watching."""
    if isinstance(subject, Job):
        resumed = subject.status.start_time is not None and subject.status.start_time > stored
        return resumed or subject.succeeded + subject.failed + subject.status.active > 0
    for status in subject.statuses:
        ran = status.state.terminated or status.last_state.terminated
        if status.name != diagnosis.container or not (ran and ran.started_at and ran.finished_at):
            continue
        if ran.finished_at > stored and ran.reason not in START_ERRORS:
            return diagnosis.exit_code is None or ran.finished_at - ran.started_at >= STEADY_AFTER
    return False

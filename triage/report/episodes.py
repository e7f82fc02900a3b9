"""What a record says about a period. All text and every amount is made safe here, once for all formats."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from triage.objects.evidence import LONGEST_MESSAGE
from triage.objects.meta import EPOCH
from triage.objects.node import Suspicion
from triage.objects.quantity import gpus_in
from triage.objects.record import Record, RecordOutcome, RecordSpec, RecordState, Told
from triage.text import printable

DAY = timedelta(days=1)
_LARGEST = 2.0**63  # No sum of amounts up to this is infinite.
_LONGEST_NAME = 600  # A rule is written as two names, and each can have 253 characters.
_NAMES = ("workload", "outcome", "rule", "action", "category", "cause", "reason", "pod", "container", "state")
_MESSAGES = ("hint", "note", "evidence", "fix", "resume")


class Period(NamedTuple):
    start: datetime
    end: datetime


class Episode(NamedTuple):
    """An episode that has a record of its own."""

    namespace: str
    record: str
    spec: RecordSpec
    gpus: float  # those that it holds if it is stuck, and otherwise the most that it held at one time
    gpu_seconds: float  # This and the next are estimates, and lie within the period.
    cpu_seconds: float

    @property
    def is_stuck(self) -> bool:
        return self.spec.state == RecordState.STUCK

    @property
    def has_recovered(self) -> bool:
        return self.spec.state == RecordState.RECOVERED

    @property
    def was_saved(self) -> bool:
        """Whether it recovered after a retry, and so not by itself."""
        return self.has_recovered and self.spec.outcome == RecordOutcome.RETRIED

    @property
    def recovered_after(self) -> timedelta | None:
        """How long the fault outlasted the outcome, if the workload recovered."""
        if not self.has_recovered or self.spec.until is None:
            return None
        return max(timedelta(0), self.spec.until - self.spec.time)


class Unnamed(NamedTuple):
    """Alike episodes of one day, for which their namespace had no room. Only their sums are known."""

    namespace: str
    day: datetime
    cause: str
    rule: str
    outcome: str
    episodes: int
    recovered: int
    gpu_seconds: float
    cpu_seconds: float


def in_period(record: Record, period: Period) -> list[Episode] | list[Unnamed]:
    """Raise ValueError for a record that does not say what happened or when."""
    spec = record.spec
    if not spec.outcome or spec.time == EPOCH:
        raise ValueError("it has no outcome or no time")
    if spec.outcome == RecordOutcome.LEFT_OUT:
        return list(_unnamed(record)) if period.start - DAY < spec.time <= period.end else []
    since = spec.time if spec.since == EPOCH else spec.since
    if min(since, spec.time) > period.end or max(spec.until or period.end, spec.time) < period.start:
        return []
    spec = _cleaned(spec, since)
    seconds, metadata = spec.resource_seconds(*period), record.metadata
    names = _name(metadata.namespace), _name(metadata.name)
    gpus = gpus_in(spec.holding if spec.state == RecordState.STUCK else spec.held)
    return [Episode(*names, spec, gpus, gpus_in(seconds), seconds.get("cpu", 0.0))]


def _unnamed(record: Record) -> Iterator[Unnamed]:
    for row in record.spec.left_out:
        if 0 < row.count <= _LARGEST:
            seconds = _amounts(row.resource_seconds)
            yield Unnamed(
                namespace=_name(record.metadata.namespace),
                day=record.spec.time,
                cause=_name(row.cause),
                rule=_name(row.rule),
                outcome=_name(row.outcome),
                episodes=row.count,
                recovered=min(max(0, row.recovered), row.count),
                gpu_seconds=gpus_in(seconds),
                cpu_seconds=seconds.get("cpu", 0.0),
            )


def _cleaned(spec: RecordSpec, since: datetime) -> RecordSpec:
    """Only the fields that a report shows are cleaned."""
    return replace(
        spec,
        **{field: _name(getattr(spec, field)) for field in _NAMES},
        **{field: _message(getattr(spec, field)) for field in _MESSAGES},
        since=since,
        labels={_name(key): _name(value) for key, value in spec.labels.items()},
        nodes=tuple(map(_name, spec.nodes)),
        suspicion=spec.suspicion and _cleaned_suspicion(spec.suspicion),
        **{field: _amounts(getattr(spec, field)) for field in ("held", "held_seconds", "holding")},
        notices=tuple(
            Told(each.time, _name(each.result), _name(each.rule), _message(each.note)) for each in spec.notices
        ),
    )


def _cleaned_suspicion(suspicion: Suspicion) -> Suspicion:
    return Suspicion(_name(suspicion.node), _name(suspicion.cause), min(max(0, suspicion.workloads), int(_LARGEST) - 1))


def _amounts(amounts: dict[str, float]) -> dict[str, float]:
    return {_name(name): amount for name, amount in amounts.items() if 0 < amount <= _LARGEST}


@lru_cache(maxsize=4096)  # Most values recur in record after record.
def _name(text: str) -> str:
    return printable(text, _LONGEST_NAME)


@lru_cache(maxsize=4096)
def _message(text: str) -> str:
    return printable(text, LONGEST_MESSAGE)

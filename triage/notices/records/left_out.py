"""Sums up the episodes for which a namespace has no room, in one record for each day."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from msgspec.structs import replace

from triage.notices.records.specs import total
from triage.objects import Meta
from triage.objects.record import LeftOut, RecordOutcome, RecordSpec, RecordState

MOST_ROWS = 30


def day_of(spec: RecordSpec) -> datetime:
    return spec.time.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)


def name_of_day(day: datetime) -> str:
    return f"left-out-{day:%Y-%m-%d}"


@dataclass(slots=True)
class DaySums:
    """They are written whole, so a write that is repeated adds nothing twice."""

    day: datetime
    rows: dict[tuple[str, str, str], LeftOut] = field(default_factory=dict)
    stored: Meta | None = None
    is_saved: bool = False

    @classmethod
    def of(cls, spec: RecordSpec, stored: Meta) -> "DaySums":
        return cls(day_of(spec), {(row.cause, row.rule, row.outcome): row for row in spec.left_out}, stored, True)

    @property
    def spec(self) -> RecordSpec:
        rows = tuple(row for row in self.rows.values() if row.count)
        return RecordSpec(outcome=RecordOutcome.LEFT_OUT, time=self.day, since=self.day, left_out=rows)

    def add(self, spec: RecordSpec, sign: int = 1) -> None:
        """With a sign of -1 it takes back what was added for an episode that has since changed."""
        key = spec.cause, spec.rule, spec.outcome
        if key not in self.rows and len(self.rows) >= MOST_ROWS:
            key = "", "", spec.outcome
        row = self.rows.get(key) or LeftOut(*key)
        seconds = spec.resource_seconds(spec.since, spec.until) if spec.until else {}
        self.rows[key] = replace(
            row,
            count=max(0, row.count + sign),
            recovered=max(0, row.recovered + sign * (spec.state == RecordState.RECOVERED)),
            resource_seconds=total(row.resource_seconds, {name: sign * each for name, each in seconds.items()}),
        )
        self.is_saved = False

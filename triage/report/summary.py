"""A report: all that the records say about a period."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from triage.objects.record import Record, RecordOutcome, RecordSpec
from triage.plurals import count
from triage.report.episodes import Episode, Period, Unnamed, in_period
from triage.report.sums import Sums, sum_of, sums_by
from triage.report.timeline import Timeline, timeline_of
from triage.text import printable

_DEFAULT_RETENTION = timedelta(days=14)
_MOST_NOTES = 5
WOULD_INTERRUPT = (RecordOutcome.WOULD_RETRY, RecordOutcome.WOULD_SUSPEND)
_LISTED_APART = (RecordOutcome.WOULD_END, RecordOutcome.RETRIED, *WOULD_INTERRUPT)


@dataclass(frozen=True, slots=True)
class Report:
    namespace: str | None  # None stands for all
    period: Period
    episodes: list[Episode]  # Those that held the most come first, and among equals the latest.
    unnamed: list[Unnamed]
    outside: int  # how many records have nothing in the period
    totals: Sums
    by_namespace: dict[str, Sums]
    by_cause: dict[str, Sums]
    by_rule: dict[str, Sums]
    timeline: Timeline
    notes: list[str]  # what could not be read or may be missing, in words for the user

    @property
    def wrong_endings(self) -> list[Episode]:
        """Those that Enforce would have ended although they went on to recover. The slowest to recover is first."""
        wrong = (each for each in self.episodes if each.has_recovered and each.spec.outcome == RecordOutcome.WOULD_END)
        return sorted(wrong, key=lambda each: each.recovered_after or timedelta(0), reverse=True)

    @property
    def needless_interruptions(self) -> list[Episode]:
        """Those that Enforce would have retried or suspended although they went on to recover."""
        return [each for each in self.episodes if each.has_recovered and each.spec.outcome in WOULD_INTERRUPT]

    @property
    def saved(self) -> list[Episode]:
        return [each for each in self.episodes if each.was_saved]

    @property
    def by_suspect_node(self) -> dict[str, list[Episode]]:
        """The node with the most episodes comes first."""
        nodes: dict[str, list[Episode]] = {}
        for each in self.episodes:
            if each.spec.suspicion:
                nodes.setdefault(each.spec.suspicion.node, []).append(each)
        return dict(sorted(nodes.items(), key=lambda item: (-len(item[1]), item[0])))

    @property
    def other_recoveries(self) -> list[Episode]:
        return [each for each in self.episodes if each.has_recovered and each.spec.outcome not in _LISTED_APART]

    @property
    def still_stuck(self) -> list[Episode]:
        return [each for each in self.episodes if each.is_stuck]

    @property
    def others(self) -> list[Episode]:
        """Those that are in no other list of workloads."""
        return [each for each in self.episodes if not (each.is_stuck or each.has_recovered)]


def report_of(records: Iterable[Record], namespace: str | None, period: Period, gaps: Iterable[str] = ()) -> Report:
    """`gaps` says what could not be read."""
    parts: list[Episode | Unnamed] = []
    outside, notes = 0, list(gaps)
    for record in records:
        if namespace in (None, record.metadata.namespace):
            try:
                parts += (found := in_period(record, period))
                outside += not found
            except ValueError as error:
                notes.append(f"Cannot read the record {record.metadata.namespace}/{record.metadata.name}: {error}.")
    if len(notes) > _MOST_NOTES + 1:
        notes[_MOST_NOTES:] = [f"And {count(len(notes) - _MOST_NOTES, 'more problem')} with reading."]
    if period.end - period.start > _DEFAULT_RETENTION:
        notes.append("Records expire after --record-retention, by default 14d, so the period's start may be missing.")

    episodes = sorted((each for each in parts if isinstance(each, Episode)), key=_weight, reverse=True)
    unnamed = sorted(each for each in parts if isinstance(each, Unnamed))
    return Report(
        namespace=namespace and printable(namespace),
        period=period,
        episodes=episodes,
        unnamed=unnamed,
        outside=outside,
        totals=sum_of(parts),
        by_namespace=sums_by(lambda part: part.namespace, parts),
        by_cause=sums_by(lambda part: _fields(part).cause, parts),
        by_rule=sums_by(lambda part: _fields(part).rule, parts),
        timeline=timeline_of(episodes, unnamed, period),
        notes=[printable(note) for note in notes],
    )


def _weight(episode: Episode) -> tuple[object, ...]:
    return episode.gpu_seconds, episode.cpu_seconds, episode.spec.time, episode.namespace, episode.record


def _fields(part: Episode | Unnamed) -> RecordSpec | Unnamed:
    return part.spec if isinstance(part, Episode) else part

"""The rows that come from records and from the Events of what is gone."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from triage.cli.rendering.rows import row
from triage.explain.past_episodes import FAILED_BY_ITSELF, RECORD, PastEpisode
from triage.explain.past_wording import in_one_line, source_of, what_came_of
from triage.explain.wording import clock
from triage.objects import Object
from triage.objects.record import RecordOutcome, RecordState
from triage.plurals import count, listed

_MOST_EARLIER = 3


def outcome_rows(episode: PastEpisode, now: datetime) -> Iterator[str]:
    spec = episode.spec
    if spec.outcome == RecordOutcome.ENDED and spec.state != RecordState.RECOVERED:
        by = f"{spec.action or 'Ended'} by rule {spec.rule}" if spec.rule else spec.action or "Ended"
        yield row("Verdict", f"{by} at {clock(spec.time, now)}")
    elif spec.outcome == FAILED_BY_ITSELF:
        yield row("Ended", f"by Kubernetes at {clock(spec.time, now)}: {spec.note}")
    else:
        yield row("Outcome", "; ".join(filter(None, (what_came_of(episode, now), spec.note))))
    if spec.nodes:
        yield row("Nodes", listed(spec.nodes, 5))
    yield row("Source", source_of(episode) + ("" if episode.source == RECORD else ", which expire"))


def earlier_rows(episodes: Sequence[PastEpisode], asked: Object, now: datetime) -> Iterator[str]:
    for episode in episodes[:_MOST_EARLIER]:
        is_other = not episode.may_be_of(asked.metadata.uid)
        words = in_one_line(episode, asked.type_and_name, now)
        yield row("Earlier", f"Another {asked.KIND} of this name had {words}" if is_other else words)
    if more := len(episodes[_MOST_EARLIER:]):
        yield row("", f"and {count(more, 'more episode')}")


def namesake_rows(episodes: Sequence[PastEpisode], asked: Object) -> Iterator[str]:
    """The fault is not named, so that it is not taken for the present object's."""
    if episodes:
        records = listed([source_of(each) for each in episodes], _MOST_EARLIER)
        yield row("Note", f"A deleted {asked.KIND} had this name before, and left {records}.")

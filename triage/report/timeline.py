"""Outcomes and held resources over time, in buckets whose length suits the period and what happened in it."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from triage.durations import parse_duration
from triage.objects.meta import EPOCH
from triage.report.episodes import DAY, Episode, Period, Unnamed

_STEPS = [
    parse_duration(step)
    for steps in ("1s 2s 5s 10s 15s 30s", "1m 2m 5m 10m 15m 30m", "1h 2h 3h 6h 12h", "1d 2d 7d 14d 28d")
    for step in steps.split()
]
MOST_BUCKETS = 32  # Each is still a clear bar on a phone.
_FEWEST_BUCKETS = 8


@dataclass(slots=True)
class Bucket:
    start: datetime
    outcomes: Counter[str] = field(default_factory=Counter)
    gpu_seconds: float = 0.0
    cpu_seconds: float = 0.0


@dataclass(slots=True)
class Timeline:
    step: timedelta
    buckets: list[Bucket]
    earlier: int = 0  # episodes whose outcome came before the period, and so is in no bucket
    untimed: int = 0  # episodes that were left out, and are in no bucket because those are shorter than a day

    def index(self, time: datetime) -> int:
        """A time beyond either end belongs to the bucket at that end."""
        return min(max(0, (time - self.buckets[0].start) // self.step), len(self.buckets) - 1)


def timeline_of(episodes: Sequence[Episode], unnamed: Sequence[Unnamed], period: Period) -> Timeline:
    """It begins shortly before the first episode, so that a week's report of one busy hour shows that hour."""
    starts = [*(min(each.spec.since, each.spec.time) for each in episodes), *(each.day for each in unnamed)]
    first = max(period.start, min(starts, default=period.start))
    # What was left out has only its day, so whole days are used wherever the period has a few of them.
    shortest = DAY if unnamed and period.end - period.start >= 2 * DAY else _STEPS[0]
    most = MOST_BUCKETS if len(episodes) >= MOST_BUCKETS else MOST_BUCKETS // 2  # Few episodes get wider bars.
    step = next(each for each in _STEPS if each >= shortest and (period.end - first) / each < most - 1)
    first = max(period.start, min(first, period.end - step * (_FEWEST_BUCKETS - 1)))
    numbers = range((first - EPOCH) // step, math.ceil((period.end - EPOCH) / step))
    timeline = Timeline(step, [Bucket(EPOCH + number * step) for number in numbers])

    for episode in episodes:
        if episode.spec.time < period.start:
            timeline.earlier += 1
        else:
            timeline.buckets[timeline.index(episode.spec.time)].outcomes[episode.spec.outcome] += 1
        if episode.gpu_seconds or episode.cpu_seconds:
            _spread(episode, timeline, period)
    for each in unnamed:
        if step < DAY:
            timeline.untimed += each.episodes
        else:
            bucket = timeline.buckets[timeline.index(each.day)]
            bucket.outcomes[each.outcome] += each.episodes
            bucket.gpu_seconds += each.gpu_seconds
            bucket.cpu_seconds += each.cpu_seconds
    return timeline


def _spread(episode: Episode, timeline: Timeline, period: Period) -> None:
    """Give each bucket its share of what the episode held."""
    start, end = max(episode.spec.since, period.start), min(episode.spec.until or period.end, period.end)
    for bucket in timeline.buckets[timeline.index(start) : timeline.index(end) + 1]:
        share = (min(end, bucket.start + timeline.step) - max(start, bucket.start)) / (end - start)
        bucket.gpu_seconds += episode.gpu_seconds * share
        bucket.cpu_seconds += episode.cpu_seconds * share

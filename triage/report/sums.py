"""The sums of some episodes, whether or not each has a record of its own."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from triage.objects.record import RecordOutcome, RecordState
from triage.report.episodes import Episode, Unnamed


@dataclass(slots=True)
class Sums:
    episodes: int = 0
    left_out: int = 0  # how many of them have no record of their own
    outcomes: Counter[str] = field(default_factory=Counter)
    states: Counter[str] = field(default_factory=Counter)  # Of those left out, only the recovered have a known state.
    recoveries: Counter[str] = field(default_factory=Counter)  # by outcome
    stuck_gpus: float = 0.0
    gpu_seconds: float = 0.0
    cpu_seconds: float = 0.0

    @property
    def stuck(self) -> int:
        return self.states[RecordState.STUCK]

    @property
    def recovered(self) -> int:
        """Those that did so by themselves."""
        return self.states[RecordState.RECOVERED] - self.saved

    @property
    def saved(self) -> int:
        return self.recoveries[RecordOutcome.RETRIED]

    @property
    def would_end_recovered(self) -> int:
        """Those that Enforce would have ended wrongly."""
        return self.recoveries[RecordOutcome.WOULD_END]

    def add(self, part: Episode | Unnamed) -> None:
        if isinstance(part, Episode):
            outcome, episodes, recovered = part.spec.outcome, 1, int(part.has_recovered)
            self.states[part.spec.state] += 1
            self.stuck_gpus += part.gpus if part.is_stuck else 0
        else:
            outcome, episodes, recovered = part.outcome, part.episodes, part.recovered
            self.states[RecordState.RECOVERED] += recovered
            self.left_out += episodes
        self.episodes += episodes
        self.outcomes[outcome] += episodes
        self.recoveries[outcome] += recovered
        self.gpu_seconds += part.gpu_seconds
        self.cpu_seconds += part.cpu_seconds


def sum_of(parts: Iterable[Episode | Unnamed]) -> Sums:
    sums = Sums()
    for part in parts:
        sums.add(part)
    return sums


def sums_by(name_of: Callable[[Episode | Unnamed], str], parts: Iterable[Episode | Unnamed]) -> dict[str, Sums]:
    """The group that held the most GPUs comes first, and among equals the one with the most episodes."""
    groups: dict[str, Sums] = defaultdict(Sums)
    for part in parts:
        groups[name_of(part)].add(part)
    return dict(sorted(groups.items(), key=lambda item: (-item[1].gpu_seconds, -item[1].episodes, item[0])))

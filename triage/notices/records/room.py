"""Which records a namespace has, and whether it has room for one more."""

import hashlib
import re
from collections import Counter
from datetime import datetime, timedelta
from typing import NamedTuple

from triage.objects.record import RecordSpec, RecordState

MOST_PER_NAMESPACE = 500
# Of one cause and rule. A storm repeats one mistake, and must leave room for the namespace's other faults.
MOST_ALIKE = 200
# A record makes way only when it has been closed for this long, so a storm costs a bounded number of writes.
RECENT = timedelta(hours=1)


class Entry(NamedTuple):
    """As much of a record as it takes to choose which one goes."""

    alike: tuple[str, str]  # its cause and rule
    closed_at: datetime | None
    recovered: bool

    @classmethod
    def of(cls, spec: RecordSpec) -> "Entry":
        closed_at = (spec.until or spec.time) if spec.is_closed else None
        return cls((spec.cause, spec.rule), closed_at, spec.state == RecordState.RECOVERED)


class Room(dict[str, Entry]):
    """One namespace's records, by name."""

    def last_number(self, stem: str) -> int:
        """That of the workload's latest episode with this cause, or 0."""
        numbers = (name.removeprefix(stem) for name in self if name.startswith(stem))
        return max((int(number) for number in numbers if number.isdecimal()), default=0)

    def admits(self, spec: RecordSpec, now: datetime) -> bool:
        alike = (each for each in self.values() if each.alike == (spec.cause, spec.rule))
        if sum(not _is_old(each, now) for each in alike) >= MOST_ALIKE:
            return False
        return len(self) < MOST_PER_NAMESPACE or self.to_replace(now) is not None

    def to_replace(self, now: datetime) -> str | None:
        """If the namespace is full, the oldest of the commonest kind. Recoveries say the most, and go last."""
        if len(self) < MOST_PER_NAMESPACE:
            return None
        counts = Counter(each.alike for each in self.values())
        old = [(e.recovered, -counts[e.alike], e.closed_at, name) for name, e in self.items() if _is_old(e, now)]
        return min(old)[-1] if old else None


def name_stem(spec: RecordSpec) -> str:
    """Every controller gives an episode's record the same name: this, and the number of the episode."""
    readable = re.sub("[^a-z0-9]+", "-", spec.workload.partition("/")[2][:40]).strip("-")
    digest = hashlib.sha256(f"{spec.workload_id}\n{spec.cause}".encode()).hexdigest()[:10]
    return f"{readable}-{digest}-".lstrip("-")


def _is_old(entry: Entry, now: datetime) -> bool:
    return entry.closed_at is not None and now - entry.closed_at > RECENT

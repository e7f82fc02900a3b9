"""Carries an episode over to the pods that a workload gets when its queue starts it again.

Only the time for which the fault lasted is carried. The time that the workload waited in the queue does not count.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from triage.diagnosis.episodes import GivenWarning
from triage.objects import EPOCH, Job
from triage.recent import Recent
from triage.workloads import Snapshot

# The queue's Event and the end of the pods come on different watches, in either order.
_BEFORE_STOP, _AFTER_STOP = timedelta(seconds=10), timedelta(seconds=30)
_FIRST_PODS_WITHIN = timedelta(minutes=1)
_SHOWS_WITHIN = timedelta(minutes=5)  # a fault that comes later in a pod's life is a new one
# Kueue's back-off is at most an hour by default. A workload that waits much longer may have been parked meanwhile.
_LONGEST_IN_QUEUE = timedelta(hours=2)
_SECOND = timedelta(seconds=1)
_MOST_EPISODES = 16


@dataclass(slots=True)
class _Episode:
    lasted: timedelta
    cut_off_at: datetime
    warnings: tuple[GivenWarning, ...]
    next_run: datetime | None = None  # when the first pod after it was made
    since: datetime | None = None  # the start that it has in that run


@dataclass(slots=True)
class _Workload:
    requeued_at: datetime = EPOCH  # of the latest stop, if the queue will start it again by itself
    episodes: Recent[str, _Episode] = field(default_factory=lambda: Recent(_MOST_EPISODES))


class RequeuedEpisodes:
    """What does not fit is forgotten, which makes an ending later."""

    def __init__(self) -> None:
        self._workloads: Recent[str, _Workload] = Recent(4096)

    def stopped(self, workload: str, now: datetime, *, requeued: bool) -> None:
        self._entry(workload).requeued_at = now if requeued else EPOCH

    def cut_off(
        self, workload: str, episode: str, since: datetime, now: datetime, warnings: tuple[GivenWarning, ...]
    ) -> None:
        """The pod that had the fault is being deleted, or the Job that had it is suspended. The longest one counts."""
        episodes, lasted = self._entry(workload).episodes, now - since
        known = episodes.get(episode)
        if not known or known.next_run or now - known.cut_off_at > _AFTER_STOP or lasted > known.lasted:
            episodes[episode] = _Episode(lasted, now, warnings)

    def recovered(self, workload: str, episode: str) -> None:
        if entry := self._workloads.get(workload):
            entry.episodes.pop(episode, None)

    def carried(self, snapshot: Snapshot, episode: str, now: datetime) -> datetime | None:
        """The start of an episode that the subject has, if it goes on from the run before."""
        subject, entry = snapshot.subject, self._workloads.get(snapshot.workload())
        known = entry.episodes.get(episode) if entry else None
        made = (subject.status.start_time if isinstance(subject, Job) else None) or subject.created
        if not (entry and known and -_BEFORE_STOP <= known.cut_off_at - entry.requeued_at <= _AFTER_STOP):
            return None
        if made + _SECOND < known.cut_off_at or (known.next_run and made > known.next_run + _FIRST_PODS_WITHIN):
            return None
        is_late = now - made > _SHOWS_WITHIN and not (known.since and isinstance(subject, Job))
        if is_late or made - known.cut_off_at > _LONGEST_IN_QUEUE:
            return None
        known.next_run, known.since = known.next_run or made, known.since or now - known.lasted
        return known.since

    def carried_warnings(self, snapshot: Snapshot, episode: str) -> list[GivenWarning]:
        """They count as given at the start that the episode has in this run, and keep the time that they gave."""
        entry = self._workloads.get(snapshot.workload())
        known = entry.episodes.get(episode) if entry else None
        return [each._replace(given_at=known.since) for each in known.warnings] if known and known.since else []

    def seen(self, snapshot: Snapshot) -> None:
        """Any pod shows that the next run has begun, so that a fault which comes much later in it starts afresh."""
        entry, made = self._workloads.get(snapshot.workload()), snapshot.subject.created
        for known in entry.episodes.values() if entry else ():
            if known.next_run is None and made + _SECOND >= known.cut_off_at and not snapshot.subject.deleting:
                known.next_run = made

    def _entry(self, workload: str) -> _Workload:
        entry = self._workloads[workload] = self._workloads.get(workload) or _Workload()
        return entry

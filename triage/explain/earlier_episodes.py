"""The records of a workload that is still there."""

from collections.abc import Sequence
from typing import NamedTuple

from triage.explain.contents import Contents
from triage.explain.entries import Entry
from triage.explain.ownership import Unread, ownership_in
from triage.explain.past_episodes import PastEpisode, recorded_episodes
from triage.explain.targets import Named
from triage.objects.record import RecordState


class Earlier(NamedTuple):
    """Both have the newest first."""

    own: list[PastEpisode]  # without those that the entries show
    of_namesakes: list[PastEpisode]  # of deleted objects that had its name


def earlier_episodes(workload: Named, entries: Sequence[Entry], contents: Contents) -> Earlier:
    earlier = Earlier([], [])
    for episode in reversed(recorded_episodes(workload.reference, workload.metadata.namespace, contents)):
        if not _is_own(episode, workload, contents):
            earlier.of_namesakes.append(episode)
        elif not any(_shows(entry, episode) for entry in entries):
            earlier.own.append(episode)
    return earlier


def _is_own(episode: PastEpisode, workload: Named, contents: Contents) -> bool:
    uid, created = workload.metadata.uid, workload.created
    if isinstance(workload, Unread) and (owned := ownership_in(contents).under(workload)):
        owner, created = owned[0].owner, min(each.created for each in owned)
        uid = owner.uid if owner and owner.type_and_name == workload.type_and_name else ""
    if uid and episode.uid:
        return uid == episode.uid
    return (bool(uid) and uid == episode.spec.workload_id) or episode.spec.time > created


def _shows(entry: Entry, episode: PastEpisode) -> bool:
    if entry.verdict:
        return episode.has_verdict(entry.verdict)
    return bool(entry.plans) and (episode.spec.cause, episode.spec.state) == (entry.diagnosis.cause, RecordState.STUCK)

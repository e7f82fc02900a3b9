"""Brings one namespace's records in line with its episodes, one write at a time."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from triage.kube.errors import ChangedError, KubeError
from triage.notices.records.episode import Episode
from triage.notices.records.left_out import DaySums, day_of, name_of_day
from triage.notices.records.requests import RecordRequests
from triage.notices.records.room import Entry, Room, name_stem
from triage.notices.records.specs import continues, merged
from triage.objects.record import Record, RecordOutcome, RecordSpec


class NamespaceRecords:
    """Each method that makes a request may raise KubeError, and can then be called again."""

    def __init__(self, namespace: str, requests: RecordRequests, count: Callable[[str], None]) -> None:
        self._namespace, self._requests, self._count = namespace, requests, count
        self._room = Room()
        self._sums: dict[str, DaySums] = {}  # by name

    def __bool__(self) -> bool:
        return bool(self._room or self._sums)

    @property
    def has_unsaved_sums(self) -> bool:
        return not all(each.is_saved for each in self._sums.values())

    def begin_list(self) -> None:
        self._room.clear()

    def note(self, record: Record) -> None:
        """Take in a record as it has just been read."""
        name = record.metadata.name
        if record.spec.outcome != RecordOutcome.LEFT_OUT:
            self._room[name] = Entry.of(record.spec)
        elif name not in self._sums or self._sums[name].is_saved:
            self._sums[name] = DaySums.of(record.spec, record.metadata)

    def may_have(self, episode: Episode) -> bool:
        """Whether its workload has a record with that cause."""
        return self._room.last_number(name_stem(episode.spec)) > 0

    def has_room_for(self, episode: Episode) -> bool:
        return self._room.admits(episode.spec, datetime.now(UTC))

    async def save(self, episode: Episode) -> bool:
        """Return False if the episode has changed again meanwhile.

        It raises ChangedError if the record is not as we knew it. The next call then starts from what is there.
        """
        if episode.summed:
            self.leave_out(episode)
            return True
        if episode.stored is None:
            await self._find(episode)
        if episode.is_saved or (episode.stored is None and not await self._make_room(episode)):
            return True
        spec, stem, stored = episode.spec, name_stem(episode.spec), episode.stored.metadata if episode.stored else None
        name = stored.name if stored else f"{stem}{self._room.last_number(stem) + 1}"
        # The record may exist even if no answer comes, and `_find` must then look at it.
        self._room[name], episode.stored = Entry.of(spec), None
        try:
            episode.stored = await self._requests.put(self._namespace, name, spec, stored)
        except KubeError as error:
            if error.status == 404 or (stored is None and error.is_denial):
                self._room.pop(name, None)
            raise
        if stored is None:
            self._count("created")
        return episode.spec is spec

    def leave_out(self, episode: Episode) -> None:
        if episode.summed:
            self._sums_for(episode.summed).add(episode.summed, -1)
        elif not episode.told_before:
            self._count("left_out")
        if episode.summed or not episode.told_before:
            episode.summed = episode.spec
            self._sums_for(episode.spec).add(episode.spec)

    async def save_sums(self) -> None:
        for name, sums in list(self._sums.items()):
            if sums.is_saved:
                continue
            spec = sums.spec
            try:
                sums.stored = (await self._requests.put(self._namespace, name, spec, sums.stored)).metadata
            except ChangedError:
                found = await self._requests.get(self._namespace, name)
                sums.stored = found.metadata if found else None
                raise
            sums.is_saved = sums.spec == spec

    def give_up_sums(self) -> None:
        """They are written whole at their next change."""
        for sums in self._sums.values():
            sums.is_saved = True

    def expired(self, before: datetime) -> list[str]:
        """A record whose episode goes on does not expire."""
        names = [name for name, each in self._room.items() if each.closed_at and each.closed_at < before]
        return names + [name for name, each in self._sums.items() if each.day + timedelta(days=1) < before]

    async def expire(self, name: str) -> None:
        await self._delete(name)
        self._count("expired")

    async def _delete(self, name: str) -> None:
        await self._requests.delete(self._namespace, name)
        self._room.pop(name, None)
        self._sums.pop(name, None)

    async def _find(self, episode: Episode) -> None:
        """Take over the episode's record if there is one."""
        stem = name_stem(episode.spec)
        while number := self._room.last_number(stem):
            if (found := await self._requests.get(self._namespace, f"{stem}{number}")) is None:
                self._room.pop(f"{stem}{number}", None)
                continue
            self.note(found)
            if continues(found.spec, episode.spec.since):
                episode.spec, episode.stored = merged(found.spec, episode.spec), found
            return

    async def _make_room(self, episode: Episode) -> bool:
        if not self.has_room_for(episode):
            self.leave_out(episode)
            return False
        if name := self._room.to_replace(datetime.now(UTC)):
            old = await self._requests.get(self._namespace, name)
            await self._delete(name)
            if old:
                self._sums_for(old.spec).add(old.spec)
                self._count("replaced")
        return True

    def _sums_for(self, spec: RecordSpec) -> DaySums:
        return self._sums.setdefault(name_of_day(day_of(spec)), DaySums(day_of(spec)))

"""Sends each notice once: as an Event, as a log line and a count, and to its workload's episode."""

from collections.abc import Iterable

from triage.kube.errors import KubeError
from triage.notices.episodes import Episodes
from triage.notices.event_sink import EventSink
from triage.notices.notice import Notice, Result
from triage.notices.telemetry_sink import TelemetrySink
from triage.recent import Recent

_INTERRUPTIONS = (Result.RETRIED, Result.SUSPENDED)


class Notifier:
    def __init__(self, events: EventSink, telemetry: TelemetrySink, episodes: Episodes, *, dry_run: bool) -> None:
        self._events, self._telemetry, self._episodes, self._dry_run = events, telemetry, episodes, dry_run
        self._sent: Recent[str, None] = Recent(8192)
        self._counted: Recent[str, None] = Recent(1024)  # interruptions

    def has_sent(self, notice: Notice) -> bool:
        return notice.name in self._sent

    def forget(self, names: Iterable[str]) -> None:
        for name in names:
            self._sent.pop(name, None)

    async def send(self, notice: Notice) -> bool:
        """Return False if this controller had already sent it. If its Event fails, the notice can be sent again."""
        if self.has_sent(notice):
            return False
        self._sent[notice.name] = None  # before the Event, so that the workload's other pods do not send it too
        try:
            is_new = self._dry_run or await self._send_event(notice)
        except BaseException as error:
            self._sent.pop(notice.name, None)
            if notice.result in _INTERRUPTIONS and isinstance(error, KubeError):
                self._count(notice)  # it has been done, whatever becomes of its Event
            raise
        if is_new:
            self._count(notice)
        return True

    def _count(self, notice: Notice) -> None:
        if notice.name not in self._counted:
            self._telemetry.send(notice)
        if notice.result in _INTERRUPTIONS:
            self._counted[notice.name] = None

    async def _send_event(self, notice: Notice) -> bool:
        """The record and the message do not depend on the Event, except that one which is there shows a repeat."""
        if notice.name in self._counted:  # only its Event is left to write
            return await self._events.send(notice)
        try:
            is_new = await self._events.send(notice)
        except KubeError:
            self._episodes.add(notice, repeated=False)
            raise
        self._episodes.add(notice, repeated=not is_new)
        return is_new

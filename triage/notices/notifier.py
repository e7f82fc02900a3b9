"""Sends each notice to the sinks, once."""

from collections.abc import Sequence

from triage.notices.notice import Notice, Sink
from triage.recent import Recent


class Notifier:
    def __init__(self, sinks: Sequence[Sink]) -> None:
        self._sinks = sinks
        self._sent: Recent[str, None] = Recent(8192)

    def has_sent(self, notice: Notice) -> bool:
        return notice.name in self._sent

    async def send(self, notice: Notice) -> bool:
        """Return False if this controller had already sent it. If a sink raises, the notice can be sent again."""
        if self.has_sent(notice):
            return False
        self._sent[notice.name] = None  # before the sinks, so that the workload's other pods do not send it too
        try:
            for sink in self._sinks:
                if not await sink.send(notice):
                    break
        except BaseException:
            self._sent.pop(notice.name, None)
            raise
        return True

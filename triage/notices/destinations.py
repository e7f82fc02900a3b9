"""The places outside the cluster to which the platform has messages sent."""

from triage.notices.message import Message
from triage.notices.options import NoticeOptions
from triage.telemetry.metrics import Metrics


class Destinations:
    def __init__(self, options: NoticeOptions, metrics: Metrics) -> None:
        self._options, self._metrics = options, metrics

    def put(self, message: Message) -> None:
        """Queue the message for each destination. It never waits, and never raises."""

    async def run(self) -> None:
        """Send what is queued, until this is cancelled. With no destination it returns at once."""

    async def flush(self) -> None:
        """Return once nothing is queued. The caller cancels it when the process has no time left."""

"""The places outside the cluster to which the platform has messages sent."""

import asyncio
import time
from typing import TYPE_CHECKING

from triage.notices.outside.message import Message
from triage.notices.outside.options import NoticeOptions
from triage.telemetry.metrics import Metrics

if TYPE_CHECKING:
    from triage.notices.outside.delivery import Delivery


class Destinations:
    """Each destination has a backlog and a task of its own, so that none waits for another."""

    def __init__(self, options: NoticeOptions, metrics: Metrics) -> None:
        self._deliveries = _deliveries(options, metrics) if options.has_destination else []

    def put(self, message: Message) -> None:
        """Queue the message for each destination. It never waits, and never raises."""
        now = time.monotonic()
        for delivery in self._deliveries:
            delivery.put(message, now)

    async def run(self) -> None:
        """Send what is queued, until this is cancelled. With no destination it returns at once."""
        async with asyncio.TaskGroup() as group:
            for delivery in self._deliveries:
                group.create_task(delivery.run())

    async def flush(self) -> None:
        """Return once nothing is queued, while `run` goes on. The caller cancels it when it has no time left."""
        await asyncio.gather(*(delivery.flush() for delivery in self._deliveries))


def _deliveries(options: NoticeOptions, metrics: Metrics) -> "list[Delivery]":
    """The imports are here so that a controller with no destination does not pay for them."""
    from triage.notices.outside.alertmanager import Alertmanager
    from triage.notices.outside.delivery import Delivery
    from triage.notices.outside.webhook import Webhook

    urls = enumerate(options.alertmanager_urls, 1)
    deliveries = [Delivery(f"alertmanager-{number}", Alertmanager(url), metrics) for number, url in urls]
    if options.webhook_url_file:
        deliveries.append(Delivery("webhook", Webhook(options.webhook_url_file), metrics))
    return deliveries

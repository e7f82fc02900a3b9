"""Sends one destination its backlog, at its pace and with retries."""

import asyncio
import contextlib
import time

import structlog

from triage.kube.pacing import backoff
from triage.notices.outside.backlog import Backlog
from triage.notices.outside.message import Message
from triage.notices.outside.sender import DURING_AN_OUTAGE, Failure, Sender
from triage.notices.outside.summary import Summary
from triage.telemetry.metrics import Metrics

BURST = 10  # requests that a paced destination gets with no wait, which one stream's single messages cannot use up
CROWD = 20  # when more than this wait for a paced destination, they are merged
_GLANCE_SECONDS = 0.02  # between two looks at the backlog, so that a storm does not cause one for each message

log = structlog.get_logger()


class Delivery:
    def __init__(self, name: str, sender: Sender, metrics: Metrics) -> None:
        self._name, self._sender, self._backlog = name, sender, Backlog()
        results = ("sent", "summarised", "failed", "dropped")
        self._counters = {result: metrics.notices.labels(name, result) for result in results}
        self._queued, self._unsent = metrics.notices_queued.labels(name), 0
        self._changed, self._empty = asyncio.Event(), asyncio.Event()
        self._empty.set()
        self._flushing = False
        self._failures = 0  # in a row
        self._failing: tuple[float, float] | None = None  # the patience that they call for, and since when they have
        self._retry_at = self._refused_until = self._paced_until = 0.0

    def put(self, message: Message, now: float) -> None:
        if self._backlog.add(message, now):
            self._count_unsent(1)
            self._changed.set()
        else:
            self._counters["dropped"].inc()

    async def run(self) -> None:
        try:
            while True:
                await self._wait_for_turn()
                await self._send_next()
        finally:
            await self._sender.close()

    async def flush(self) -> None:
        """Wait for no window, and cut short the present back-off. A Retry-After still holds."""
        self._flushing, self._retry_at = True, 0.0
        self._changed.set()
        try:
            await self._empty.wait()
        finally:
            self._flushing = False

    async def _wait_for_turn(self) -> None:
        """Return once something is ready and a request may be made."""
        while True:
            self._changed.clear()
            now = time.monotonic()
            if self._flushing:
                self._backlog.release_all()
            wake_at = self._backlog.close_windows(now)
            if self._backlog.ready:
                wake_at = max(self._retry_at, self._refused_until, self._paced_until)
                if wake_at <= now:
                    return
            if wake_at is not None:
                await asyncio.sleep(_GLANCE_SECONDS)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(None if wake_at is None else wake_at - time.monotonic()):
                    await self._changed.wait()

    async def _send_next(self) -> None:
        pace, now = self._sender.seconds_per_request, time.monotonic()
        self._paced_until = max(self._paced_until, now - (BURST - 1) * pace) + pace
        summaries = self._backlog.take(self._sender.most_per_request)
        # A process that is stopping has time only for what is left of the burst.
        if pace and self._backlog.ready > ((now - self._paced_until) / pace + 1 if self._flushing else CROWD):
            self._backlog.merge_into(summaries[0])
        if failure := await self._sender.send(summaries):
            self._retry_or_drop(summaries, failure)
            return
        self._failures, self._failing = 0, None
        for summary in summaries:
            self._finish(summary, "sent" if summary.count == 1 else "summarised")

    def _retry_or_drop(self, summaries: list[Summary], failure: Failure) -> None:
        now, dropped = time.monotonic(), 0
        self._counters["failed"].inc()
        if self._failing is None or self._failing[0] != failure.patience:
            self._failing = failure.patience, now
        for summary in reversed(summaries):
            waited = now - summary.queued_at
            if min(waited, now - self._failing[1]) < failure.patience and waited < DURING_AN_OUTAGE:
                self._backlog.put_back(summary, now)
            else:
                self._finish(summary, "dropped")
                dropped += summary.count
        if failure.patience:  # otherwise the fault is the message's, and the next one need not wait
            self._failures += 1
            self._retry_at, self._refused_until = now + backoff(self._failures), now + failure.retry_after
        log.warning(
            "cannot send notices", destination=self._name, error=failure.why, dropped=dropped, queued=self._unsent
        )

    def _finish(self, summary: Summary, result: str) -> None:
        self._counters[result].inc(summary.count)
        self._count_unsent(-summary.count)

    def _count_unsent(self, change: int) -> None:
        self._unsent += change
        self._queued.set(self._unsent)
        (self._empty.clear if self._unsent else self._empty.set)()

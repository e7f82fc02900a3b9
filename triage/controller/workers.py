"""The tasks that take keys from the queue and reconcile them."""

import asyncio
import time
from datetime import UTC, datetime, timedelta

import structlog

from triage.controller.queue import WORKERS, WorkQueue
from triage.controller.reconcile import Reconciler
from triage.controller.requeue import Requeue, can_wait
from triage.controller.store import Store, Tracked
from triage.controller.tasks import work_through
from triage.kube.errors import ChangedError, KubeError, RefusedError
from triage.kube.pacing import backoff
from triage.objects import Job, Pod

STALLED_SECONDS = 900

log = structlog.get_logger()


class Workers:
    def __init__(self, queue: WorkQueue, store: Store, reconciler: Reconciler) -> None:
        self._queue, self._store, self._reconciler = queue, store, reconciler
        self._busy_since: dict[str, float] = {}
        self._failures: dict[str, int] = {}  # in a row, for each key whose last reconcile failed
        self._draining = False
        self._idle = asyncio.Event()
        self._idle.set()

    async def run(self) -> None:
        await work_through(self._queue, self._work)

    async def drain(self) -> None:
        """Take no more keys, and wait for those in hand."""
        self._draining = True
        await self._idle.wait()

    def trouble(self) -> str:
        """For /healthz."""
        stalled = [since for since in self._busy_since.values() if time.monotonic() - since > STALLED_SECONDS]
        return "every worker is stalled" if len(stalled) == WORKERS else ""

    async def _work(self, key: str) -> None:
        if self._draining:
            return
        self._busy_since[key] = time.monotonic()
        self._idle.clear()
        tracked = self._store.tracked.get(key)
        again = (await self._reconcile(key, tracked) if tracked else None) or Requeue()
        self._queue.done(key, _seconds_until(again.deadline), _seconds_until(again.recheck))
        del self._busy_since[key]
        if not self._busy_since:
            self._idle.set()

    async def _reconcile(self, key: str, tracked: Tracked) -> Requeue | None:
        self._failures[key] = failures = self._failures.get(key, 0) + 1
        try:
            again = await self._reconciler.reconcile(key, tracked, retrying=failures > 1)
        except Exception as error:  # a fault that one odd object brings out must not stop the work on all the others
            return _after_failure(tracked.subject, error, failures)
        del self._failures[key]
        return again


def _after_failure(subject: Pod | Job, error: Exception, failures: int) -> Requeue:
    """Log the error, and return when to try again."""
    where = {"namespace": subject.metadata.namespace, "name": subject.metadata.name}
    if isinstance(error, ChangedError | RefusedError):
        log.debug("will look again", **where, why=str(error))
        seconds = backoff(failures - 3)
    elif isinstance(error, KubeError):
        log.warning("will retry", **where, error=str(error))
        seconds = max(backoff(failures), error.retry_after)
    else:
        log.exception("cannot reconcile", **where)
        seconds = backoff(failures + 3, 300)
    time = datetime.now(UTC) + timedelta(seconds=seconds)
    return Requeue(recheck=time) if can_wait(subject) else Requeue(deadline=time)


def _seconds_until(time: datetime | None) -> float | None:
    return max(0.01, (time - datetime.now(UTC)).total_seconds()) if time else None

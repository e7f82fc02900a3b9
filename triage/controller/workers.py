"""The tasks that take keys from the queue and reconcile them."""

import asyncio
import contextlib
import time
from datetime import UTC, datetime

import structlog

from triage.controller.queue import WORKERS, WorkQueue
from triage.controller.reconcile import Reconciler
from triage.controller.store import Store, Tracked
from triage.controller.tasks import work_through
from triage.kube.errors import ChangedError, KubeError, RefusedError
from triage.kube.pacing import backoff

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

    async def drain(self, seconds: float) -> None:
        """Take no more keys, and give those in hand this long to finish."""
        self._draining = True
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._idle.wait(), seconds)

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
        self._queue.done(key, await self._reconcile(key, tracked) if tracked else None)
        del self._busy_since[key]
        if not self._busy_since:
            self._idle.set()

    async def _reconcile(self, key: str, tracked: Tracked) -> float | None:
        """Return the seconds until the next look."""
        metadata = tracked.subject.metadata
        self._failures[key] = failures = self._failures.get(key, 0) + 1
        try:
            again = await self._reconciler.reconcile(key, tracked, retrying=failures > 1)
        except (ChangedError, RefusedError) as error:
            log.debug("will look again", namespace=metadata.namespace, name=metadata.name, why=str(error))
            return backoff(failures - 3)
        except KubeError as error:
            log.warning("will retry", namespace=metadata.namespace, name=metadata.name, error=str(error))
            return max(backoff(failures), error.retry_after)
        except Exception:  # a fault that one odd object brings out must not stop the work on all the others
            log.exception("cannot reconcile", namespace=metadata.namespace, name=metadata.name)
            return backoff(failures + 3, 300)
        del self._failures[key]
        return max(0.01, (again - datetime.now(UTC)).total_seconds()) if again else None

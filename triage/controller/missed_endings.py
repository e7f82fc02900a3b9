"""Tells of the endings that a standby saw, and whose pod or Job was gone before it took over.

A leader can crash between an ending and its notice. The next one finds that from the verdict, unless a TTL has removed
the Job by then.
"""

import asyncio
from collections.abc import Callable
from datetime import UTC, datetime

import structlog

from triage.kube.errors import KubeError, RefusedError
from triage.kube.reader import Reader
from triage.notices.notice import notice_of_ending
from triage.notices.notifier import Notifier
from triage.plan import RECHECK_FOR, Verdict
from triage.recent import Recent
from triage.workloads import Snapshot

log = structlog.get_logger()


class MissedEndings:
    def __init__(self, reader: Reader, notifier: Notifier, leading: Callable[[], bool]) -> None:
        self._reader, self._notifier, self._leading = reader, notifier, leading
        self._gone: Recent[str, tuple[Snapshot, Verdict]] = Recent(1024)
        self._woken = asyncio.Event()

    def keep(self, snapshot: Snapshot, verdict: Verdict) -> None:
        """A pod whose Job is gone too is told of through that Job."""
        if not snapshot.orphaned:
            self._gone[snapshot.subject.key] = snapshot, verdict

    def wake(self) -> None:
        self._woken.set()

    async def run(self) -> None:
        while await self._woken.wait():
            self._woken.clear()
            while self._gone and self._leading():
                snapshot, verdict = self._gone.popitem()[1]
                if datetime.now(UTC) - verdict.time < RECHECK_FOR:
                    await self._tell(snapshot, verdict)

    async def _tell(self, snapshot: Snapshot, verdict: Verdict) -> None:
        """The Event has the name that the earlier leader gave it, so it shows whether that one got so far."""
        try:
            whole = await self._reader.with_owners(snapshot.subject, snapshot.inventory, cached=True)
            # Owners that have gone since would no longer be found.
            known = whole if len(whole.owners) > len(snapshot.owners) else snapshot
            await self._notifier.send(notice_of_ending(known, verdict))
        except (KubeError, RefusedError) as error:
            log.warning("cannot tell of an earlier leader's ending", namespace=snapshot.namespace, error=str(error))
        except Exception:  # a fault that one odd object brings out must not stop the process
            log.exception("cannot tell of an earlier leader's ending", namespace=snapshot.namespace)

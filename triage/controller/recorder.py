"""Writes and expires records in the background. Nothing waits for it, and it works on without the CRD."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice

import structlog

from triage.controller.queue import WorkQueue
from triage.controller.settings import Settings
from triage.controller.tasks import vital, work_through
from triage.kube.errors import ChangedError, KubeError, RefusedError
from triage.kube.pacing import backoff
from triage.notices.messenger import Messenger
from triage.notices.records import room
from triage.notices.records.episode import Episode
from triage.notices.records.namespace_records import NamespaceRecords
from triage.notices.records.requests import RecordRequests
from triage.objects.record import Record, RecordOutcome
from triage.recent import Recent
from triage.telemetry.metrics import Metrics

# Pods of a large workload come and go all the time, so a change that only they make waits this long for the next.
_LAZY_SECONDS = 30
_SUMS_SECONDS = 2  # between two writes of what has been left out
_MOST_WAITING = 2000  # episodes: in all while records cannot be kept, and in a namespace whose writes are slow
_MOST_TRIES = 3  # for a record that keeps changing under us, or whose namespace is gone
_SWEEP_EVERY = timedelta(minutes=1)
_AFTER_GIVING_UP = 1  # second, so that a namespace which refuses every record costs little

log = structlog.get_logger()


@dataclass(slots=True)
class _Namespace:
    records: NamespaceRecords
    urgent: dict[Episode, None] = field(default_factory=dict)
    lazy: dict[Episode, float] = field(default_factory=dict)  # with when each is due, the earliest first
    alike: Counter[tuple[str, str]] = field(default_factory=Counter)  # the new ones since none was urgent
    expired: list[str] = field(default_factory=list)
    sums_at: float = 0
    failures: int = 0  # in a row
    retry_at: float = 0

    @property
    def has_work(self) -> bool:
        return self.next_due() is not None

    def admits(self, episode: Episode) -> bool:
        """Whether to queue the episode. New ones are counted, since most of a storm would only keep others waiting."""
        if episode.summed:
            return False
        if episode.stored or episode in self.urgent or self.records.may_have(episode):
            return True
        if not self.urgent:
            self.alike.clear()
        self.alike[kind := room.Entry.of(episode.spec).alike] += 1
        may_wait = self.alike[kind] <= room.MOST_ALIKE and len(self.urgent) < _MOST_WAITING
        return may_wait and self.records.has_room_for(episode)

    def next_due(self) -> float | None:
        """When the next write may be made, or None if there is none to make."""
        times = [0.0] if self.urgent or self.expired else [*islice(self.lazy.values(), 1)]
        times += [self.sums_at] if self.records.has_unsaved_sums else []
        return max(min(times), self.retry_at) if times else None


class Recorder:
    def __init__(
        self,
        requests: RecordRequests,
        settings: Settings,
        messenger: Messenger,
        metrics: Metrics,
        leading: Callable[[], bool],
    ) -> None:
        self._requests, self._settings, self._messenger = requests, settings, messenger
        self._metrics, self._leading = metrics, leading
        self._is_on = bool(settings.record_retention) and not settings.dry_run
        self._namespaces: dict[str, _Namespace] = {}
        self._queue = WorkQueue()  # it has one key for each namespace
        self._is_listed = False
        self._needs_list = asyncio.Event()
        self._until_listed: Recent[Episode, None] = Recent(_MOST_WAITING)
        # A right may be missing for only a moment, so a record that is given up gets one more try at the next sweep.
        self._to_try_again: Recent[Episode, None] = Recent(_MOST_WAITING)

    def save(self, episode: Episode, urgent: bool) -> None:
        if not self._is_on:
            return
        if not self._is_listed:
            self._until_listed[episode] = None
            self._needs_list.set()
            return
        namespace = self._namespace(episode.namespace)
        if not namespace.admits(episode):
            namespace.records.leave_out(episode)
        elif urgent or episode in namespace.urgent:
            namespace.lazy.pop(episode, None)
            namespace.urgent[episode] = None
        else:
            namespace.lazy.setdefault(episode, time.monotonic() + _LAZY_SECONDS)
        self._queue.add(episode.namespace)

    def on_leadership(self) -> None:
        """Another leader may have written meanwhile."""
        if self._is_on and self._leading():
            self._messenger.wait_for_records()
            self._is_listed = False
            self._needs_list.set()

    def forget_namespace(self, name: str) -> None:
        self._namespaces.pop(name, None)

    async def run(self, adopt: Callable[[Record], None]) -> None:
        """`adopt` hears each record that a list brings."""
        if self._is_on:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(vital(partial(self._list_when_needed, adopt)))
                tasks.create_task(vital(self._sweep))
                await work_through(self._queue, self._work)

    async def flush(self) -> None:
        """Return once all that can be written has been."""
        for name, namespace in self._namespaces.items():
            namespace.urgent |= dict.fromkeys(namespace.lazy)
            namespace.lazy, namespace.expired = {}, []
            self._queue.add(name)
        while self._may_write() and any(each.has_work and not each.failures for each in self._namespaces.values()):
            for name, namespace in self._namespaces.items():
                if namespace.sums_at and not namespace.urgent:  # the sums are complete, and need wait no longer
                    namespace.sums_at = 0
                    self._queue.add(name)
            await asyncio.sleep(0.02)

    def _may_write(self) -> bool:
        return self._is_listed and self._leading()

    def _namespace(self, name: str) -> _Namespace:
        if name not in self._namespaces:
            count = partial(self._metrics.count, self._metrics.records, name)
            self._namespaces[name] = _Namespace(NamespaceRecords(name, self._requests, count))
        return self._namespaces[name]

    async def _list_when_needed(self, adopt: Callable[[Record], None]) -> None:
        failures, reported = 0, ""
        while await self._needs_list.wait():
            self._needs_list.clear()
            if self._is_listed or not self._leading():
                continue
            problem = await self._list(adopt)
            self._messenger.release()
            if problem and problem != reported:
                log.warning("records are not kept", why=problem)
            failures, reported = failures + 1 if problem else 0, problem
            await asyncio.sleep(backoff(failures, 15) if problem else 0)

    async def _list(self, adopt: Callable[[Record], None]) -> str:
        """Return why records cannot be kept, if they cannot."""
        try:
            if not await self._requests.is_installed():
                return "the TriageRecord CRD is not installed; apply the chart's crds/ folder"
            for namespace in self._namespaces.values():
                namespace.records.begin_list()
            for name in self._settings.namespaces or (None,):
                async for record in self._requests.all(name):
                    self._namespace(record.metadata.namespace).records.note(record)
                    if record.spec.outcome != RecordOutcome.LEFT_OUT:
                        adopt(record)
        except KubeError as error:
            if error.status not in (403, 404):  # those last until somebody acts, and the next notice asks again
                self._needs_list.set()
            return str(error)
        except Exception as error:  # a fault that one odd record brings out must not stop the process
            log.exception("cannot take over the records")
            return repr(error)
        self._is_listed = True
        while self._until_listed:
            self.save(self._until_listed.popitem(last=False)[0], urgent=True)
        self._queue_expired()
        return ""

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(max(1, min(_SWEEP_EVERY, self._settings.record_retention / 2).total_seconds()))
            while self._to_try_again:
                self.save(self._to_try_again.popitem(last=False)[0], urgent=True)
            if self._may_write():
                self._queue_expired()
            elif self._until_listed or any(each.has_work for each in self._namespaces.values()):
                self._needs_list.set()

    def _queue_expired(self) -> None:
        before = datetime.now(UTC) - self._settings.record_retention
        for name, namespace in list(self._namespaces.items()):
            namespace.expired = namespace.records.expired(before)
            if namespace.has_work:
                self._queue.add(name)
            elif not namespace.records:
                del self._namespaces[name]

    async def _work(self, name: str) -> None:
        """Each turn makes one change, so that every namespace gets its share."""
        namespace, due = self._namespaces.get(name), None
        if namespace and self._may_write():
            if time.monotonic() >= namespace.retry_at:
                await self._write_next(name, namespace)
            due = namespace.next_due()
        self._queue.done(name, None if due is None else _seconds_until(due))

    async def _write_next(self, name: str, namespace: _Namespace) -> None:
        now, records = time.monotonic(), namespace.records
        while namespace.lazy and next(iter(namespace.lazy.values())) <= now:
            namespace.urgent[due := next(iter(namespace.lazy))] = None
            del namespace.lazy[due]
        if records.has_unsaved_sums and namespace.sums_at <= now:
            namespace.sums_at = now + _SUMS_SECONDS
            if not await self._attempt(name, namespace, records.save_sums()):
                records.give_up_sums()
        elif episode := next(iter(namespace.urgent), None):
            if not await self._attempt(name, namespace, self._save_now(namespace, episode)):
                namespace.urgent.pop(episode, None)
                if not episode.was_given_up:
                    episode.was_given_up, self._to_try_again[episode] = True, None
        elif namespace.expired:
            await self._attempt(name, namespace, records.expire(namespace.expired.pop()))

    async def _save_now(self, namespace: _Namespace, episode: Episode) -> None:
        if await namespace.records.save(episode):
            namespace.urgent.pop(episode, None)

    async def _attempt(self, name: str, namespace: _Namespace, write: Awaitable[None]) -> bool:
        """Return False if the write is to be given up until what it writes changes again."""
        try:
            await write
        except RefusedError:
            return True  # this replica has just stopped leading
        except KubeError as error:
            return await self._after_failure(name, namespace, error)
        except Exception:  # a fault that one odd record brings out must not stop the process
            log.exception("cannot keep a record", namespace=name)
            return False
        namespace.failures = 0
        return True

    async def _after_failure(self, name: str, namespace: _Namespace, error: KubeError) -> bool:
        namespace.failures += 1
        is_changed = isinstance(error, ChangedError)
        if error.status == 404 and not await self._is_still_installed():
            self._is_listed, namespace.failures = False, 0
        elif error.is_denial or (is_changed and namespace.failures >= _MOST_TRIES):
            log.warning("cannot write a record", namespace=name, error=str(error))
            self._metrics.count(self._metrics.records, name, "failed")
            namespace.failures, namespace.retry_at = 0, time.monotonic() + _AFTER_GIVING_UP
            return False
        elif not is_changed:
            namespace.retry_at = time.monotonic() + max(backoff(namespace.failures, 60), error.retry_after)
        return True

    async def _is_still_installed(self) -> bool:
        try:
            return await self._requests.is_installed()
        except KubeError:
            return True


def _seconds_until(due: float) -> float:
    """The event loop rounds its timers, so one that is to wait at all must wait a little longer."""
    left = due - time.monotonic()
    return left + 0.01 if left > 0 else 0

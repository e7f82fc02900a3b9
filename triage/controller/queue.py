"""The work queue. A key is `namespace/uid`; it waits once however often it is added, and has one worker at a time."""

import asyncio
import math
from collections import Counter, deque

from triage.controller.slow_lane import SlowLane

# What a namespace gets when no other is busy. More would not end its workloads any faster.
WORKERS_PER_NAMESPACE = 16
# Each may have a request open, and by default the API server serves about 250 at once for all service accounts.
WORKERS = 128


class WorkQueue:
    """Namespaces take turns, so that one team's thousands of pods do not delay another's one.

    The busy namespaces divide `per_namespace` workers among them, and each gets at least one. A namespace whose
    requests hang therefore keeps only its own keys waiting.
    """

    def __init__(self, per_namespace: int = WORKERS_PER_NAMESPACE) -> None:
        self._per_namespace = per_namespace
        self._waiting: dict[str, deque[str]] = {}  # by namespace, in the order of their turns
        self._queued: set[str] = set()
        self._working: set[str] = set()
        self._workers: Counter[str] = Counter()  # of each namespace that has any
        self._resting: Counter[str] = Counter()
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._changed = asyncio.Event()
        self._slow_lane = SlowLane(self.add)

    def __len__(self) -> int:
        return len(self._queued)

    def add(self, key: str) -> None:
        if key not in self._queued:
            self._queued.add(key)
            if key not in self._working:
                self._line_up(key)

    def add_slowly(self, *keys: str) -> None:
        """For keys of one namespace at which a look is unlikely to find anything new. A sooner look takes its place."""
        self._slow_lane.add(keys)

    def rest(self, namespace: str, seconds: float) -> None:
        """Hand out none of the namespace's keys for this long. Rests that overlap do not add up."""
        self._resting[namespace] += 1
        asyncio.get_running_loop().call_later(seconds, self._end_rest, namespace)

    async def take(self) -> str:
        """Wait for a key whose namespace may have one more worker. The caller must hand it back with `done`."""
        while (namespace := self._next_namespace()) is None:
            self._changed.clear()
            await self._changed.wait()
        keys = self._waiting.pop(namespace)
        key = keys.popleft()
        if keys:
            self._waiting[namespace] = keys
        self._queued.remove(key)
        self._working.add(key)
        self._workers[namespace] += 1
        self._slow_lane.discard(key)
        if timer := self._timers.pop(key, None):
            timer.cancel()
        return key

    def done(self, key: str, again_in: float | None = None, slowly_in: float | None = None) -> None:
        """The key comes back after `again_in` seconds, or through the slow lane after `slowly_in` if that is sooner."""
        namespace = key.partition("/")[0]
        self._working.remove(key)
        self._workers[namespace] -= 1
        if not self._workers[namespace]:
            del self._workers[namespace]
        if key in self._queued:
            self._line_up(key)
        else:
            self._set_timer(key, again_in, slowly_in)
        if self._waiting:
            self._changed.set()

    def _set_timer(self, key: str, again_in: float | None, slowly_in: float | None = None) -> None:
        call_later = asyncio.get_running_loop().call_later
        if slowly_in is not None and (again_in is None or slowly_in < again_in):
            left = None if again_in is None else again_in - slowly_in
            self._timers[key] = call_later(slowly_in, self._enter_slow_lane, key, left)
        elif again_in is not None:
            self._timers[key] = call_later(again_in, self.add, key)

    def _enter_slow_lane(self, key: str, again_in: float | None) -> None:
        self._set_timer(key, again_in)
        self.add_slowly(key)

    def _end_rest(self, namespace: str) -> None:
        self._resting -= Counter([namespace])
        self._changed.set()

    def _next_namespace(self) -> str | None:
        if len(self._working) >= WORKERS:
            return None
        share = math.ceil(self._per_namespace / max(1, len(self._workers)))
        return next((each for each in self._waiting if self._workers[each] < share and each not in self._resting), None)

    def _line_up(self, key: str) -> None:
        self._waiting.setdefault(key.partition("/")[0], deque()).append(key)
        self._changed.set()

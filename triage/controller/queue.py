"""The work queue. A key is `namespace/uid`; it waits once however often it is added, and has one worker at a time."""

import asyncio
from collections import deque


class WorkQueue:
    """Namespaces take turns, so that one team's thousands of pods do not delay another's one."""

    def __init__(self) -> None:
        self._waiting: dict[str, deque[str]] = {}  # by namespace, in the order of their turns
        self._queued: set[str] = set()
        self._working: set[str] = set()
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._available = asyncio.Semaphore(0)

    def __len__(self) -> int:
        return len(self._queued)

    def add(self, key: str) -> None:
        if key not in self._queued:
            self._queued.add(key)
            if key not in self._working:
                self._line_up(key)

    async def take(self) -> str:
        """Wait for a key. The caller must hand it back with `done`."""
        await self._available.acquire()
        namespace = next(iter(self._waiting))
        keys = self._waiting.pop(namespace)
        key = keys.popleft()
        if keys:
            self._waiting[namespace] = keys
        self._queued.remove(key)
        self._working.add(key)
        if timer := self._timers.pop(key, None):
            timer.cancel()
        return key

    def done(self, key: str, again_in: float | None = None) -> None:
        self._working.remove(key)
        if key in self._queued:
            self._line_up(key)
        elif again_in is not None:
            self._timers[key] = asyncio.get_running_loop().call_later(again_in, self.add, key)

    def _line_up(self, key: str) -> None:
        self._waiting.setdefault(key.partition("/")[0], deque()).append(key)
        self._available.release()

"""Paces the looks that are unlikely to find anything new, so that their cost does not grow with the number of pods."""

import asyncio
from collections.abc import Callable, Sequence

KEYS_PER_SECOND = 2  # for each namespace; twice the pace at which its default budget ends workloads


class SlowLane:
    """Calls `wake` with each namespace's keys in the order in which they came. A key that waits keeps its place."""

    def __init__(self, wake: Callable[[str], None]) -> None:
        self._wake = wake
        self._waiting: dict[str, dict[str, None]] = {}  # for each namespace that has keys, or has just woken one

    def add(self, keys: Sequence[str]) -> None:
        """The keys are of one namespace."""
        namespace = keys[0].partition("/")[0]
        is_idle = namespace not in self._waiting
        self._waiting.setdefault(namespace, {}).update(dict.fromkeys(keys))
        if is_idle:
            self._wake_next(namespace)

    def discard(self, key: str) -> None:
        self._waiting.get(key.partition("/")[0], {}).pop(key, None)

    def _wake_next(self, namespace: str) -> None:
        if not (keys := self._waiting[namespace]):
            del self._waiting[namespace]
            return
        del keys[key := next(iter(keys))]
        self._wake(key)
        asyncio.get_running_loop().call_later(1 / KEYS_PER_SECOND, self._wake_next, namespace)

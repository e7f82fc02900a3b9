"""How fast we ask: a limit on requests, and back-off after failures."""

import asyncio
import random
import time


class RateLimit:
    """At most `per_second` requests, after a burst of twice that. 0 lifts the limit."""

    def __init__(self, per_second: float) -> None:
        self._interval = 1 / per_second if per_second else 0.0
        self._next = 0.0
        self._held_until = 0.0
        self._line, self._turn = asyncio.Lock(), asyncio.Lock()

    @property
    def held_for(self) -> float:
        return max(0.0, self._held_until - time.monotonic())

    def hold(self, seconds: float) -> None:
        """Let nothing through for a while, as a Retry-After asks."""
        self._held_until = max(self._held_until, time.monotonic() + seconds)

    async def wait(self) -> None:
        """Wait in line for a turn, and for any hold to end."""
        async with self._line:
            await self.wait_at_front()
            await self.wait_out_hold()

    async def wait_at_front(self) -> None:
        """Take a turn ahead of the line. This does not wait for a hold."""
        if self._interval:
            async with self._turn:
                now = time.monotonic()
                self._next = max(self._next, now - 2) + self._interval
                if self._next > now:
                    await asyncio.sleep(self._next - now)

    async def wait_out_hold(self) -> None:
        while left := self.held_for:  # noqa: ASYNC110  # the hold may be extended
            await asyncio.sleep(left)


def backoff(failures: int, longest: float = 30.0) -> float:
    """Seconds to wait after this many failures in a row. The jitter keeps replicas and keys out of step."""
    return min(longest, 0.25 * 2.0 ** min(failures, 16)) * random.uniform(0.5, 1.0)

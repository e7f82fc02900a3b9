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

    def hold(self, seconds: float) -> None:
        """Let nothing through for a while, as a Retry-After asks."""
        self._held_until = max(self._held_until, time.monotonic() + seconds)

    async def wait(self) -> None:
        now = time.monotonic()
        self._next = max(self._next, now - 2) + self._interval
        if self._next > now:
            await asyncio.sleep(self._next - now)
        while (left := self._held_until - time.monotonic()) > 0:  # noqa: ASYNC110  # the hold may be extended
            await asyncio.sleep(left)


def backoff(failures: int, longest: float = 30.0) -> float:
    """Seconds to wait after this many failures in a row. The jitter keeps replicas and keys out of step."""
    return min(longest, 0.25 * 2.0 ** min(failures, 16)) * random.uniform(0.5, 1.0)

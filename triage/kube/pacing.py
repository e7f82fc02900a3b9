"""How fast we ask: a limit on requests that namespaces share fairly, and back-off after failures."""

import asyncio
import random
import time
from collections import Counter, deque
from dataclasses import dataclass, field

from triage.recent import Recent

# In place of a namespace, for a request that all of them depend on, such as the list that starts a watch.
CLUSTER = ""

# In place of a namespace, for a request that no ending waits for, such as the write of a record.
SPARE = "(spare)"

_BURST_SECONDS = 2
_SPARE_WAITS = 1  # while others use the whole limit, one spare request passes in this many seconds
# Enough that each of twenty busy namespaces has had more of them than one ending needs.
_TURNS_REMEMBERED = 256


@dataclass(slots=True)
class _Line:
    """The requests of one namespace that wait for a turn."""

    writes: deque[asyncio.Future[None]] = field(default_factory=deque)
    reads: deque[asyncio.Future[None]] = field(default_factory=deque)


class RateLimit:
    """At most `per_second` requests, after a burst of twice that. 0 lifts the limit.

    The next turn goes to the namespace that has had the fewest of late, and there to a write before a read. Ahead of
    that come a write that follows a read of its namespace, since it may rest on that read, and the cluster's requests.
    A spare request leaves half of the burst to the others.
    """

    def __init__(self, per_second: float) -> None:
        self._interval = 1 / per_second if per_second else 0.0
        self._last_turn = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._lines: dict[str, _Line] = {}  # by namespace, the one that has waited longest first
        self._history: deque[str] = deque()  # the namespace of each recent turn
        self._turns: Counter[str] = Counter()  # in that history
        self._has_read: set[str] = set()  # the namespaces whose last turn was a read
        self._all_held_until = 0.0
        self._held_until: Recent[str, float] = Recent(4096)
        self._next_spare = asyncio.Lock()

    def held_for(self, namespace: str) -> float:
        return max(0.0, max(self._all_held_until, self._held_until.get(namespace, 0.0)) - time.monotonic())

    def hold(self, namespace: str, seconds: float) -> None:
        """Let nothing of a namespace through for a while, as a Retry-After asks. CLUSTER holds every namespace."""
        until = time.monotonic() + seconds
        if namespace == CLUSTER:
            self._all_held_until = max(self._all_held_until, until)
        else:
            self._held_until[namespace] = max(self._held_until.get(namespace, 0.0), until)

    async def wait_out_hold(self, namespace: str) -> None:
        while left := self.held_for(namespace):  # noqa: ASYNC110  # the hold may be extended
            await asyncio.sleep(left)

    async def wait_to_read(self, namespace: str) -> None:
        """Wait for any hold to end, and for a turn."""
        while True:
            await self.wait_out_hold(namespace)
            await self._wait_in_line(namespace, write=False)
            if not self.held_for(namespace):
                return

    async def wait_to_write(self, namespace: str) -> float:
        """Wait for a turn, but not for a hold. Return the seconds that are left of one."""
        if not self.held_for(namespace):
            await self._wait_in_line(namespace, write=True)
        return self.held_for(namespace)

    async def _wait_in_line(self, namespace: str, *, write: bool) -> None:
        if not self._interval:
            return
        if namespace == SPARE:
            await self._wait_until_idle()
        line, turn = self._lines.setdefault(namespace, _Line()), asyncio.get_running_loop().create_future()
        (line.writes if write else line.reads).append(turn)
        if self._timer is None:
            self._last_turn = max(self._last_turn, time.monotonic() - _BURST_SECONDS)
            self._give_turns()
        await turn

    async def _wait_until_idle(self) -> None:
        async with self._next_spare:
            give_up_at = time.monotonic() + _SPARE_WAITS
            while (left := min(self._last_turn + _BURST_SECONDS / 2, give_up_at) - time.monotonic()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(max(left, 0.001))

    def _give_turns(self) -> None:
        self._timer = None
        while self._lines:
            if (left := self._last_turn + self._interval - time.monotonic()) > 0:
                self._timer = asyncio.get_running_loop().call_later(left, self._give_turns)
                return
            namespace = min(self._lines, key=self._rank)
            line = self._lines.pop(namespace)
            write, turn = bool(line.writes), (line.writes or line.reads).popleft()
            if line.writes or line.reads:
                self._lines[namespace] = line
            if not turn.cancelled():
                turn.set_result(None)
                self._count_turn(namespace, write=write)

    def _rank(self, namespace: str) -> tuple[bool, bool, int]:
        follows_read = bool(self._lines[namespace].writes) and namespace in self._has_read
        return namespace == SPARE or not follows_read, namespace != CLUSTER, self._turns[namespace]

    def _count_turn(self, namespace: str, *, write: bool) -> None:
        self._last_turn += self._interval
        self._history.append(namespace)
        self._turns[namespace] += 1
        (self._has_read.discard if write else self._has_read.add)(namespace)
        if len(self._history) > _TURNS_REMEMBERED:
            oldest = self._history.popleft()
            self._turns[oldest] -= 1
            if not self._turns[oldest]:
                del self._turns[oldest]
                self._has_read.discard(oldest)


def backoff(failures: int, longest: float = 30.0) -> float:
    """Seconds to wait after this many failures in a row. The jitter keeps replicas and keys out of step."""
    return min(longest, 0.25 * 2.0 ** min(failures, 16)) * random.uniform(0.5, 1.0)

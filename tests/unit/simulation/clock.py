"""An event loop on a paused clock, which jumps to the next timer whenever nothing is ready to run."""

import asyncio
import heapq
import itertools
import math
from collections import deque
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from datetime import UTC, datetime, timedelta
from unittest import mock

import time_machine

START = datetime(2026, 1, 1, tzinfo=UTC)
# Each callback takes a little time, so that no two of them read the same instant.
_CALLBACK_MICROSECONDS = 5
_UPTIME_MICROSECONDS = 1000 * 10**6

# The controller process that the running code belongs to, or None for the cluster and the test.
PROCESS = ContextVar("process", default=None)


def stamp(seconds_from_now=0):
    """A time as the API server writes it, in whole seconds."""
    return f"{datetime.now(UTC) + timedelta(seconds=seconds_from_now):%Y-%m-%dT%H:%M:%SZ}"


@contextmanager
def paused_loop(start=START):
    """Yield a loop that `time.monotonic` and `datetime.now` follow."""
    with time_machine.travel(start, tick=False) as traveller:
        loop = Loop(traveller)
        with mock.patch("time.monotonic", loop.time):
            yield loop


class Loop(asyncio.AbstractEventLoop):
    """It has no sockets and no threads, and runs only during `advance`."""

    def __init__(self, traveller):
        self._traveller, self._microseconds = traveller, _UPTIME_MICROSECONDS
        self._ready, self._timers, self._order = deque(), [], itertools.count()
        self._frozen = {}  # by process: the callbacks that came due while it was frozen
        self._errors = []

    def advance(self, seconds):
        """Run all that is due within this time. An error that no task has caught is raised here."""
        end = self.time() + seconds
        asyncio._set_running_loop(self)
        try:
            while not self._errors:
                while self._timers and self._timers[0][0] <= self.time():
                    self._ready.append(heapq.heappop(self._timers)[2:])
                if self._ready:
                    self._run(*self._ready.popleft())
                elif self.time() >= end:
                    return
                else:
                    next_time = min(self._timers[0][0], end) if self._timers else end
                    self._pass(math.ceil((next_time - self.time()) * 10**6))
        finally:
            asyncio._set_running_loop(None)
        raise self._errors.pop(0)

    def freeze(self, process):
        self._frozen.setdefault(process, [])

    def thaw(self, process):
        self._ready.extend((handle, process) for handle in self._frozen.pop(process, ()))

    def _run(self, handle, process):
        if process in self._frozen:
            self._frozen[process].append(handle)
        elif not handle.cancelled():
            self._pass(_CALLBACK_MICROSECONDS)
            handle._run()

    def _pass(self, microseconds):
        self._microseconds += microseconds
        self._traveller.shift(timedelta(microseconds=microseconds))

    # The rest is what asyncio asks of a loop.

    def time(self):
        return self._microseconds / 10**6

    def call_soon(self, callback, *args, context=None):
        context = copy_context() if context is None else context
        handle = asyncio.Handle(callback, args, self, context)
        self._ready.append((handle, context.get(PROCESS)))
        return handle

    def call_at(self, when, callback, *args, context=None):
        context = copy_context() if context is None else context
        handle = asyncio.TimerHandle(when, callback, args, self, context)
        heapq.heappush(self._timers, (when, next(self._order), handle, context.get(PROCESS)))
        return handle

    def call_later(self, delay, callback, *args, context=None):
        return self.call_at(self.time() + delay, callback, *args, context=context)

    def create_future(self):
        return asyncio.Future(loop=self)

    def create_task(self, coro, **options):
        return asyncio.Task(coro, loop=self, **options)

    def run_in_executor(self, executor, func, *args):
        future = self.create_future()
        future.set_result(func(*args))
        return future

    def add_signal_handler(self, sig, callback, *args):
        PROCESS.get().signal_handlers[sig] = lambda: callback(*args)

    def call_exception_handler(self, context):
        self._errors.append(context.get("exception") or RuntimeError(context["message"]))

    def _timer_handle_cancelled(self, handle):
        pass

    def get_debug(self):
        return False

    def is_running(self):
        return asyncio._get_running_loop() is self

    def is_closed(self):
        return False

"""Starting and stopping the controller's tasks."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from triage.controller.queue import WorkQueue


async def vital(run: Callable[[], Awaitable[None]]) -> None:
    """A task group overlooks a task that ends by a stray cancellation, so turn that into a failure."""
    try:
        await run()
    except asyncio.CancelledError as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise RuntimeError("a task was cancelled by something that it waited for") from error


async def wait_until(event: asyncio.Event, deadline: datetime | None) -> None:
    """Return once the event is set or the deadline has passed. It waits a little more, since timers are rounded."""
    with suppress(TimeoutError):
        async with asyncio.timeout((deadline - datetime.now(UTC)).total_seconds() + 0.01 if deadline else None):
            await event.wait()


async def work_through(queue: WorkQueue, work: Callable[[str], Awaitable[None]]) -> None:
    """Run `work` in a task of its own for each key that the queue gives, until this is cancelled or `work` raises."""
    running: set[asyncio.Task[None]] = set()
    async with asyncio.TaskGroup() as group:
        try:
            while True:
                task = group.create_task(vital(partial(work, await queue.take())))
                running.add(task)
                task.add_done_callback(running.discard)
                await asyncio.sleep(0)  # most keys need no request, and thousands of them must not starve the watches
        finally:
            # One cancellation is not enough for a task that makes another request in a `finally`.
            while running:
                for task in running:
                    task.cancel()
                await asyncio.wait(running, timeout=0.01)

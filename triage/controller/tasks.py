"""Tasks that must last as long as the process."""

import asyncio
from collections.abc import Awaitable, Callable


async def vital(run: Callable[[], Awaitable[None]]) -> None:
    """A task group overlooks a task that ends by a stray cancellation, so turn that into a failure."""
    try:
        await run()
    except asyncio.CancelledError as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise RuntimeError("a task was cancelled by something that it waited for") from error

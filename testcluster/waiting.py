"""Waiting for a state instead of for a fixed time."""

import json
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class WaitTimeoutError(AssertionError):
    """The state did not come about."""


def wait_for(
    description: str,
    predicate: Callable[[], T | None],
    timeout: float = 120,
    *,
    dump: Callable[[], object] | None = None,
    tolerate: tuple[type[Exception], ...] = (),
    interval: float = 0.5,
) -> T:
    """Poll `predicate` and return its first true result.

    An exception listed in `tolerate` counts as "not yet". The failure shows the last result and what `dump` returns.
    """
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    pause = 0.05
    while True:
        last: object
        try:
            last = result = predicate()
            if result:
                return result
        except tolerate as error:
            last = error
        if time.monotonic() >= deadline:
            message = f"waited {timeout:g}s for {description}; last result: {last!r}"
            raise WaitTimeoutError(f"{message}\n{_describe(dump)}" if dump else message)
        time.sleep(pause)
        pause = min(pause * 1.5, interval)


def _describe(dump: Callable[[], object]) -> str:
    try:
        state = dump()
    except Exception as error:  # a broken dump must not hide the timeout
        return f"(the state could not be read: {error!r})"
    return state if isinstance(state, str) else json.dumps(state, indent=1, default=str)

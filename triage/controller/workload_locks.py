"""One ending at a time for each workload, so that the second pod at fault finds the first one's verdict."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import islice

from triage.recent import Recent

# A key that did not get the lock is woken when it is released. If many others are ahead of it, it retries by itself.
TRY_AGAIN = timedelta(seconds=5)
_WOKEN_AT_ONCE = 8


class WorkloadLocks:
    """No worker blocks on a lock, or one gang's pods could take up every worker."""

    def __init__(self, wake: Callable[[str], None]) -> None:
        self._wake = wake
        self._locked: set[str] = set()
        self._waiting: Recent[str, dict[str, None]] = Recent(1024)

    @contextmanager
    def try_lock(self, workload: str, key: str) -> Iterator[bool]:
        """Yield whether this key has got the workload's lock."""
        if workload in self._locked:
            self._waiting.setdefault(workload, {})[key] = None
            yield False
            return
        self._locked.add(workload)
        try:
            yield True
        finally:
            self._locked.remove(workload)
            waiting = self._waiting.get(workload, {})
            for other in list(islice(waiting, _WOKEN_AT_ONCE)):
                del waiting[other]
                self._wake(other)
            if not waiting:
                self._waiting.pop(workload, None)

"""One ending at a time for each workload, so that the second pod at fault finds the first one's verdict."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import islice

from triage.recent import Recent

# A key that was turned away is woken when the turn is free. Behind a long line it tries again by itself.
TRY_AGAIN = timedelta(seconds=5)
_WOKEN_AT_ONCE = 8


class Turns:
    """Nobody waits for a turn, or one gang's pods could take up every worker."""

    def __init__(self, wake: Callable[[str], None]) -> None:
        self._wake = wake
        self._taken: set[str] = set()
        self._lines: Recent[str, dict[str, None]] = Recent(1024)

    @contextmanager
    def take(self, workload: str, key: str) -> Iterator[bool]:
        """Yield whether it is this key's turn."""
        if workload in self._taken:
            self._lines.setdefault(workload, {})[key] = None
            yield False
            return
        self._taken.add(workload)
        try:
            yield True
        finally:
            self._taken.remove(workload)
            line = self._lines.get(workload, {})
            for waiting in list(islice(line, _WOKEN_AT_ONCE)):
                del line[waiting]
                self._wake(waiting)
            if not line:
                self._lines.pop(workload, None)

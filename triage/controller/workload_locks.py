"""One ending at a time for each workload, so that the second pod at fault finds the first one's verdict."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import islice

from triage.actions.budgets import Budgets
from triage.controller.requeue import can_wait
from triage.recent import Recent
from triage.workloads import Snapshot

# A key that did not get the lock is woken when it is released. If many others are ahead of it, it retries by itself.
TRY_AGAIN = timedelta(seconds=5)
_WOKEN_AT_ONCE = 8
# Thousands of failed pods can ask for the same ending, and the last look of each may list them all.
FAILED_PODS_PER_MINUTE = 2


def shared_ending(snapshot: Snapshot, rule: str) -> str:
    """What a failed pod has in common with the others of its Job that match the rule. Empty for any other subject."""
    return f"{snapshot.job.key}/{rule}" if snapshot.job and can_wait(snapshot.subject) else ""


class WorkloadLocks:
    """No worker blocks on a lock, or one gang's pods could take up every worker."""

    def __init__(self, wake: Callable[[str], None]) -> None:
        self._wake = wake
        self._locked: set[str] = set()
        self._waiting: Recent[str, dict[str, None]] = Recent(1024)
        self._turns = Budgets(FAILED_PODS_PER_MINUTE, 0)  # by shared ending, in place of a namespace
        self._tried_last: Recent[str, str] = Recent(4096)  # the key, by shared ending

    @contextmanager
    def try_lock(self, workload: str, key: str, ending: str = "") -> Iterator[bool]:
        """Yield whether this key has got the workload's lock. Keys that share an `ending` get it only at a pace."""
        if workload in self._locked:
            self._waiting.setdefault(workload, {})[key] = None
            yield False
            return
        if ending and self._tried_last.get(ending) != key:  # a key's own retries back off by themselves
            if self._turns.wait(ending, now := time.monotonic()):
                yield False
                return
            self._turns.spend(ending, now)
            self._tried_last[ending] = key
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

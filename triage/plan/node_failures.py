"""The failures that bear on nodes: those of pods that are stuck now, and of pods that have lately gone."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from triage.diagnosis.model import Diagnosis
from triage.plan.node_faults import Failure, failure_in, has_got_past
from triage.recent import Recent
from triage.workloads import Snapshot

WINDOW = timedelta(minutes=10)
# Of pods that have gone. Each namespace has its own room, so that one team's storm cannot push out another's failures.
MOST_PER_NAMESPACE = 256


class NodeFailures:
    """An update takes constant time. Each method that takes one in returns whether anything has changed."""

    def __init__(self) -> None:
        self._stuck: dict[str, Failure] = {}  # by the pod's key
        # By namespace, and then by node and workload: the latest failure, and when its pod went.
        self._gone: dict[str, Recent[tuple[str, str], tuple[Failure, datetime]]] = {}
        self._recovered: Recent[tuple[str, str], datetime] = Recent(4096)  # by node and cause

    def observe(self, key: str, snapshot: Snapshot, diagnoses: Sequence[Diagnosis], now: datetime) -> bool:
        failure, pod = failure_in(snapshot, diagnoses), snapshot.pod
        if failure and pod and pod.finished:
            was_stuck, failed_at = self._stuck.pop(key, None) is not None, min(pod.last_change, now)
            return (now - failed_at < WINDOW and self.remember(failure, failed_at)) or was_stuck
        if failure:
            return self.put(key, failure)
        if key not in self._stuck:
            return False
        return self.recover(key, now) if has_got_past(snapshot, diagnoses) else self.leave(key, now)

    def put(self, key: str, failure: Failure) -> bool:
        """The pod is stuck. Its failure keeps its first onset for as long as the cause stays."""
        if (known := self._stuck.get(key)) and known.cause == failure.cause:
            return False
        self._stuck[key] = failure
        return True

    def leave(self, key: str, now: datetime) -> bool:
        """The pod has gone, or is being stopped, without having recovered."""
        if failure := self._stuck.pop(key, None):
            self.remember(failure, now)
        return failure is not None

    def recover(self, key: str, now: datetime) -> bool:
        """The node works again, so its gone pods with that cause are forgotten too."""
        if failure := self._stuck.pop(key, None):
            self._recovered[failure.node, failure.cause] = now
        return failure is not None

    def remember(self, failure: Failure, gone_at: datetime) -> bool:
        if failure.namespace not in self._gone:
            self._gone[failure.namespace] = Recent(MOST_PER_NAMESPACE)
        gone, key = self._gone[failure.namespace], (failure.node, failure.workload)
        if key in gone and gone[key][1] >= gone_at:
            return False
        gone[key] = failure, gone_at
        return True

    def current(self, now: datetime) -> list[Failure]:
        """Also drops those that no longer count."""
        failures = list(self._stuck.values())
        for namespace, gone in list(self._gone.items()):
            for key, (failure, gone_at) in list(gone.items()):
                recovered_at = self._recovered.get((failure.node, failure.cause))
                if now - gone_at >= WINDOW or (recovered_at and recovered_at > gone_at):
                    del gone[key]
                else:
                    failures.append(failure)
            if not gone:
                del self._gone[namespace]
        return failures

    def recoveries(self, now: datetime) -> set[tuple[str, str]]:
        """The node and cause of each failure that a pod has got past within the window. Also drops the older ones."""
        for key in [key for key, recovered_at in self._recovered.items() if now - recovered_at >= WINDOW]:
            del self._recovered[key]
        return set(self._recovered)

    def next_expiry(self) -> datetime | None:
        times = (gone_at for gone in self._gone.values() for _, gone_at in gone.values())
        first = min((*times, *self._recovered.values()), default=None)
        return first and first + WINDOW

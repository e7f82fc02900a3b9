"""How many workloads may be ended per minute. A budget delays; it never drops."""

from dataclasses import dataclass

from triage.recent import Recent


@dataclass(slots=True)
class _Bucket:
    per_minute: int
    tokens: float
    at: float

    def refill(self, now: float) -> "_Bucket":
        self.tokens = min(self.per_minute, self.tokens + (now - self.at) * self.per_minute / 60)
        self.at = now
        return self


class Budgets:
    """A minute's worth can be spent at once, and comes back evenly. A limit of 0 is no limit. Times are monotonic."""

    def __init__(self, per_namespace: int, per_cluster: int) -> None:
        self._per_namespace = per_namespace
        self._cluster = _Bucket(per_cluster, per_cluster, 0.0)
        self._namespaces: Recent[str, _Bucket] = Recent(4096)

    def wait(self, namespace: str, now: float) -> float:
        """Seconds until one more workload may be ended there."""
        waits = [(1 - bucket.tokens) * 60 / bucket.per_minute for bucket in self._buckets(namespace, now)]
        return max([0.0, *waits])

    def spend(self, namespace: str, now: float, count: int = 1) -> None:
        """A negative count gives back what was spent on an ending that did not happen."""
        for bucket in self._buckets(namespace, now):
            bucket.tokens -= count

    @property
    def interval(self) -> float:
        """Seconds between endings in a namespace that has spent its budget."""
        return max((60 / limit for limit in (self._per_namespace, self._cluster.per_minute) if limit), default=0.0)

    def _buckets(self, namespace: str, now: float) -> list[_Bucket]:
        own = self._namespaces.get(namespace) or _Bucket(self._per_namespace, self._per_namespace, now)
        self._namespaces[namespace] = own
        return [bucket.refill(now) for bucket in (own, self._cluster) if bucket.per_minute]

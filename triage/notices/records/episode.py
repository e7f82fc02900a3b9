"""One episode of one workload as the leader knows it, and the count of what its pods hold."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from triage.notices.records.specs import first_names, most, total
from triage.notices.stuck_pods import Left, Share, fault_key
from triage.objects import EPOCH
from triage.objects.record import Record, RecordSpec, RecordState


@dataclass(slots=True, eq=False)
class Episode:
    namespace: str
    spec: RecordSpec
    stored: Record | None = None  # as last read or written
    summed: RecordSpec | None = None  # what has been added for it to the sums of those that are left out
    told_before: bool = False  # an earlier controller sent its first notice, and may have left it out already
    was_given_up: bool = False  # a write of its record has failed for good
    notice_names: tuple[str, ...] = ()
    last_left: Left | None = None  # how its last pod left it
    stuck: int = 0  # the pods and Jobs that have the fault now
    stuck_pods: int = 0

    @property
    def workload(self) -> str:
        return f"{self.namespace}/{self.spec.workload_id}"

    @property
    def fault(self) -> str:
        return fault_key(self.workload, self.spec.cause)

    @property
    def is_saved(self) -> bool:
        """Whether its record says the same. How far the resources have been counted makes no difference."""
        said = self.stored.spec if self.stored else None
        return (
            said is not None and replace(self.spec, held_seconds=said.held_seconds, counted_at=said.counted_at) == said
        )

    def take_stock(self, shares: Iterable[Share], now: datetime) -> None:
        """Open the episode with these pods. Each has held its share since its fault began, unless that is counted."""
        spec, shares = self.spec, list(shares)
        counted_until = (spec.until or now) if spec.counted_at else EPOCH
        uncounted = (
            {name: amount * (now - max(each.since, counted_until)).total_seconds() for name, amount in each.resources}
            for each in shares
        )
        if not spec.counted_at:
            spec = replace(spec, since=min([spec.since, *(each.since for each in shares)]))
        self.stuck, self.stuck_pods = len(shares), sum(each.is_pod for each in shares)
        self.spec = replace(spec, nodes=first_names((*spec.nodes, *filter(None, (each.node for each in shares)))))
        self._count(total(*(dict(each.resources) for each in shares)), now, total(*uncounted))

    def change(self, before: Share | None, after: Share | None, now: datetime) -> None:
        holding = [self.spec.holding]
        for share, sign in ((before, -1), (after, 1)):
            if share:
                self.stuck, self.stuck_pods = self.stuck + sign, self.stuck_pods + sign * share.is_pod
                holding.append({name: sign * amount for name, amount in share.resources})
        if after and after.node:
            self.spec = replace(self.spec, nodes=first_names((*self.spec.nodes, after.node)))
        self._count(total(*holding) if self.stuck else {}, now, {})

    def close(self, state: RecordState, now: datetime) -> None:
        self.stuck = self.stuck_pods = 0
        self._count({}, now, {})
        self.spec = replace(self.spec, state=state)

    def _count(self, holding: dict[str, float], now: datetime, more_seconds: dict[str, float]) -> None:
        spec = self.spec
        self.spec = replace(
            spec,
            state=RecordState.STUCK if self.stuck else RecordState.CLEARED,
            until=None if self.stuck else spec.until or now,
            pods=max(spec.pods, self.stuck_pods),
            held=most(spec.held, holding),
            held_seconds=total(spec.resource_seconds(spec.since, now), more_seconds),
            counted_at=now,
            holding=holding,
        )

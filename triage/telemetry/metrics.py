"""The metrics. No pod or Job is ever a label, a node only if it is suspect, and only the leader reports on them."""

import time
from collections import Counter as Tally
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily, Metric

# Teams choose the names of their rules, so a namespace's least recently counted series make room for new ones.
MOST_SERIES_PER_NAMESPACE = 300
# They also choose how many policies to have.
MOST_POLICIES_PER_NAMESPACE = 50
MOST_SUSPECT_NODES = 100

_BY_CAUSE = ("namespace", "category", "cause")
_WORKLOAD_GAUGES = {
    "stuck_pods": ("Unfinished pods, and Jobs with no pod, that have a fault.", _BY_CAUSE),
    "stuck_resources": ("Resources that stuck pods hold on nodes: cores, bytes or devices.", (*_BY_CAUSE, "resource")),
    "held_endings": ("Endings that are due and held back.", ("namespace", "reason")),
    "unfinished_endings": ("Endings that have begun, and whose pods are overdue to stop.", ("namespace",)),
    "breaker_open": ("1 for a cause whose endings are held as an outage.", ("cause",)),
    "suspect_nodes": ("1 for a node on which several teams' pods cannot start.", ("node", "cause")),
    "policy_valid": ("Whether a policy file or resource is valid as it stands.", ("namespace", "source")),
}


@dataclass(frozen=True, slots=True)
class Stuck:
    """What one pod, or one Job with no pod, adds to the gauges."""

    namespace: str
    causes: tuple[tuple[str, str], ...]  # category and cause
    resources: tuple[tuple[str, float], ...] = ()  # held on a node, and put down to the first cause


@dataclass(frozen=True, slots=True)
class Health:
    """The controller's own state, read at each scrape."""

    leading: bool
    queue_depth: int
    watch_ages: Mapping[str, float]  # by resource
    policies: Iterable[tuple[str, str, bool]]  # namespace, source, and whether it is valid
    held: Mapping[tuple[str, str], int]  # by namespace and reason
    open_breakers: Iterable[str]
    unfinished: Mapping[str, int]  # by namespace
    suspect_nodes: Mapping[str, str] = field(default_factory=dict)  # the cause, by node


class Metrics:
    def __init__(self, health: Callable[[], Health]) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        self._health = health
        self._series: dict[str, OrderedDict[tuple[Counter, tuple[str, ...]], None]] = {}
        self._stuck: Tally[tuple[str, str, str]] = Tally()
        self._resources: dict[tuple[str, str, str, str], _Holding] = {}
        self._leading = False
        self.registry.register(self)  # before the counters, since it brings resource-seconds up to the scrape

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"triage_{name}", text, labels, registry=self.registry)

        by_rule = ("namespace", "rule", "cause")
        self.diagnoses = counter("diagnoses", "Episodes of a fault.", *_BY_CAUSE)
        self.actions = counter("actions", "Actions that rules asked for.", "namespace", "rule", "action", "result")
        self.ended = counter("workloads_ended", "Workloads ended.", *_BY_CAUSE)
        self.would_end = counter("audit_endings", "Endings that Audit mode or a dry run left undone.", *by_rule)
        self.recovered = counter("audit_recoveries", "Would-be endings whose pod or Job later recovered.", *by_rule)
        self.resource_seconds = counter(
            "stuck_resource_seconds", "Resources held by stuck pods, times seconds.", *_BY_CAUSE, "resource"
        )
        self.records = counter("records", "Episodes for which a record was due.", "namespace", "result")
        self.api_errors = counter("api_errors", "Failed API requests, by HTTP status; 0 is no answer.", "code")
        self.notices = counter("notices", "Notices by their fate, and requests that failed.", "destination", "result")
        self.notices_queued = Gauge(
            "triage_notices_queued", "Notices that wait to be sent.", ("destination",), registry=self.registry
        )
        self.action_delay = Histogram(
            "triage_action_delay_seconds",
            "Time from the evidence that made an ending due to the write that began it.",
            buckets=(0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 1800),
            registry=self.registry,
        )
        ProcessCollector(registry=self.registry)

    def count(self, counter: Counter, namespace: str, *labels: str, amount: float = 1) -> None:
        """Add to a counter whose first label is the namespace."""
        values = (namespace, *labels)
        series = self._series.setdefault(namespace, OrderedDict())
        series[counter, values] = None
        series.move_to_end((counter, values))
        counter.labels(*values).inc(amount)
        if len(series) > MOST_SERIES_PER_NAMESPACE:
            (oldest, its_values), _ = series.popitem(last=False)
            oldest.remove(*its_values)
        if counter is self.would_end:  # "none recovered" must read 0, and increase() must see the first that does
            self.count(self.recovered, namespace, *labels, amount=0)

    def count_api_error(self, status: int) -> None:
        self.api_errors.labels(str(status)).inc()

    def forget_namespace(self, namespace: str) -> None:
        for counter, values in self._series.pop(namespace, ()):
            counter.remove(*values)
        for labels, holding in self._resources.items():
            if labels[0] == namespace:  # we have yet to hear that its pods are gone, which must not revive the series
                holding.accrues = False

    def set_leading(self, leading: bool) -> None:
        self._accrue_all()
        self._leading = leading

    def update_stuck(self, before: Stuck | None, after: Stuck | None) -> None:
        for stuck, sign in ((before, -1), (after, 1)):
            if stuck is None or before == after:
                continue
            for cause in stuck.causes:
                key = (stuck.namespace, *cause)
                self._stuck[key] += sign
                if not self._stuck[key]:
                    del self._stuck[key]
            for resource, amount in stuck.resources:
                labels = (stuck.namespace, *stuck.causes[0], resource)
                holding = self._resources.setdefault(labels, _Holding(time.monotonic()))
                self._accrue(labels, holding)
                holding.amount += sign * amount
                holding.pods += sign
                holding.accrues |= sign > 0
                if not holding.pods:
                    del self._resources[labels]

    def collect(self) -> Iterator[Metric]:
        health = self._health()
        self._accrue_all()
        values: dict[str, Mapping[Any, float]] = {
            "stuck_pods": self._stuck,
            "stuck_resources": {labels: round(holding.amount, 6) for labels, holding in self._resources.items()},
            "held_endings": health.held,
            "unfinished_endings": {(namespace,): count for namespace, count in health.unfinished.items()},
            "breaker_open": {(cause,): 1 for cause in health.open_breakers},
            "suspect_nodes": dict.fromkeys(sorted(health.suspect_nodes.items())[:MOST_SUSPECT_NODES], 1),
            "policy_valid": _bounded(health.policies),
        }
        for name, (text, labels) in _WORKLOAD_GAUGES.items():
            yield _gauge(name, text, labels, values[name] if health.leading else {})
        ages: dict[tuple[str, ...], float] = {(resource,): age for resource, age in health.watch_ages.items()}
        yield _gauge("watch_age_seconds", "Time since a watch was last known to be current.", ("resource",), ages)
        yield _gauge("leader", "1 on the replica that may write.", (), {(): health.leading})
        yield _gauge("queue_depth", "Pods and Jobs waiting for a worker.", (), {(): health.queue_depth})
        yield _gauge("build_info", "The running version.", ("version",), {(version("pod-triage"),): 1})

    def _accrue_all(self) -> None:
        for labels, holding in self._resources.items():
            self._accrue(labels, holding)

    def _accrue(self, labels: tuple[str, ...], holding: "_Holding") -> None:
        now = time.monotonic()
        if self._leading and holding.pods and holding.accrues:
            self.count(self.resource_seconds, *labels, amount=max(0, holding.amount) * (now - holding.counted_until))
        holding.counted_until = now


@dataclass(slots=True)
class _Holding:
    counted_until: float
    amount: float = 0
    pods: int = 0
    accrues: bool = True


def _bounded(policies: Iterable[tuple[str, str, bool]]) -> dict[tuple[str, str], bool]:
    """Invalid policies come first, so that a namespace that has one always shows it."""
    shown: dict[tuple[str, str], bool] = {}
    counts: Tally[str] = Tally()
    for namespace, source, valid in sorted(policies, key=lambda each: (each[2], each[1])):
        counts[namespace] += 1
        if counts[namespace] <= MOST_POLICIES_PER_NAMESPACE:
            shown[namespace, source] = valid
    return shown


def _gauge(name: str, text: str, labels: tuple[str, ...], values: Mapping[tuple[str, ...], float]) -> Metric:
    gauge = GaugeMetricFamily(f"triage_{name}", text, labels=labels)
    for label_values, value in values.items():
        gauge.add_metric(label_values, float(value))
    return gauge

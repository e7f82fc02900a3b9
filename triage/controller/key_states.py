"""What the controller remembers of each key from one reconcile to the next. No other module changes it."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import TypeVar, cast

from triage.actions.gate import Gate
from triage.controller.known_obstacles import KnownObstacles
from triage.controller.promises import Promises
from triage.controller.store import Store
from triage.diagnosis.causes import Category
from triage.diagnosis.episodes import Clocks, GivenWarning, JobClock
from triage.diagnosis.model import Diagnosis
from triage.notices.notice import Notice
from triage.notices.stuck_pods import Left, StuckPods, faults_in, is_stuck, shares_of
from triage.objects import EPOCH, Job
from triage.plan import Plan, under_way, verified_verdict
from triage.plan.breaker import Sighting, sightings
from triage.plan.planner import MOST_DIAGNOSES
from triage.telemetry.metrics import Metrics, Stuck
from triage.workloads import Snapshot

T = TypeVar("T", bound=Hashable)

_WAITS_BY_DESIGN = ("Gated", "Queued")


@dataclass(slots=True)
class KeyState:
    clocks: tuple[tuple[str, datetime], ...] | None = None  # each episode with its start; None on first sight
    workload: str = ""  # its key, while it has an episode that a requeue could cut off
    counted: tuple[str, ...] = ()  # the episodes that the metrics know of
    stuck: Stuck | None = None
    sightings: tuple[Sighting, ...] = ()
    withheld: tuple[Sighting, ...] = ()  # from the breaker, since one suspect node is no outage
    handled: tuple[str, ...] = ()  # the names of the endings that have begun and the notices that have been sent
    would_end: tuple[tuple[str, str], ...] = ()  # the rule and cause of each audited ending, until it recovers
    warnings: tuple[GivenWarning, ...] = ()
    faults: tuple[str, ...] = ()  # those of its workload in which it has had a part, until it recovers
    held: str = ""  # the reason for which an ending is held
    held_at: datetime = EPOCH
    unfinished: bool = False  # its ending has begun, and its pods are overdue to stop
    written_over: str = ""  # the version that our last write replaced, while the watch has yet to bring the next


class KeyStates:
    """It also keeps the gauges, the breaker and each workload's stuck pods in step, which are sums of these states."""

    def __init__(
        self,
        store: Store,
        gate: Gate,
        metrics: Metrics,
        stuck: StuckPods,
        promises: Promises,
        obstacles: KnownObstacles,
        started: datetime,
    ) -> None:
        self._stuck, self._promises, self._obstacles = stuck, promises, obstacles
        self._store, self._gate, self._metrics, self._started = store, gate, metrics, started
        self._states: dict[str, KeyState] = {}
        self.held: Counter[tuple[str, str]] = Counter()  # keys, by namespace and reason
        self.unfinished: Counter[str] = Counter()  # keys, by namespace

    def __getitem__(self, key: str) -> KeyState:
        """Other modules only read the state that this returns."""
        return self._states.get(key) or self._states.setdefault(key, KeyState())

    def clocks(self, key: str, job: Job | None) -> Clocks:
        state = self[key]
        own = None if state.clocks is None else dict(state.clocks)
        store, tracked = self._store, self._store.tracked.get(key)
        return Clocks(
            self._started,
            own,
            *store.job_clocks(job),
            held_at=state.held_at,
            first_seen=tracked.first_seen if tracked else None,
            first_endings=self._gate.first_endings,
            carried=store.requeued.carried,
            warnings=state.warnings,
            carried_warnings=store.requeued.carried_warnings,
            promised=self._promises.to,
            known_obstacle=self._obstacles.of,
        )

    def observe(self, key: str, snapshot: Snapshot, plans: list[Plan], now: datetime) -> None:
        """Take in the key's present plans: start and stop its clocks, and count what is new."""
        state, subject = self[key], snapshot.subject
        diagnoses = [plan.diagnosis for plan in plans if plan.decides]
        # A finished Job is forgotten with its pods. A pod that then changes comes back, and has been counted before.
        countable = [] if subject.finished and snapshot.orphaned else diagnoses
        if self._gate.leading():
            self._count(state, snapshot, countable, now)
        # If a verdict is withdrawn, the clock goes on from the Diagnosed condition.
        has_verdict = not plans and verified_verdict(subject)
        self._close_episodes(state, snapshot, diagnoses, now)
        clocks = ((_shared(episode), since) for each in diagnoses for episode, since in each.clocks.items())
        state.clocks = None if has_verdict else tuple(clocks)
        if not (has_verdict or under_way(subject)):
            self.set_unfinished(key, unfinished=False)
        state.counted = _shared(tuple(f"{each.episode}/{each.cause}" for each in countable))
        for each in diagnoses:
            if each.by_new_pod and snapshot.job and snapshot.pod:
                clock = JobClock(each.since, min(snapshot.pod.last_change, now))
                self._store.keep_job_clock(snapshot.job, each.episode, clock)
        is_over = subject.finished or subject.deleting
        stuck = [plan for plan in plans if not is_over or plan.diagnosis.category is Category.STALLED]
        self._publish(state, snapshot.namespace, stuck)
        if self._store.node_failures.observe(key, snapshot, diagnoses, now):
            self._store.nodes.needs_judging.set()
        self._share_faults(key, state, snapshot, plans, now)
        for plan in plans:
            self._promises.learn(plan)
            if plan.warning and plan.warning not in state.warnings:
                self.mark_warned(key, plan.warning)
        if not any(plan.enforces for plan in plans):
            self.set_held(key, "")
        if not diagnoses:
            state.handled, state.warnings = (), ()
            if state.would_end and _has_recovered(snapshot):
                for rule, cause in state.would_end if self._gate.leading() else ():
                    self._metrics.count(self._metrics.recovered, snapshot.namespace, rule, cause)
                state.would_end = ()

    def forget(self, key: str, job: Job | None) -> None:
        """`job` is the Job of a pod that is forgotten. It may yet recover with another pod, which an audit counts."""
        self.set_held(key, "")
        self.set_unfinished(key, unfinished=False)
        state = self._states.pop(key)
        for episode, since in (state.clocks or ()) if state.workload else ():
            self._store.requeued.cut_off(state.workload, episode, since, datetime.now(UTC), state.warnings)
        self._publish(state, key.partition("/")[0], [])
        if self._store.node_failures.leave(key, datetime.now(UTC)):
            self._store.nodes.needs_judging.set()
        for fault in state.faults:
            self._stuck.remove(fault, key, Left.GONE)
        if state.would_end and job:
            self._store.track(job.key, job, datetime.now(UTC))
            self[job.key].would_end += state.would_end

    def restore_sightings(self, keys: Iterable[str]) -> None:
        """Their node is no longer suspect. The breaker must know of them all before the first of them is planned."""
        for state in filter(None, map(self._states.get, keys)):
            self._gate.breaker.update((), state.withheld)
            state.sightings, state.withheld = state.sightings + state.withheld, ()

    def set_held(self, key: str, reason: str, at: datetime | None = None) -> None:
        """What proved the fault until `at` will prove nothing once the hold is lifted."""
        state, namespace = self[key], key.partition("/")[0]
        if state.held != reason:
            self.held.update({(namespace, reason): 1} if reason else {})
            self.held -= Counter({(namespace, state.held): 1})
        state.held, state.held_at = reason, at or state.held_at

    def set_unfinished(self, key: str, *, unfinished: bool) -> None:
        if self[key].unfinished != unfinished:
            self[key].unfinished = unfinished
            self.unfinished += Counter({key.partition("/")[0]: 1 if unfinished else -1})

    def mark_handled(self, key: str, *names: str) -> None:
        self[key].handled += names

    def mark_declined(self, key: str, plans: list[Plan]) -> None:
        """Of plans made from the live objects. Those that are due and declined for good need no further look."""
        self.mark_handled(key, *(each.name for each in plans if each.decline and each.decline.final and not each.wait))

    def mark_sent(self, key: str, notice: Notice) -> None:
        """Only the key that sent an audit counts a recovery, so that each workload is counted once."""
        self.mark_handled(key, notice.name)
        if notice.would_end and notice.verdict:
            self[key].would_end += ((notice.verdict.rule, notice.verdict.cause),)

    def mark_warned(self, key: str, warning: GivenWarning) -> None:
        self[key].warnings = (*self[key].warnings[1 - MOST_DIAGNOSES :], warning)

    def mark_written_over(self, key: str, version: str) -> None:
        self[key].written_over = version

    def _close_episodes(self, state: KeyState, snapshot: Snapshot, diagnoses: list[Diagnosis], now: datetime) -> None:
        """An episode that has been cut off may go on after a requeue. One that has recovered may not."""
        requeued, subject = self._store.requeued, snapshot.subject
        going_on = {episode for each in diagnoses for episode in each.clocks}
        is_cut_off = subject.deleting or (snapshot.job and snapshot.job.suspended)
        requeued.seen(snapshot)
        for episode, since in (state.clocks or ()) if state.workload else ():
            if is_cut_off:
                requeued.cut_off(state.workload, episode, since, now, state.warnings)
            elif episode not in going_on:
                requeued.recovered(state.workload, episode)
        state.workload = _shared(snapshot.workload()) if diagnoses and not subject.finished else ""

    def _share_faults(self, key: str, state: KeyState, snapshot: Snapshot, plans: list[Plan], now: datetime) -> None:
        stuck = [plan for plan in plans if is_stuck(plan, now)]
        if state.faults and not stuck and (left := _way_out(snapshot, plans)):
            for fault in state.faults:
                self._stuck.remove(fault, key, left)
            state.faults = ()
        state.faults += tuple(_shared(each) for each in faults_in(stuck) if each not in state.faults)
        for fault, share in shares_of(state.faults, stuck, state.stuck.resources if state.stuck else ()):
            self._stuck.put(fault, key, share)

    def _count(self, state: KeyState, snapshot: Snapshot, diagnoses: list[Diagnosis], now: datetime) -> None:
        for each in diagnoses:
            inherited = each.since < now and not each.by_new_pod
            history = snapshot.subject.finished and each.began < self._started.replace(microsecond=0)
            counted_before = state.clocks is None and (inherited or history)  # by the last controller
            if f"{each.episode}/{each.cause}" not in state.counted and not counted_before:
                self._metrics.count(self._metrics.diagnoses, snapshot.namespace, each.category, each.cause)

    def _publish(self, state: KeyState, namespace: str, plans: list[Plan]) -> None:
        faults = (plan.diagnosis for plan in plans if plan.diagnosis.cause not in _WAITS_BY_DESIGN)
        causes = tuple(dict.fromkeys((each.category.value, each.cause) for each in faults))
        pod = plans[0].snapshot.pod if causes else None
        resources = pod.spec.requests() if pod and pod.spec.node_name and not pod.finished else {}
        stuck = Stuck(namespace, causes, tuple(resources.items())) if causes else None
        seen = sightings(namespace, plans)
        state.withheld = sightings(namespace, plans, on_suspect_node=True) if self._store.suspects else ()
        self._metrics.update_stuck(state.stuck, stuck)
        self._gate.breaker.update(state.sightings, seen)
        state.stuck, state.sightings = _shared(stuck), _shared(seen)


def _shared(value: T) -> T:
    """An equal value that is already in memory, if there is one. Pods that are stuck together have much in common."""
    return cast(T, _first_of(value))


@lru_cache(maxsize=1024)
def _first_of(value: Hashable) -> Hashable:
    return value


def _way_out(snapshot: Snapshot, plans: list[Plan]) -> Left | None:
    """For a subject that is not stuck. None while it may yet show whether it has recovered."""
    subject = snapshot.subject
    if not plans and _has_recovered(snapshot):
        has_succeeded = subject.successful if isinstance(subject, Job) else subject.finished
        return Left.SUCCEEDED if has_succeeded else Left.RUNNING
    return Left.GONE if subject.finished else None


def _has_recovered(snapshot: Snapshot) -> bool:
    """For a subject with no diagnosis. A pod that is only being deleted, or has only stopped failing, has not."""
    subject = snapshot.subject
    if isinstance(subject, Job):
        return subject.status.ready > 0 or subject.successful
    if subject.status.phase == "Failed":
        return snapshot.job is not None and snapshot.job.successful
    running = subject.status.phase == "Running" and not subject.deleting and not verified_verdict(subject)
    return running or subject.status.phase == "Succeeded"

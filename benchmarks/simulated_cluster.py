"""A seeded model of a busy cluster, which feeds the real detection of suspect nodes and obeys the real quarantine."""

import heapq
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import accumulate, count

from msgspec.structs import replace

from triage.diagnosis.causes import CATEGORY_OF
from triage.objects import Meta, Node
from triage.plan import quarantine
from triage.plan.node_failures import NodeFailures
from triage.plan.node_faults import Failure, can_be_nodes_fault
from triage.plan.suspect_nodes import SuspectNodes
from triage.workloads import compact_node

START = datetime(2026, 1, 1, tzinfo=UTC)
MINUTE = 60
NODES, NAMESPACES, BAD_NODES, BROKEN_TEAMS = 1000, 150, 5, 8
LASTS, STEP = 90 * MINUTE, 5  # the nodes are judged every STEP seconds
SLOTS, COMPARED = 30, 20  # pods on a node, and nodes among which the scheduler takes the emptiest
MISTAKES = ("ImageNotFound", "MissingSecret", "BadCommand", "ExitCode", "OOMKilled")
# The share of pods that a broken network, registry or storage driver keeps from starting.
REACH = {"SandboxFailed": 1.0, "RegistryUnavailable": 0.6, "VolumeUnavailable": 0.3}
NODE_REACH = REACH | {"RuntimeFailure": 1.0, "NodeRejected": 0.5}


@dataclass(frozen=True, slots=True)
class Fault:
    cause: str
    since: float
    until: float = float("inf")


@dataclass(frozen=True, slots=True)
class Workload:
    namespace: str
    name: str
    fault: Fault | None  # it follows the workload to every node
    exposure: float  # a fault whose reach is above this affects it


@dataclass(slots=True)
class Result:
    pods: int = 0
    failures: Counter[str] = field(default_factory=Counter)  # of pods, by what was really wrong
    bad: dict[str, Fault] = field(default_factory=dict)
    lost: Counter[str] = field(default_factory=Counter)  # the pods that each bad node failed before its first taint
    first_failure: dict[str, float] = field(default_factory=dict)  # on each bad node
    tainted: dict[str, float] = field(default_factory=dict)  # when each bad node first was
    # A node is good at any time at which nothing is wrong with the node itself, even if it breaks later.
    good_suspected: set[str] = field(default_factory=set)  # also for a moment
    good_confirmed: set[str] = field(default_factory=set)
    good_tainted: set[str] = field(default_factory=set)
    most_tainted: int = 0


class SimulatedCluster:
    def __init__(self, seed: int) -> None:
        self._random = dice = random.Random(seed)
        self._names = [f"node-{number}" for number in range(NODES)]
        self._nodes = {name: compact_node(Node(Meta(name))) for name in self._names}
        self._pods: dict[str, set[int]] = {name: set() for name in self._names}
        self._timers: list[tuple[float, int, Callable[[], object]]] = []
        self._numbers, self._now = count(), 0.0
        self._teams = [f"team-{number}" for number in range(NAMESPACES)]
        self._weights = list(accumulate(1 / rank for rank in range(1, NAMESPACES + 1)))
        self._retrying = set(dice.sample(self._teams, NAMESPACES // 2))
        self._team_faults = {
            team: self._fault(list(REACH), dice.uniform(0, 70), dice.uniform(10, 60))
            for team in dice.choices(self._teams, cum_weights=self._weights, k=BROKEN_TEAMS)
        }
        self._outage = self._fault(list(REACH), dice.uniform(15, 45), 10)
        bad = {name: self._fault(list(NODE_REACH), dice.uniform(5, 60)) for name in dice.sample(self._names, BAD_NODES)}
        self.result = Result(bad=bad)
        self._failures, self._judge, self._candidates = NodeFailures(), SuspectNodes(), quarantine.Candidates()
        self._tainted: set[str] = set()

    def run(self) -> Result:
        dice = self._random
        for name in self._names:
            for _ in range(dice.randint(2, 6)):
                self._pods[name].add(pod := next(self._numbers))
                self._after(dice.uniform(0, 30 * MINUTE), partial(self._pods[name].discard, pod))
        # A bad node comes up empty. So does a good one every two minutes, and it attracts pods just as much.
        for name, fault in self.result.bad.items():
            self._after(fault.since, self._pods[name].clear)
        for second in range(0, LASTS, 2 * MINUTE):
            self._after(second, self._pods[dice.choice(self._names)].clear)
        self._after(0, self._submit)
        self._after(0, self._control)
        while self._timers[0][0] < LASTS:
            self._now, _, call = heapq.heappop(self._timers)
            call()
        return self.result

    @property
    def _time(self) -> datetime:
        return START + timedelta(seconds=self._now)

    def _fault(self, causes: list[str], minute: float, minutes: float = float("inf")) -> Fault:
        return Fault(self._random.choice(causes), minute * MINUTE, (minute + minutes) * MINUTE)

    def _after(self, seconds: float, call: Callable[[], object]) -> None:
        heapq.heappush(self._timers, (self._now + seconds, next(self._numbers), call))

    def _is_on(self, fault: Fault | None) -> bool:
        return fault is not None and fault.since <= self._now < fault.until

    def _submit(self) -> None:
        dice = self._random
        [team], chance, fault = dice.choices(self._teams, cum_weights=self._weights), dice.random(), None
        if chance < 0.08:
            fault = Fault(dice.choice(MISTAKES), 0)
        elif chance < 0.085:
            fault = Fault(dice.choice([*REACH, "RuntimeFailure"]), 0)
        elif self._is_on(self._team_faults.get(team)) and dice.random() < 0.7:
            fault = self._team_faults[team]
        workload = Workload(team, f"{team}/{next(self._numbers)}", fault, dice.random())
        [size] = dice.choices((1, dice.randint(2, 8), dice.randint(16, 64)), (80, 17, 3))
        for _ in range(size):
            self._place(workload, retries=3 * (team in self._retrying))
        self._after(dice.expovariate(1), self._submit)

    def _place(self, workload: Workload, retries: int, but: str = "") -> None:
        dice, pods, result = self._random, self._pods, self.result
        usable = [name for name in dice.choices(self._names, k=COMPARED) if name not in self._tainted and name != but]
        node, pod = min(usable, key=lambda name: len(pods[name])), next(self._numbers)
        if len(pods[node]) >= SLOTS:
            return
        pods[node].add(pod)
        result.pods += 1
        blame, fault = self._fault_on(node, workload)
        if fault is None:
            self._run(node, pod)
            return
        result.failures[blame] += 1
        if blame == "node" and node not in result.tainted:
            result.lost[node] += 1
            result.first_failure.setdefault(node, self._now)
        if can_be_nodes_fault(CATEGORY_OF[fault.cause], fault.cause, ""):
            failure = Failure(node, workload.namespace, workload.name, fault.cause, self._time, self._time)
            self._failures.put(str(pod), failure)
        else:
            retries = 0
        # After an outage or a team's fault, the kubelet's next try is up to five minutes away.
        clears_in = fault.until - self._now + (0 if blame == "blip" else dice.uniform(0, 5 * MINUTE))
        stays = 0 if fault.cause == "NodeRejected" else 2 * MINUTE if retries else dice.uniform(5, 60) * MINUTE
        if clears_in < stays:
            self._after(clears_in, partial(self._recover, node, pod))
        else:
            self._after(stays, partial(self._remove, node, pod, workload, retries))

    def _fault_on(self, node: str, workload: Workload) -> tuple[str, Fault | None]:
        """What keeps a pod from starting, and who is to blame."""
        dice, bad = self._random, self.result.bad.get(node)
        if bad and self._is_on(bad) and workload.exposure < NODE_REACH[bad.cause]:
            return "node", bad
        if self._is_on(self._outage) and workload.exposure < REACH[self._outage.cause]:
            return "outage", self._outage
        if workload.fault and self._is_on(workload.fault):
            return "mistake" if workload.fault.cause in MISTAKES else "team", workload.fault
        if dice.random() < 0.01:
            return "blip", Fault(dice.choice(list(NODE_REACH)), self._now, self._now + dice.uniform(5, 90))
        return "", None

    def _run(self, node: str, pod: int) -> None:
        self._after(self._random.uniform(2, 40) * MINUTE, partial(self._pods[node].discard, pod))

    def _recover(self, node: str, pod: int) -> None:
        self._failures.recover(str(pod), self._time)
        self._run(node, pod)

    def _remove(self, node: str, pod: int, workload: Workload, retries: int) -> None:
        self._failures.leave(str(pod), self._time)
        self._pods[node].discard(pod)
        if retries:
            self._place(workload, retries - 1, but=node)

    def _control(self) -> None:
        now, nodes, result = self._time, self._nodes, self.result
        self._judge.update(self._failures.current(now), NODES, now, self._failures.recoveries(now))
        suspects = self._judge.suspects
        good = {name for name in suspects if not self._is_on(result.bad.get(name))}
        result.good_suspected |= good
        result.good_confirmed |= {name for name in good if now >= suspects[name].confirmed_at}
        for name in sorted(self._tainted):
            if change := quarantine.ending_of(nodes[name], now):
                self._apply(name, change)
        for suspect in self._candidates.due(suspects, nodes, now):
            name, cause = suspect.suspicion.node, suspect.suspicion.cause
            if not quarantine.obstacle_to(nodes[name], nodes.values(), suspects, set(), quarantine.DEFAULT_MAX_PERCENT):
                self._apply(name, quarantine.beginning(cause, quarantine.DEFAULT_DURATION, now))
                if name in good:
                    result.good_tainted.add(name)
                else:
                    result.tainted.setdefault(name, self._now)
        result.most_tainted = max(result.most_tainted, len(self._tainted))
        self._after(STEP, self._control)

    def _apply(self, name: str, change: quarantine.NodeChange) -> None:
        taints = (quarantine.taint_of(change.quarantine),) if change.taint else ()
        self._nodes[name] = replace(self._nodes[name], taints=taints, quarantine=change.quarantine)
        (self._tainted.add if change.taint else self._tainted.discard)(name)

import random
from datetime import timedelta

import pytest
from msgspec.structs import replace

from tests.unit import builders as b
from tests.unit.builders import at
from tests.unit.plan.failures import SANDBOX, failures, suspects_among
from triage.objects import Node, convert
from triage.objects.node import SUSPECT_TAINT, Quarantine, Taint
from triage.plan.quarantine import Candidates, beginning, calls_for_taint, ending_of, obstacle_to, taint_of
from triage.workloads import compact_node

OPEN = Quarantine(SANDBOX, at(0), at(1800))
LONG = replace(OPEN, until=at(7200))
OVER = replace(OPEN, not_before=at(1800))
OURS, A_PERSONS = taint_of(OPEN), Taint(SUSPECT_TAINT, effect="NoSchedule")
POOL = Taint("pool", "gpu", "NoSchedule")


def node(name="bad", *taints, ready="True", gpus=0, **fields):
    offers = {"cpu": "8", "nvidia.com/gpu": str(gpus)}
    status = {"conditions": [b.condition("Ready", ready)], "capacity": offers, "allocatable": offers}
    whole = convert({"metadata": b.metadata(name, ""), "status": status}, Node)
    return replace(compact_node(whole), taints=taints, **fields)


def test_a_quarantine_has_whole_seconds_as_a_taint_has_and_is_never_shorter_than_asked():
    assert beginning(SANDBOX, timedelta(seconds=10), at(0.4)).quarantine == Quarantine(SANDBOX, at(0), at(11))


@pytest.mark.parametrize(
    ("taints", "written", "last_seen", "now", "not_before"),
    [
        pytest.param([OURS], OPEN, None, 1799, None, id="not due"),
        pytest.param([OURS], OPEN, None, 1800, 1800, id="expired"),
        pytest.param([], OPEN, None, 60, 3660, id="removed"),
        pytest.param([], LONG, None, 60, 7260, id="a long one removed"),
        pytest.param([A_PERSONS], OPEN, None, 60, 3660, id="replaced"),
        pytest.param([], None, OPEN, 60, 3660, id="removed with its annotation"),
        pytest.param([OURS], None, OPEN, 9000, None, id="only the annotation removed"),
        pytest.param([A_PERSONS], None, None, 9000, None, id="never ours"),
        pytest.param([], OVER, OPEN, 9000, None, id="over"),
    ],
)
def test_when_a_quarantine_ends_and_from_when_failures_count_again(taints, written, last_seen, now, not_before):
    change = ending_of(node("bad", *taints, quarantine=written), at(now), last_seen)

    assert (change and (change.taint, change.quarantine.not_before)) == (not_before and (False, at(not_before)))


@pytest.mark.parametrize(
    ("bad", "arrived", "calls"),
    [
        pytest.param(node(), 0, True, id="never tainted"),
        pytest.param(node("bad", POOL), 0, True, id="another taint"),
        pytest.param(node("bad", A_PERSONS), 0, False, id="a person's taint"),
        pytest.param(node(quarantine=OPEN), 2000, False, id="just removed"),
        pytest.param(node(quarantine=OVER), 1799, False, id="the pods of the last quarantine"),
        pytest.param(node(quarantine=OVER), 1800, True, id="new pods"),
        pytest.param(node(created=at(60)), 0, False, id="a new node of the same name"),
    ],
)
def test_which_suspect_calls_for_the_taint(bad, arrived, calls):
    suspect = suspects_among(failures("a1 b1 c1", time=arrived), now=arrived)["bad"]

    assert calls_for_taint(suspect, bad) is calls


@pytest.mark.parametrize(
    ("bad", "other", "can"),
    [
        pytest.param(node(), node("other"), True, id="alike"),
        pytest.param(node(), node("other", ready="Unknown"), False, id="lost"),
        pytest.param(node(), node("other", cordoned=True), False, id="cordoned"),
        pytest.param(node(), node("other", POOL), False, id="reserved"),
        pytest.param(node("bad", POOL), node("other", POOL), True, id="in the same pool"),
        pytest.param(node(gpus=8), node("other"), False, id="no GPUs"),
        pytest.param(node(gpus=8), node("other", gpus=1), True, id="fewer GPUs"),
        pytest.param(node(), node("suspect"), False, id="suspect too"),
    ],
)
def test_a_node_is_tainted_only_if_another_can_take_its_pods(bad, other, can):
    why = obstacle_to(bad, [bad, other], {"bad", "suspect"}, set(), 100)

    assert why == ("" if can else "no other node could take its pods")


@pytest.mark.parametrize(("count", "percent", "most"), [(3, 5, 1), (100, 0, 1), (39, 5, 1), (40, 5, 2), (1000, 5, 50)])
def test_the_cap_is_rounded_down_and_counts_a_persons_taints_and_those_not_yet_seen(count, percent, most):
    plain = [node(f"node-{n}") for n in range(count)]

    def why(seen, unseen):
        nodes = [*(replace(each, taints=(A_PERSONS,)) for each in plain[:seen]), *plain[seen:]]
        return obstacle_to(nodes[-1], nodes, (), {each.name for each in plain[:unseen]}, percent)

    assert why(most - 1, most - 1) == ""
    assert why(most, 0) == why(0, most) == f"no more than {most} of {count} nodes may be tainted at once"


@pytest.mark.parametrize("seed", range(20))
def test_tainting_all_that_may_be_tainted_keeps_to_the_cap_and_leaves_a_node(seed):
    dice = random.Random(seed)
    nodes = [node(f"node-{n}", cordoned=n > 1 and dice.random() < 0.3) for n in range(dice.randint(2, 30))]
    percent, tainted = dice.choice((0, 5, 50, 100)), set()

    for each in dice.sample(nodes, len(nodes)):
        if not obstacle_to(each, nodes, (), tainted, percent):
            tainted.add(each.name)

    assert 1 <= len(tainted) <= max(1, len(nodes) * percent / 100)
    assert any(not each.cordoned and each.name not in tainted for each in nodes)


def test_a_candidate_is_due_after_twenty_seconds_without_a_break_and_the_worst_comes_first():
    suspects = suspects_among(failures("a1 b1 c1") + failures("d1 e1 f1 g1", "worse") + failures("h i j", "unknown"))
    candidates, nodes = Candidates(), {name: node(name) for name in ("bad", "worse")}

    def due(time, some=suspects):
        return [each.suspicion.node for each in candidates.due(some, nodes, at(time))]

    assert (due(0), due(19), due(20)) == ([], [], ["worse", "bad"])
    assert (due(30, {}), due(40), due(60)) == ([], [], ["worse", "bad"])

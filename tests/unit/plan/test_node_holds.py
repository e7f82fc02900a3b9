from types import SimpleNamespace

import pytest

from tests.unit import builders as b
from triage.objects.node import Suspicion
from triage.plan.breaker import sightings

NODES_FAULT, OWN_FAULT = b.waiting("ErrImagePull", b.LIMITED), b.waiting("ErrImagePull", b.NOT_FOUND)


def plan_for(action="FailJob", state=NODES_FAULT, suspect="node", **spec):
    snapshot = b.snapshot(b.pod(state), job=b.job())
    snapshot.inventory.suspect_nodes = {suspect: Suspicion(suspect, "SandboxFailed", 4)}
    rule = {"match": {"categories": ["InfrastructureIssue", "ConfigIssue"]}, "action": action, "after": "10s"}
    [plan] = b.plans(snapshot, b.policy(rule, **spec))
    return plan


@pytest.mark.parametrize("action", ["FailJob", "FailPod", "Suspend"])
@pytest.mark.parametrize("mode", ["Enforce", "Audit"])
def test_an_action_that_stops_pods_is_held_on_a_suspect_node(action, mode):
    hold = b.gate().hold(plan_for(action, mode=mode))

    assert hold.reason == "node"
    assert hold.why.endswith("node node, which is suspect: 3 other workloads failed on this node")


@pytest.mark.parametrize("change", [{"state": OWN_FAULT}, {"suspect": "other"}, {"action": "Retry"}], ids=str)
def test_the_pods_own_fault_another_node_and_retry_are_not_held(change):
    plan = plan_for(**change)

    assert plan.ending
    assert b.gate().hold(plan) is None


def test_a_pause_is_named_before_the_node():
    assert plan_for(paused=True).hold.reason == "policy"


@pytest.mark.parametrize(("suspect", "reason"), [("node", None), ("other", "breaker")])
def test_an_open_breaker_holds_a_retry_unless_it_is_from_a_suspect_node(suspect, reason):
    open_breaker = SimpleNamespace(holds_fault=lambda *_: True)

    hold = b.gate(breaker=open_breaker).hold(plan_for("Retry", suspect=suspect))

    assert (hold and hold.reason) == reason


@pytest.mark.parametrize(("change", "count"), [({}, 0), ({"state": OWN_FAULT}, 1), ({"suspect": "other"}, 1)], ids=str)
def test_a_fault_that_is_laid_to_a_node_is_no_sign_of_an_outage(change, count):
    assert len(sightings("ml", [plan_for(**change)])) == count

"""Retry and Suspend pass the same gate as endings do."""

import pytest

from testcluster import workloads as w
from testcluster.controller import policy
from tests.e2e.interruptions import told
from tests.e2e.outcomes import assert_left_alone
from tests.unit.controller.interruptions import (
    RETRY,
    SUSPEND,
    add_bad_node,
    assert_not_interrupted,
    reasons_given,
    settled,
)
from tests.unit.controller.scenario import outcomes, results
from tests.unit.simulation import builders as b
from tests.unit.simulation.requests import writing

PAST = {"Retry": "retried", "Suspend": "suspended"}


@pytest.fixture(params=[RETRY, SUSPEND], ids=lambda rule: rule["action"])
def rule(request):
    return request.param


@pytest.fixture
def spec(sim, rule):
    if rule is RETRY:
        add_bad_node(sim)
    return w.succeeds() if rule is RETRY else w.missing_secret()


def test_audit_says_what_it_would_do(sim, ns, rule, spec):
    running = sim.start(rule | {"mode": "Audit"})
    ns.create(w.job("train", spec))

    sim.run(600)

    assert_not_interrupted(ns, "train")
    assert len(told(ns, "train", "TriageAudit")) == 1
    assert outcomes(ns) == [("job/train", f"Would{rule['action']}", "Stuck")]
    assert running.metric("triage_actions_total", action=rule["action"], result="audit") == 1


def test_a_dry_run_writes_nothing(sim, ns, network, rule, spec):
    running = sim.start(rule, dry_run=True)
    ns.create(w.job("train", spec))

    sim.run(600)

    assert network.seen(writing) == []
    assert running.metric("triage_actions_total", action=rule["action"]) == 1


def test_a_pause_holds_it_until_it_is_lifted(sim, ns, rule, spec):
    running = sim.start(policies=[policy([rule], "ml", paused=True)], reload=True)
    ns.create(w.job("train", spec))
    sim.run(120)
    assert_not_interrupted(ns, "train")
    assert "is paused" in told(ns, "train", "TriageHeld")[0]

    running.write_policy(policy([rule], "ml"))

    settled(ns, "train")
    assert results(running).count(PAST[rule["action"]]) == 1


def test_the_budget_paces_it(sim, ns, rule, spec):
    running = sim.start(rule, namespace_budget=2)
    names = [f"train-{number}" for number in range(5)]
    for name in names:
        ns.create(w.job(name, spec))

    sim.wait_for("the first", lambda: PAST[rule["action"]] in results(running))
    sim.run(20)

    assert results(running).count(PAST[rule["action"]]) == 2
    for name in names:
        settled(ns, name)


def test_a_warning_comes_first(sim, ns, rule, spec):
    running = sim.start(rule | {"warnAfter": "1m", "after": "3m"})
    ns.create(w.job("train", spec))
    sim.run(170)
    assert_not_interrupted(ns, "train")
    assert f"{rule['action']} will happen" in told(ns, "train", "TriageWarned")[0]

    settled(ns, "train")

    assert results(running)[:2] == ["warned", PAST[rule["action"]]]


def test_a_protected_namespace_is_left_alone(sim, rule, spec):
    sim.start(rule)
    (ns := sim.namespace("kube-system")).create(w.job("train", spec))

    sim.run(600)

    assert_not_interrupted(ns, "train")


@pytest.mark.parametrize("how", ["switched off", "forbidden"])
def test_without_the_right_the_rule_reports_and_no_later_rule_ends_the_job(sim, ns, network, rule, spec, how):
    denial = network.forbid("jobs", "patch")
    off = {rule["action"].lower(): False} if how == "switched off" else {}
    sim.start(rule, rule | {"action": "FailJob"}, **off)
    ns.create(w.job("train", spec))

    sim.run(550)

    [why] = reasons_given(ns, "train")
    assert "pod-triage lacks the right" in why
    assert denial.hits == (how == "forbidden")
    assert_not_interrupted(ns, "train")
    assert_left_alone(ns, "Job", "train")


def test_a_full_quota_of_events_does_not_keep_it_from_being_done_and_counted(sim, ns, network, rule, spec):
    network.forbid("events", "create")
    running = sim.start(rule)
    ns.create(w.job("train", spec))

    assert settled(ns, "train")["spec"]["suspend"] is (rule is SUSPEND)

    assert running.metric("triage_actions_total", result=PAST[rule["action"]]) == 1
    assert results(running) == [PAST[rule["action"]]]


@pytest.mark.parametrize("action", PAST)
def test_work_that_has_succeeded_beside_a_lingering_helper_is_not_run_again(sim, ns, action):
    sim.add_nodes("a", "b")
    sim.start({"match": {"categories": ["Stalled"]}, "action": action})
    ns.create(w.job("train", b.with_helper(w.exits(0)), annotations={"podtriage.io/main-container": "main"}))

    sim.run(1200)

    assert "its work has succeeded, and would run again" in reasons_given(ns, "train")[0]
    assert_not_interrupted(ns, "train")

"""Budgets, the breaker and the pause switch."""

import pytest

from testcluster import workloads
from testcluster.controller import policy
from testcluster.waiting import wait_for
from tests.e2e.faults.checks import RULES, TYPO, assert_one_event, doom, ended_once, write_policy
from tests.e2e.outcomes import assert_left_alone, diagnosed

SECRET = "MissingSecret"
BOTH = [*RULES, {"match": {"causes": [SECRET]}, "action": "FailJob", "after": "1s"}]


def wait_until_held(running, reason, count):
    wait_for(f"{count} held endings", lambda: running.metric("triage_held_endings", reason=reason) == count)


def release_together(running, jobs, cause=TYPO):
    """Bring in the rules once every Job is stuck, so that all are due at one moment."""
    for ns, name in jobs:
        diagnosed(ns, name, cause)
    write_policy(running, policy(BOTH, None, name="all"))


def test_a_namespaces_budget_holds_its_own_endings_only(ns, new_namespace, controller):
    other = new_namespace()
    running = controller(namespaces=[ns, other], flags=["--namespace-budget=1"])
    release_together(running, [(ns, doom(ns, "first")), (ns, doom(ns, "second")), (other, doom(other))])
    ended_once(other, "doomed")
    [event] = ns.wait_for("a held ending", lambda: ns.events(reason="TriageHeld"))
    assert "too many workloads" in event["message"]
    assert_left_alone(ns, "Job", event["involvedObject"]["name"])
    wait_for("the count", lambda: running.metric("triage_actions_total", namespace=ns.name, result="held") == 1)
    assert running.metric("triage_held_endings", namespace=ns.name, reason="budget") == 1
    assert not other.events(reason="TriageHeld")


@pytest.fixture
def outage(ns, new_namespace, controller):
    """Five namespaces, each with a Job that lacks its Secret, and a controller that holds them all."""
    namespaces = [ns, *(new_namespace() for _ in range(4))]
    running = controller(namespaces=namespaces)
    for each in namespaces:
        each.create(workloads.job("stuck", workloads.missing_secret()))
    release_together(running, [(each, "stuck") for each in namespaces], SECRET)
    for each in namespaces:
        assert "looks like an outage" in assert_one_event(each, "stuck", "TriageHeld")["message"]
    return running, namespaces


def test_the_breaker_holds_a_cause_in_five_namespaces_across_a_restart_but_never_a_typo(outage):
    running, namespaces = outage
    running.kill()
    running.start()
    for each in namespaces:
        doom(each)
    wait_until_held(running, "breaker", 5)
    assert running.metric("triage_breaker_open") == running.metric("triage_breaker_open", cause=SECRET) == 1
    for each in namespaces:
        ended_once(each, "doomed")
        assert_left_alone(each, "Job", "stuck")
        assert len(each.events(reason="TriageHeld")) == 1

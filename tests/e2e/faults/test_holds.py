"""Budgets, the breaker and the pause switch."""

import pytest

from testcluster import workloads
from testcluster.controller import policy
from testcluster.waiting import wait_for
from tests.e2e.faults.checks import RULES, TYPO, assert_one_event, doom, ended_once, write_policy
from tests.e2e.outcomes import assert_left_alone, completes, diagnosed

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


@pytest.mark.parametrize(("flag", "spread"), [("--namespace-budget", 1), ("--cluster-budget", 2)])
def test_a_budget_delays_endings_and_drops_none(ns, new_namespace, proxy, proxied, flag, spread):
    namespaces = [ns, *(new_namespace() for _ in range(spread - 1))]
    running = proxied(f"{flag}=6", rules=None, namespaces=namespaces)
    jobs = [(namespaces[n % spread], doom(namespaces[n % spread], f"doomed-{n}")) for n in range(8)]
    release_together(running, jobs)
    for each, name in jobs:
        ended_once(each, name, proxy)
    times = [each.at for each in proxy.seen(lambda each: b"FailureTarget" in each.body and each.status == 200)]
    assert times[-1] - times[0] > 15  # six at once, then one every ten seconds
    held = [event for each in namespaces for event in each.events(reason="TriageHeld")]
    assert len(held) == running.metric("triage_actions_total", result="held") >= 2
    assert running.metric("triage_actions_total", result="ended") == 8
    wait_until_held(running, "budget", 0)
    assert len(proxy.seen(lambda each: each.path.count("/") > 5 and not each.watch and not each.listing)) < 8 * 12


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


def test_the_breaker_closes_when_the_outage_is_over_and_what_is_still_stuck_is_ended(outage):
    running, (unlucky, *others) = outage
    for each in others:
        each.create(workloads.secret())
    for each in others:
        completes(each, "stuck")
    ended_once(unlucky, "stuck", cause=SECRET)
    assert running.metric("triage_breaker_open") == 0
    wait_until_held(running, "breaker", 0)


def test_one_teams_many_jobs_are_no_outage(ns, controller):
    running = controller()
    jobs = [
        (ns, ns.create(workloads.job(f"job-{n}", workloads.missing_secret()))["metadata"]["name"]) for n in range(6)
    ]
    release_together(running, jobs, SECRET)
    for _, name in jobs:
        ended_once(ns, name, cause=SECRET)
    assert not ns.events(reason="TriageHeld")


def test_a_pause_needs_no_restart_and_a_pod_repaired_during_it_survives(ns, controller):
    running = controller(BOTH)
    write_policy(running, policy([], ns.name, name="switch", paused=True))
    wait_for("the pause", lambda: running.logs(event="policies reloaded"))
    doom(ns)
    ns.create(workloads.job("repaired", workloads.missing_secret()))
    ns.create(workloads.job("control", workloads.missing_secret("never")))
    for name in ("doomed", "control", "repaired"):
        assert "policy switch is paused" in assert_one_event(ns, name, "TriageHeld")["message"]
        assert_left_alone(ns, "Job", name)
    wait_until_held(running, "policy", 3)
    assert running.metric("triage_actions_total", result="held") == 3

    # Released before the kubelet's next try, while the pod's status and last event still show the fault.
    ns.create(workloads.secret())
    write_policy(running, policy([], ns.name, name="switch", paused=False))
    ended_once(ns, "doomed")
    ended_once(ns, "control", cause=SECRET)
    completes(ns, "repaired")
    wait_until_held(running, "policy", 0)

"""Requests that are throttled, fail, conflict, or are not allowed."""

import math
from itertools import pairwise

import pytest

from testcluster import workloads as w
from tests.e2e.faults.checks import assert_no_hot_loop, doom, ended_once, writing_verdict
from tests.e2e.outcomes import assert_left_alone, diagnosed
from tests.unit.controller.scenario import TYPO, endings, on
from tests.unit.simulation import builders as b
from tests.unit.simulation.requests import asking, writing

WATCHES = 8


def test_a_429_is_not_tried_again_before_its_retry_after(sim, ns, network):
    running = sim.start(on(TYPO))
    network.answer(writing_verdict, 429, retry_after=3, times=3)

    ended_once(ns, doom(ns), network)

    tries = network.seen(writing_verdict)
    assert [each.status for each in tries[:3]] == [429] * 3
    assert all(later.at - earlier.at >= 3 for earlier, later in pairwise(tries[:4]))
    assert running.metric("triage_api_errors_total", code="429") == 3


@pytest.mark.parametrize("status", [429, 503])
def test_a_server_that_refuses_everything_is_asked_ever_less_often(sim, ns, network, status):
    sim.start(on(TYPO))
    with network.answer(bool, status):
        network.cut()
        doom(ns)
        sim.run(120)

    refused = network.seen(lambda request: request.status == status)
    assert 4 * WATCHES <= len(refused) <= WATCHES * (6 + 120 / 7)
    assert_no_hot_loop(refused[: 4 * WATCHES], streams=WATCHES)
    ended_once(ns, "doomed", network)


def test_a_controller_that_starts_during_an_outage_is_well_and_unready_until_its_end(sim, ns, network):
    with network.answer(bool, 503):
        running = sim.start(on(TYPO), wait=False)
        doom(ns)
        sim.run(120)
        assert not running.trouble()
        assert "not been listed" in running.unreadiness()

    ended_once(ns, "doomed", network)
    assert not running.unreadiness()


def test_writes_that_fail_are_tried_again_with_back_off(sim, ns, network):
    running = sim.start(on(TYPO))
    with network.answer(writing, 500):
        doom(ns)
        sim.wait_for("five tries", lambda: len(network.seen(writing_verdict)) >= 5)
        assert_left_alone(ns, "Job", "doomed")

    ended_once(ns, "doomed", network)
    assert_no_hot_loop(network.seen(writing_verdict))
    assert running.metric("triage_actions_total", result="error") >= 4
    assert endings(running) == 1


def test_a_pod_is_diagnosed_even_while_its_ending_is_refused_and_other_jobs_are_ended(sim, ns, network):
    sim.start(on(TYPO))
    network.answer(asking("patch", "jobs", "refused"), 403)

    diagnosed(ns, doom(ns, "refused"), TYPO)
    ended_once(ns, doom(ns))


def test_an_event_that_cannot_be_written_follows_the_ending(sim, ns, network):
    sim.start(on(TYPO))
    with network.forbid("events", "create") as refusal:
        ns.wait_for_condition("Job", doom(ns), "Failed")
        sim.wait_for("more tries", lambda: refusal.hits >= 6)

    ended_once(ns, "doomed", network)
    assert_no_hot_loop(network.seen(asking("create")))


def test_conflicts_cost_no_budget_and_only_delay_the_ending(sim, ns, network):
    running = sim.start(on(TYPO), namespace_budget=1)
    network.before(writing_verdict, lambda: ns.annotate("Job", "doomed", {"touched": str(sim.now)}), times=6)

    ended_once(ns, doom(ns), network)

    assert [each.status for each in network.seen(writing_verdict)[:6]] == [409] * 6
    assert_no_hot_loop(network.seen(writing_verdict), streams=2)
    assert not ns.events(reason="TriageHeld")
    assert running.metric("triage_actions_total", result="error") == 0


@pytest.mark.parametrize(("status", "costs"), [(403, False), (500, True)])
def test_a_failed_write_costs_budget_only_if_it_may_have_happened(sim, ns, network, status, costs):
    sim.start(on(TYPO), namespace_budget=1)
    network.answer(writing_verdict, status, times=2)

    ended_once(ns, doom(ns), network)

    assert bool(ns.events(reason="TriageHeld")) == costs


@pytest.mark.parametrize("resource", ["pods", "jobs", "jobsets"])
def test_nothing_is_ended_while_the_last_look_cannot_read_it(sim, ns, network, resource):
    sim.start(on(TYPO, "FailJobSet"))
    with network.forbid(resource, "get"):
        child = b.child_job(ns, b.job_set(ns, "train"), w.invalid_image())
        sim.run(120)
        assert_left_alone(ns, "Job", child)

    ns.wait_for_condition("JobSet", "train", "Failed")


def test_the_request_limit_slows_endings_down_and_loses_none(sim, ns, network):
    names = [doom(ns, f"doomed-{number}") for number in range(8)]

    sim.start(on(TYPO), requests_per_second=4)

    for name in names:
        ended_once(ns, name, network)
    sent = network.seen(lambda request: not request.watch)
    assert 4 * len(names) <= len(sent) <= math.ceil(4 * (sent[-1].at - sent[0].at)) + 2 * 4 + 2


def test_one_teams_many_endings_do_not_delay_another_teams_one(sim, ns):
    other = sim.namespace("other")
    running = sim.start(on(TYPO), requests_per_second=10, namespace_budget=0)
    for number in range(60):
        doom(ns, f"doomed-{number}")
    sim.run(2)

    doom(other)

    other.wait_for("the ending", lambda: other.events(reason="TriageEnded"))
    assert endings(running) < 50

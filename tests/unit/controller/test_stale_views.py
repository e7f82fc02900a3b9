"""Watches that break, go silent or lose their place end nothing wrongly and miss nothing. Quiet ones cost little."""

import pytest

from testcluster import workloads as w
from testcluster.controller import policy
from tests.e2e.faults.checks import assert_no_hot_loop, doom, ended_once, watching
from tests.e2e.outcomes import assert_left_alone, completes, diagnosed
from tests.unit.controller.scenario import SECRET, TYPO, on
from tests.unit.simulation.kinds import CLUSTER_POLICY, POLICY, SCOPE
from tests.unit.simulation.requests import asking
from tests.unit.simulation.world import simulated


@pytest.mark.parametrize(
    "resource", ["pods", "jobs", "cronjobs", "events", "namespaces", "triagepolicies", "clustertriagepolicies"]
)
def test_nothing_is_ended_while_any_watch_is_broken(sim, ns, network, resource):
    running = sim.start(on(TYPO, after="10s"))
    diagnosed(ns, doom(ns), TYPO)

    with network.answer(watching(resource), 503):
        network.cut(watching(resource))
        sim.run(120)
        assert running.metric("triage_held_endings", reason="stale") == 1
        assert resource in running.unreadiness()
        assert not running.trouble()
        assert_left_alone(ns, "Job", "doomed")

    ended_once(ns, "doomed", network)
    assert not ns.events(reason="TriageHeld")
    assert running.metric("triage_held_endings") == 0
    assert_no_hot_loop(network.seen(watching(resource)), streams=2)


def test_a_broken_watch_on_one_namespace_does_not_hold_another(sim, ns, network):
    other = sim.namespace("other")
    sim.start(on(TYPO), namespaces=("ml", "other"))

    def broken(request):
        return watching("events")(request) and request.namespace == "ml"

    with network.answer(broken, 503):
        network.cut(broken)
        doom(ns)
        ended_once(other, doom(other))
        assert_left_alone(ns, "Job", "doomed")
    ended_once(ns, "doomed")


def test_a_failure_that_a_broken_watch_delivers_late_proves_nothing(sim, ns, network):
    sim.start(on(SECRET, after="20s"))
    ns.create(w.job("repaired", w.missing_secret_volume()))
    ns.create(w.job("control", w.missing_secret_volume("never")))
    sim.run(19)

    with network.answer(watching("events"), 503):
        network.cut(watching("events"))
        sim.run(14)  # the kubelet's try after 32 s fails
        ns.create(w.secret())

    completes(ns, "repaired")
    ended_once(ns, "control", cause=SECRET)


def test_a_silent_watch_is_replaced_without_a_new_list(sim, ns, network):
    running = sim.start(on(TYPO))
    [silent] = network.seen(watching("pods"))
    network.stall(lambda request: request is silent)

    ended_once(ns, doom(ns), network)

    assert any("timed out" in each["error"] for each in running.logs(event="watch failed", resource="pods"))
    assert len(network.seen(asking("list", "pods"))) == 1


def test_the_list_after_a_compaction_finds_what_came_and_forgets_what_went(sim, ns, network):
    running = sim.start(on(TYPO))
    ns.create(w.job("goes", w.missing_secret()))
    diagnosed(ns, "goes", SECRET)

    with network.answer(watching(), 503):
        network.cut()
        ns.delete("Job", "goes")
        doom(ns)
        sim.run(10)
        sim.storage.compact()
        assert running.metric("triage_stuck_pods", cause=SECRET) == 1

    ended_once(ns, "doomed", network)
    sim.wait_for("the pod to be forgotten", lambda: running.metric("triage_stuck_pods") == 0, 5)


def test_a_quiet_cluster_costs_only_watches_the_lease_and_a_place_for_events(sim, ns, network):
    sim.storage.install(SCOPE)
    sim.start(on(TYPO), leader_elect=True)
    ns.create(w.job("healthy", w.healthy()))
    ns.create(w.job("stuck", w.missing_secret()))
    ended_once(ns, doom(ns), network)
    sim.run(30)
    since = sim.loop.time()

    sim.run(600)

    others = network.seen(lambda each: not each.watch and each.resource != "leases", since)
    assert {(each.verb, each.resource) for each in others} == {
        ("list", "events"),
        ("patch", "triagescopes"),
        ("discover", ""),
    }
    assert len(others) <= 2 * 3 + 2  # the stuck Job has its namespace's scope renewed once
    assert len(network.seen(asking(resource="leases"), since)) <= 600 / 2 + 1
    assert len(network.seen(watching("pods"), since)) <= 600 / 45 + 1


def test_absent_policy_resources_cost_one_question_a_minute_and_are_used_once_installed():
    with simulated(kinds=()) as sim:
        namespaces = [sim.namespace(f"team-{number}") for number in range(3)]
        sim.start(namespaces=tuple(each.name for each in namespaces))
        sim.run(10)
        since = sim.loop.time()
        sim.run(180)
        others = sim.network.seen(lambda each: not each.watch, since)
        assert {each.path for each in others} == {"/apis/podtriage.io/v1alpha1"}
        assert len(others) <= 3

        sim.storage.install(POLICY, CLUSTER_POLICY)
        namespaces[0].create(policy([on(TYPO)], "team-0"))

        doom(namespaces[1])
        ended_once(namespaces[0], doom(namespaces[0]))
        assert_left_alone(namespaces[1], "Job", "doomed")

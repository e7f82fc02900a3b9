"""--quarantine-nodes taints a suspect node for a while, and leaves every other node and taint as it is."""

import json
from datetime import datetime, timedelta

import pytest

from testcluster import workloads as w
from testcluster.controller import policy
from tests.e2e.outcomes import completes
from tests.unit.cli.dumping import triage
from tests.unit.controller.broken_nodes import BAD, GOOD, SANDBOX, add_nodes, submit, suspects, wait_for_suspicion
from tests.unit.controller.scenario import name_of
from tests.unit.simulation.requests import asking
from tests.unit.simulation.scheduler import NODE
from triage.kube.client import REQUEST_TIMEOUT
from triage.objects.node import QUARANTINE, SUSPECT_TAINT

PATCH, WATCH = asking("patch", "nodes"), asking("watch", "nodes")
THEIRS = {"key": "example.com/repair", "value": "due", "effect": "PreferNoSchedule", "fieldOfALaterRelease": 1}
SAME_KEY = {"key": SUSPECT_TAINT, "effect": "NoSchedule"}


def start(sim, **settings):
    return sim.start(**{"quarantine_nodes": True, "quarantine_duration": timedelta(minutes=5)} | settings)


def taints(ns, node=BAD):
    return ns.get("Node", node).get("spec", {}).get("taints", [])


def set_taints(ns, *some, node=BAD):
    ns.patch("Node", node, {"spec": {"taints": list(some) or None}})


def tainted(ns):
    names = map(name_of, ns.list("Node"))
    return sorted(name for name in names if any(each["key"] == SUSPECT_TAINT for each in taints(ns, name)))


def quarantine(ns):
    return json.loads(ns.get("Node", BAD)["metadata"]["annotations"][QUARANTINE])


def wait_for_taint(ns, timeout=60):
    """Return when the quarantine is to end."""
    ns.wait_for("the taint", lambda: tainted(ns) == [BAD], timeout)
    return datetime.fromisoformat(quarantine(ns)["until"])


def assert_expires_at(sim, ns, until):
    sim.run_until(until - timedelta(seconds=1))
    assert tainted(ns) == [BAD]
    sim.run(3)
    assert tainted(ns) == []


def assert_no_taint_is_written(sim, running, why=None):
    wait_for_suspicion(sim, running)
    sim.run(90)
    assert sim.network.seen(PATCH) == []
    assert [each["why"] for each in running.logs(event="node is not quarantined")] == ([why] if why else [])


class TestOneBadNode:
    @pytest.fixture(autouse=True)
    def _nodes(self, sim):
        add_nodes(sim, BAD)

    def test_it_alone_is_tainted_new_pods_go_elsewhere_and_none_is_evicted(self, sim, ns, network):
        start(sim)
        teams = submit(sim, BAD)
        submit(sim, GOOD, name="fine")

        until = wait_for_taint(ns)

        since = quarantine(ns)["since"]
        assert taints(ns) == [SAME_KEY | {"timeAdded": since}]
        assert (quarantine(ns)["cause"], (until - datetime.fromisoformat(since)).seconds) == (SANDBOX, 301)
        ns.create(w.job("next", w.succeeds()))
        completes(ns, "next")
        assert all(each.pods("train") for each in teams)
        assert [each.name for each in network.seen(PATCH)] == [BAD]

    def test_without_the_flag_it_is_only_suspect(self, sim):
        running = sim.start()
        submit(sim, BAD)

        assert_no_taint_is_written(sim, running)

    def test_a_fault_that_clears_within_seconds_brings_no_taint(self, sim, network):
        start(sim)
        submit(sim, BAD)
        sim.run(5)

        sim.kubelet.broken_networks.clear()
        sim.run(90)

        assert network.seen(PATCH) == []

    @pytest.mark.parametrize("then", ["nothing", "a restart", "the flag is off", "a pause", "the watch stalls"])
    def test_the_taint_expires(self, sim, ns, network, then):
        running = start(sim)
        submit(sim, BAD)
        if then == "the watch stalls":
            network.before(PATCH, lambda: network.stall(WATCH))
        until = wait_for_taint(ns)

        if then == "a pause":
            ns.create(policy([], None, name="stop", paused=True))
        elif then in ("a restart", "the flag is off"):
            running.restart(quarantine_nodes=then == "a restart", quarantine_duration=timedelta(hours=9))

        assert_expires_at(sim, ns, until)

    def test_a_taint_whose_answer_was_lost_expires_although_the_watch_never_showed_it(self, sim, ns, network):
        start(sim)
        submit(sim, BAD)
        network.before(PATCH, lambda: network.stall(WATCH))
        network.lose_answer(PATCH, times=1)

        assert_expires_at(sim, ns, wait_for_taint(ns))

    def test_a_taint_that_expired_while_no_controller_ran_goes_at_the_start(self, sim, ns):
        running = start(sim)
        submit(sim, BAD)
        until = wait_for_taint(ns)
        running.kill()
        sim.run_until(until + timedelta(minutes=1))
        assert tainted(ns) == [BAD]

        running.start(quarantine_nodes=False)

        sim.wait_for("the taint to go", lambda: not tainted(ns), 2)

    def test_a_removal_that_fails_is_tried_again(self, sim, ns, network):
        start(sim)
        submit(sim, BAD)
        until = wait_for_taint(ns)

        with network.answer(PATCH, 500):
            sim.run_until(until + timedelta(minutes=1))
            assert tainted(ns) == [BAD]

        sim.wait_for("the taint to go", lambda: not tainted(ns), 60)

    def test_another_quarantine_takes_three_new_failures(self, sim, ns):
        running = start(sim)
        submit(sim, BAD)
        sim.run_until(wait_for_taint(ns) + timedelta(seconds=5))
        submit(sim, BAD, "de")
        sim.run(90)
        assert (suspects(running), tainted(ns)) == (1, [])

        submit(sim, BAD, "f")

        assert wait_for_taint(ns) > sim.now

    @pytest.mark.parametrize("how", ["plainly", "with the annotation", "before a restart", "while none runs"])
    def test_a_person_who_removes_the_taint_is_not_overruled_for_an_hour(self, sim, ns, how):
        running = start(sim)
        submit(sim, BAD)
        wait_for_taint(ns)
        sim.run(5)

        if how == "while none runs":
            running.kill()
        set_taints(ns)
        if how == "with the annotation":
            ns.annotate("Node", BAD, {QUARANTINE: None})
        sim.run(5)
        if how in ("before a restart", "while none runs"):
            running.restart()
        submit(sim, BAD, "def")
        sim.run(600)

        assert (suspects(running), tainted(ns)) == (1, [])
        assert 2980 < (datetime.fromisoformat(quarantine(ns)["notBefore"]) - sim.now).total_seconds() < 3010

    def test_once_that_hour_is_over_new_failures_bring_the_taint_back(self, sim, ns):
        start(sim)
        submit(sim, BAD)
        wait_for_taint(ns)
        set_taints(ns)
        sim.run(3660)
        assert tainted(ns) == []

        submit(sim, BAD, "def")

        assert wait_for_taint(ns) > sim.now

    def test_other_taints_are_kept_whole_also_one_that_is_added_during_the_write(self, sim, ns, network):
        start(sim)
        late = {"key": "late", "effect": "PreferNoSchedule"}
        set_taints(ns, THEIRS)
        network.before(PATCH, lambda: set_taints(ns, THEIRS, late))
        submit(sim, BAD)

        until = wait_for_taint(ns)

        assert taints(ns)[:-1] == [THEIRS, late]
        assert_expires_at(sim, ns, until)
        assert taints(ns) == [THEIRS, late]

    def test_a_persons_own_taint_of_that_key_is_left_alone(self, sim, ns):
        running = start(sim)
        set_taints(ns, SAME_KEY)
        submit(sim, BAD)

        assert_no_taint_is_written(sim, running)

    def test_a_taint_that_a_person_puts_in_the_place_of_ours_never_expires(self, sim, ns):
        start(sim)
        submit(sim, BAD)
        until = wait_for_taint(ns)

        set_taints(ns, SAME_KEY)
        sim.run_until(until + timedelta(minutes=1))

        assert taints(ns) == [SAME_KEY]

    def test_an_annotation_that_cannot_be_read_is_replaced(self, sim, ns):
        ns.annotate("Node", BAD, {QUARANTINE: '{"until": "soon"'})
        start(sim)
        submit(sim, BAD)

        assert wait_for_taint(ns) > sim.now

    def test_the_last_node_that_takes_pods_is_not_tainted(self, sim, ns):
        running = start(sim, quarantine_max_percent=100)
        for name in (GOOD, NODE):
            ns.patch("Node", name, {"spec": {"unschedulable": True}})
        submit(sim, BAD)
        assert_no_taint_is_written(sim, running, "no other node could take its pods")

        ns.patch("Node", GOOD, {"spec": {"unschedulable": False}})

        wait_for_taint(ns)

    def test_a_dry_run_writes_no_taint(self, sim):
        running = start(sim, dry_run=True)
        submit(sim, BAD)

        assert_no_taint_is_written(sim, running, "this is a dry run")

    def test_the_clusters_pause_holds_the_taint_and_a_teams_does_not(self, sim, ns):
        running = start(sim)
        ns.create(policy([], None, name="stop", paused=True))
        first, *_ = submit(sim, BAD)
        first.create(policy([], first.name, paused=True))
        assert_no_taint_is_written(sim, running, "policy stop is paused")

        ns.delete("ClusterTriagePolicy", "stop")

        wait_for_taint(ns)

    def test_a_standby_writes_nothing_until_it_leads_and_then_ends_what_the_leader_began(self, sim, ns, network):
        leader = start(sim, leader_elect=True)
        sim.wait_for("a leader", lambda: leader.metric("triage_leader"))
        standby = start(sim, leader_elect=True)
        submit(sim, BAD)
        until = wait_for_taint(ns)
        sim.run(30)
        assert network.seen(lambda each: each.write and each.sender is standby) == []
        assert (suspects(leader), suspects(standby)) == (1, 0)

        leader.kill()

        assert_expires_at(sim, ns, until)
        assert [each.sender for each in network.seen(PATCH)] == [leader, standby]
        assert len(sim.namespace("default").events(reason="TriageSuspectNode")) == 1

    def test_a_denied_right_is_logged_once_and_asked_for_once_a_minute(self, sim, ns, network):
        running = start(sim)
        submit(sim, BAD)

        with network.forbid("nodes", "patch"):
            sim.run(300)
            assert (suspects(running), tainted(ns)) == (1, [])

        assert len(running.logs(event="cannot write to nodes")) == 1
        assert len(network.seen(PATCH)) == 5
        wait_for_taint(ns, 70)

    def test_without_the_right_to_read_nodes_it_is_only_suspect(self, sim, network):
        network.forbid("nodes")
        running = start(sim)
        submit(sim, BAD)

        assert_no_taint_is_written(sim, running)

    @pytest.mark.parametrize("resource", ["pods", "nodes"])
    def test_a_broken_watch_holds_the_taint(self, sim, ns, network, resource):
        running = start(sim)
        ns.create(policy([], None, name="stop", paused=True))
        submit(sim, BAD)
        wait_for_suspicion(sim, running)

        with network.answer(asking("watch", resource), 503):
            network.cut(asking("watch", resource))
            sim.run(5)
            ns.delete("ClusterTriagePolicy", "stop")
            sim.run(60)
            assert network.seen(PATCH) == []

        wait_for_taint(ns, 120)


class TestStorm:
    """Six of twenty nodes are broken, and two may be tainted."""

    BROKEN = tuple(f"bad-{number}" for number in range(6))

    @pytest.fixture(autouse=True)
    def running(self, sim):
        add_nodes(sim, *self.BROKEN)
        sim.add_nodes(*(f"good-{number}" for number in range(12)))
        for node in self.BROKEN:
            submit(sim, node, name=node)
        return start(sim, quarantine_max_percent=10)

    def most_tainted_at_once(self, sim):
        is_tainted, most = {}, 0
        for node in (change.object for change in sim.storage.history if change.kind.name == "Node"):
            is_tainted[name_of(node)] = bool(node.get("spec", {}).get("taints"))
            most = max(most, sum(is_tainted.values()))
        return most

    @pytest.mark.parametrize("trouble", ["none", "lost answers", "a stale watch", "both", "crashes"])
    def test_the_cap_holds(self, sim, ns, network, running, trouble):
        if trouble in ("lost answers", "both"):
            network.lose_answer(PATCH)
        if trouble in ("a stale watch", "both"):
            network.stall(WATCH)
        if trouble == "crashes":
            network.after(PATCH, running.kill, times=2)
            for _ in range(2):
                sim.wait_for("the crash", lambda: not running.running, 60)
                running.start()

        sim.run(200)

        assert self.most_tainted_at_once(sim) == len(tainted(ns)) == 2
        assert set(tainted(ns)) < set(self.BROKEN)
        assert suspects(running) == 6

    def test_a_write_that_timed_out_keeps_its_place_under_the_cap_since_it_may_yet_arrive(self, sim, ns, network):
        slow = network.delay(PATCH, REQUEST_TIMEOUT.total + 30, times=1)
        sim.wait_for("the first write", lambda: slow.hits, 60)

        for node in ("bad-3", "bad-5"):
            submit(sim, node, "d", node)
        sim.run(180)

        assert (tainted(ns), self.most_tainted_at_once(sim)) == (["bad-0", "bad-3"], 2)

    def test_the_worst_nodes_come_first_and_others_follow_when_there_is_room(self, sim, ns):
        for node in ("bad-3", "bad-5"):
            submit(sim, node, "d", node)
        sim.wait_for("the taints", lambda: tainted(ns) == ["bad-3", "bad-5"], 60)

        sim.run(330)

        assert (tainted(ns), self.most_tainted_at_once(sim)) == (["bad-0", "bad-1"], 2)


def test_the_flag_is_refused_in_the_namespaced_mode():
    result = triage("run", "--quarantine-nodes", "--namespaced", "--kubeconfig", "absent")

    assert result.exit_code == 2
    assert "--quarantine-nodes must read and write Nodes" in result.stderr

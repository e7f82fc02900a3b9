"""Only the holder of the Lease writes, and another replica takes over when it has to."""

import pytest

from testcluster.controller import policy
from tests.e2e.faults.checks import assert_no_step_repeated, doom, ended_once, writing_verdict
from tests.e2e.outcomes import assert_left_alone, verdict
from tests.unit.controller.scenario import TYPO, endings, on
from tests.unit.simulation.requests import asking, writing

LEASE = ("Lease", "pod-triage")


@pytest.fixture
def home(sim):
    return sim.namespace("pod-triage")


@pytest.fixture
def leader(sim):
    running = sim.start(on(TYPO), leader_elect=True)
    sim.wait_for("it to lead", lambda: leads(running), 5)
    return running


@pytest.fixture
def standby(sim, leader):
    running = sim.start(on(TYPO), leader_elect=True)
    sim.run(3)
    return running


def leads(running):
    return running.metric("triage_leader") == 1


def sent_by(running, when=bool):
    return lambda request: request.sender is running and when(request)


def renewing(request):
    return request.resource == "leases" and request.method != "GET"


def seconds_until_it_leads(sim, network, running):
    since = sim.loop.time()
    claimed = sent_by(running, lambda request: renewing(request) and 200 <= request.status < 300)
    return sim.wait_for("the takeover", lambda: network.seen(claimed, since), 60)[0].at - since


def test_of_replicas_that_start_together_one_leads_and_the_others_write_and_count_nothing(sim, ns, network):
    ns.create(policy([], ns.name))
    replicas = [sim.start(on(TYPO), leader_elect=True, wait=False) for _ in range(3)]

    ended_once(ns, doom(ns), network)
    sim.run(120)

    [leader] = filter(leads, replicas)
    assert {each.sender for each in network.seen(lambda each: each.method != "GET" and each.status != 409)} == {leader}
    assert [each.metric("triage_diagnoses_total") + endings(each) for each in replicas] == [
        2 * (each is leader) for each in replicas
    ]
    assert not any(each.unreadiness() for each in replicas)


def test_a_leader_that_is_stopped_resigns_and_the_standby_takes_over_at_its_next_read(
    sim, ns, network, leader, standby
):
    ended_once(ns, doom(ns, "first"), network)

    leader.stop()

    assert network.seen(sent_by(leader, renewing))[-1].json["spec"]["holderIdentity"] == ""
    assert seconds_until_it_leads(sim, network, standby) < 1.5
    ended_once(ns, doom(ns, "second"), network)
    ended_once(ns, "first")


def test_a_leader_that_is_stopped_finishes_the_work_in_hand_before_it_resigns(sim, ns, network, leader):
    slow = network.delay(writing_verdict, 2)
    doom(ns)
    sim.wait_for("the write to be on its way", lambda: slow.hits)

    leader.stop()

    assert ns.events("doomed", reason="TriageEnded")
    assert renewing(network.seen(lambda request: request.method != "GET")[-1])


def test_a_standby_that_is_stopped_leaves_the_lease_alone(sim, network, leader, standby):
    standby.stop()
    sim.run(5)

    assert leads(leader)
    assert not network.seen(sent_by(standby, renewing))


def test_after_a_crash_the_standby_waits_out_the_lease_and_ends_what_came_meanwhile(sim, ns, network, leader, standby):
    leader.kill()
    doom(ns)

    assert 15 - 2 <= seconds_until_it_leads(sim, network, standby) <= 15 + 2.5

    ended_once(ns, "doomed", network)
    assert endings(standby) == 1


def test_the_standby_finishes_an_ending_that_the_leader_began(sim, ns, network, leader, standby):
    network.after(writing_verdict, leader.kill)

    ended_once(ns, doom(ns), network)

    assert [each.sender for each in network.seen(asking("create", "events"))] == [standby]


def test_a_leader_frozen_in_its_last_look_past_its_lease_writes_nothing(sim, ns, network, leader):
    freeze = network.after(asking("get", "pods", "doomed"), leader.freeze)
    doom(ns)
    sim.wait_for("the last look", lambda: freeze.hits)
    successor = sim.start(leader_elect=True)  # it has no rules, so the Job stays as the frozen one saw it
    sim.wait_for("the takeover", lambda: leads(successor))
    since = sim.loop.time()

    leader.thaw()
    sim.run(30)

    assert not leads(leader)
    assert not network.seen(sent_by(leader, writing), since)
    assert_left_alone(ns, "Job", "doomed")
    successor.stop()
    ended_once(ns, "doomed", network)


def test_a_write_that_arrives_after_the_successor_has_acted_fails(sim, ns, network, leader, standby):
    slow = network.delay(sent_by(leader, writing_verdict), 30)
    doom(ns)
    sim.wait_for("the write to be on its way", lambda: slow.hits)
    leader.freeze()
    ended_once(ns, "doomed")
    given = verdict(ns.get("Job", "doomed"))

    sim.run(30)

    assert [each.status for each in network.seen(sent_by(leader, writing_verdict))] == [409]
    assert verdict(ns.get("Job", "doomed")) == given
    assert_no_step_repeated(network)


def test_a_leader_that_cannot_renew_stops_writing_until_it_can(sim, ns, network, leader):
    with network.answer(asking(resource="leases"), 500):
        sim.run(10)
        assert not leads(leader)
        doom(ns)
        sim.run(60)
        assert not network.seen(writing)

    ended_once(ns, "doomed", network)


@pytest.mark.parametrize("fault", ["cut off from the Lease", "the Lease deleted"])
def test_two_replicas_never_lead_at_once(sim, home, network, leader, standby, fault):
    network.answer(sent_by(leader, asking(resource="leases")), 500)
    if fault == "the Lease deleted":
        home.delete(*LEASE)

    for _ in range(40):
        sim.run(0.5)
        assert not (leads(standby) and leads(leader))

    assert leads(standby)


def test_a_leader_gets_over_lost_renewals_and_a_deleted_lease(sim, ns, home, network, leader):
    losses = network.lose_answer(renewing, times=2)
    sim.wait_for("the losses", lambda: losses.hits == 2)
    ended_once(ns, doom(ns, "first"), network)

    home.delete(*LEASE)

    home.wait_for("a new Lease", lambda: home.find(*LEASE))
    ended_once(ns, doom(ns, "second"), network)


def test_a_replica_that_cannot_see_the_cluster_does_not_take_the_lease(sim, home, network):
    with network.forbid("pods", "list"):
        running = sim.start(leader_elect=True, wait=False)
        sim.run(60)
        assert not home.find(*LEASE)

    sim.wait_for("it to lead", lambda: leads(running), 30)

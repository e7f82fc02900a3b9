"""A Retry or a Suspend that is cut short at any write is done whole and once, or not at all."""

import itertools
import math

import pytest

from testcluster import workloads as w
from testcluster.api import condition
from tests.e2e.faults.checks import succeeded
from tests.e2e.interruptions import INTERRUPTED, is_settled, resume_command, retries
from tests.e2e.outcomes import completes
from tests.unit.controller.each_write import at_each_write
from tests.unit.controller.interruptions import (
    CORDON,
    RETRY,
    RETRY_CUDA,
    SUSPEND,
    add_bad_node,
    assert_not_interrupted,
    beside_a_worker,
    most_running_at_once,
    nodes_tried,
)
from tests.unit.controller.scenario import assert_still_running, records, results
from tests.unit.simulation.requests import writing

RULES = RETRY, RETRY_CUDA, SUSPEND


# Each scene creates the Job `train`, and returns a check of what must have become of it.
def never_started(sim, ns):
    add_bad_node(sim)
    ns.create(w.job("train", w.healthy(), backoffLimit=0))
    return lambda job: assert_retried(sim, job, ["bad", "good"], spare=0)


def crash_loop(sim, ns):
    add_bad_node(sim, gpu=True)
    ns.create(w.job("train", w.healthy() | {"restartPolicy": "OnFailure"}))
    return lambda job: assert_retried(sim, job, ["bad", "good"], spare=6)


def failed_pod(sim, ns):
    add_bad_node(sim, gpu=True)
    ns.create(w.job("train", w.healthy(), backoffLimit=1))
    return lambda job: assert_retried(sim, job, ["bad", "good"], spare=1)


def one_of_two(sim, ns):
    add_bad_node(sim)
    worker = beside_a_worker(sim, ns)
    ns.patch("Node", "bad", CORDON)

    def check(job):
        assert_retried(sim, job, ["good", "bad", "good"], spare=0)
        assert_still_running(ns, worker)

    return check


def missing_secret(sim, ns):
    ns.create(w.job("train", w.missing_secret(), backoffLimit=0))

    def check(job):
        assert (job["spec"]["suspend"], ns.pods("train"), job["status"].get("failed")) == (True, [], None)
        assert resume_command(job) == records(ns)[0]["resume"]

    return check


def assert_retried(sim, job, nodes, spare):
    assert (retries(job), nodes_tried(sim, "train"), job["spec"].get("suspend", False)) == (1, nodes, False)
    assert job["spec"].get("backoffLimit", 6) - job["status"].get("failed", 0) == spare
    assert most_running_at_once(sim, "train") == job["spec"].get("parallelism", 1) == job["status"]["ready"]


each_scene = pytest.mark.parametrize("scene", [never_started, crash_loop, failed_pod, one_of_two, missing_secret])


def assert_told_once(sim, ns, most_messages=1):
    events = ns.events(reason="TriageRetried") + ns.events(reason="TriageSuspended")
    assert [each["count"] for each in events] == [1]
    assert [each["outcome"] for each in records(ns)] in (["Retried"], ["Suspended"])
    assert sum(each in ("retried", "suspended") for each in results(*sim.controllers)) <= most_messages


def play(sim, scene, aim, down_for=1):
    """`aim` gets the controller, and sets up the faults."""
    ns, running = sim.namespace("ml"), sim.start(*RULES)
    ns.create(w.job("parked", w.missing_secret(), suspend=True))
    check = scene(sim, ns)
    aim(running)

    def revive():
        if not running.running:
            sim.run(down_for)
            running.start(wait=False)

    sim.wait_for("the last step", lambda: revive() or is_settled(ns.get("Job", "train")))
    for _ in range(6):  # nothing more may follow
        sim.run(7)
        revive()
    check(ns.get("Job", "train"))
    assert_told_once(sim, ns)
    assert ns.get("Job", "parked")["spec"]["suspend"]
    return running


@each_scene
def test_after_a_crash_at_any_write_the_next_controller_finishes_it(scene):
    def run(sim, write):
        play(sim, scene, lambda running: sim.network.after(write, running.kill))

    at_each_write(run, more_than=3)


@each_scene
def test_when_the_answer_to_any_write_is_lost_it_is_finished_and_counted_once(scene):
    def run(sim, write):
        running = play(sim, scene, lambda _: sim.network.lose_answer(write))
        assert sum(running.metric("triage_actions_total", result=each) for each in ("retried", "suspended")) == 1

    at_each_write(run, more_than=3)


@each_scene
def test_a_controller_killed_after_every_write_finishes_it(sim, network, scene):
    play(sim, scene, lambda running: network.after(succeeded, running.kill, times=math.inf))


@each_scene
def test_it_is_finished_though_every_write_fails_once_and_then_loses_its_answer(sim, network, scene):
    def aim(_):
        turns = itertools.cycle([True, False])
        network.answer(lambda request: writing(request) and next(turns), 500)
        network.lose_answer(succeeded)

    play(sim, scene, aim)


@each_scene
def test_two_controllers_with_no_election_do_it_once(sim, scene):
    play(sim, scene, lambda _: sim.start(*RULES))


@pytest.mark.parametrize("rule", [RETRY, SUSPEND], ids=lambda rule: rule["action"])
def test_a_fault_that_is_mended_after_a_crash_at_the_first_write_stops_no_pod(sim, ns, network, rule):
    add_bad_node(sim)
    if rule is SUSPEND:
        sim.kubelet.broken_networks.clear()
    running = sim.start(rule)
    network.after(lambda each: succeeded(each) and INTERRUPTED.encode() in each.body, running.kill)
    spec = w.missing_secret() if rule is SUSPEND else w.succeeds()
    spec["containers"][0]["command"][-1] = "sleep 400; exit 0"
    ns.create(w.job("train", spec, backoffLimit=0))
    sim.wait_for("the crash", lambda: not running.running)
    assert condition(ns.get("Job", "train"), INTERRUPTED)
    sim.kubelet.broken_networks.clear()
    ns.create(w.secret())
    sim.run(15)

    running.start()

    completes(ns, "train", 600)
    assert nodes_tried(sim, "train") == ["bad"]
    assert_not_interrupted(ns, "train")


@each_scene
@pytest.mark.parametrize("lost", ["events", "triagerecords", "nothing"])
@pytest.mark.parametrize("has_standby", [True, False])
def test_the_next_leader_makes_up_for_an_event_or_a_record_and_adds_no_second(
    sim, ns, network, scene, lost, has_standby
):
    running = sim.start(*RULES, leader_elect=has_standby)
    sim.run(5)
    if has_standby:
        sim.start(*RULES, leader_elect=True)
    with network.forbid(lost, "create"):
        check = scene(sim, ns)
        sim.wait_for("the last step", lambda: is_settled(ns.get("Job", "train")))
        sim.run(120)
        running.kill()

    if not has_standby:
        running.start()
    sim.run(900)

    check(ns.get("Job", "train"))
    assert_told_once(sim, ns, most_messages=1 + (lost == "events"))  # only the Event shows that one was sent

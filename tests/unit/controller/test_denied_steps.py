"""A step that the cluster denies has a way on."""

import pytest

from testcluster import workloads as w
from tests.e2e.faults.checks import assert_one_event, doom, ended_once, writing_verdict
from tests.e2e.outcomes import VERDICT, assert_left_alone, ended, verdict_anywhere
from tests.unit.controller.scenario import TYPO, deny_deadlines, endings, name_of, on, on_exit, writing_of
from tests.unit.simulation import builders as b


def test_a_job_whose_pod_may_get_no_deadline_is_failed_at_once(sim, ns, network):
    sim.start(on_exit(42))
    deny_deadlines(network)
    ns.create(w.job("train", b.with_helper(w.exits(42))))

    ended(ns, "train", "ExitCode", timeout=15)

    assert_one_event(ns, "train")
    assert not ns.events(reason="TriageUnfinished")


def test_a_bare_pod_that_may_get_no_deadline_is_deleted_only_if_it_has_no_logs(sim, ns, network):
    sim.start(on(TYPO, "FailPod"), on_exit(42, "FailPod"))
    deny_deadlines(network)
    ns.create(w.pod("typo", w.invalid_image()))
    ns.create(w.pod("fatal", b.with_helper(w.exits(42))))

    assert "exceeded quota" in assert_one_event(ns, "fatal", "TriageUnfinished")["message"]
    sim.run(300)

    assert [name_of(pod) for pod in ns.pods()] == ["fatal"]
    assert_one_event(ns, "typo")
    assert_one_event(ns, "fatal", "TriageUnfinished")


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(("spec", "cause"), [(w.invalid_image(), TYPO), (b.with_helper(w.exits(42)), "ExitCode")])
def test_with_no_room_for_the_annotation_the_verdict_is_in_the_condition(sim, ns, network, spec, cause, restarts):
    running = sim.start(on(TYPO), on_exit(42))
    network.answer(lambda each: each.write and f'"{VERDICT}":'.encode() in each.body, 422, message="Too long")
    if restarts:
        network.after(lambda each: writing_verdict(each) and each.status == 200, running.kill)
    ns.create(w.job("train", spec))
    if restarts:
        sim.wait_for("the first write", lambda: not running.running)
        running.start()

    assert ns.wait_for_condition("Job", "train", "Failed", timeout=30)["reason"] == cause
    assert verdict_anywhere(ns.get("Job", "train"))["cause"] == cause
    assert_one_event(ns, "train")


def test_a_job_set_with_no_room_for_the_annotation_is_failed_all_the_same(sim, ns, network):
    sim.start(on(TYPO, "FailJobSet"))
    network.answer(writing_of(VERDICT, "jobsets"), 422, message="Too long")
    b.child_job(ns, b.job_set(ns, "set"), w.invalid_image())

    assert ns.wait_for_condition("JobSet", "set", "Failed", timeout=30)["reason"] == TYPO


def test_a_pod_that_cannot_be_written_to_does_not_keep_its_job_from_failing(sim, ns, network):
    sim.start(on_exit(42))
    network.forbid("pods/status")
    ns.create(w.job("train", b.with_helper(w.exits(42))))

    ended(ns, "train", "ExitCode", timeout=15)


def test_an_ending_with_no_way_on_is_told_once_and_goes_through_when_it_may(sim, ns, network):
    running = sim.start(on(TYPO))
    with network.forbid("jobs/status"):
        doom(ns)
        sim.run(300)
        assert "denied by the cluster" in assert_one_event(ns, "doomed", "TriageUnfinished")["message"]
        assert_left_alone(ns, "Job", "doomed")

    ended_once(ns, "doomed")
    assert endings(running) == 1


@pytest.mark.parametrize("build", [w.pod, w.job])
def test_fail_pod_keeps_the_logs_and_shows_as_unfinished_until_its_deadline_is_allowed(sim, ns, network, build):
    running = sim.start(on_exit(42, "FailPod"))
    with deny_deadlines(network):
        ns.create(build("train", b.with_helper(w.exits(42))))
        sim.run(600)
        [pod] = ns.pods()
        assert (pod["status"]["phase"], running.metric("triage_unfinished_endings")) == ("Running", 1)

    ns.wait_for_phase(name_of(pod), "Failed", timeout=40)
    sim.wait_for("the gauge to fall", lambda: running.metric("triage_unfinished_endings") == 0, 5)

"""A step that the cluster denies has a way on, and a verdict that is held up does not outlive its fault."""

import pytest

from testcluster import workloads as w
from testcluster.api import condition
from tests.e2e.faults.checks import assert_one_event, doom, ended_once, writing_verdict
from tests.e2e.outcomes import VERDICT, assert_left_alone, ended, only_pod, verdict, verdict_anywhere
from tests.unit.controller.scenario import SECRET, TYPO, endings, name_of, on, on_exit
from tests.unit.simulation import builders as b


def writing(mark, resource=None):
    return lambda each: each.write and f'"{mark}"'.encode() in each.body and resource in (None, each.resource)


def deny_deadlines(network):
    return network.answer(writing("activeDeadlineSeconds"), 403, message="exceeded quota: full")


def waits_beside_a_helper(secret="credentials"):
    spec = w.missing_secret(secret)
    spec["containers"][0]["command"] = w.container()["command"]
    return b.with_helper(spec)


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
@pytest.mark.parametrize("kind", ["Pod", "Job"])
def test_a_workload_that_recovers_while_its_ending_is_held_up_is_spared(sim, ns, network, kind, restarts):
    running, build = sim.start(on(SECRET, after="5s")), w.job if kind == "Job" else w.pod
    with deny_deadlines(network), network.answer(writing("FailureTarget"), 503), network.forbid("pods", "delete"):
        ns.create(build("mended", waits_beside_a_helper()))
        ns.create(build("control", waits_beside_a_helper("never")))
        sim.wait_for("both verdicts", lambda: all(verdict(ns.get(kind, name)) for name in ("mended", "control")))
        if restarts:
            running.kill()
        ns.create(w.secret())
        sim.run(120)
    if restarts:
        running.start()

    assert_one_event(ns, "mended", "TriageWithdrawn")
    sim.run(120)

    mended = only_pod(ns, "mended") if kind == "Job" else ns.get("Pod", "mended")
    assert (mended["status"]["phase"], verdict(mended), verdict(ns.get(kind, "mended"))) == ("Running", None, None)
    assert not condition(mended, "ConfigIssue")
    control = ns.get(kind, "control")
    assert condition(control, "Failed") or control["status"]["phase"] == "Failed"


def test_a_workload_whose_verdict_was_withdrawn_is_judged_afresh(sim, ns, network):
    sim.start(on(SECRET, "FailPod", after="5s"), on_exit(42, "FailPod"))
    spec = waits_beside_a_helper()
    spec["containers"][0]["command"] = ["sh", "-c", "sleep 300; exit 42"]
    with deny_deadlines(network):
        ns.create(w.pod("train", spec))
        assert_one_event(ns, "train", "TriageUnfinished")
        ns.create(w.secret())
        assert_one_event(ns, "train", "TriageWithdrawn")

    assert verdict(ns.wait_for_phase("train", "Failed"))["cause"] == "ExitCode"


def test_a_job_whose_replacement_works_while_its_failure_is_denied_is_spared(sim, ns, network):
    sim.start(on_exit(42))
    with network.answer(writing("FailureTarget"), 403):
        ns.create(w.job("train", b.with_helper(w.exits(42))))
        sim.wait_for("the verdict", lambda: verdict(ns.get("Job", "train")))
        ns.patch("Job", "train", {"spec": {"template": {"spec": w.healthy()}}})
        assert_one_event(ns, "train", "TriageWithdrawn")

    sim.run(900)

    job = ns.get("Job", "train")
    assert (verdict(job), condition(job, "FailureTarget"), job["status"]["active"]) == (None, None, 1)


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
    network.answer(writing(VERDICT, "jobsets"), 422, message="Too long")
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

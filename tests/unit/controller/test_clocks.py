"""When an episode's clock starts, stops and starts again, and what proves that a fault is still there."""

from datetime import timedelta

import pytest

from testcluster import workloads as w
from testcluster.api import condition
from tests.e2e.outcomes import DIAGNOSED, assert_left_alone, completes, diagnosed, ended, only_pod
from tests.unit.controller.scenario import SECRET, clock_of, name_of, on, on_exit, time_of
from tests.unit.simulation import builders as b

MINUTE = timedelta(minutes=1)
BROKEN_CONFIG = {"match": {"categories": ["ConfigIssue"]}, "action": "FailJob"}
# By name: a pod spec that lacks something of the given name, its cause, and how to supply what it lacks.
RETRIED = {
    "environment": (w.missing_secret, SECRET, lambda sim, ns, name: ns.create(w.secret(name))),
    "volume": (w.missing_secret_volume, SECRET, lambda sim, ns, name: ns.create(w.secret(name))),
    "pull": (
        lambda name: b.missing_image(f"localhost/{name}:1"),
        "ImageNotFound",
        lambda sim, ns, name: sim.kubelet.images.add(f"localhost/{name}:1"),
    ),
    "account": (
        b.missing_account,
        "PodRejected",
        lambda sim, ns, name: ns.create(b.plain("ServiceAccount", name)),
    ),
}
each_retried_fault = pytest.mark.parametrize(("lacking", "cause", "supply"), RETRIED.values(), ids=RETRIED)


def test_after_counts_from_when_the_controller_first_saw_the_fault(sim, ns):
    ns.create(w.job("train", b.unschedulable()))
    sim.run(3600)
    started = sim.now

    sim.start(on("Unschedulable", after="5m"))

    waited = time_of(ended(ns, "train", "Unschedulable", 400)) - started
    assert 5 * MINUTE <= waited < 5 * MINUTE + timedelta(seconds=2)


def test_a_clock_survives_a_restart(sim, ns):
    running = sim.start(on("Unschedulable", after="5m"))
    ns.create(w.job("train", b.unschedulable()))
    began = clock_of(diagnosed(ns, "train", "Unschedulable"))
    running.kill()
    sim.run(240)

    running.start()

    assert 5 * MINUTE <= time_of(ended(ns, "train", "Unschedulable")) - began < 5 * MINUTE + timedelta(seconds=3)
    assert running.metric("triage_diagnoses_total") == 0


def test_mending_one_fault_starts_the_clock_again_for_the_next(sim, ns):
    sim.start(on(SECRET, after="2m"))
    spec = w.missing_secret("first")
    spec["containers"][0]["env"] += w.missing_secret("second")["containers"][0]["env"]
    ns.create(w.job("train", spec))
    first = clock_of(diagnosed(ns, "train", SECRET))
    sim.run(90)

    ns.create(w.secret("first"))

    ns.wait_for("the second Secret", lambda: "second" in condition(only_pod(ns, "train"), DIAGNOSED)["message"])
    second = clock_of(only_pod(ns, "train"))
    assert second > first + MINUTE
    assert time_of(ended(ns, "train", SECRET)) >= second + 2 * MINUTE


def test_a_fault_that_clears_and_comes_back_is_a_new_episode(sim, ns):
    running = sim.start(on("Unschedulable", after="2m"))
    ns.create(w.job("train", b.unschedulable()))
    pod = name_of(diagnosed(ns, "train", "Unschedulable"))
    sim.run(100)
    with sim.scheduler.placing.off():
        ns.patch("Pod", pod, {"status": {"conditions": [{"type": "PodScheduled", "status": "True"}]}}, status=True)
        sim.run(5)
    returned = sim.now

    assert time_of(ended(ns, "train", "Unschedulable")) >= returned + 2 * MINUTE
    assert running.metric("triage_diagnoses_total") == 2


def test_time_behind_a_gate_is_not_time_without_room(sim, ns):
    sim.start(on("Unschedulable", after="2m"))
    ns.create(w.job("train", b.gated() | b.unschedulable()))
    sim.run(600)
    ns.patch("Pod", name_of(only_pod(ns, "train")), {"spec": {"schedulingGates": None}})
    released = sim.now

    assert time_of(ended(ns, "train", "Unschedulable")) >= released + 2 * MINUTE


@each_retried_fault
def test_a_fault_that_is_repaired_after_its_last_try_and_before_its_deadline_survives(sim, ns, lacking, cause, supply):
    sim.start(on(cause, after="55s"))
    ns.create(w.job("repaired", lacking("late")))
    ns.create(w.job("control", lacking("never")))
    sim.run(54)

    supply(sim, ns, "late")

    ended(ns, "control", cause)
    completes(ns, "repaired")


@each_retried_fault
def test_nothing_is_ended_until_kubernetes_has_tried_again_after_the_deadline(sim, ns, lacking, cause, supply):
    sim.start(on(cause, after="55s"))
    ns.create(w.job("train", lacking("never")))
    sim.run(54)

    with sim.kubelet.retries.off(), sim.job_controller.syncing.off():
        sim.run(300)
        assert_left_alone(ns, "Job", "train")

    ended(ns, "train", cause)


@each_retried_fault
def test_a_restarted_controller_waits_for_a_failure_of_its_own_seeing(sim, ns, lacking, cause, supply):
    running = sim.start(on(cause, after="1h"))
    ns.create(w.job("mended", lacking("late")))
    ns.create(w.job("control", lacking("never")))
    sim.run(5)
    running.stop()
    sim.run(62)
    supply(sim, ns, "late")

    sim.start(BROKEN_CONFIG | {"after": "1s"})

    completes(ns, "mended")
    ended(ns, "control", cause)


def test_a_late_secret_followed_by_a_slow_pull_survives(sim, ns):
    sim.start(on(SECRET, after="20s"))
    ns.create(w.job("slow", w.missing_secret_volume()))
    ns.create(w.job("control", w.missing_secret_volume("never")))
    diagnosed(ns, "slow", SECRET)

    with sim.kubelet.pulls.off():
        ns.create(w.secret())
        ended(ns, "control", SECRET)
        assert condition(only_pod(ns, "slow"), DIAGNOSED, "False")

    completes(ns, "slow")


def test_a_crash_loop_is_one_episode_and_another_exit_code_is_left_to_retry(sim, ns):
    running = sim.start(on_exit(42, after="1m"))
    ns.create(w.job("fatal", w.exits(42), restart_policy="OnFailure"))
    ns.create(w.job("passing", w.exits(7), restart_policy="OnFailure"))
    began = clock_of(diagnosed(ns, "fatal", "ExitCode"))

    assert time_of(ended(ns, "fatal", "ExitCode")) >= began + MINUTE

    assert running.metric("triage_diagnoses_total") == 2
    assert_left_alone(ns, "Job", "passing")


def test_an_exit_beside_a_running_helper_stands_for_a_moment_in_case_an_eviction_explains_it(sim, ns):
    sim.start(on_exit(42))
    for name in ("evicted", "control"):
        ns.create(w.pod(name, b.with_helper(w.exits(42))))
    ns.wait_for_condition("Pod", "evicted", DIAGNOSED)
    sim.run(1)

    target = {"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet"}
    ns.patch("Pod", "evicted", {"status": {"conditions": [target]}}, how="strategic", status=True)

    ns.wait_for_phase("control", "Failed")
    assert_left_alone(ns, "Pod", "evicted")


@pytest.mark.parametrize("watched", [True, False], ids=["watched", "while the watch was silent"])
def test_a_jobs_clock_starts_again_when_it_is_resumed(sim, ns, network, watched):
    sim.start(on("BadCommand", after="5m"))
    for name in ("resumed", "untouched"):
        ns.create(w.job(name, w.pod_spec(w.container(command=["trian"])), backoffLimit=1000))
    began = sim.now
    sim.run(240)

    with network.stall(lambda request: request.resource == "jobs" and not watched):
        ns.patch("Job", "resumed", {"spec": {"suspend": True}})
        sim.run(20)
        ns.patch("Job", "resumed", {"spec": {"suspend": False}})
        resumed = sim.now
        sim.run(1)

    assert time_of(ended(ns, "untouched", "BadCommand")) - began < 6 * MINUTE
    assert 5 * MINUTE <= time_of(ended(ns, "resumed", "BadCommand", timeout=400)) - resumed < 6 * MINUTE

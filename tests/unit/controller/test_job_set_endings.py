"""What the JobSet controller reads, and in which order it is written."""

import pytest

from testcluster import workloads as w
from testcluster.api import condition
from tests.e2e.faults.checks import writing_verdict
from tests.e2e.outcomes import assert_left_alone, diagnosed, ended, only_pod, verdict
from tests.unit.controller.scenario import TYPO, announced, endings, name_of, on, on_exit, steps
from tests.unit.simulation import builders as b

RESTARTS = {"maxRestarts": 3}
WITH_LOGS = b.with_helper(w.exits(42))


def written_at(ns, kind, name, type_):
    """The resourceVersion at which the object got this condition."""
    first = next(version for version in ns.versions(kind, name) if condition(version, type_))
    return int(first["metadata"]["resourceVersion"])


def set_failed(ns, name):
    failed = ns.wait_for_condition("JobSet", name, "Failed")
    live = ns.get("JobSet", name)
    assert (live["status"]["terminalState"], live["status"].get("restarts", 0)) == ("Failed", 0)
    assert (verdict(live)["action"], verdict(live)["cause"]) == ("FailJobSet", failed["reason"])
    return failed


def test_fail_job_hands_over_to_the_sets_own_failure_policy(sim, ns):
    sim.start(on(TYPO))
    job_set = b.job_set(ns, "train", failurePolicy=RESTARTS)
    sibling = b.child_job(ns, job_set, w.healthy(), index=1)
    child = b.child_job(ns, job_set, w.invalid_image())

    assert ns.wait_for_condition("Job", child, "Failed")["reason"] == "PodFailurePolicy"

    live = ns.get("JobSet", "train")
    assert (live["spec"], live.get("status")) == (job_set["spec"], None)
    assert verdict(live)["cause"] == TYPO
    assert verdict(live) == verdict(ns.get("Job", child))
    assert announced(ns) == [("JobSet", "train")]
    assert_left_alone(ns, "Job", sibling)


@pytest.mark.parametrize("spec", [w.invalid_image(), WITH_LOGS], ids=["never started", "with logs"])
@pytest.mark.parametrize("policy", [RESTARTS, {"rules": [{"action": "RestartJobSetAndIgnoreMaxRestarts"}]}], ids=str)
def test_a_set_that_would_restart_is_failed_before_anything_else_is_stopped(sim, ns, network, policy, spec):
    sim.start(on(TYPO, "FailJobSet"), on_exit(42, "FailJobSet"))
    other = {"type": "StartupPolicyCompleted", "status": "True", "reason": "Done", "observedGeneration": 1}
    child = b.child_job(ns, b.job_set(ns, "train", {"conditions": [other]}, failurePolicy=policy), spec)
    neighbour = b.child_job(ns, b.job_set(ns, "neighbour", failurePolicy=policy), w.healthy())

    assert set_failed(ns, "train")["message"] == ns.wait_for_condition("Job", child, "Failed")["message"]

    assert [step for step, *_ in steps(network)] == ["verdict", "terminalState", "FailureTarget"]
    assert other in ns.get("JobSet", "train")["status"]["conditions"]
    assert_left_alone(ns, "Job", neighbour)


def test_a_set_that_cannot_restart_is_failed_after_its_child_so_that_the_logs_stay(sim, ns):
    sim.start(on_exit(42, "FailJobSet"))
    child = b.child_job(ns, b.job_set(ns, "train"), WITH_LOGS)

    assert set_failed(ns, "train")["reason"] == "ExitCode"

    assert written_at(ns, "Job", child, "Failed") < written_at(ns, "JobSet", "train", "Failed")
    assert only_pod(ns, child)["status"]["phase"] == "Failed"


@pytest.mark.parametrize(("retries", "stopped_first"), [(0, False), (6, True)])
def test_a_pod_is_not_stopped_first_if_its_job_would_then_fail_in_words_that_the_sets_rules_miss(
    sim, ns, network, retries, stopped_first
):
    sim.start(on_exit(42))
    policy = RESTARTS | {"rules": [{"action": "FailJobSet", "onJobFailureMessagePatterns": ["exit code 42"]}]}
    child = b.child_job(ns, b.job_set(ns, "train", failurePolicy=policy), WITH_LOGS, backoffLimit=retries)

    assert "exit code 42" in ns.wait_for_condition("Job", child, "Failed")["message"]
    assert ("deadline" in [step for step, *_ in steps(network)]) == stopped_first


def test_children_that_fail_at_once_end_their_set_once(sim, ns):
    for name, spec in (("restarts", {"failurePolicy": RESTARTS}), ("stops", {})):
        job_set = b.job_set(ns, name, **spec)
        for index in range(3):
            b.child_job(ns, job_set, w.invalid_image(), index=index)
    sim.run(5)

    running = sim.start(on(TYPO, "FailJobSet"))

    set_failed(ns, "restarts")
    set_failed(ns, "stops")
    sim.run(120)
    assert endings(running) == 2
    assert announced(ns) == [("JobSet", "restarts"), ("JobSet", "stops")]


def test_a_suspended_set_a_foreign_set_and_an_earlier_attempt_are_left_alone(sim, ns):
    running = sim.start(on(TYPO, "FailJobSet"))
    protected = [
        b.job_set(ns, "suspended", suspend=True),
        b.job_set(ns, "foreign", managedBy="kueue.x-k8s.io/multikueue"),
        b.job_set(ns, "restarted", {"restarts": 1}, failurePolicy=RESTARTS),
    ]
    children = [b.child_job(ns, each, w.invalid_image()) for each in protected]
    b.child_job(ns, b.job_set(ns, "own", managedBy="jobset.sigs.k8s.io/jobset-controller"), w.invalid_image())

    set_failed(ns, "own")
    sim.run(120)

    assert running.metric("triage_actions_total", result="protected") == 3
    for child in children:
        diagnosed(ns, child, TYPO)
        assert_left_alone(ns, "Job", child)
    assert [ns.get("JobSet", name_of(each)) for each in protected] == protected


@pytest.mark.parametrize("action", ["FailJob", "FailJobSet"])
def test_a_verdict_on_one_attempt_never_lands_on_the_next(sim, ns, action):
    running = sim.start(on_exit(42, action))
    job_set = b.job_set(ns, "train", failurePolicy=RESTARTS if action == "FailJob" else {})
    child = b.child_job(ns, job_set, b.with_helper(w.exits(42), stops_in=15))
    old = name_of(only_pod(ns, child))
    ns.wait_for("the ending to wait for the pod", lambda: ns.get("Pod", old)["spec"].get("activeDeadlineSeconds"))

    ns.patch("JobSet", "train", {"status": {"restarts": 1}}, status=True)
    ns.delete("Job", child)
    b.child_job(ns, job_set, w.healthy(), attempt=1)

    ns.wait_for("the first attempt's pod to go", lambda: ns.find("Pod", old) is None)
    running.restart()
    ns.create(w.job("control", w.exits(42)))
    ended(ns, "control", "ExitCode")
    sim.run(60)
    assert_left_alone(ns, "Job", child)
    assert verdict(ns.get("JobSet", "train"))["pod"] == old
    assert not condition(ns.get("JobSet", "train"), "Failed")


def test_a_gangs_ending_does_not_reach_the_attempt_that_it_brings_about(sim, ns, network):
    sim.start(on(TYPO, "FailGang"))
    job_set, group = b.job_set(ns, "train", failurePolicy=RESTARTS), {b.POD_GROUP: "train"}
    culprit = b.child_job(ns, job_set, w.invalid_image(), labels=group)
    member = b.child_job(ns, job_set, w.healthy(), index=1, labels=group)
    network.after(writing_verdict, lambda: b.child_job(ns, job_set, w.healthy(), index=2, attempt=1, labels=group))

    for job in (culprit, member):
        ns.wait_for_condition("Job", job, "Failed")

    assert len({job["metadata"]["creationTimestamp"] for job in ns.list("Job")}) == 1
    assert_left_alone(ns, "Job", "train-workers-2")

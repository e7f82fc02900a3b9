"""A pod that has failed ends its Job only while the Job keeps failing in that way."""

import pytest

from testcluster import workloads as w
from testcluster.controller import policy
from tests.e2e.faults.checks import assert_one_event
from tests.e2e.outcomes import assert_left_alone, ended
from tests.unit.controller.scenario import name_of, on, on_exit, set_template, time_of

RULE = on("ExitCode", after="40s")


def fail_once(sim, ns, name="train", then=None, **job_fields):
    ns.create(w.job(name, w.exits(1), **job_fields))
    sim.wait_for("the first failure", lambda: ns.get("Job", name).get("status", {}).get("failed"))
    set_template(ns, name, then or w.healthy())


@pytest.mark.parametrize("restart_at", [None, 5, 20, 60])
def test_a_job_whose_replacement_runs_well_is_left_alone(sim, ns, restart_at):
    running = sim.start(RULE)
    fail_once(sim, ns)
    if restart_at:
        sim.run(restart_at)
        running.restart()

    sim.run(900)

    assert_left_alone(ns, "Job", "train")
    assert running.metric("triage_held_endings") == 0


@pytest.mark.parametrize("restart_at", [None, 5, 20, 35])
def test_a_job_that_keeps_failing_is_ended_at_its_first_failure_after_the_deadline(sim, ns, restart_at):
    running, began = sim.start(RULE), sim.now
    ns.create(w.job("train", w.exits(1)))
    if restart_at:
        sim.run(restart_at)
        running.restart()

    assert 40 <= (time_of(ended(ns, "train", "ExitCode")) - began).total_seconds() < 56


def test_a_replacement_that_fails_in_another_way_starts_its_own_clock(sim, ns):
    sim.start(RULE)
    began = sim.now
    fail_once(sim, ns, then=w.exits(2), backoffLimit=20)

    assert (time_of(ended(ns, "train", "ExitCode")) - began).total_seconds() > 50


def test_a_replacement_that_fails_after_a_long_good_run_starts_a_new_clock(sim, ns):
    sim.start(RULE)
    fail_once(sim, ns, then=w.pod_spec(w.container("sleep 700; exit 1")))

    sim.wait_for("the second failure", lambda: ns.get("Job", "train")["status"]["failed"] == 2, 800)
    sim.run(300)

    assert_left_alone(ns, "Job", "train")


@pytest.mark.parametrize("recovers", [True, False])
def test_a_failure_that_was_held_ends_only_a_job_that_has_not_got_past_it(sim, ns, recovers):
    ns.create(policy([], ns.name, name="pause", paused=True))
    sim.start(on("ExitCode"))
    fail_once(sim, ns, then=w.healthy() if recovers else w.missing_secret())
    assert_one_event(ns, "train", "TriageHeld")
    sim.run(120)

    ns.delete("TriagePolicy", "pause")
    sim.run(120)

    if recovers:
        assert_left_alone(ns, "Job", "train")
    else:
        ended(ns, "train", "ExitCode")


@pytest.mark.parametrize(("held_for", "is_old"), [(120, False), (1500, True)])
def test_the_other_failed_pods_are_read_only_for_a_failure_that_they_could_outdate(sim, ns, network, held_for, is_old):
    ns.create(policy([], ns.name, name="pause", paused=True))
    sim.start(on_exit(42))
    ns.create(w.job("train", w.exits(42), backoffLimit=1000))
    assert_one_event(ns, "train", "TriageHeld")
    set_template(ns, "train", w.exits(1))
    sim.run(held_for)

    ns.delete("TriagePolicy", "pause")
    sim.run(120)

    if is_old:
        assert_left_alone(ns, "Job", "train")
    else:
        ended(ns, "train", "ExitCode")
        lists = network.seen(lambda each: each.verb == "list" and "job-name" in each.query.get("labelSelector", ""))
        assert {each.query.get("fieldSelector") for each in lists} == {"status.phase!=Failed"}


def test_a_bad_command_is_ended_although_the_controller_restarts_between_all_its_tries(sim, ns):
    running = sim.start(on("BadCommand", after="25s"))
    ns.create(w.job("train", w.bad_command()))
    for failures in (1, 2, 3):
        sim.wait_for("a try", lambda count=failures: ns.get("Job", "train").get("status", {}).get("failed") == count)
        sim.run(2)
        running.restart()

    ended(ns, "train", "BadCommand")


def test_a_failure_from_before_hours_of_good_work_ends_nothing_when_the_rule_is_enforced(sim, ns):
    ns.create(policy([on("ExitCode")], ns.name, name="team", mode="Audit"))
    sim.start(on("InvalidImageName"))
    fail_once(sim, ns)
    sim.run(3600)
    sim.kubelet.pulls.off()
    ns.delete("Pod", name_of(*ns.list("Pod", fields="status.phase=Running")))  # as in a drain
    sim.run(40)

    ns.patch("TriagePolicy", "team", {"spec": {"mode": "Enforce"}})
    sim.run(120)

    assert_left_alone(ns, "Job", "train")


def test_a_pod_that_replaces_none_does_not_take_over_the_clock_of_a_failure_that_is_over(sim, ns):
    sim.start(RULE)
    fail_once(sim, ns, completions=5)
    sim.run(200)
    ns.patch("Job", "train", {"spec": {"parallelism": 2, "template": {"spec": w.exits(1)}}})
    sim.run(0.5)
    set_template(ns, "train", w.healthy())

    sim.run(200)

    assert ns.get("Job", "train")["status"]["failed"] == 2
    assert_left_alone(ns, "Job", "train")


@pytest.mark.parametrize("starts", [True, False])
def test_an_old_failure_ends_nothing_while_its_replacement_is_between_two_runs(sim, ns, starts):
    crashes = w.exits(1) | {"restartPolicy": "OnFailure"}
    ns.create(w.job("train", w.exits(42), backoffLimit=1000))
    sim.wait_for("the first failure", lambda: ns.get("Job", "train").get("status", {}).get("failed"))
    set_template(ns, "train", crashes if starts else w.missing_secret())
    sim.run(400)

    sim.start(on_exit(42))

    if starts:
        sim.run(300)
        assert_left_alone(ns, "Job", "train")
    else:
        ended(ns, "train", "ExitCode")


@pytest.mark.parametrize("at_fault", ["main", "init"])
def test_a_replacements_finished_init_container_outdates_only_its_own_failure(sim, ns, at_fault):
    ns.create(w.job("train", w.pod_spec(w.container("exit 42", name=at_fault)), backoffLimit=1000))
    sim.wait_for("the first failure", lambda: ns.get("Job", "train").get("status", {}).get("failed"))
    set_template(ns, "train", w.healthy() | {"schedulerName": "none"})
    sim.run(40)
    [replacement] = [pod for pod in ns.pods("train") if pod["status"]["phase"] == "Pending"]
    done = {"name": "init", "state": {"terminated": {"exitCode": 0, "reason": "Completed"}}}
    ns.patch("Pod", name_of(replacement), {"status": {"initContainerStatuses": [done]}}, status=True)

    sim.start(on_exit(42))

    if at_fault == "main":
        ended(ns, "train", "ExitCode")
    else:
        sim.run(300)
        assert_left_alone(ns, "Job", "train")


def test_a_failure_is_counted_once_although_its_pod_changes_after_the_job_has_failed(sim, ns):
    running = sim.start(on_exit(42))
    ns.create(w.job("train", w.exits(42)))
    ended(ns, "train", "ExitCode")
    sim.run(60)

    [pod] = ns.pods("train")
    ns.annotate("Pod", name_of(pod), {"seen": "yes"})
    sim.run(60)

    assert running.metric("triage_diagnoses_total") == 1

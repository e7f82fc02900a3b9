"""An owner that replaces the pods that we end gets two endings for a fault, and then a report."""

import pytest

from testcluster import workloads as w
from tests.e2e.faults.checks import assert_one_event
from tests.e2e.outcomes import assert_left_alone, verdict
from tests.unit.controller.scenario import SECRET, TYPO, endings, name_of, on
from tests.unit.simulation import builders as b
from tests.unit.simulation.kinds import JOB_SET


def rule(kind, cause=TYPO, **fields):
    return on(cause, "FailPod", match={"ownerKinds": [kind]}, **fields)


def add_pod(sim, ns, owner, name, spec):
    """Return whether it was ended."""
    ns.create(b.owned_by(owner, w.pod(name, spec)))
    sim.run(60)
    return verdict(ns.get("Pod", name)) is not None


@pytest.mark.parametrize("lost", [None, "the Events", "the dead pods"])
def test_the_count_survives_a_restart(sim, ns, lost):
    running, owner = sim.start(rule("ReplicaSet")), ns.create(b.plain("ReplicaSet", "web", "apps/v1", spec={}))
    assert [add_pod(sim, ns, owner, f"web-{number}", w.invalid_image()) for number in range(2)] == [True, True]
    running.kill()
    for kind in {"the Events": ["Event"], "the dead pods": ["Pod"]}.get(lost, []):
        for each in ns.list(kind):
            ns.delete(kind, name_of(each), grace=0)
    running.start()

    assert not add_pod(sim, ns, owner, "web-2", w.invalid_image())

    assert "has replaced 2 pods" in assert_one_event(ns, "web", "TriageReport")["message"]
    assert_left_alone(ns, "Pod", "web-2")


def test_another_fault_has_its_own_count(sim, ns):
    sim.start(rule("ReplicaSet", SECRET, after="5s"))
    owner = ns.create(b.plain("ReplicaSet", "web", "apps/v1", spec={}))

    results = [add_pod(sim, ns, owner, f"web-{n}", w.missing_secret(secret)) for n, secret in enumerate("aaab")]

    assert results == [True, True, False, True]


def test_many_replicas_at_once_leave_only_two_dead_pods(sim, ns):
    running, owner = sim.start(rule("ReplicaSet")), ns.create(b.plain("ReplicaSet", "web", "apps/v1", spec={}))
    for number in range(10):
        ns.create(b.owned_by(owner, w.pod(f"web-{number}", w.invalid_image())))

    sim.run(300)

    assert endings(running) == 2


def test_an_operators_first_pods_are_all_ended_but_not_their_replacements(sim, ns):
    owner = b.unknown_owner("example.com/v1", "Pipeline")
    for number in range(5):
        ns.create(b.owned_by(owner, w.pod(f"step-{number}", w.invalid_image())))
    sim.run(1)
    running = sim.start(on(TYPO, "FailPod"))
    sim.run(60)
    assert all(verdict(pod) for pod in ns.pods())
    assert endings(running) == 1

    assert not add_pod(sim, ns, owner, "step-again", w.invalid_image())


def test_a_job_is_exempt_since_each_ending_uses_up_its_limit(sim, ns):
    running = sim.start(on(TYPO, "FailPod"))
    ns.create(w.job("train", w.invalid_image(), backoffLimit=3))

    assert ns.wait_for_condition("Job", "train", "Failed")["reason"] == "BackoffLimitExceeded"
    assert endings(running) == 4


def test_two_pods_of_one_ending_count_as_two_even_when_both_are_deleted(sim, ns):
    running, owner = sim.start(on(TYPO)), b.unknown_owner("example.com/v1", "Pipeline")
    for name in "ab":
        ns.create(b.owned_by(owner, w.pod(name, w.invalid_image())))
    sim.run(30)
    for name in "ab":
        ns.delete("Pod", name, grace=0)
    running.restart()

    assert not add_pod(sim, ns, owner, "a", w.invalid_image())


def test_an_owner_that_is_no_controller_is_limited_too(sim, ns):
    sim.start(on(TYPO))
    for name in "abc":
        pod = b.owned_by(b.unknown_owner("example.com/v1", "Pipeline"), w.pod(name, w.invalid_image()))
        pod["metadata"]["ownerReferences"][0]["controller"] = False
        ns.create(pod)
        sim.run(30)

    assert [bool(verdict(pod)) for pod in ns.pods()] == [True, True, False]


def test_a_fault_with_a_new_name_in_each_replacement_stops_at_ten(sim, ns):
    sim.start(on(SECRET, after="5s"))
    owner = b.unknown_owner("example.com/v1", "Pipeline")

    results = [add_pod(sim, ns, owner, f"pod-{n}", w.missing_secret(f"for-pod-{n}")) for n in range(12)]

    assert results == [True] * 10 + [False] * 2
    assert "10 pods that were ended for this cause" in assert_one_event(ns, "pipeline", "TriageReport")["message"]


@pytest.mark.parametrize(("spec", "cause"), [(w.invalid_image(), TYPO), (b.missing_account(), "PodRejected")])
@pytest.mark.parametrize(("kind", "expected"), [("Pipeline", 2), ("CronWorkflow", 4), ("ScheduledRun", 4)])
def test_an_owner_that_replaces_jobs_gets_two_endings_but_a_schedule_gets_them_all(
    sim, ns, spec, cause, kind, expected
):
    running, owner = sim.start(on(cause, after="1s")), b.unknown_owner("example.com/v1", kind)

    for number in range(4):
        ns.create(b.owned_by(owner, w.job(f"run-{number}", spec)))
        sim.run(60)
        running.restart()

    assert sum(bool(verdict(job)) for job in ns.list("Job")) == expected
    assert len(ns.events(reason="TriageReport")) == 4 - expected


@pytest.mark.parametrize(("counted", "expected"), [(False, 2), (True, 4)])
def test_a_job_set_is_exempt_only_while_its_restarts_use_up_its_limit(sim, ns, counted, expected):
    running = sim.start(on(TYPO))
    rules = [{"action": "RestartJobSetAndIgnoreMaxRestarts"}]
    job_set = b.job_set(ns, "set", failurePolicy={"maxRestarts": 9, "rules": rules})

    for attempt in range(4):
        status = {"restarts": attempt, "restartsCountTowardsMax": attempt * counted}
        ns.patch("JobSet", "set", {"status": status}, status=True)
        child = b.child_job(ns, job_set, w.invalid_image(), attempt=attempt)
        sim.run(60)
        ns.delete("Job", child)
        sim.run(10)

    assert endings(running) == expected


def test_a_job_that_ignores_the_pods_that_we_end_is_not_exempt(sim, ns):
    running = sim.start(on("Unschedulable", "FailPod", after="5s"))
    ignore = {"action": "Ignore", "onPodConditions": [{"type": "podtriage.io/Diagnosed"}]}
    ns.create(w.job("train", b.unschedulable(), backoffLimit=9, podFailurePolicy={"rules": [ignore]}))

    assert "has replaced 2 pods" in assert_one_event(ns, "train", "TriageReport")["message"]
    assert endings(running) == 2


def test_a_job_set_that_has_an_owner_is_ended_in_its_last_attempt_too(sim, ns):
    running, job_set = sim.start(on(TYPO)), b.custom(JOB_SET, "set", failurePolicy={"maxRestarts": 2})
    job_set = ns.create(b.owned_by(b.unknown_owner("example.com/v1", "Pipeline"), job_set))
    sim.run(2)

    for attempt in range(3):
        ns.patch("JobSet", "set", {"status": {"restarts": attempt, "restartsCountTowardsMax": attempt}}, status=True)
        child = b.child_job(ns, job_set, w.invalid_image(), attempt=attempt)
        sim.run(60)
        ns.delete("Job", child)
        sim.run(10)

    assert endings(running) == 3

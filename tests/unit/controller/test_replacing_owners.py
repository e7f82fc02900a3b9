"""An owner that replaces the pods that we end gets two endings for a fault, and then a report."""

import pytest

from testcluster import workloads as w
from tests.e2e.faults.checks import assert_one_event
from tests.e2e.outcomes import assert_left_alone, verdict
from tests.unit.controller.scenario import SECRET, TYPO, endings, name_of, on
from tests.unit.simulation import builders as b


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
    assert endings(running) == 5

    assert not add_pod(sim, ns, owner, "step-again", w.invalid_image())


def test_a_job_is_exempt_since_each_ending_uses_up_its_limit(sim, ns):
    running = sim.start(on(TYPO, "FailPod"))
    ns.create(w.job("train", w.invalid_image(), backoffLimit=3))

    assert ns.wait_for_condition("Job", "train", "Failed")["reason"] == "BackoffLimitExceeded"
    assert endings(running) == 4

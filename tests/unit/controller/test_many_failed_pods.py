"""Failed pods that nothing will end are seldom looked at, however many there are. `make bench` measures the CPU."""

from unittest import mock

import pytest

from testcluster import workloads as w
from testcluster.controller import policy
from tests.e2e.faults.checks import writing_verdict
from tests.unit.controller.scenario import on_exit
from tests.unit.simulation import builders as b
from tests.unit.simulation.clock import stamp
from tests.unit.simulation.requests import asking
from triage.controller.reconcile import Reconciler
from triage.controller.slow_lane import KEYS_PER_SECOND
from triage.controller.store import FAILED_PODS_WOKEN
from triage.controller.workload_locks import FAILED_PODS_PER_MINUTE

PODS = 400


@pytest.fixture
def looks():
    """Its `call_count` is the number of reconciles."""
    with mock.patch.object(Reconciler, "reconcile", autospec=True, side_effect=Reconciler.reconcile) as reconcile:
        yield reconcile


@pytest.fixture
def _no_job_controller(sim):
    """The tests write the Job's counts, and the simulated components would take long over so many pods."""
    with mock.patch.object(sim.storage, "listeners", []):
        yield


pytestmark = pytest.mark.usefixtures("_no_job_controller")


def failing_job(ns, name="sweep", codes=(1,) * PODS, owner=None):
    job = w.job(name, w.exits(1), backoffLimit=10**6) | {"status": {"startTime": stamp(), "failed": len(codes)}}
    job = ns.create(b.owned_by(owner, job) if owner else job)
    for number, code in enumerate(codes):
        state = {"terminated": {"exitCode": code, "reason": "Error", "startedAt": stamp(), "finishedAt": stamp()}}
        status = {"phase": "Failed", "containerStatuses": [{"name": "main", "state": state}]}
        pod = w.pod(f"{name}-{number:04}", w.exits(code), labels={"job-name": name}, nodeName="node")
        ns.create(b.owned_by(job, pod) | {"status": status})


def set_counts(ns, name="sweep", **counts):
    ns.patch("Job", name, {"status": counts}, status=True)


def with_min_failures(count):
    rule = on_exit(42)
    return rule | {"match": rule["match"] | {"minFailures": count}}


def test_a_job_that_keeps_failing_does_not_have_all_its_pods_looked_at_each_time(sim, ns, looks):
    failing_job(ns)
    sim.start()
    sim.run(5)
    looks.reset_mock()

    for second in range(30):
        set_counts(ns, failed=PODS + second // 2, ready=second % 2)
        sim.run(1)

    assert 0 < looks.call_count <= 31 * (FAILED_PODS_WOKEN + KEYS_PER_SECOND)


@pytest.mark.parametrize("obstacle", ["suspended JobSet", "unreadable owner", "refused write"])
def test_endings_that_cannot_begin_are_tried_again_at_a_bounded_pace(sim, ns, network, looks, obstacle):
    rules, owner = [on_exit(1)], None
    if obstacle == "suspended JobSet":
        owner = b.job_set(ns, "set", suspend=True)
    elif obstacle == "unreadable owner":
        owner = b.unknown_owner("ray.io/v1", "RayJob")
        network.answer(lambda request: "ray.io" in request.path, 503)
        rules.insert(0, {"match": {"ownerKinds": ["Pipeline"]}, "action": "Skip"})
    else:
        network.answer(writing_verdict, 403)
    failing_job(ns, owner=owner)
    sim.start(*rules)
    sim.run(60)
    looks.reset_mock()
    began = sim.loop.time()

    sim.run(120)

    assert 0 < looks.call_count <= 120 * (KEYS_PER_SECOND + 1)  # a lock that is released also wakes a few
    assert len(network.seen(asking("get", "pods"), since=began)) <= 3 * FAILED_PODS_PER_MINUTE


def test_a_job_with_many_failed_pods_is_ended_soon_after_its_write_is_allowed(sim, ns, network):
    failing_job(ns)
    with network.answer(writing_verdict, 403):
        sim.start(on_exit(1))
        sim.run(120)

    assert ns.wait_for_condition("Job", "sweep", "FailureTarget", timeout=60 / FAILED_PODS_PER_MINUTE + 1)


def test_an_old_failed_pod_still_ends_its_job_once_there_are_enough_failures(sim, ns):
    failing_job(ns, codes=(42, *(1,) * 99))
    sim.start(with_min_failures(101))
    sim.run(5)

    set_counts(ns, failed=101)

    assert ns.wait_for_condition("Job", "sweep", "FailureTarget", timeout=100 / KEYS_PER_SECOND + 2)


def test_a_small_job_and_a_new_failure_do_not_wait_behind_a_large_jobs_pods(sim, ns):
    failing_job(ns)
    failing_job(ns, "small", (42, 1, 1))
    sim.start(with_min_failures(4), on_exit(7))
    sim.run(5)

    set_counts(ns, failed=PODS + 1)
    sim.run(1)
    set_counts(ns, "small", failed=4)

    assert ns.wait_for_condition("Job", "small", "FailureTarget", timeout=1)
    failing_job(ns, "new", (7,))
    assert ns.wait_for_condition("Job", "new", "FailureTarget", timeout=1)


def test_a_pause_that_is_lifted_does_not_wait_behind_them_either(sim, ns):
    failing_job(ns)
    failing_job(ns, "held", (7,))
    ns.create(policy([], ns.name, name="pause", paused=True))
    sim.start(on_exit(7))
    sim.run(5)
    set_counts(ns, failed=PODS + 1)

    ns.delete("TriagePolicy", "pause")

    assert ns.wait_for_condition("Job", "held", "FailureTarget", timeout=2)


@pytest.mark.parametrize(("kind", "name"), [("Job", "sweep"), ("CronJob", "own"), ("CronJob", "unrelated")])
def test_an_edit_of_an_owner_does_not_have_all_the_failed_pods_looked_at(sim, ns, looks, kind, name):
    own, _ = (ns.create(w.cron_job(each, w.exits(1))) for each in ("own", "unrelated"))
    failing_job(ns, owner=own)
    sim.start()
    sim.run(5)
    looks.reset_mock()

    for second in range(10):
        ns.annotate(kind, name, {"podtriage.io/note": str(second)})
        sim.run(1)

    assert looks.call_count <= 11 * (FAILED_PODS_WOKEN + KEYS_PER_SECOND)

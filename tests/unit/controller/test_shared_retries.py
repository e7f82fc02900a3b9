"""Pods of one Job that fail for one fault share a retry, and do not keep each other from it."""

import pytest

from testcluster import workloads as w
from testcluster.api import condition
from tests.e2e.interruptions import retries, told
from tests.e2e.outcomes import completes, ended
from tests.unit.controller.interruptions import (
    CORDON,
    FAIL,
    FAIL_CUDA,
    RETRY,
    RETRY_CUDA,
    add_bad_node,
    assert_not_interrupted,
    beside_a_worker,
    mark_for_eviction,
    most_running_at_once,
    nodes_of,
    nodes_tried,
)
from tests.unit.controller.scenario import assert_still_running, name_of

DISRUPTION = {"match": {"categories": ["Disruption"]}}
ON_DISRUPTION = DISRUPTION | {"action": "Retry", "retries": 1}, DISRUPTION | {"action": "FailJob"}
SLOW_TO_STOP = w.pod_spec(w.container("sleep 86400"), terminationGracePeriodSeconds=45)


def pods_on(ns, node):
    return [pod for pod in ns.pods("train") if pod["spec"].get("nodeName") == node]


def fail(sim, ns, pod, message="CUDA error"):
    now = sim.now.isoformat()
    state = {"terminated": {"exitCode": 1, "reason": "Error", "message": message, "finishedAt": now}}
    status = {
        "phase": "Failed",
        "containerStatuses": [pod["status"]["containerStatuses"][0] | {"ready": False, "state": state}],
        "conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": now}],
    }
    ns.patch("Pod", name_of(pod), {"status": status}, status=True)


def assert_one_retry(ns, spare):
    """`spare` is what the Job had of its backoffLimit at first."""
    job = ns.get("Job", "train")
    assert (retries(job), job["spec"]["backoffLimit"] - job["status"].get("failed", 0)) == (1, spare), ns.describe()
    assert not condition(job, "FailureTarget")


@pytest.mark.parametrize("restart_policy", ["Never", "OnFailure"])
def test_ranks_that_all_exit_on_the_bad_node(sim, ns, restart_policy):
    add_bad_node(sim, gpu=True)
    sim.start(RETRY_CUDA, FAIL_CUDA)
    spec = w.succeeds() | {"restartPolicy": restart_policy}
    ns.create(w.job("train", spec, completionMode="Indexed", completions=3, parallelism=3, backoffLimit=9))

    completes(ns, "train")

    assert_one_retry(ns, 9)


@pytest.mark.parametrize("peer_fails", [True, False])
def test_a_rank_that_exits_waits_for_its_peer_and_only_the_first_ones_node_is_blamed(sim, ns, peer_fails):
    sim.add_nodes("bad", "good", "spare")
    sim.start(RETRY_CUDA, FAIL_CUDA)
    beside_a_worker(sim, ns, backoffLimit=2)
    sim.run(60)
    [first], [peer] = pods_on(ns, "bad"), pods_on(ns, "good")
    sim.scheduler.placing.off()
    fail(sim, ns, first)
    sim.run(2)

    if peer_fails:
        fail(sim, ns, peer)
        sim.scheduler.placing.on()
        sim.run(120)
        assert nodes_tried(sim, "train")[2:] == ["good", "good"]
        assert_one_retry(ns, 2)
    else:
        sim.run(20)
        assert_still_running(ns, name_of(peer))
        assert ended(ns, "train", "ExitCode", timeout=30)["rule"] == "test/rule-2"
        assert_not_interrupted(ns, "train")


def test_pods_that_are_stuck_on_two_nodes_leave_both(sim, ns):
    sim.add_nodes("worse", "bad", "good")
    sim.kubelet.broken_networks |= {"bad", "worse"}
    sim.start(RETRY, FAIL)
    ns.create(w.job("train", w.succeeds(), completions=2, parallelism=1, backoffLimit=0))
    sim.run(2)
    sim.scheduler.nodes[:2] = ["bad", "worse"]
    ns.patch("Job", "train", {"spec": {"parallelism": 2}})

    completes(ns, "train", 300)

    assert nodes_tried(sim, "train") == ["worse", "bad", "good", "good"]
    assert "away from nodes worse" in told(ns, "train", "TriageRetried")[0]
    assert_one_retry(ns, 0)


@pytest.mark.parametrize("how", ["stuck", "exited"])
def test_many_pods_on_one_closed_node_beside_a_worker(sim, ns, how):
    add_bad_node(sim)
    if how == "exited":
        sim.kubelet.broken_networks.clear()
    sim.start(RETRY | {"retries": 1}, RETRY_CUDA | {"retries": 1}, FAIL, FAIL_CUDA)
    worker = beside_a_worker(sim, ns, completions=6, backoffLimit=5)
    ns.patch("Job", "train", {"spec": {"parallelism": 6}})
    sim.run(10)
    ns.patch("Node", "bad", CORDON)
    for pod in pods_on(ns, "bad") if how == "exited" else ():
        fail(sim, ns, pod)

    sim.run(900)

    assert nodes_of(ns, "train").count("good") == 6
    assert_one_retry(ns, 5)
    assert_still_running(ns, worker)


def test_a_pod_that_comes_to_the_node_after_a_retry_does_not_share_it(sim, ns):
    add_bad_node(sim)
    sim.start(RETRY | {"retries": 1})
    beside_a_worker(sim, ns, completions=3)
    ns.patch("Node", "bad", CORDON)
    sim.run(200)
    ns.patch("Node", "bad", {"spec": {"taints": None}})
    ns.patch("Job", "train", {"spec": {"parallelism": 3}})
    sim.run(5)
    ns.patch("Node", "bad", CORDON)

    assert "it has been retried 1 time" in told(ns, "train", "TriageReport")[0]
    sim.run(600)

    assert_one_retry(ns, 0)


@pytest.mark.parametrize("has_worker", [True, False])
def test_earlier_tries_on_the_same_node_are_given_back_with_it(sim, ns, has_worker):
    add_bad_node(sim, gpu=True)
    sim.start(RETRY_CUDA | {"after": "0s" if has_worker else "1m"})
    if has_worker:
        beside_a_worker(sim, ns, backoffLimit=20)
        sim.run(65)
        ns.patch("Node", "bad", CORDON)
    else:
        ns.create(w.job("train", w.healthy(), backoffLimit=20))

    sim.run(300)

    assert ns.get("Job", "train")["status"]["failed"] > 4
    assert_one_retry(ns, 20)


@pytest.mark.parametrize(
    ("message", "ago", "is_at_work"), [("lost", 5, True), ("CUDA error", 50, True), ("CUDA error", 5, False)]
)
def test_a_sibling_that_runs_again_after_an_exit(sim, ns, message, ago, is_at_work):
    sim.add_nodes("bad", "good", "spare")
    worker = beside_a_worker(sim, ns, spec=w.healthy() | {"restartPolicy": "OnFailure"}, backoffLimit=6)
    sim.run(60)
    last = {"terminated": {"exitCode": 1, "reason": "Error", "message": message, "finishedAt": sim.now.isoformat()}}
    again = {"restartCount": 1, "lastState": last, "state": {"running": {"startedAt": sim.now.isoformat()}}}
    statuses = [ns.get("Pod", worker)["status"]["containerStatuses"][0] | again]
    ns.patch("Pod", worker, {"status": {"containerStatuses": statuses}}, status=True)
    sim.run(ago)
    sim.start(RETRY_CUDA)

    fail(sim, ns, *pods_on(ns, "bad"))
    sim.run(60)

    assert bool(ns.find("Pod", worker)) is is_at_work


def test_a_sibling_that_has_failed_for_another_reason_does_not_take_the_blame(sim, ns):
    sim.add_nodes("bad", "good", "spare")
    sim.start(RETRY_CUDA)
    beside_a_worker(sim, ns, backoffLimit=6)
    sim.run(60)
    sim.scheduler.placing.off()
    fail(sim, ns, *pods_on(ns, "good"), message="no such file")
    sim.run(8)

    fail(sim, ns, *pods_on(ns, "bad"))

    assert "away from node bad" in told(ns, "train", "TriageRetried")[0]


def evict(sim, ns, pod):
    mark_for_eviction(sim, ns, pod)
    ns.delete("Pod", name_of(pod))


def test_an_evicted_pod_is_given_back_and_its_job_resumed_once_it_has_stopped(sim, ns):
    sim.add_nodes("bad", "good")
    sim.start(*ON_DISRUPTION)
    ns.create(w.job("train", SLOW_TO_STOP, backoffLimit=1))
    sim.run(60)

    evict(sim, ns, *ns.pods("train"))
    sim.run(300)

    assert (nodes_tried(sim, "train"), most_running_at_once(sim, "train")) == (["bad", "good"], 1)
    assert condition(ns.get("Job", "train"), "Suspended", "False")
    assert_one_retry(ns, 1)


@pytest.mark.parametrize("gap", [0, 1, 4])
def test_a_drain_beside_a_worker_gives_each_pod_back_once(sim, ns, gap):
    sim.add_nodes("bad", "good")
    sim.start(*ON_DISRUPTION)
    beside_a_worker(sim, ns, spec=SLOW_TO_STOP, completions=7, backoffLimit=10)
    ns.patch("Job", "train", {"spec": {"parallelism": 7}})
    sim.run(60)
    ns.patch("Node", "bad", CORDON)

    for pod in pods_on(ns, "bad"):
        evict(sim, ns, pod)
        sim.run(gap)
    sim.run(300)

    assert_one_retry(ns, 10)


@pytest.mark.parametrize("has_worker", [True, False])
def test_an_evicted_pod_that_is_never_removed_is_answered_once(sim, ns, has_worker):
    add_bad_node(sim)
    running = sim.start(*ON_DISRUPTION)
    if has_worker:
        beside_a_worker(sim, ns, backoffLimit=3)
    else:
        ns.create(w.job("train", w.healthy(), backoffLimit=3))
    sim.run(20)
    sim.kubelet.deletions.off()
    ns.patch("Node", "bad", CORDON)

    evict(sim, ns, *pods_on(ns, "bad"))
    for _ in range(3):
        sim.run(300)
        running.restart()

    assert len(told(ns, "train", "TriageRetried")) == 1
    assert_one_retry(ns, 3)

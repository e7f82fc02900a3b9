"""Retry runs a Job's work again on another node, and throws none of it away."""

import pytest

from testcluster import workloads as w
from testcluster.api import condition
from testcluster.controller import policy
from tests.e2e.interruptions import BAD_NODE, retries, told
from tests.e2e.outcomes import assert_left_alone, completes, diagnosed, ended, only_pod
from tests.unit.controller.interruptions import (
    CORDON,
    FAIL,
    FAIL_CUDA,
    RETRY,
    RETRY_CUDA,
    add_bad_node,
    assert_not_interrupted,
    beside_a_worker,
    most_running_at_once,
    nodes_of,
    nodes_tried,
    queue,
    reasons_given,
    settled,
)
from tests.unit.controller.scenario import SKIP, assert_still_running, name_of, outcomes, results, writing_of
from tests.unit.simulation import builders as b
from tests.unit.simulation.kinds import QUEUED
from tests.unit.simulation.requests import asking
from triage.objects import Job, convert
from triage.plan.relevance import job_needs_attention

REPORT = {"match": BAD_NODE, "action": "Report", "after": "30s"}


def test_a_job_that_cannot_start_completes_elsewhere_with_its_backoff_limit_unspent(sim, ns):
    add_bad_node(sim)
    running = sim.start(RETRY, FAIL)
    ns.create(w.job("train", w.succeeds(), backoffLimit=0))
    ns.create(w.job("skipped", w.succeeds(), annotations=SKIP))

    completes(ns, "train", 300)
    sim.run(600)

    job = ns.get("Job", "train")
    assert (nodes_tried(sim, "train"), retries(job)) == (["bad", "good"], 1)
    assert (job["spec"]["backoffLimit"], job["status"].get("failed")) == (0, None)
    assert outcomes(ns) == [("job/train", "Retried", "Recovered")]
    assert results(running).count("retried") == running.metric("triage_actions_total", result="retried") == 1
    assert running.metric("triage_workloads_ended_total") == 0
    assert_not_interrupted(ns, "skipped")


def test_a_node_that_recovers_in_time_keeps_its_pod(sim, ns):
    add_bad_node(sim)
    sim.start(RETRY)
    ns.create(w.job("train", w.succeeds(), backoffLimit=0))
    sim.run(10)
    sim.kubelet.broken_networks.clear()

    completes(ns, "train")

    assert nodes_tried(sim, "train") == ["bad"]
    assert_not_interrupted(ns, "train")


@pytest.mark.parametrize("restart_policy", ["Never", "OnFailure"])
def test_a_job_that_fails_everywhere_stops_after_its_retries_and_falls_to_the_next_rule(sim, ns, restart_policy):
    sim.add_nodes("a", "b", "c", "d")
    sim.kubelet.bad_gpus |= {"a", "b", "c", "d"}
    running = sim.start(RETRY_CUDA | {"retries": 2}, FAIL_CUDA)
    ns.create(w.job("train", w.succeeds() | {"restartPolicy": restart_policy}, backoffLimit=1))
    ns.wait_for("the first retry", lambda: retries(settled(ns, "train")))
    running.restart()

    assert ended(ns, "train", "ExitCode")["rule"] == "test/rule-2"

    assert nodes_tried(sim, "train") == ["a", "b", "c"]
    assert len(told(ns, "train", "TriageRetried")) == 2
    assert "it has been retried 2 times, and the rule allows 2" in reasons_given(ns, "train")[0]
    assert outcomes(ns) == [("job/train", "Ended", "Over")]


def test_a_failed_pod_is_given_back_to_the_backoff_limit_and_other_failures_are_not(sim, ns):
    add_bad_node(sim, gpu=True)
    sim.start(RETRY_CUDA)
    ns.create(w.job("train", w.exits(7), backoffLimit=1))

    assert ns.wait_for_condition("Job", "train", "Failed")["reason"] == "BackoffLimitExceeded"

    assert nodes_tried(sim, "train") == ["bad", "good", "good"]
    assert retries(ns.get("Job", "train")) == 1


def test_the_count_cannot_be_reset_or_copied_with_the_annotations(sim, ns):
    sim.add_nodes("a", "b", "c")
    sim.kubelet.broken_networks |= {"a", "b"}
    sim.start(RETRY | {"retries": 1})
    ns.create(w.job("train", w.succeeds()))
    annotations = settled(ns, "train")["metadata"]["annotations"]
    ns.annotate("Job", "train", dict.fromkeys(annotations))
    ns.create(b.with_metadata(w.job("copy", w.succeeds()), annotations=annotations))

    sim.run(600)

    assert nodes_tried(sim, "train") == nodes_tried(sim, "copy") == ["a", "b"]


def test_finished_indexes_are_not_run_again(sim, ns):
    add_bad_node(sim)
    sim.kubelet.broken_networks.clear()
    sim.start(RETRY)
    ns.create(w.job("train", w.succeeds(), completionMode="Indexed", completions=3, parallelism=1, backoffLimit=0))
    ns.wait_for_phase(first := name_of(only_pod(ns, "train")), "Succeeded")
    sim.kubelet.broken_networks.add("bad")

    completes(ns, "train", 300)

    assert nodes_tried(sim, "train") == ["bad", "bad", "good", "good"]
    assert ns.get("Pod", first)["status"]["phase"] == "Succeeded"


def test_beside_a_worker_the_one_pod_is_replaced_only_once_it_cannot_land_there_again(sim, ns):
    add_bad_node(sim)
    sim.start(RETRY)
    worker = beside_a_worker(sim, ns)
    sim.run(300)
    assert_not_interrupted(ns, "train")
    [why] = reasons_given(ns, "train")
    assert "other pods of the Job are at work, and no taint keeps a new pod off node bad" in why

    ns.patch("Node", "bad", CORDON)
    ns.wait_for("a replacement", lambda: nodes_of(ns, "train").count("good") == 2)
    sim.run(300)

    job = settled(ns, "train")
    assert (retries(job), job["spec"]["backoffLimit"], job["status"]["failed"]) == (1, 1, 1)
    assert not any(each["spec"].get("suspend") for each in ns.versions("Job", "train"))
    assert_still_running(ns, worker)


def test_a_pod_that_tolerates_the_taint_is_not_replaced(sim, ns):
    add_bad_node(sim)
    sim.start(RETRY)
    ns.create(w.job("other", w.healthy(), suspend=True))
    worker = beside_a_worker(sim, ns)
    [stuck] = [pod for pod in ns.pods("train") if name_of(pod) != worker]
    ns.patch("Pod", name_of(stuck), {"spec": {"tolerations": [{"operator": "Exists"}]}})
    ns.patch("Node", "bad", CORDON)

    sim.run(600)

    assert_not_interrupted(ns, "train")


def test_a_sibling_that_starts_just_before_the_suspension_is_not_thrown_away(sim, ns, network):
    add_bad_node(sim)
    sim.start(RETRY)
    ns.create(w.job("train", w.healthy(), completions=2, parallelism=1))
    diagnosed(ns, "train", "SandboxFailed")
    sim.scheduler.nodes.remove("bad")
    with network.stall(asking("watch")):
        sim.run(15)
        ns.patch("Job", "train", {"spec": {"parallelism": 2}})
        sim.run(30)
    sim.run(120)

    assert nodes_of(ns, "train") == ["bad", "good"]
    assert_not_interrupted(ns, "train")


def test_the_job_is_not_resumed_while_its_pod_may_still_be_running(sim, ns):
    add_bad_node(sim, gpu=True)
    sim.start(RETRY_CUDA)
    sim.kubelet.deletions.off()
    sim.kubelet.bad_gpus.clear()
    message = {"exitCode": 1, "reason": "Error", "message": "CUDA error"}
    ns.create(w.job("train", b.with_helper(w.healthy())))
    pod = ns.wait_for_phase(name_of(only_pod(ns, "train")), "Running")
    main, helper = pod["status"]["containerStatuses"]
    exited = main | {"ready": False, "state": {"terminated": message | {"finishedAt": sim.now.isoformat()}}}
    ns.patch("Pod", name_of(pod), {"status": {"containerStatuses": [exited, helper]}}, status=True)

    sim.run(1800)
    assert (ns.get("Job", "train")["spec"]["suspend"], nodes_tried(sim, "train")) == (True, ["bad"])
    assert ns.events("train", reason="TriageUnfinished")
    sim.kubelet.deletions.on()
    settled(ns, "train")
    sim.run(10)

    assert (nodes_tried(sim, "train"), most_running_at_once(sim, "train")) == (["bad", "good"], 1)


def test_a_pod_on_a_node_that_is_not_ready_is_not_run_a_second_time(sim, ns):
    add_bad_node(sim)
    sim.start(RETRY)
    ns.create(w.job("train", w.succeeds()))
    diagnosed(ns, "train", "SandboxFailed")
    lost = {"type": "Ready", "status": "Unknown", "lastTransitionTime": sim.now.isoformat()}
    ns.patch("Node", "bad", {"status": {"conditions": [lost]}}, status=True)

    sim.run(240)

    assert_not_interrupted(ns, "train")


def pinned(ns):
    ns.create(w.job("train", w.succeeds() | {"nodeName": "bad"}))


def selecting(ns):
    ns.patch("Node", "bad", {"metadata": {"labels": {"pool": "only"}}})
    ns.create(w.job("train", b.unschedulable("only")))


def queued(ns):
    queue(ns, ns.create(w.job("train", w.succeeds())))


OBSTACLES = {
    "nodeName pins it to node bad": pinned,
    "no node but bad could take the pod": selecting,
    "no owner would make a new pod": lambda ns: ns.create(w.pod("train", w.succeeds())),
    "its owner is a StatefulSet, not a Job": lambda ns: b.replica(ns, "StatefulSet", "train", w.healthy()),
    "the Job belongs to a JobSet": lambda ns: b.child_job(ns, b.job_set(ns, "train"), w.succeeds()),
    "its queue would resume the Job": queued,
    "its Pipeline may resume the Job": lambda ns: ns.create(
        b.owned_by(b.unknown_owner("example.com/v1", "Pipeline"), w.job("train", w.succeeds()))
    ),
}


@pytest.mark.parametrize("why", OBSTACLES)
def test_the_owner_hears_why_a_workload_is_not_retried_and_the_next_rule_decides(sim, ns, why):
    sim.storage.install(QUEUED)
    add_bad_node(sim)
    naming = {"match": BAD_NODE | {"ownerKinds": ["StatefulSet"]}} if "StatefulSet" in why else {}
    sim.start(RETRY | naming, REPORT)
    OBSTACLES[why](ns)

    sim.run(600)

    messages = sorted({each["message"] for each in ns.events(reason="TriageReport")}, key=lambda text: text[-2])
    assert [text[-13:] for text in messages] == [" test/rule-1)", " test/rule-2)"]
    assert f"Not retried: {why}" in messages[0]
    assert [pod["spec"]["nodeName"] for pod in ns.pods()] == ["bad"]
    assert not any(job["spec"].get("suspend") or retries(job) for job in ns.list("Job"))


def test_a_job_that_has_already_failed_is_told_so(sim, ns):
    add_bad_node(sim, gpu=True)
    sim.start(RETRY_CUDA | {"after": "10s"})
    ns.create(w.job("train", w.succeeds(), backoffLimit=0))

    sim.run(120)

    assert condition(ns.get("Job", "train"), "Failed")["reason"] == "BackoffLimitExceeded"
    assert "Not retried: the Job has already failed" in reasons_given(ns, "train")[0]
    assert_not_interrupted(ns, "train")


def test_a_later_ending_waits_for_a_retry_that_can_be_done(sim, ns):
    add_bad_node(sim, gpu=True)
    sim.start(RETRY_CUDA | {"after": "1m"}, FAIL_CUDA)
    ns.create(w.job("train", w.succeeds() | {"restartPolicy": "OnFailure"}))

    completes(ns, "train", 300)

    assert retries(ns.get("Job", "train")) == 1


def test_a_webhook_that_denies_the_suspension_lets_the_next_rule_decide(sim, ns, network):
    add_bad_node(sim, gpu=True)
    denial = network.answer(writing_of("suspend"), 400, message='admission webhook "jobs" denied the request: frozen')
    sim.start(RETRY_CUDA, FAIL_CUDA)
    ns.create(w.job("train", w.succeeds() | {"restartPolicy": "OnFailure"}))

    assert ended(ns, "train", "ExitCode")["rule"] == "test/rule-2"

    assert "Not retried: the cluster denies it" in reasons_given(ns, "train")[0]
    assert denial.hits == 1
    sim.run(900)
    assert not job_needs_attention(convert(ns.get("Job", "train"), Job), sim.now)


def test_a_job_whose_affinity_may_not_be_changed_is_still_resumed(sim, ns, network):
    add_bad_node(sim)
    network.answer(writing_of("nodeAffinity"), 422, message="field is immutable")
    sim.start(RETRY | {"retries": 1})
    ns.create(w.job("train", w.succeeds()))

    assert not settled(ns, "train")["spec"]["suspend"]
    assert "node affinity may not be changed" in told(ns, "train", "TriageUnfinished")[0]


def crash_once_suspended(sim, running):
    sim.network.after(writing_of("suspend"), running.kill)
    sim.wait_for("the suspension", lambda: not running.running)


def test_a_job_that_a_person_has_suspended_meanwhile_stays_so(sim, ns):
    add_bad_node(sim)
    running = sim.start(RETRY)
    ns.create(w.job("train", w.succeeds()))
    crash_once_suspended(sim, running)
    for suspend in (False, True):
        ns.patch("Job", "train", {"spec": {"suspend": suspend}})
    running.start()

    assert settled(ns, "train")["spec"]["suspend"]
    assert "someone else has changed the Job meanwhile" in told(ns, "train", "TriageUnfinished")[0]


@pytest.mark.parametrize("change", ["no rule", "paused", "switched off"])
def test_a_retry_that_has_suspended_the_job_is_finished_whatever_becomes_of_its_rule(sim, ns, change):
    add_bad_node(sim)
    running = sim.start(RETRY)
    ns.create(w.job("train", w.succeeds(), backoffLimit=0))
    crash_once_suspended(sim, running)
    sim.run(3600)

    policies = [] if change == "no rule" else [policy([RETRY], None, paused=change == "paused")]
    sim.start(policies=policies, retry=change != "switched off")

    completes(ns, "train")
    assert_left_alone(ns, "Job", "train")


@pytest.mark.parametrize("at_once", [True, False])
def test_a_job_whose_annotation_is_removed_meanwhile_is_resumed_or_else_told_of(sim, ns, network, at_once):
    def remove():
        ns.annotate("Job", "train", {"podtriage.io/retried": None})

    add_bad_node(sim)
    sim.start(RETRY)
    network.after(writing_of("suspend" if at_once else "TriageRetried"), remove)
    ns.create(w.job("train", w.succeeds()))

    assert settled(ns, "train")["spec"]["suspend"] is at_once
    assert len(ns.events("train", reason="TriageUnfinished")) == at_once


def test_a_quota_that_refuses_to_stop_the_pod_is_no_missing_right(sim, ns, network):
    add_bad_node(sim, gpu=True)
    network.answer(writing_of("activeDeadlineSeconds"), 403, message='pods "train" is forbidden: exceeded quota: team')
    sim.start(RETRY_CUDA | {"after": "30s"}, FAIL_CUDA | {"action": "Report"})
    beside_a_worker(sim, ns, spec=w.healthy() | {"restartPolicy": "OnFailure"}, backoffLimit=50)
    ns.patch("Node", "bad", CORDON)

    sim.run(400)

    assert "Not retried: the cluster denies it" in reasons_given(ns, "train")[0]
    assert len(told(ns, "train", "TriageReport")) == 2
    job = settled(ns, "train")
    assert (retries(job), job["spec"]["backoffLimit"]) == (0, 50)


@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_job_that_has_completed_after_its_retry_has_one_record_after_a_restart(sim, ns, network, is_recorded):
    add_bad_node(sim)
    running = sim.start(RETRY)
    with network.forbid("nothing" if is_recorded else "triagerecords", "create"):
        ns.create(w.job("train", w.succeeds()))
        completes(ns, "train")
        sim.run(120)
        running.kill()

    running.start()
    sim.run(900)

    assert outcomes(ns) == [("job/train", "Retried", "Recovered")]

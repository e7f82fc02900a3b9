"""A Job's successes are never lost, and a Job that has succeeded is never failed."""

import pytest

from testcluster import workloads
from testcluster.api import condition
from tests.e2e.outcomes import assert_left_alone, ended, verdict
from tests.e2e.workloads.objects import EXIT_42, endings, with_helper

pytestmark = pytest.mark.real_node

ABORT = [{"match": EXIT_42, "action": "FailJob"}]
INDEX = "batch.kubernetes.io/job-completion-index"


def indexed(name, spec, completions, **fields):
    fields = {"parallelism": completions, **fields}
    return workloads.job(name, spec, completionMode="Indexed", completions=completions, **fields)


def script(text, **fields):
    return workloads.pod_spec(workloads.container(text, **fields))


def with_success_policy(cluster, rule):
    if int(cluster.version.split(".")[1]) < 31:
        pytest.skip("success policies are on by default from Kubernetes 1.31")
    return {"completionMode": "Indexed", "completions": 2, "successPolicy": {"rules": [rule]}}


def by_hand(name, **fields):
    """A Job whose pods no kubelet takes, so that the test can finish two of them within one sync of the Job."""
    return workloads.job(name, workloads.healthy() | {"schedulerName": "none"}, parallelism=2, **fields)


def finish(ns, pod, code):
    state = {"terminated": {"exitCode": code, "reason": "Error" if code else "Completed"}}
    container = {"name": "main", "image": workloads.BUSYBOX, "imageID": "", "ready": False, "restartCount": 0}
    status = {"phase": "Failed" if code else "Succeeded", "containerStatuses": [container | {"state": state}]}
    ns.patch("Pod", pod["metadata"]["name"], {"status": status}, status=True)


def active_pods(ns, job, count):
    ns.wait_for(f"{count} active pods", lambda: ns.get("Job", job)["status"].get("active") == count)
    return sorted(ns.pods(job), key=lambda pod: pod["metadata"]["name"])


def test_a_job_aborted_after_three_of_eight_successes_still_shows_three(ns, controller):
    running = controller(ABORT)
    created = ns.create(indexed("batch", script('[ "$JOB_COMPLETION_INDEX" -lt 3 ] || exit 42'), 8, parallelism=1))

    ended(ns, "batch", "ExitCode")
    for pod in ns.pods("batch"):
        ns.delete("Pod", pod["metadata"]["name"])
    ns.wait_for("its pods to go", lambda: not ns.pods("batch"))

    last = ns.patch("Job", "batch", {"metadata": {"labels": {"read": "last"}}})
    assert (last["status"]["succeeded"], last["status"]["completedIndexes"]) == (3, "0-2")
    counts = []
    for change in ns.api.watch("Job", created["metadata"]["resourceVersion"], ns.name):
        counts.append(change["object"]["status"].get("succeeded", 0))
        if change["object"]["metadata"]["resourceVersion"] == last["metadata"]["resourceVersion"]:
            break
    assert counts == sorted(counts)
    assert running.metric("triage_diagnoses_total") == running.metric("triage_actions_total") == endings(running) == 1


def test_fail_pod_fails_only_the_bad_index(ns, controller):
    running = controller([{"match": EXIT_42, "action": "FailPod"}])
    # Only for the bad index does the helper hang, so that nothing but FailPod can end that pod.
    spec = with_helper(script('[ "$JOB_COMPLETION_INDEX" != 1 ] || exit 42'))
    spec["containers"][1]["command"][-1] = f'[ "$JOB_COMPLETION_INDEX" = 1 ] || exit 0; {workloads.UNTIL_STOPPED}'
    at_once = {"rules": [{"action": "FailIndex", "onPodConditions": [{"type": "FatalExit", "status": "True"}]}]}
    ns.create(indexed("retried", spec, 3, backoffLimitPerIndex=1))
    ns.create(indexed("at-once", spec, 3, backoffLimitPerIndex=5, podFailurePolicy=at_once))

    for job, failures in (("at-once", 1), ("retried", 2)):
        assert ns.wait_for_condition("Job", job, "Failed")["reason"] == "FailedIndexes"
        live = ns.get("Job", job)
        assert (live["status"]["failedIndexes"], live["status"]["completedIndexes"]) == ("1", "0,2")
        assert (live["status"]["failed"], live["status"]["succeeded"]) == (failures, 2)
        assert verdict(live)["pod"].startswith(f"{job}-1-")
    assert running.metric("triage_diagnoses_total", cause="ExitCode") == endings(running) == 3


def test_fail_index_follows_fail_pod_for_a_pod_that_never_started(ns, controller):
    controller([{"match": {"causes": ["InvalidImageName"]}, "action": "FailPod"}])
    rules = [{"action": "FailIndex", "onPodConditions": [{"type": "ConfigIssue", "status": "True"}]}]
    spec = workloads.succeeds() | {"schedulingGates": [{"name": "example.com/test"}]}
    ns.create(indexed("shards", spec, 3, backoffLimitPerIndex=5, podFailurePolicy={"rules": rules}))

    for pod in active_pods(ns, "shards", 3):
        bad = pod["metadata"]["annotations"][INDEX] == "1"
        containers = (workloads.invalid_image() if bad else spec)["containers"]
        patch = {"spec": {"schedulingGates": None, "containers": containers}}
        ns.patch("Pod", pod["metadata"]["name"], patch, how="strategic")

    assert ns.wait_for_condition("Job", "shards", "Failed")["reason"] == "FailedIndexes"
    status = ns.get("Job", "shards")["status"]
    assert (status["failedIndexes"], status["completedIndexes"], status["failed"]) == ("1", "0,2", 1)


def test_a_work_queue_job_with_a_success_is_failed_while_a_pod_is_still_stuck(ns, controller):
    controller([{"match": {"causes": ["InvalidImageName"]}, "action": "FailJob"}])
    spec = with_helper(workloads.succeeds()) | {"schedulingGates": [{"name": "example.com/test"}]}
    ns.create(workloads.job("queue", spec, parallelism=2))
    done, stuck = active_pods(ns, "queue", 2)
    finish(ns, done, 0)
    ns.wait_for("one success", lambda: ns.get("Job", "queue")["status"].get("succeeded"))

    patch = {"spec": {"schedulingGates": None, "containers": workloads.invalid_image()["containers"]}}
    ns.patch("Pod", stuck["metadata"]["name"], patch, how="strategic")

    ended(ns, "queue", "InvalidImageName")
    assert ns.get("Job", "queue")["status"]["succeeded"] == 1


@pytest.mark.parametrize(
    "rule",
    [None, {"succeededIndexes": "0"}, {"succeededCount": 1}, {"succeededIndexes": "0-1", "succeededCount": 1}],
    ids=["work queue", "leader", "count", "count of indexes"],
)
def test_a_job_that_has_succeeded_is_not_failed_before_the_job_controller_has_counted(ns, controller, cluster, rule):
    ns.create(by_hand("done", **(with_success_policy(cluster, rule) if rule else {})))
    running = controller(ABORT)
    leader, worker = active_pods(ns, "done", 2)

    finish(ns, leader, 0)
    finish(ns, worker, 42)

    ns.wait_for(
        "the Job to finish", lambda: any(condition(ns.get("Job", "done"), end) for end in ("Complete", "Failed"))
    )
    assert condition(ns.get("Job", "done"), "Complete"), ns.describe()
    ns.create(workloads.job("control", workloads.exits(42)))
    ended(ns, "control", "ExitCode")
    assert_left_alone(ns, "Job", "done")
    assert endings(running) == 1


def test_a_success_that_does_not_meet_the_policy_does_not_save_the_job(ns, controller, cluster):
    ns.create(by_hand("train", **with_success_policy(cluster, {"succeededIndexes": "0"})))
    controller(ABORT)
    leader, worker = active_pods(ns, "train", 2)

    finish(ns, worker, 0)
    finish(ns, leader, 42)

    ended(ns, "train", "ExitCode")
    assert ns.get("Job", "train")["status"]["completedIndexes"] == "1"

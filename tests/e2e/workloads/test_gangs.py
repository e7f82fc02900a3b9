"""FailGang, on pods labelled as each scheduler and Spark label theirs. None of those programs runs."""

from testcluster import workloads
from testcluster.api import condition, waiting_reason
from tests.e2e.outcomes import DIAGNOSED, assert_left_alone, ended, only_pod, verdict
from tests.e2e.workloads.objects import (
    TYPO,
    endings,
    failed_with_verdict,
    owned_by,
    shipped_rules,
)

APP_ID = "yunikorn.apache.org/app-id"
POD_GROUP = "scheduling.x-k8s.io/pod-group"
ON_TYPO = [{"match": TYPO, "action": "FailGang"}]


def start(ns, name, owner=None, **fields):
    """A healthy pod, once it runs."""
    pod = workloads.pod(name, workloads.healthy(), **fields)
    ns.create(owned_by(owner, pod) if owner else pod)
    return ns.wait_for_phase(name, "Running")


def spark(role, application):
    return {"spark-role": role, "spark-app-selector": application}


def assert_still_running(ns, *pods):
    for pod in pods:
        assert_left_alone(ns, "Pod", pod)
        assert ns.get("Pod", pod)["status"]["phase"] == "Running"


def stopped_in_order(ns, since, count):
    """The names of the first pods to be given a deadline."""
    names = {}
    for change in ns.api.watch("Pod", since["metadata"]["resourceVersion"], ns.name):
        if change["object"]["spec"].get("activeDeadlineSeconds"):
            names[change["object"]["metadata"]["name"]] = None
        if len(names) == count:
            break
    return list(names)


def test_a_gang_ends_whole_while_its_placeholders_and_neighbours_are_untouched(ns, new_namespace, controller, cluster):
    elsewhere = new_namespace()
    placed = {"schedulerName": "yunikorn", "nodeName": cluster.node_name}
    gang = {"labels": {APP_ID: "train"}, **placed}
    start(elsewhere, "namesake", **gang)
    start(ns, "worker", **gang)
    start(ns, "neighbour", labels={APP_ID: f"yunikorn-{ns.name}-autogen"}, **placed)
    start(ns, "placeholder", annotations={"internal.yunikorn.apache.org/placeholder": "true"}, **gang)
    old_flag = {"yunikorn.apache.org/placeholder": "true"}
    ns.create(workloads.pod("broken-placeholder", workloads.invalid_image(), annotations=old_flag, **gang))
    ns.wait_for("it to be stuck", lambda: waiting_reason(ns.get("Pod", "broken-placeholder")) == "InvalidImageName")
    ns.create(workloads.pod("queued", workloads.healthy(), labels={APP_ID: "train"}, schedulerName="yunikorn"))
    for name in ("culprit", "second-culprit"):
        ns.create(workloads.pod(name, workloads.invalid_image(), **gang))

    running = controller(ON_TYPO, namespaces=[ns, elsewhere])

    for name in ("culprit", "second-culprit", "worker", "queued"):
        given = failed_with_verdict(ns, name)
        assert (given["action"], given["cause"]) == ("FailGang", "InvalidImageName")
        assert given["pod"].endswith("culprit")
    assert_still_running(ns, "neighbour", "placeholder")
    assert_still_running(elsewhere, "namesake")
    assert_left_alone(ns, "Pod", "broken-placeholder")
    assert condition(ns.get("Pod", "broken-placeholder"), DIAGNOSED, None) is None
    assert endings(running) == 1


def test_an_executors_fault_ends_the_driver_first(ns, controller):
    controller(ON_TYPO)
    executor = {"labels": spark("executor", "app")}
    driver = start(ns, "driver", labels=spark("driver", "app"))
    start(ns, "executor", driver, **executor)
    start(ns, "other-driver", labels=spark("driver", "other"))

    ns.create(owned_by(driver, workloads.pod("culprit", workloads.invalid_image(), **executor)))

    for name in ("driver", "executor", "culprit"):
        assert failed_with_verdict(ns, name)["pod"] == "culprit"
    assert stopped_in_order(ns, driver, 3) == ["driver", "executor", "culprit"]
    assert [event["involvedObject"]["name"] for event in ns.events(reason="TriageEnded")] == ["driver"]
    assert_still_running(ns, "other-driver")


def test_a_gang_of_jobs_ends_whole_and_takes_one_share_of_the_budget(ns, controller):
    running = controller(ON_TYPO, flags=["--namespace-budget=1"])
    labels = {POD_GROUP: "train"}
    ns.create(workloads.job("prepare", workloads.succeeds(), labels=labels))
    ns.create(workloads.job("workers", workloads.healthy(), labels=labels, parallelism=2))
    ns.create(workloads.job("refused", workloads.healthy() | {"serviceAccountName": "absent"}, labels=labels))
    ns.create(workloads.job("unrelated", workloads.healthy(), labels={POD_GROUP: "other"}))
    ns.wait_for_condition("Job", "prepare", "Complete")

    ns.create(workloads.job("launcher", workloads.invalid_image(), labels=labels))

    for job in ("launcher", "workers", "refused"):
        assert ended(ns, job, "InvalidImageName", timeout=50)["pod"].startswith("launcher-")
    assert_left_alone(ns, "Job", "prepare")
    assert_left_alone(ns, "Job", "unrelated")
    assert endings(running) == 1
    assert running.metric("triage_actions_total", result="held") == 0


def test_a_job_that_the_quota_refuses_is_waiting_and_can_end_its_gang(ns, controller):
    running = controller(shipped_rules("namespaces/simulation/hard-gang-timeout.yaml", after="2s"))
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "one"}, "spec": {"hard": {"pods": "1"}}}
    ns.create(quota)
    ns.wait_for("the quota to be counted", lambda: ns.get("ResourceQuota", "one")["status"].get("used"))
    ns.create(workloads.job("admitted", workloads.healthy(), labels={POD_GROUP: "train"}))
    only_pod(ns, "admitted")

    ns.create(workloads.job("refused", workloads.healthy(), labels={POD_GROUP: "train"}))

    for job in ("refused", "admitted"):
        assert ended(ns, job, "QuotaExceeded")["category"] == "Waiting"
    assert endings(running) == 1


def test_yunikorns_own_timeout_fails_the_job_instead_of_letting_it_retry(ns, controller):
    controller(shipped_rules("namespaces/spark/yunikorn-timeout.yaml"))
    ns.create(workloads.job("train", workloads.healthy() | {"schedulerName": "yunikorn"}, labels={APP_ID: "train"}))
    pod = only_pod(ns, "train")["metadata"]["name"]
    message = "Scheduling has timed out due to insufficient resources"
    status = {"phase": "Failed", "reason": "ResourceReservationTimeout", "message": message}

    ns.patch("Pod", pod, [{"op": "replace", "path": "/status", "value": status}], how="json", status=True)

    given = ended(ns, "train", "GangTimeout")
    assert (given["category"], given["evidence"]) == ("Disruption", message)
    assert [each["metadata"]["name"] for each in ns.pods("train")] == [pod]
    assert verdict(ns.get("Pod", pod)) is None

"""FailGang, on pods labelled as each scheduler and Spark label theirs. None of those programs runs."""

import pytest

from testcluster import workloads
from testcluster.api import condition, waiting_reason
from tests.e2e.outcomes import DIAGNOSED, assert_left_alone, ended, only_pod, verdict
from tests.e2e.workloads.objects import (
    EXIT_42,
    TYPO,
    endings,
    failed_with_verdict,
    next_second,
    owned_by,
    shipped_rules,
)

APP_ID = "yunikorn.apache.org/app-id"
POD_GROUP = "scheduling.x-k8s.io/pod-group"
ON_TYPO = [{"match": TYPO, "action": "FailGang"}]
NO_ROOM = {"nodeSelector": {"pool": "none"}}


def start(ns, name, owner=None, **fields):
    """A healthy pod, once it runs."""
    pod = workloads.pod(name, workloads.healthy(), **fields)
    ns.create(owned_by(owner, pod) if owner else pod)
    return ns.wait_for_phase(name, "Running")


def spark(role, application=None):
    return {"spark-role": role} | ({"spark-app-selector": application} if application else {})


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


def test_pods_that_share_a_generated_id_or_a_companys_label_are_no_gang(ns, controller, cluster):
    controller(ON_TYPO)
    placed = {"schedulerName": "yunikorn", "nodeName": cluster.node_name}
    strangers = {
        "shared": {"labels": {APP_ID: f"yunikorn-{ns.name}-autogen"}, **placed},
        "unique": {"labels": dict.fromkeys((APP_ID, "applicationId"), f"{ns.name:.26}-uniqueautogen"), **placed},
        "company": {"labels": {"applicationId": "billing"}},
    }
    for name, fields in strangers.items():
        start(ns, name, **fields)
        ns.create(workloads.pod(f"{name}-culprit", workloads.invalid_image(), **fields))

    for name in strangers:
        assert failed_with_verdict(ns, f"{name}-culprit")["action"] == "FailPod"
    assert_still_running(ns, *strangers)


def test_every_kind_of_gang_is_ended_and_counted_as_one(ns, controller, cluster):
    by_label = {"match": TYPO | {"selector": {"matchLabels": {"team": "a"}}}, "action": "FailGang", "gangLabel": "run"}
    running = controller([by_label, *ON_TYPO])
    kinds = {
        "annotation": {"annotations": {APP_ID: "not a label value!"}},
        "legacy": {"labels": {"applicationId": "b"}, "schedulerName": "yunikorn", "nodeName": cluster.node_name},
        "spark": {"labels": {"spark-app-selector": "c"}},
        "volcano": {"annotations": {"scheduling.k8s.io/group-name": "d"}},
        "coscheduling": {"labels": {POD_GROUP: "d"}},
        "named": {"labels": {"team": "a", "run": "1", POD_GROUP: "e"}},
    }
    start(ns, "other-run", labels={"team": "a", "run": "2", POD_GROUP: "e"})
    start(ns, "other-scheduler", labels={"applicationId": "b"})
    for name, fields in kinds.items():
        ns.create(workloads.pod(name, workloads.healthy(), **fields))
    for name, fields in kinds.items():
        ns.create(workloads.pod(f"{name}-culprit", workloads.invalid_image(), **fields))

    for name in kinds:
        assert failed_with_verdict(ns, name)["pod"] == f"{name}-culprit"
        assert failed_with_verdict(ns, f"{name}-culprit")["action"] == "FailGang"
    assert_still_running(ns, "other-run", "other-scheduler")
    assert endings(running) == len(kinds)


@pytest.mark.parametrize(
    ("driver_labels", "application"),
    [(spark("driver", "app"), "app"), (spark("driver"), None), ({}, "app")],
    ids=["cluster mode", "no id", "client mode"],
)
def test_an_executors_fault_ends_the_driver_first(ns, controller, driver_labels, application):
    controller(ON_TYPO)
    executor = {"labels": spark("executor", application)}
    driver = start(ns, "driver", labels=driver_labels)
    start(ns, "executor", driver, **executor)
    start(ns, "other-driver", labels=spark("driver", application and "other"))

    ns.create(owned_by(driver, workloads.pod("culprit", workloads.invalid_image(), **executor)))

    for name in ("driver", "executor", "culprit"):
        assert failed_with_verdict(ns, name)["pod"] == "culprit"
    assert stopped_in_order(ns, driver, 3) == ["driver", "executor", "culprit"]
    assert [event["involvedObject"]["name"] for event in ns.events(reason="TriageEnded")] == ["driver"]
    assert_still_running(ns, "other-driver")


def test_a_finished_executor_ends_its_driver_and_its_replacement_but_never_a_later_run(ns, controller):
    executor = {"labels": spark("executor", "nightly")}
    driver = start(ns, "driver", labels=spark("driver", "nightly"))
    ns.create(owned_by(driver, workloads.pod("culprit", workloads.exits(42), **executor)))
    ns.wait_for_phase("culprit", "Failed")
    next_second(ns)
    later = start(ns, "later-driver", labels=spark("driver", "nightly"))
    start(ns, "later-executor", later, **executor)
    start(ns, "replacement", driver, **executor)
    before = ns.get("Pod", "culprit")

    running = controller([{"match": EXIT_42, "action": "FailGang"}])

    for name in ("driver", "replacement"):
        given = failed_with_verdict(ns, name)
        assert (given["pod"], given["exitCode"]) == ("culprit", 42)
    assert stopped_in_order(ns, later, 2) == ["driver", "replacement"]
    assert endings(running) == 1

    running.kill()
    running.start()
    ns.create(workloads.job("control", workloads.exits(42)))
    ended(ns, "control", "ExitCode")
    assert_still_running(ns, "later-driver", "later-executor")
    assert ns.get("Pod", "culprit") == before
    assert endings(running) == 1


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


def test_a_gang_with_a_protected_member_is_not_half_ended(ns, controller):
    running = controller(ON_TYPO)
    start(ns, "opted-out", labels={POD_GROUP: "a"}, annotations={"podtriage.io/skip": "true"})
    ns.create(workloads.job("suspended", workloads.healthy(), labels={POD_GROUP: "b"}, suspend=True))
    labels = {POD_GROUP: "c"}
    template = workloads.job("", workloads.healthy(), labels=labels, restart_policy="Always")["spec"]["template"]
    spec = {"selector": {"matchLabels": {"app": "server"}}, "template": template}
    template["metadata"]["labels"]["app"] = "server"
    ns.create({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "server"}, "spec": spec})
    ns.wait_for_phase("server-0", "Running")
    for gang in "abc":
        start(ns, f"{gang}-worker", labels={POD_GROUP: gang})
        ns.create(workloads.pod(f"{gang}-culprit", workloads.invalid_image(), labels={POD_GROUP: gang}))

    for gang, member in zip("abc", ("opted-out", "suspended", "server-0"), strict=True):
        [event] = ns.wait_for("a report", lambda gang=gang: ns.events(f"{gang}-culprit", reason="TriageReport"))
        assert f"{member} is protected" in event["message"]
        assert_left_alone(ns, "Pod", f"{gang}-culprit")
        assert_still_running(ns, f"{gang}-worker")
    assert_still_running(ns, "opted-out", "server-0")
    assert_left_alone(ns, "Job", "suspended")
    assert endings(running) == 0


def test_the_hard_timeout_example_ends_a_gang_that_waits(ns, controller):
    running = controller(shipped_rules("namespaces/simulation/hard-gang-timeout.yaml", after="2s"))
    ns.create(workloads.pod("no-gang", workloads.healthy(), **NO_ROOM))
    waits = {"Unschedulable": NO_ROOM, "Queued": {"schedulerName": "yunikorn"}}  # YuniKorn is silent over quota
    for cause, fields in waits.items():
        start(ns, f"{cause.lower()}-placed", labels={POD_GROUP: cause})
        ns.create(workloads.pod(cause.lower(), workloads.healthy(), labels={POD_GROUP: cause}, **fields))

    for cause in waits:
        for name in (cause.lower(), f"{cause.lower()}-placed"):
            given = failed_with_verdict(ns, name)
            assert (given["category"], given["cause"]) == ("Waiting", cause)
    assert_left_alone(ns, "Pod", "no-gang")
    assert endings(running) == 2


def test_the_soft_timeout_example_only_reports(ns, controller):
    controller(shipped_rules("namespaces/research/soft-gang-timeout.yaml", after="2s"))
    ns.create(workloads.job("train", workloads.healthy() | NO_ROOM, labels={POD_GROUP: "train"}, parallelism=2))

    [event] = ns.wait_for("a report", lambda: ns.events("train", reason="TriageReport"))

    assert "Waiting Unschedulable" in event["message"]
    assert_left_alone(ns, "Job", "train")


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

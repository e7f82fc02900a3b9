"""An ending whose usual steps the cluster denies, or that an owner would undo."""

import pytest

from testcluster import workloads as w
from testcluster.api import condition
from tests.e2e.faults.checks import TYPO, assert_one_event
from tests.e2e.faults.scenes import FATAL, exits_beside_a_helper
from tests.e2e.outcomes import assert_left_alone, completes, ended, verdict, verdict_anywhere

pytestmark = pytest.mark.real_node

TYPO_RULE = {"match": {"causes": [TYPO]}, "action": "FailJob"}


def deny_deadlines(ns):
    spec = {"hard": {"pods": "0"}, "scopes": ["Terminating"]}
    ns.create({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "full"}, "spec": spec})
    ns.wait_for("the quota to count", lambda: ns.get("ResourceQuota", "full").get("status", {}).get("used"))


def test_a_quota_that_denies_the_deadline_does_not_keep_the_job_from_failing(ns, controller):
    deny_deadlines(ns)
    controller([{"match": FATAL, "action": "FailJob"}])
    ns.create(w.job("train", exits_beside_a_helper()))
    ns.create(w.job("healthy", w.succeeds()))

    ended(ns, "train", "ExitCode")

    assert_one_event(ns, "train")
    completes(ns, "healthy")


def test_a_pod_that_recovers_while_its_deadline_is_denied_loses_its_verdict(cluster, ns, controller):
    if cluster.version < "1.33":
        pytest.skip("a quota denies an update that changes a pod's scope from Kubernetes 1.33")
    deny_deadlines(ns)
    controller([{"match": {"causes": ["MissingSecret"]}, "action": "FailPod", "after": "1s"}])
    spec = w.missing_secret() | {"initContainers": [w.container("true", name="init")]}  # so it has logs to keep
    spec["containers"][0]["command"] = w.container()["command"]
    ns.create(w.pod("train", spec))
    assert "exceeded quota" in assert_one_event(ns, "train", "TriageUnfinished")["message"]

    ns.create(w.secret())

    assert_one_event(ns, "train", "TriageWithdrawn")
    ns.delete("ResourceQuota", "full")
    ns.create(w.pod("control", w.missing_secret("never")))
    ns.wait_for_phase("control", "Failed")
    pod = ns.get("Pod", "train")
    assert (pod["status"]["phase"], verdict(pod), pod["spec"].get("activeDeadlineSeconds")) == ("Running", None, None)
    assert not condition(pod, "ConfigIssue")


def test_a_job_with_no_room_for_the_annotation_has_its_verdict_in_the_condition(ns, controller):
    controller([TYPO_RULE, {"match": FATAL, "action": "FailJob"}])
    full = {"ballast": "x" * (256 * 1024 - 50)}
    for name, spec in {"typo": w.invalid_image(), "fatal": exits_beside_a_helper(), "healthy": w.succeeds()}.items():
        ns.create(w.job(name, spec) | {"metadata": {"name": name, "annotations": full}})

    for name, cause in {"typo": TYPO, "fatal": "ExitCode"}.items():
        assert ns.wait_for_condition("Job", name, "Failed")["reason"] == cause
        assert verdict_anywhere(ns.get("Job", name))["cause"] == cause
        assert_one_event(ns, name)
    completes(ns, "healthy")


def test_a_deployment_gets_no_third_ending_even_from_a_new_controller(ns, controller):
    running = controller([{"match": {"causes": [TYPO], "ownerKinds": ["Deployment"]}, "action": "FailPod"}])
    ns.create(w.deployment("web", w.invalid_image()))
    assert "has replaced 2 pods" in assert_one_event(ns, "web", "TriageReport")["message"]

    running.kill()
    ns.api.request("DELETE", ns.api.path("Event", namespace=ns.name))  # as if they had expired
    running.start()

    assert_one_event(ns, "web", "TriageReport")
    assert sorted(pod["status"]["phase"] for pod in ns.pods()) == ["Failed", "Failed", "Pending"]
    [spared] = ns.list("Pod", fields="status.phase=Pending")
    assert_left_alone(ns, "Pod", spared["metadata"]["name"])

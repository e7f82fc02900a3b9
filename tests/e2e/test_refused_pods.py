"""Jobs whose pods the API server refuses to create."""

from testcluster import workloads as w
from testcluster.api import ApiError
from tests.e2e.outcomes import DIAGNOSED, assert_left_alone, completes, ended

RULES = [
    {"match": {"categories": ["ConfigIssue"]}, "action": "FailJob", "after": "3s"},
    {"match": {"categories": ["Waiting", "InfrastructureIssue"]}, "action": "Report", "after": "1s"},
]


def test_a_missing_service_account_ends_the_job(ns, controller):
    controller(RULES)
    ns.create(w.job("train", w.succeeds() | {"serviceAccountName": "absent"}))

    given = ended(ns, "train", "PodRejected")

    assert given["pod"] is None
    assert f"{ns.name}/absent" in given["fix"]


def test_a_pod_security_refusal_ends_the_job(ns, api, controller):
    api.patch("Namespace", ns.name, {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}})
    controller(RULES)
    ns.wait_for("pods to be refused", lambda: refuses(ns))
    ns.create(w.job("train", w.succeeds()))

    assert "PodSecurity" in ended(ns, "train", "PodRejected")["evidence"]


def test_a_service_account_that_arrives_in_time_clears_the_condition(ns, controller):
    controller([RULES[0] | {"after": "5m"}])
    ns.create(w.job("train", w.healthy() | {"serviceAccountName": "late"}))
    assert ns.wait_for_condition("Job", "train", DIAGNOSED)["reason"] == "PodRejected"

    ns.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "late"}})

    ns.wait_for_condition("Job", "train", DIAGNOSED, "False")
    assert_left_alone(ns, "Job", "train")


def test_a_full_quota_only_waits(ns, controller):
    controller(RULES)
    ns.create({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": {"pods": "0"}}})
    ns.wait_for("the quota to be counted", lambda: ns.get("ResourceQuota", "q")["status"].get("used"))
    ns.create(w.job("train", w.succeeds()))

    [report] = ns.wait_for("the report", lambda: ns.events("train", reason="TriageReport"))

    assert report["message"].startswith("Waiting QuotaExceeded: no pod: ")
    ns.delete("ResourceQuota", "q")
    completes(ns, "train")


def test_a_webhook_that_is_down_is_infrastructure(ns, api, controller, request):
    webhook = {
        "name": "down.example.com",
        "clientConfig": {"service": {"namespace": ns.name, "name": "absent"}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns.name}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    kind = "ValidatingWebhookConfiguration"
    api.create(
        {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": kind,
            "metadata": {"name": ns.name},
            "webhooks": [webhook],
        }
    )
    request.addfinalizer(lambda: api.delete(kind, ns.name))
    controller(RULES)
    ns.wait_for("pods to be refused", lambda: refuses(ns))
    ns.create(w.job("train", w.succeeds()))

    [report] = ns.wait_for("the report", lambda: ns.events("train", reason="TriageReport"))

    assert report["message"].startswith("InfrastructureIssue AdmissionUnavailable")
    assert_left_alone(ns, "Job", "train")


def refuses(ns):
    try:
        ns.api.request("POST", ns.api.path("Pod", namespace=ns.name), w.pod("probe", w.succeeds()), {"dryRun": "All"})
    except ApiError:
        return True
    return False

"""The workloads in docs/recipes.md are valid, and the recipe for podFailurePolicy does what it says."""

import pytest

from testcluster import workloads
from tests.e2e.workloads.objects import ROOT
from tests.unit.test_docs_policies import documents_in, is_policy

RECIPES = documents_in(ROOT / "docs/recipes.md")


@pytest.mark.usefixtures("job_set_crd")
def test_the_api_server_accepts_every_workload(ns):
    jobs = [each for each in RECIPES if not is_policy(each)]
    # The test CRD takes any spec, so a set's Jobs are checked as Jobs.
    children = [
        {**workloads.job(child["name"], {}), **child["template"]}
        for each in jobs
        for child in each["spec"].get("replicatedJobs", ())
    ]
    for each in jobs + children:
        path = ns.api.path(each["kind"], namespace=ns.name)
        body = {**each, "metadata": {**each["metadata"], "namespace": ns.name}}
        ns.api.request("POST", path, body, {"dryRun": "All", "fieldValidation": "Strict"})
    assert {each["kind"] for each in jobs} == {"CronJob", "JobSet", "Job"}
    assert children


def test_a_native_pod_failure_policy_acts_on_our_condition(ns, controller):
    job, policy = (each for each in RECIPES if each["metadata"]["name"] == "native")
    controller(policy["spec"]["rules"])
    job["metadata"]["namespace"] = ns.name
    job["spec"]["template"]["spec"] = workloads.invalid_image()

    ns.create(job)

    failed = ns.wait_for_condition("Job", "native", "Failed")
    assert failed["reason"] == "PodFailurePolicy"
    assert "has condition ConfigIssue" in failed["message"]

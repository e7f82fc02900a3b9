"""Prefect's Kubernetes worker. Its observer shows no text of ours, so only the flow run's state is checked."""

from functools import partial

import pytest
import urllib3

from testcluster.waiting import wait_for
from tests.engines.cases import check_job, faults, healthy

pytestmark = pytest.mark.real_node

# The image has no Python, so the healthy pod tells the server what Prefect's own process would.
REPORT_COMPLETED = (
    """wget -qO- --header 'Content-Type: application/json' --post-data '{"state": {"type": "COMPLETED"}}' """
    "$PREFECT_API_URL/flow_runs/$PREFECT__FLOW_RUN_ID/set_state"
)


@pytest.fixture
def call(prefect_api):
    def request(method, path, body=None):
        response = urllib3.request(method, prefect_api + path, json=body, retries=False, timeout=60)
        assert response.status < 300, response.data
        return response.json()

    return request


def job_template(namespace, backoff_limit):
    """A work pool's template, in which each flow run fills in the fields of its container."""
    fields = ["image", "command", "env", "resources"]
    container = {"name": "prefect-job"} | {field: f"{{{{ pod_{field} }}}}" for field in fields}
    # Prefect demands the first two in the pod's spec. The host's network lets the pod reach the server.
    spec = {"parallelism": 1, "completions": 1, "restartPolicy": "Never", "hostNetwork": True}
    manifest = {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"generateName": "{{ name }}-"},
        "spec": {"backoffLimit": backoff_limit, "template": {"spec": spec | {"containers": [container]}}},
    }
    return {
        "job_configuration": {"namespace": namespace, "labels": "{{ labels }}", "job_manifest": manifest},
        "variables": {"properties": {name: {} for name in ["name", "labels", *(f"pod_{field}" for field in fields)]}},
    }


def job_variables(case):
    [container] = case.spec["containers"]
    fields = {"env": [], "resources": {}} | container
    return {"labels": {"case": case.name}} | {f"pod_{field}": value for field, value in fields.items()}


@pytest.mark.parametrize("backoff_limit", [0, 3])  # 0 is Prefect's default
def test_the_flow_run_crashes(ns, registry, prefect, call, subtests, backoff_limit):
    completes = healthy(ns)
    completes.spec["containers"][0]["command"] = ["sh", "-c", REPORT_COMPLETED]
    cases = [*faults(registry, in_job=True), completes]
    template = job_template(ns.name, backoff_limit)
    call("POST", "/work_pools/", {"name": ns.name, "type": "kubernetes", "base_job_template": template})
    flow = call("POST", "/flows/", {"name": ns.name})
    deployment = call("POST", "/deployments/", {"name": "cases", "flow_id": flow["id"], "work_pool_name": ns.name})
    create = f"/deployments/{deployment['id']}/create_flow_run"
    runs = {case.name: call("POST", create, {"job_variables": job_variables(case)})["id"] for case in cases}

    command = ["prefect", "worker", "start", f"--pool={ns.name}", "--install-policy=never"]
    prefect.start("worker", *command, PREFECT_INTEGRATIONS_KUBERNETES_OBSERVER_NAMESPACES=ns.name)

    def final_state(case):
        state = call("GET", f"/flow_runs/{runs[case.name]}")["state_type"]
        return state not in ("SCHEDULED", "PENDING", "RUNNING") and state

    for case in cases:
        with subtests.test(case.name):
            check_job(ns, case)
            state = wait_for("the flow run to end", partial(final_state, case), dump=lambda: prefect.log("worker"))
            assert state == ("CRASHED" if case.cause else "COMPLETED")

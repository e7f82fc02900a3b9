"""The test cluster gives the states that the other tests rely on."""

import subprocess

import pytest

from testcluster import workloads
from testcluster.api import condition, container_status, waiting_reason


def wait_for_reason(ns, reason):
    ns.wait_for(reason, lambda: waiting_reason(ns.get("Pod", "p")) == reason)
    return container_status(ns.get("Pod", "p"))["state"]["waiting"]


def test_kubectl_and_helm_use_this_cluster(cluster, ns):
    assert f"v{cluster.version}" in subprocess.check_output(["kubectl", "get", "--raw", "/version"], text=True)
    subprocess.run(["helm", "list", "--namespace", ns.name], check=True)


def test_a_job_completes_without_warnings(ns):
    ns.create(workloads.job("j", workloads.succeeds()))
    ns.wait_for_condition("Job", "j", "Complete")
    [pod] = ns.pods(job="j")
    assert ns.logs(pod) == "exiting with 0\n"
    assert [event for event in ns.events() if event["type"] == "Warning"] == []


@pytest.mark.parametrize(
    ("spec", "reason", "text"),
    [
        (workloads.invalid_image("localhost/Oops"), "InvalidImageName", "localhost/Oops"),
        (workloads.never_pull(), "ErrImageNeverPull", "localhost/absent:1"),
        (workloads.missing_secret("s"), "CreateContainerConfigError", 'secret "s" not found'),
        (workloads.missing_config_map("c"), "CreateContainerConfigError", 'configmap "c" not found'),
        (workloads.missing_key("k"), "CreateContainerConfigError", "couldn't find key k in ConfigMap"),
        (workloads.run_as_non_root(), "CreateContainerConfigError", "runAsNonRoot"),
    ],
    ids=["invalid-image", "never-pull", "secret", "config-map", "key", "non-root"],
)
def test_stuck_containers(ns, spec, reason, text):
    ns.create(workloads.pod("p", spec))
    assert text in wait_for_reason(ns, reason)["message"]


@pytest.mark.parametrize(
    ("spec", "missing"),
    [
        (workloads.missing_secret_volume(), workloads.secret()),
        (workloads.missing_config_map_volume(), workloads.config_map()),
    ],
    ids=["secret", "config-map"],
)
def test_a_missing_volume_fails_repeatedly_until_it_appears(ns, spec, missing):
    ns.create(workloads.pod("p", spec))
    [event] = ns.wait_for("a repeat", lambda: [e for e in ns.events("p", reason="FailedMount") if e["count"] > 1])
    assert f'"{missing["metadata"]["name"]}" not found' in event["message"]
    ns.create(missing)
    ns.wait_for_phase("p", "Succeeded")


@pytest.mark.parametrize(("spec", "name"), [(workloads.exits(42), "main"), (workloads.init_exits(42), "init")])
def test_an_exit_fails_the_pod_and_leaves_its_log(ns, spec, name):
    ns.create(workloads.pod("p", spec))
    pod = ns.wait_for_phase("p", "Failed")
    assert container_status(pod, name)["state"]["terminated"]["exitCode"] == 42
    assert ns.logs("p", name) == "exiting with 42\n"


@pytest.mark.parametrize(
    "spec",
    [workloads.healthy(), workloads.missing_secret(), {**workloads.exits(7), "restartPolicy": "OnFailure"}],
    ids=["running", "stuck", "restarting"],
)
def test_a_deadline_fails_the_pod_and_keeps_other_conditions(ns, spec):
    ns.create(workloads.pod("p", spec))
    ns.wait_for("a state", lambda: (s := container_status(ns.get("Pod", "p"))) and "Creating" not in str(s["state"]))
    mark = {"status": {"conditions": [{"type": "Marked", "status": "True"}]}}
    ns.patch("Pod", "p", mark, how="strategic", status=True)
    ns.patch("Pod", "p", {"spec": {"activeDeadlineSeconds": 1}})
    pod = ns.wait_for_phase("p", "Failed")
    assert pod["status"]["reason"] == "DeadlineExceeded"
    assert condition(pod, "Marked")


def test_an_evicted_pod_fails_its_job_and_goes(ns):
    ns.create(workloads.job("j", workloads.healthy(), backoffLimit=0))
    name = ns.wait_for("a pod", ns.pods)[0]["metadata"]["name"]
    ns.wait_for_phase(name, "Running")
    ns.evict(name)
    ns.wait_for_condition("Job", "j", "Failed")
    ns.wait_for("the pod to go", lambda: not ns.pods())


def test_a_cron_job_is_valid(ns):
    assert ns.create(workloads.cron_job("c", workloads.succeeds(), suspend=True))["spec"]["suspend"]


@pytest.mark.real_node
def test_a_pod_reaches_the_api_service(ns):
    probe = "nc -w 20 $KUBERNETES_SERVICE_HOST $KUBERNETES_SERVICE_PORT -e true"
    ns.create(workloads.pod("p", workloads.pod_spec(workloads.container(probe))))
    ns.wait_for_phase("p", "Succeeded")


@pytest.mark.real_node
def test_a_container_can_be_killed(cluster, ns):
    ns.create(workloads.pod("p", workloads.healthy()))
    cluster.kill_container(ns.wait_for_phase("p", "Running"))
    assert container_status(ns.wait_for_phase("p", "Failed"))["state"]["terminated"]["exitCode"] == 137


@pytest.mark.real_node
def test_a_containers_own_restart_policy_overrides_its_pods(cluster, ns):
    if cluster.version < "1.34":
        pytest.skip("needs Kubernetes 1.34 or later")
    once = workloads.container("exit 7", restartPolicy="Never")
    ns.create(workloads.pod("p", workloads.pod_spec(once, restartPolicy="OnFailure")))
    assert container_status(ns.wait_for_phase("p", "Failed"))["restartCount"] == 0


@pytest.mark.real_node
@pytest.mark.parametrize(("status", "text"), [(404, "not found"), (401, "401"), (429, "429"), (503, "503")])
def test_the_registry_refuses_a_pull(ns, registry, status, text):
    ns.create(workloads.pod("p", workloads.succeeds(registry.fail("app", status))))
    events = ns.wait_for("a failed pull", lambda: ns.events("p", reason="Failed"))
    assert any(text in event["message"].rpartition("app")[2] for event in events), events


@pytest.mark.real_node
def test_the_registry_holds_a_pull_until_it_is_released(ns, registry):
    ns.create(workloads.pod("p", workloads.succeeds(registry.hold("app"))))
    ns.wait_for("the pull to reach the held layer", lambda: registry.holding("app"))
    assert ns.get("Pod", "p")["status"]["phase"] == "Pending"
    registry.release("app")
    ns.wait_for_phase("p", "Succeeded")

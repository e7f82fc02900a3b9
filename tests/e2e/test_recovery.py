"""What is recovering survives an enforcing policy. A control beside each, which does not recover, is ended."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml

from testcluster import workloads as w
from testcluster.api import condition, container_status, waiting_reason
from tests.e2e.outcomes import DIAGNOSED, assert_left_alone, completes, diagnosed, ended, only_pod

pytestmark = pytest.mark.real_node

RULES = Path(__file__).parents[2] / "rules"


def stuck_for(seconds):
    match = {"categories": ["ConfigIssue", "InfrastructureIssue"]}
    return [{"match": match, "action": "FailJob", "after": f"{seconds}s"}]


def shipped(path):
    return yaml.safe_load((RULES / path).read_bytes())["spec"]["rules"]


def deadline_of(pod, after):
    return datetime.fromisoformat(condition(pod, DIAGNOSED)["lastTransitionTime"]) + timedelta(seconds=after)


def wait_until(ns, moment):
    ns.wait_for(f"the pod's clock to reach {moment}", lambda: datetime.now(UTC) >= moment)


def started_at(pod):
    return datetime.fromisoformat(container_status(pod)["state"]["terminated"]["startedAt"])


def test_a_secret_created_just_before_the_deadline_and_before_the_kubelets_next_try(ns, controller):
    controller(stuck_for(48))  # the kubelet tries a mount after about 32 s, and then after 64 s
    ns.create(w.job("volume", w.missing_secret_volume()))
    ns.create(w.job("control", w.missing_secret_volume("never")))
    deadline = deadline_of(diagnosed(ns, "volume", "MissingSecret"), 48)

    wait_until(ns, deadline - timedelta(seconds=2))
    ns.create(w.secret())

    completes(ns, "volume")
    assert started_at(only_pod(ns, "volume")) > deadline  # so it did look stuck when its time was up
    ended(ns, "control", "MissingSecret")


def test_a_late_secret_for_the_environment(ns, controller):
    controller(stuck_for(25))
    ns.create(w.job("late", w.missing_secret()))
    ns.create(w.job("control", w.missing_secret("never")))

    wait_until(ns, deadline_of(diagnosed(ns, "late", "MissingSecret"), 25) - timedelta(seconds=5))
    ns.create(w.secret())

    completes(ns, "late")
    ended(ns, "control", "MissingSecret")


def test_a_late_secret_followed_by_a_slow_pull(ns, controller, registry):
    controller(stuck_for(20))
    spec = w.missing_secret_volume()
    spec["containers"][0]["image"] = registry.hold("slow")
    ns.create(w.job("slow", spec))
    diagnosed(ns, "slow", "MissingSecret")
    ns.create(w.job("control", w.missing_secret_volume("never")))

    ns.create(w.secret())
    ns.wait_for("the pull to begin", lambda: registry.holding("slow"))
    ended(ns, "control", "MissingSecret")

    pod = only_pod(ns, "slow")
    assert waiting_reason(pod) == "ContainerCreating"
    assert condition(pod, DIAGNOSED, "False")
    registry.release("slow")
    completes(ns, "slow")


@pytest.mark.parametrize(
    ("status", "cause"),
    [(404, "ImageNotFound"), (401, "ImagePullDenied"), (429, "RegistryUnavailable"), (503, "RegistryUnavailable")],
)
def test_a_registry_that_serves_the_image_during_the_back_off(ns, controller, registry, status, cause):
    running = controller(stuck_for(30))  # the kubelet pulls again after about 13 s, and then after 40 s
    ns.create(w.job("mended", w.succeeds(registry.fail("mended", status))))
    ns.create(w.job("control", w.succeeds(registry.fail("control", status))))

    wait_until(ns, deadline_of(diagnosed(ns, "mended", cause), 30) - timedelta(seconds=5))
    registry.serve("mended")

    completes(ns, "mended")
    ended(ns, "control", cause)
    assert running.metric("triage_diagnoses_total", cause=cause) == 2  # the pull and its back-off are one episode


def test_an_image_that_is_corrected_on_the_pod(ns, controller):
    controller(stuck_for(25))
    ns.create(w.pod("corrected", w.invalid_image()))
    ns.create(w.pod("control", w.invalid_image()))
    ns.wait_for_condition("Pod", "corrected", DIAGNOSED)

    ns.patch("Pod", "corrected", {"spec": {"containers": [{"name": "main", "image": w.BUSYBOX}]}}, how="strategic")

    ns.wait_for_phase("corrected", "Succeeded")
    ns.wait_for_phase("control", "Failed")
    assert_left_alone(ns, "Pod", "corrected")


def test_a_missing_pull_secret_on_a_pod_that_runs(ns, controller, registry):
    controller(stuck_for(3))
    secrets = {"imagePullSecrets": [{"name": "absent"}]}
    ns.create(w.job("runs", w.healthy(registry.serve("public")) | secrets))
    ns.create(w.job("control", w.healthy(registry.fail("private", 401)) | secrets))

    assert f"{ns.name}/absent" in ended(ns, "control", "ImagePullDenied")["fix"]

    pod = ns.wait_for_phase(only_pod(ns, "runs")["metadata"]["name"], "Running")
    assert not condition(pod, DIAGNOSED, None)
    assert_left_alone(ns, "Job", "runs")


def test_an_evicted_pod_is_retried_where_any_exit_is_fatal(ns, controller):
    running = controller(shipped("namespaces/etl/no-retries.yaml"))
    ns.create(w.job("evicted", w.healthy()))
    first = only_pod(ns, "evicted")["metadata"]["name"]
    ns.wait_for_phase(first, "Running")

    ns.evict(first)

    ns.wait_for("its replacement", lambda: [pod for pod in ns.pods("evicted") if pod["metadata"]["name"] != first])
    ns.wait_for("the eviction to be diagnosed", lambda: running.metric("triage_diagnoses_total", cause="Evicted"))
    ns.create(w.job("control", w.exits(143)))
    assert ended(ns, "control", "ExitCode")["exitCode"] == 143
    assert_left_alone(ns, "Job", "evicted")


def test_a_pod_stopped_by_its_own_deadline_or_a_deletion_is_no_failure(ns, controller):
    running = controller(shipped("namespaces/etl/no-retries.yaml"))
    ns.create(w.job("deadline", w.healthy() | {"activeDeadlineSeconds": 8}, backoffLimit=20))
    ns.create(w.job("deleted", w.healthy()))
    first = only_pod(ns, "deleted")["metadata"]["name"]
    ns.wait_for_phase(first, "Running")

    ns.delete("Pod", first)

    for job in ("deadline", "deleted"):
        ns.wait_for(f"a failed pod of {job}", lambda job=job: ns.get("Job", job)["status"].get("failed"))
    ns.create(w.job("control", w.exits(143)))
    ended(ns, "control", "ExitCode")
    for job in ("deadline", "deleted"):
        assert_left_alone(ns, "Job", job)
    assert running.metric("triage_diagnoses_total", category="ContainerFailure") == 1


def test_a_suspended_job(ns, controller):
    controller(shipped("namespaces/etl/no-retries.yaml") + stuck_for(20))
    ns.create(w.job("from-the-start", w.missing_secret(), suspend=True))
    ns.create(w.job("running", w.healthy()))
    ns.create(w.job("stuck", w.missing_secret()))
    diagnosed(ns, "stuck", "MissingSecret")
    ns.patch("Job", "stuck", {"spec": {"suspend": True}})
    ns.wait_for_phase(only_pod(ns, "running")["metadata"]["name"], "Running")
    ns.patch("Job", "running", {"spec": {"suspend": True}})
    ns.create(w.job("control", w.missing_secret()))

    ended(ns, "control", "MissingSecret")

    assert_left_alone(ns, "Job", "running")
    ns.create(w.secret())
    for job in ("from-the-start", "stuck"):
        ns.patch("Job", job, {"spec": {"suspend": False}})
        completes(ns, job)


def test_a_crashing_native_sidecar_unless_a_rule_names_it(ns, controller):
    any_exit = {"exitCodes": {"operator": "NotIn", "values": [0]}}
    controller([{"match": match, "action": "FailJob"} for match in (any_exit | {"containers": ["vital"]}, any_exit)])
    for job, name in (("crashing", "proxy"), ("control", "vital")):
        sidecar = w.container("sleep 4; exit 1", name=name, restartPolicy="Always")
        ns.create(w.job(job, w.healthy() | {"initContainers": [sidecar]}))

    assert ended(ns, "control", "ExitCode")["container"] == "vital"

    ns.wait_for("more crashes", lambda: container_status(only_pod(ns, "crashing"), "proxy").get("restartCount", 0) > 1)
    assert_left_alone(ns, "Job", "crashing")
    assert not condition(only_pod(ns, "crashing"), DIAGNOSED, None)


def test_a_gated_pod_released_after_a_long_wait(ns, api, cluster, controller):
    controller([{"match": {"causes": ["Unschedulable"]}, "action": "FailJob", "after": "25s"}])
    label = f"example.com/{ns.name}"
    ns.create(w.job("gated", w.succeeds() | {"nodeSelector": {label: "yes"}, "schedulingGates": [{"name": "queue"}]}))
    ns.create(w.job("control", w.succeeds() | {"nodeSelector": {label: "never"}}))
    ended(ns, "control", "Unschedulable")  # so the gated pod has now waited for longer than `after`

    ns.patch("Pod", only_pod(ns, "gated")["metadata"]["name"], {"spec": {"schedulingGates": None}})
    diagnosed(ns, "gated", "Unschedulable")
    api.patch("Node", cluster.node_name, {"metadata": {"labels": {label: "yes"}}})

    completes(ns, "gated")


def test_one_bad_pod_among_running_siblings_under_the_default_policy(ns, controller):
    controller([rule | {"after": "3s"} if rule.get("after") == "5m" else rule for rule in shipped("default.yaml")])
    spec = w.missing_secret()
    spec["containers"][0]["command"] = ["sh", "-c", w.UNTIL_STOPPED]
    ns.create(w.secret())
    ns.create(w.job("train", spec, parallelism=2, completions=3))
    ns.wait_for("two running pods", lambda: ns.get("Job", "train")["status"].get("ready") == 2)

    ns.delete("Secret", "credentials")
    ns.patch("Job", "train", {"spec": {"parallelism": 3}})
    diagnosed(ns, "train", "MissingSecret")
    ns.create(w.job("control", spec, parallelism=3, completions=3))

    assert ended(ns, "control", "MissingSecret")["rule"] == "test/broken-config"
    [report] = ns.wait_for("the report", lambda: ns.events("train", reason="TriageReport"))
    assert "test/one-bad-pod" in report["message"]
    assert_left_alone(ns, "Job", "train")

"""When an episode's clock starts, stops and starts again, and what proves that a fault is still there."""

from datetime import UTC, datetime, timedelta

import pytest

from testcluster import workloads as w
from testcluster.api import condition, waiting_reason
from tests.e2e.outcomes import DIAGNOSED, assert_left_alone, completes, diagnosed, ended, only_pod


def clock_of(pod):
    return datetime.fromisoformat(condition(pod, DIAGNOSED)["lastTransitionTime"])


@pytest.mark.real_node
def test_mending_one_fault_starts_the_clock_again_for_the_next(ns, controller):
    controller([{"match": {"causes": ["MissingSecret"]}, "action": "FailJob", "after": "20s"}])
    references = [{"secretRef": {"name": name}} for name in ("first", "second")]
    ns.create(w.job("train", w.pod_spec(w.container("true", envFrom=references))))
    first = clock_of(diagnosed(ns, "train", "MissingSecret"))

    ns.create(w.secret("first"))

    ns.wait_for("the second Secret", lambda: "second" in condition(only_pod(ns, "train"), DIAGNOSED)["message"])
    second = clock_of(only_pod(ns, "train"))
    assert second > first
    assert datetime.fromisoformat(ended(ns, "train", "MissingSecret")["time"]) >= second + timedelta(seconds=20)


@pytest.mark.real_node
def test_the_events_of_an_earlier_pod_with_the_same_name_are_ignored(ns, controller):
    ns.create(w.pod("worker", w.missing_secret_volume()))
    ns.wait_for("a failed mount", lambda: ns.events("worker", reason="FailedMount"))
    ns.delete("Pod", "worker", grace=0)
    ns.wait_for("the pod to go", lambda: ns.find("Pod", "worker") is None)
    ns.create(w.pod("worker", w.healthy(), nodeName="a-node-with-no-kubelet"))
    ns.create(w.pod("control", w.missing_secret_volume()))

    running = controller(None)

    ns.wait_for_condition("Pod", "control", DIAGNOSED)
    assert running.metric("triage_diagnoses_total") == 1


def silenced(ns, name, *containers, **spec):
    """Submit a Job whose pod has used up its warnings: the kubelet sends 25, and then one every five minutes."""
    names = [f"v{number}" for number in range(9)]
    containers[0]["volumeMounts"] = [{"name": each, "mountPath": f"/{each}"} for each in names]
    volumes = [{"name": each, "configMap": {"name": name}} for each in names]
    ns.create(w.job(name, w.pod_spec(*containers, volumes=volumes, **spec), backoffLimit=100))
    pod = only_pod(ns, name)["metadata"]["name"]
    ns.wait_for(
        "the burst to be spent", lambda: sum(each["count"] for each in ns.events(pod, reason="FailedMount")) >= 24
    )
    ns.create(w.config_map(name))
    return pod


@pytest.mark.real_node
@pytest.mark.slow
def test_faults_are_proven_with_no_failure_event_once_events_are_throttled(ns, cluster, controller, registry):
    causes = {"pull": "ImageNotFound", "command": "BadCommand"}
    if not cluster.version.startswith("1.29."):  # there all events share one allowance, and this takes five minutes
        causes["config"] = "MissingSecret"
    controller([{"match": {"causes": list(causes.values())}, "action": "FailJob", "after": "5s"}])
    pods = [
        silenced(ns, "pull", w.container(image=registry.fail("absent", 404))),
        silenced(ns, "command", w.container(command=["/absent"]), restartPolicy="OnFailure"),
        silenced(ns, "config", w.missing_secret()["containers"][0]),
    ]

    for job, cause in causes.items():
        ended(ns, job, cause, timeout=240)

    assert [event for pod in pods for event in ns.events(pod, reason="Failed") if event["count"] > 1] == []


@pytest.mark.real_node
@pytest.mark.slow
def test_a_failure_that_another_containers_slow_pull_held_back_proves_nothing(ns, controller, registry):
    controller([{"match": {"causes": ["ImageNotFound"]}, "action": "FailJob", "after": "45s"}])
    first, second = (w.container("true", name=name, image=registry.fail(name, 404)) for name in ("first", "second"))
    ns.create(w.job("train", w.pod_spec(first, second)))
    pod = diagnosed(ns, "train", "ImageNotFound")
    ns.wait_for("the back-off", lambda: waiting_reason(only_pod(ns, "train"), "first") == "ImagePullBackOff")

    registry.hold("second")
    ns.wait_for("the slow pull, after the first image has failed again", lambda: registry.holding("second"))
    registry.hold("first")
    ns.wait_for("the deadline to be well past", lambda: datetime.now(UTC) > clock_of(pod) + timedelta(seconds=80))
    registry.release("second")
    ns.wait_for("the first image's pull", lambda: registry.holding("first"))
    registry.release("first")

    completes(ns, "train")


@pytest.mark.real_node
def test_a_container_that_failed_once_and_has_run_since_is_left_alone(ns, controller):
    once = w.container(f"if [ -e /v/ran ]; then {w.UNTIL_STOPPED}; fi; touch /v/ran; exit 42")
    spec = w.pod_spec(
        once | {"volumeMounts": [{"name": "v", "mountPath": "/v"}]}, volumes=[{"name": "v", "emptyDir": {}}]
    )
    ns.create(w.job("recovered", spec, restart_policy="OnFailure"))

    def runs_again():
        [status] = only_pod(ns, "recovered")["status"].get("containerStatuses", [{}])
        return status.get("restartCount") and status.get("ready")

    ns.wait_for("the second run", runs_again)
    ns.create(w.job("control", w.exits(42), restart_policy="OnFailure"))
    ns.wait_for("the control to crash", lambda: waiting_reason(only_pod(ns, "control")) == "CrashLoopBackOff")

    controller([{"match": {"causes": ["ExitCode"]}, "action": "FailJob"}])

    ended(ns, "control", "ExitCode")
    assert_left_alone(ns, "Job", "recovered")

"""Real Spark applications, submitted in cluster mode with no operator, under the default policy with shorter waits."""

from pathlib import Path

import pytest
import yaml

from testcluster import workloads
from tests.e2e.outcomes import assert_left_alone, verdict
from tests.engines.spark.submission import DRIVER

pytestmark = pytest.mark.real_node

DEFAULT_POLICY = Path(__file__).parents[3] / "rules" / "default.yaml"
ENABLED = ["--enable-kind", "SparkApplication"]
# The settings that bring about each cause, below `spark.kubernetes.driver` or `spark.kubernetes.executor`.
FAULTS = {
    "InvalidImageName": {"container.image": "localhost/Spark:v1"},
    "MissingSecret": {"secretKeyRef.TOKEN": "credentials:token"},
    "MissingVolumeClaim": {
        "volumes.persistentVolumeClaim.data.mount.path": "/data",
        "volumes.persistentVolumeClaim.data.options.claimName": "absent",
    },
    "ExitCode": {"annotation.podtriage.io/abort-on-exit-codes": "42"},
}


def default_rules(action="FailJob"):
    """The wait must outlast the moment in which a new driver lacks its ConfigMaps, which Spark creates after it."""
    rules = yaml.safe_load(DEFAULT_POLICY.read_text())["spec"]["rules"]
    for rule in rules:
        if "after" in rule:
            rule["after"] = "10s"
        if rule["action"] == "FailJob":
            rule["action"] = action
    return rules


def fault(role, cause):
    return {f"spark.kubernetes.{role}.{name}": value for name, value in FAULTS[cause].items()}


def told(ns, reason, text):
    return [event for event in ns.events(reason=reason) if text in event["message"]]


def ended_by_us(ns, application, cause):
    """The driver's verdict, once we have failed the application and none of its pods is left to run."""
    driver = application.finished_driver()
    assert driver["status"]["phase"] == "Failed"
    given = verdict(driver)
    assert given, ns.describe()
    assert given["cause"] == cause
    assert f"podtriage.io/cause -> {cause}" in application.log()
    ns.wait_for(
        "the Event on the driver", lambda: any(cause in e["message"] for e in ns.events(DRIVER, reason="TriageEnded"))
    )
    ns.wait_for(
        "every pod to stop", lambda: all(pod["status"]["phase"] in ("Failed", "Succeeded") for pod in ns.pods())
    )
    return given


@pytest.mark.parametrize(
    ("action", "flags"),
    [("FailJob", []), ("FailJob", ENABLED), ("FailGang", [])],
    ids=["FailJob-not-enabled", "FailJob", "FailGang"],
)
def test_one_new_executor_that_cannot_start_is_only_reported(ns, controller, submit, action, flags):
    controller(default_rules(action), flags=flags)
    ns.create(workloads.secret())
    application = submit("sum", "pause", "ask-for-two", "pause", "sum", settings=fault("executor", "MissingSecret"))
    application.wait_for("the first executor's result", lambda: "The sum is 6" in application.driver_log())

    ns.delete("Secret", "credentials")
    application.resume()
    application.wait_for("a notice", lambda: ns.events(reason="TriageReport") or ns.events(reason="TriageEnded"))
    for pod in ns.pods():
        assert_left_alone(ns, "Pod", pod["metadata"]["name"])
    [report] = told(ns, "TriageReport", "MissingSecret: pod sum-exec-2")
    assert "test/one-bad-pod" in report["message"]

    application.resume()
    assert application.finished_driver()["status"]["phase"] == "Succeeded"
    assert application.driver_log().count("The sum is 6") == 2
    assert not ns.events(reason="TriageEnded")


@pytest.mark.parametrize(
    ("cause", "shown"),
    [
        # spark-submit prints a container's reason, but no message, condition or Event.
        # The reason is the kubelet's, except in the last case, where the pod has no node.
        ("InvalidImageName", "pending reason: InvalidImageName"),
        ("MissingSecret", "pending reason: CreateContainerConfigError"),
        ("MissingVolumeClaim", "termination reason: MissingVolumeClaim"),
    ],
    ids=["InvalidImageName", "MissingSecret", "MissingVolumeClaim"],
)
def test_a_driver_that_cannot_start_is_ended(ns, controller, submit, cause, shown):
    controller(default_rules(), flags=ENABLED)
    application = submit("sum", settings=fault("driver", cause))
    assert ended_by_us(ns, application, cause)["pod"] == DRIVER
    assert shown in application.log()


def test_a_driver_that_aborts_fails_with_its_own_exit_code(controller, submit):
    """There is a verdict only if an executor is still running for us to end, so none is required."""
    controller(default_rules(), flags=ENABLED)
    application = submit("abort-driver", settings=fault("driver", "ExitCode"))
    assert application.finished_driver()["status"]["phase"] == "Failed"
    assert "exit code: 42" in application.log()


@pytest.mark.parametrize(("action", "flags"), [("FailJob", ENABLED), ("FailGang", [])], ids=["FailJob", "FailGang"])
@pytest.mark.parametrize("cause", ["InvalidImageName", "MissingSecret"])
def test_an_application_is_ended_when_no_executor_can_start(ns, controller, submit, cause, action, flags):
    controller(default_rules(action), flags=flags)
    application = submit("sum", settings=fault("executor", cause) | {"spark.executor.instances": 2})
    assert ended_by_us(ns, application, cause)["pod"].startswith("sum-exec-")


@pytest.mark.parametrize(
    ("rules", "flags", "settings"),
    [
        ([], ENABLED, fault("executor", "ExitCode")),
        ([], ENABLED, fault("executor", "ExitCode") | {"spark.kubernetes.executor.deleteOnTermination": "false"}),
        ([{"match": {"exitCodes": {"operator": "In", "values": [42]}}, "action": "FailGang"}], [], {}),
    ],
    ids=["annotation", "annotation-executors-kept", "FailGang"],
)
def test_an_application_is_ended_when_its_executors_abort(ns, controller, submit, rules, flags, settings):
    """By default the driver deletes an executor as soon as its container exits, before the pod's phase is Failed."""
    controller([*rules, *default_rules()], flags=flags)
    application = submit("abort-executor", settings=settings)
    given = ended_by_us(ns, application, "ExitCode")
    assert (given["pod"], given["exitCode"]) == ("sum-exec-1", 42)


@pytest.mark.parametrize("cause", ["InvalidImageName", "MissingVolumeClaim"])
def test_without_the_kind_enabled_two_executors_are_ended_and_the_third_is_reported(ns, controller, submit, cause):
    controller(default_rules())
    application = submit("sum", settings=fault("executor", cause))
    application.wait_for("a report", lambda: told(ns, "TriageReport", f"{cause}: pod sum-exec-3"))
    assert told(ns, "TriageEnded", f"{cause}: pod sum-exec-2")
    for name in (DRIVER, "sum-exec-3"):
        assert verdict(ns.get("Pod", name)) is None

"""Pods that can never start are diagnosed, and ended when a rule asks."""

import pytest

from testcluster import workloads as w
from testcluster.api import condition, waiting_reason
from tests.e2e.outcomes import DIAGNOSED, assert_left_alone, completes, diagnosed, ended, only_pod, verdict

FAIL_JOB = {"name": "config", "match": {"categories": ["ConfigIssue"]}, "action": "FailJob", "after": "3s"}
FAIL_POD = FAIL_JOB | {"action": "FailPod"}


def test_each_stuck_case_ends_its_job_with_the_cause_as_the_reason(ns, controller):
    cases = {
        "typo": (w.invalid_image(), "InvalidImageName"),
        "never-pull": (w.never_pull(), "ErrImageNeverPull"),
        "secret": (w.missing_secret(), "MissingSecret"),
        "config-map": (w.missing_config_map(), "MissingConfigMap"),
        "key": (w.missing_key(), "MissingKey"),
        "root": (w.run_as_non_root(), "InvalidContainerConfig"),
        "secret-volume": (w.missing_secret_volume(), "MissingSecret"),
        "config-map-volume": (w.missing_config_map_volume(), "MissingConfigMap"),
    }
    running = controller([FAIL_JOB])
    for name, (spec, _) in cases.items():
        ns.create(w.job(name, spec))
    ns.create(w.job("healthy", w.succeeds()))

    for name, (_, cause) in cases.items():
        assert ended(ns, name, cause)["category"] == "ConfigIssue"
    completes(ns, "healthy")
    labels = {"namespace": ns.name, "rule": "test/config", "action": "FailJob", "result": "ended"}
    assert running.metric("triage_actions_total", **labels) == len(cases)
    assert running.metric("triage_diagnoses_total", category="ConfigIssue") == len(cases)
    ns.wait_for("the gauge to fall", lambda: running.metric("triage_stuck_pods") == 0)


def test_the_reason_survives_in_the_message_the_verdict_and_one_event(ns, controller):
    controller([FAIL_JOB | {"hint": "Ask the data team."}])
    ns.create(w.job("train", w.missing_secret("db")))
    pod = diagnosed(ns, "train", "MissingSecret")

    given = ended(ns, "train", "MissingSecret")

    fix = f"Create Secret {ns.name}/db, or mark the reference optional."
    message = (
        f'ConfigIssue MissingSecret: pod {pod["metadata"]["name"]}, container main: secret "db" not found. '
        f"{fix} Ask the data team. (rule test/config)"
    )
    assert condition(ns.get("Job", "train"), "Failed")["message"] == message
    expected = {
        "pod": pod["metadata"]["name"],
        "uid": pod["metadata"]["uid"],
        "node": pod["spec"]["nodeName"],
        "container": "main",
        "exitCode": None,
        "evidence": 'secret "db" not found',
        "rule": "test/config",
        "fix": fix,
        "hint": "Ask the data team.",
    }
    assert expected.items() <= given.items()
    [event] = ns.wait_for("the Event", lambda: ns.events("train", reason="TriageEnded"))
    assert (event["type"], event["involvedObject"]["kind"], event["message"]) == ("Warning", "Job", message)


@pytest.mark.real_node
def test_creating_the_secret_afterwards_starts_nothing(ns, controller):
    controller([FAIL_JOB])
    ns.create(w.job("env", w.missing_secret()))
    ns.create(w.job("volume", w.missing_secret_volume()))
    ns.create(w.pod("bare", w.missing_secret()))
    # No rule touches this one, so it starts at the kubelet's next try, as the others would have.
    ns.create(w.pod("control", w.missing_secret(), annotations={"podtriage.io/skip": "true"}))
    ended(ns, "env", "MissingSecret")
    ended(ns, "volume", "MissingSecret")
    ns.wait_for_phase("bare", "Failed")

    ns.create(w.secret())

    ns.wait_for_phase("control", "Succeeded")
    ns.wait_for("the control's Started event", lambda: ns.events("control", reason="Started"))
    assert {event["involvedObject"]["name"] for event in ns.events(reason="Started")} == {"control"}
    assert ns.get("Pod", "bare")["status"]["phase"] == "Failed"


def test_a_bare_pod_ends_failed_and_is_kept(ns, controller):
    controller([FAIL_JOB])
    ns.create(w.pod("bare", w.missing_secret()))

    pod = ns.wait_for_phase("bare", "Failed")

    assert "deletionTimestamp" not in pod["metadata"]
    assert (verdict(pod)["cause"], verdict(pod)["action"]) == ("MissingSecret", "FailPod")
    assert condition(pod, "ConfigIssue")["reason"] == "MissingSecret"
    assert len(ns.events("bare", reason="TriageEnded")) == 1


def test_a_bare_pod_with_no_node_is_marked_failed(ns, controller):
    controller([{"match": {"causes": ["Unschedulable"]}, "action": "FailPod", "after": "2s"}])
    ns.create(w.pod("nowhere", w.healthy(), nodeSelector={"example.com/absent": "true"}))

    pod = ns.wait_for_phase("nowhere", "Failed")

    assert (pod["status"]["reason"], verdict(pod)["node"]) == ("Unschedulable", None)


def test_fail_pod_makes_a_native_pod_failure_rule_fire(ns, controller):
    controller([FAIL_POD])
    native = {"rules": [{"action": "FailJob", "onPodConditions": [{"type": "ConfigIssue"}]}]}
    ns.create(w.job("train", w.missing_secret(), podFailurePolicy=native, backoffLimit=10))

    failed = ns.wait_for_condition("Job", "train", "Failed")

    assert failed["reason"] == "PodFailurePolicy"
    assert "condition ConfigIssue" in failed["message"]
    assert verdict(ns.get("Job", "train"))["action"] == "FailPod"


def test_fail_pod_leaves_the_rest_to_the_backoff_limit(ns, controller):
    running = controller([{"match": {"causes": ["InvalidImageName"]}, "action": "FailPod"}])
    ns.create(w.job("train", w.invalid_image(), backoffLimit=1))

    assert ns.wait_for_condition("Job", "train", "Failed")["reason"] == "BackoffLimitExceeded"
    assert running.metric("triage_actions_total", result="ended") == 2


@pytest.mark.real_node
def test_fail_pod_is_reported_where_an_ignore_rule_would_make_it_loop(ns, controller):
    controller([FAIL_POD])
    on_condition = {"action": "FailJob", "onPodConditions": [{"type": "ConfigIssue"}]}
    ignore = {"action": "Ignore", "onExitCodes": {"operator": "In", "values": [137]}}
    ns.create(w.job("loops", w.missing_secret(), podFailurePolicy={"rules": [ignore, on_condition]}))
    ns.create(w.job("control", w.missing_secret(), podFailurePolicy={"rules": [on_condition, ignore]}))

    [event] = ns.wait_for("the report", lambda: ns.events("loops", reason="TriageReport"))

    assert "Ignore rule" in event["message"]
    ns.wait_for_condition("Job", "control", "Failed")
    assert_left_alone(ns, "Job", "loops")


def test_a_namespace_that_is_not_watched_is_not_touched(ns, new_namespace, controller):
    other = new_namespace()
    controller([FAIL_JOB])
    other.create(w.job("train", w.invalid_image()))
    other.wait_for("the fault", lambda: waiting_reason(only_pod(other, "train")) == "InvalidImageName")
    ns.create(w.job("train", w.invalid_image()))

    ended(ns, "train", "InvalidImageName")

    assert not condition(only_pod(other, "train"), DIAGNOSED, None)


def test_a_dry_run_changes_nothing(ns, controller):
    running = controller([FAIL_JOB], flags=["--dry-run"])
    ns.create(w.job("train", w.missing_secret()))
    ns.create(w.pod("bare", w.invalid_image()))

    ns.wait_for("both to be counted", lambda: running.metric("triage_actions_total", result="dry_run") == 2)

    for obj in ns.list("Job") + ns.pods():
        assert "pod-triage" not in {entry["manager"] for entry in obj["metadata"]["managedFields"]}
        assert "deletionTimestamp" not in obj["metadata"]
    assert not [event for event in ns.events() if event.get("reportingComponent") == "pod-triage"]
    assert {line["cause"] for line in running.logs(event="dry run")} == {"MissingSecret", "InvalidImageName"}


@pytest.mark.real_node
def test_the_condition_is_set_and_then_cleared_on_recovery(ns, controller):
    running = controller(None)
    spec = w.missing_secret()
    spec["containers"][0]["command"] = ["sh", "-c", w.UNTIL_STOPPED]
    ns.create(w.pod("server", spec))
    stuck = ns.wait_for_condition("Pod", "server", DIAGNOSED)
    assert stuck["reason"] == "MissingSecret"
    assert f"Create Secret {ns.name}/credentials" in stuck["message"]

    ns.create(w.secret())

    assert ns.wait_for_condition("Pod", "server", DIAGNOSED, "False")["reason"] == "Recovered"
    assert running.metric("triage_stuck_pods") == 0


@pytest.mark.real_node
def test_a_pod_with_one_running_container_keeps_its_logs(ns, controller):
    controller([FAIL_JOB])
    talker = w.container(f"echo loading; {w.UNTIL_STOPPED}", name="talker")
    ns.create(w.job("train", w.pod_spec(talker, w.container(image="localhost/Typo"))))

    given = ended(ns, "train", "InvalidImageName")

    assert ns.logs(given["pod"], "talker") == "loading\n"


@pytest.mark.real_node
@pytest.mark.parametrize("restart_policy", ["Never", "OnFailure"])
def test_a_command_that_does_not_exist_ends_the_job_when_it_fails_again(ns, controller, restart_policy):
    controller([FAIL_JOB])
    spec = w.pod_spec({"name": "main", "image": w.BUSYBOX, "command": ["/absent"]})
    ns.create(w.job("train", spec, restart_policy=restart_policy, backoffLimit=10))

    ended(ns, "train", "BadCommand")

    def failures():
        return sum(event["count"] for event in ns.events(reason="Failed") if "/absent" in event["message"])

    ns.wait_for("the Events of two failed tries", lambda: failures() >= 2)


def test_a_missing_claim_ends_the_job_and_an_unbound_one_only_waits(ns, controller):
    controller([FAIL_JOB])
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    ns.create({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "unbound"}, "spec": claim})
    for name in ("unbound", "absent"):
        ns.create(w.job(name, w.healthy() | {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": name}}]}))

    ended(ns, "absent", "MissingVolumeClaim")

    assert_left_alone(ns, "Job", "unbound")

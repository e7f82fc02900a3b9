"""The steps of each ending, in order, and what is never ended."""

import json
from datetime import timedelta

import pytest

from testcluster import workloads as w
from testcluster.api import condition
from tests.e2e.faults.checks import assert_one_event, doom, ended_once, writing_verdict
from tests.e2e.outcomes import VERDICT, assert_left_alone, completes, diagnosed, ended, only_pod, verdict
from tests.unit.controller.scenario import (
    TYPO,
    announced,
    assert_never_touched,
    endings,
    name_of,
    on,
    on_exit,
    steps,
    time_of,
)
from tests.unit.simulation import builders as b

WITH_LOGS = b.with_helper(w.exits(42))
SEAL = "podtriage.io/Verdict"


def rules(action, **fields):
    return on(TYPO, action, **fields), on_exit(42, action, **fields), on("Unschedulable", action, after="1s")


@pytest.mark.parametrize(
    ("action", "build", "spec", "expected"),
    [
        ("FailJob", w.job, w.invalid_image(), ["verdict jobs", "FailureTarget jobs"]),
        ("FailJob", w.job, WITH_LOGS, ["verdict pods", "verdict jobs", "deadline pods", "FailureTarget jobs"]),
        ("FailJob", w.job, w.exits(42), ["verdict jobs", "FailureTarget jobs"]),
        ("FailJobSet", w.job, w.invalid_image(), ["verdict jobs", "FailureTarget jobs"]),
        ("FailGang", w.job, w.invalid_image(), ["verdict jobs", "FailureTarget jobs"]),
        ("FailPod", w.job, w.invalid_image(), ["verdict pods", "delete pods"]),
        ("FailPod", w.job, WITH_LOGS, ["verdict pods", "deadline pods"]),
        ("FailPod", w.job, w.exits(42), []),
        ("FailPod", w.pod, w.invalid_image(), ["verdict pods", "deadline pods"]),
        ("FailJob", w.pod, WITH_LOGS, ["verdict pods", "deadline pods"]),
        ("FailJob", w.pod, b.unschedulable(), ["verdict pods", "phase pods"]),
        ("FailJob", w.pod, w.exits(42), []),
    ],
    ids=lambda value: getattr(value, "__name__", None),
)
def test_each_ending_takes_its_steps_in_order_and_is_told_and_counted_once(
    sim, ns, network, action, build, spec, expected
):
    running = sim.start(*rules(action))
    ns.create(build("doomed", spec))
    ns.create(build("spared", b.with_helper(w.exits(7))))

    sim.run(10)  # a Job replaces its pod only after this

    assert [f"{step} {resource}" for step, resource, _ in steps(network)] == expected
    assert [name for _, name in announced(ns)] == ["doomed"] * bool(expected)
    assert running.metric("triage_actions_total", action=action, result="ended") == bool(expected)
    assert running.metric("triage_workloads_ended_total") == bool(expected)
    assert running.metric("triage_action_delay_seconds_count") == bool(expected)
    assert_never_touched(network, "spared")


def test_the_reason_survives_in_the_jobs_condition_its_verdict_and_one_event(sim, ns):
    sim.start(on_exit(42, name="fatal", hint="See the runbook."))
    ns.create(w.job("train", WITH_LOGS))

    given = ended(ns, "train", "ExitCode")

    pod = only_pod(ns, "train")
    where = {"pod": name_of(pod), "uid": pod["metadata"]["uid"], "node": "node", "container": "main", "exitCode": 42}
    why = {"category": "ContainerFailure", "rule": "test/fatal", "hint": "See the runbook.", "action": "FailJob"}
    assert (where | why).items() <= given.items()
    assert (verdict(pod), pod["status"]["phase"]) == (given, "Failed")
    message = condition(ns.get("Job", "train"), "Failed")["message"]
    assert message.startswith(f"ContainerFailure ExitCode: pod {name_of(pod)}, container main: ")
    assert message.endswith("See the runbook. (rule test/fatal)")
    event = assert_one_event(ns, "train")
    assert (event["type"], event["message"]) == ("Warning", message)


@pytest.mark.parametrize(("spec", "native"), [(w.invalid_image(), "ConfigIssue"), (WITH_LOGS, "FatalExit")])
def test_the_native_condition_comes_only_with_the_ending_and_before_the_pod_stops(sim, ns, spec, native):
    sim.start(*rules("FailPod", after="20s"))
    ns.create(w.job("train", spec, backoffLimit=0))
    pod = name_of(only_pod(ns, "train"))

    assert ns.wait_for_condition("Job", "train", "Failed")["reason"] == "BackoffLimitExceeded"

    first = next(version for version in ns.versions("Pod", pod) if condition(version, native, None))
    assert verdict(first) == verdict(ns.get("Job", "train"))
    assert verdict(first)["action"] == "FailPod"
    assert "deletionTimestamp" not in first["metadata"]
    assert "activeDeadlineSeconds" not in first["spec"]


def test_fail_pod_leaves_the_job_to_retry_and_counts_each_pod(sim, ns):
    running = sim.start(on(TYPO, "FailPod"))
    ns.create(w.job("train", w.invalid_image(), backoffLimit=2))

    assert ns.wait_for_condition("Job", "train", "Failed")["reason"] == "BackoffLimitExceeded"
    assert endings(running) == len(announced(ns)) == 3


def test_a_job_with_many_pods_at_fault_is_ended_once(sim, ns, network):
    running = sim.start(*rules("FailJob"))
    ns.create(w.job("never-started", w.invalid_image(), parallelism=20))
    ns.create(w.job("started", WITH_LOGS, parallelism=20))

    ended_once(ns, "never-started", network)
    ended_once(ns, "started", network, cause="ExitCode")
    assert endings(running) == 2


@pytest.mark.parametrize(("grace", "limit"), [(20, 50), (3600, 330)])
def test_the_wait_for_the_pod_to_stop_lasts_its_grace_period_up_to_five_minutes_and_30_s(sim, ns, grace, limit):
    sim.start(on_exit(42))
    sim.kubelet.deadlines.off()
    ns.create(w.job("train", WITH_LOGS | {"terminationGracePeriodSeconds": grace}))
    began = time_of(ns.wait_for("the verdict", lambda: verdict(ns.get("Job", "train"))))

    sim.run_until(began + timedelta(seconds=limit - 1))
    assert not condition(ns.get("Job", "train"), "FailureTarget")
    sim.run(2)
    assert condition(ns.get("Job", "train"), "FailureTarget")


def test_a_job_is_failed_as_soon_as_its_pod_has_stopped_and_the_pod_stays(sim, ns):
    sim.start(on_exit(42))
    ns.create(w.job("train", b.with_helper(w.exits(42), stops_in=20)))
    pod = name_of(only_pod(ns, "train"))

    ended(ns, "train", "ExitCode", timeout=32)

    assert ns.pods("train") == [ns.wait_for_phase(pod, "Failed", timeout=0)]


def test_a_work_queue_job_with_a_success_is_failed_without_stopping_the_pod_first(sim, ns, network):
    sim.start(on_exit(42, after="10s"))
    ns.create(w.job("queue", WITH_LOGS, parallelism=2))
    sim.run(5)
    ns.patch("Pod", name_of(ns.pods("queue")[0]), {"status": {"phase": "Succeeded"}}, status=True)

    ended(ns, "queue", "ExitCode")

    assert [resource for _, resource, _ in steps(network)] == ["jobs", "jobs"]
    assert ns.get("Job", "queue")["status"]["succeeded"] == 1


def test_fail_pod_is_reported_where_an_ignore_rule_would_make_it_loop(sim, ns):
    sim.start(on(TYPO, "FailPod"))
    on_condition = {"action": "FailJob", "onPodConditions": [{"type": "ConfigIssue"}]}
    ignore = {"action": "Ignore", "onExitCodes": {"operator": "In", "values": [137]}}
    ns.create(w.job("loops", w.invalid_image(), podFailurePolicy={"rules": [ignore, on_condition]}))
    ns.create(w.job("control", w.invalid_image(), podFailurePolicy={"rules": [on_condition, ignore]}))

    assert "Ignore rule" in assert_one_event(ns, "loops", "TriageReport")["message"]
    assert_one_event(ns, "control")
    assert_left_alone(ns, "Job", "loops")


def test_fail_pod_is_reported_for_a_job_that_has_no_pod(sim, ns):
    sim.start(on("PodRejected", "FailPod", after="1s"))
    ns.create(w.job("train", b.missing_account()))

    assert "no pod" in assert_one_event(ns, "train", "TriageReport")["message"]
    assert_left_alone(ns, "Job", "train")


def test_the_event_goes_to_the_top_owner(sim, ns):
    sim.start(on(TYPO))
    run = b.cron_run(ns, ns.create(w.cron_job("nightly", w.invalid_image())))
    for owner in (("argoproj.io/v1alpha1", "Workflow"), ("batch.volcano.sh/v1alpha1", "Job")):
        ns.create(b.owned_by(b.unknown_owner(*owner), w.pod(owner[1].lower(), w.invalid_image())))

    ended(ns, run, TYPO)

    assert announced(ns) == [("CronJob", "nightly"), ("Job", "pipeline"), ("Workflow", "pipeline")]
    assert [verdict(ns.wait_for_phase(pod, "Failed"))["action"] for pod in ("workflow", "job")] == ["FailPod"] * 2


@pytest.mark.parametrize(
    ("namespace", "settings"), [("kube-system", {}), ("pod-triage", {}), ("mine", {"protected_namespaces": ("mine",)})]
)
def test_a_protected_namespace_is_diagnosed_and_never_ended(sim, ns, namespace, settings):
    running, protected = sim.start(on(TYPO), **settings), sim.namespace(namespace)
    diagnosed(protected, doom(protected), TYPO)

    ended_once(ns, doom(ns))

    assert running.metric("triage_actions_total", namespace=namespace, result="protected") == 1
    assert_left_alone(protected, "Job", "doomed")


@pytest.mark.parametrize(
    "obj",
    [
        w.pod("spared", w.invalid_image(), annotations={"kubernetes.io/config.mirror": "0"}),
        w.pod("spared", w.invalid_image(), annotations={"internal.yunikorn.apache.org/placeholder": "true"}),
        w.job("spared", w.invalid_image(), managedBy="kueue.x-k8s.io/multikueue"),
    ],
    ids=["mirror pod", "placeholder", "another controller's Job"],
)
def test_what_belongs_to_another_part_of_the_cluster_is_never_ended(sim, ns, network, obj):
    sim.start(on(TYPO))
    ns.create(obj)

    ended_once(ns, doom(ns))

    assert_never_touched(network, "spared")


@pytest.mark.parametrize("kind", ["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"])
def test_a_pod_that_would_only_come_back_is_ended_only_by_a_rule_that_names_its_owners_kind(sim, ns, kind):
    running = sim.start(on(TYPO, labels={"named": "yes"}, match={"ownerKinds": [kind]}), on(TYPO))
    unnamed = b.replica(ns, kind, "unnamed", w.invalid_image())
    named = b.replica(ns, kind, "named", w.invalid_image(), labels={"named": "yes"})

    ns.wait_for_phase(named, "Failed")

    assert announced(ns) == [(kind, "named")]
    assert running.metric("triage_actions_total", result="protected") == 1
    assert_left_alone(ns, "Pod", unnamed)


@pytest.mark.parametrize(
    "step",
    [
        pytest.param(lambda request: writing_verdict(request) and request.resource == "jobs", id="verdict"),
        pytest.param(lambda request: b"activeDeadlineSeconds" in request.body, id="deadline"),
        pytest.param(lambda request: b"FailureTarget" in request.body, id="failure"),
    ],
)
def test_a_job_suspended_just_before_a_step_is_not_failed_and_is_judged_afresh_once_resumed(sim, ns, network, step):
    running = sim.start(on_exit(42))
    network.before(step, lambda: ns.patch("Job", "train", {"spec": {"suspend": True}}))
    ns.create(w.job("train", WITH_LOGS))
    ns.wait_for_condition("Job", "train", "Suspended")
    sim.run(120)
    running.restart()
    sim.run(10)
    assert not condition(ns.get("Job", "train"), "FailureTarget")
    resumed = sim.now

    ns.patch("Job", "train", {"spec": {"suspend": False}})

    assert time_of(ended(ns, "train", "ExitCode")) > resumed


def test_a_verdict_that_a_user_copied_ends_nothing_and_shields_nothing(sim, ns, network):
    running = sim.start(on(TYPO))
    copied = {VERDICT: json.dumps(ended(ns, doom(ns, "first"), TYPO), separators=(",", ":"))}
    for name, spec in (("copy", w.succeeds()), ("copy-stuck", w.missing_secret()), ("broken", w.invalid_image())):
        ns.create(b.with_metadata(w.job(name, spec, annotations=copied), annotations=copied))
    ns.create(w.pod("copy-pod", w.missing_secret(), annotations=copied))

    assert ended(ns, "broken", TYPO)["pod"].startswith("broken-")
    running.restart()
    sim.run(30)

    ns.wait_for_condition("Job", "copy", "Complete")
    assert_never_touched(network, "copy")
    assert verdict(ns.get("Job", "first"))["pod"].startswith("first-")


@pytest.mark.parametrize(("action", "finished"), [("FailPod", True), ("FailJob", False)], ids=["untouched", "edited"])
def test_a_verdict_that_is_edited_while_no_controller_runs_is_not_carried_out(sim, ns, network, action, finished):
    running = sim.start(on(TYPO, "FailPod"))
    network.after(writing_verdict, running.kill)
    ns.create(w.job("train", w.invalid_image()))
    pod = ns.wait_for("the verdict", lambda: next((pod for pod in ns.pods() if condition(pod, SEAL)), None))
    ns.annotate("Pod", name_of(pod), {VERDICT: pod["metadata"]["annotations"][VERDICT].replace("FailPod", action)})

    sim.start()
    sim.run(10)

    assert (ns.find("Pod", name_of(pod)) is None) == finished
    assert not condition(ns.get("Job", "train"), "FailureTarget")


def test_a_job_that_someone_else_has_decided_is_left_as_it_is(sim, ns, network):
    sim.start(on(TYPO, after="10s"))
    sim.kubelet.deletions.off()
    diagnosed(ns, doom(ns, "decided"), TYPO)
    target = {"type": "FailureTarget", "status": "True", "reason": "DeadlineExceeded", "message": "Too long."}
    ns.patch("Job", "decided", {"status": {"conditions": [target]}}, how="strategic", status=True)
    ns.create(w.job("healthy", w.succeeds()))
    doom(ns)

    assert_one_event(ns, "doomed")

    completes(ns, "healthy")
    assert_never_touched(network, "decided")


def test_a_job_is_not_failed_until_it_has_a_start_time(sim, ns, network):
    sim.start(on(TYPO))
    with sim.job_controller.syncing.off():
        job = ns.create(w.job("train", w.invalid_image()))
        ns.create(b.owned_by(job, w.pod("adopted", w.invalid_image())))
        sim.run(60)
        assert steps(network) == []

    assert ended(ns, "train", TYPO)["jobStarted"]

"""Exit codes that a rule calls fatal end the Job and keep the logs. The others are retried."""

import pytest

from testcluster import workloads as w
from testcluster.api import condition, container_status
from tests.e2e.outcomes import assert_left_alone, ended, only_pod, verdict

FATAL = {"match": {"exitCodes": {"operator": "In", "values": [42, "64-78"]}}, "action": "FailJob"}


def logs_of_any_run(ns, pod, container):
    """The run that exited may be the last or the one before, as the kubelet restarts a container at once."""
    current = ns.logs(pod, container)
    return current if "exiting" in current else ns.logs(pod, container, previous=True)


@pytest.mark.parametrize("restart_policy", ["Never", pytest.param("OnFailure", marks=pytest.mark.real_node)])
def test_exit_42_ends_the_job_with_its_logs_readable_and_exit_7_is_retried(ns, controller, restart_policy):
    controller([FATAL])
    for name, spec in {"fatal": w.exits(42), "init": w.init_exits(70), "retried": w.exits(7)}.items():
        ns.create(w.job(name, spec, restart_policy=restart_policy, backoffLimit=20))

    for name, container, code in (("fatal", "main", 42), ("init", "init", 70)):
        given = ended(ns, name, "ExitCode")
        assert (given["container"], given["exitCode"]) == (container, code)
        assert logs_of_any_run(ns, given["pod"], container) == f"exiting with {code}\n"

    def tries():
        return sum(1 + container_status(pod).get("restartCount", 0) for pod in ns.pods("retried"))

    ns.wait_for("exit 7 to be retried twice", lambda: tries() >= 3)
    assert_left_alone(ns, "Job", "retried")


@pytest.mark.real_node
def test_a_main_container_that_exits_42_beside_a_running_helper_ends_its_job(ns, controller):
    controller([FATAL])
    main = w.container("echo bad input | tee /dev/termination-log; exit 42")
    ns.create(w.job("train", w.pod_spec(main, w.container(name="helper"))))

    given = ended(ns, "train", "ExitCode")

    assert given["evidence"] == "exit code 42: bad input"
    pod = ns.get("Pod", given["pod"])
    assert (pod["status"]["phase"], condition(pod, "FatalExit")["reason"]) == ("Failed", "ExitCode")
    assert ns.logs(pod, "main") == "bad input\n"


@pytest.mark.real_node
def test_the_verdict_tells_the_truth_when_the_job_controller_gets_there_first(ns, controller):
    controller([FATAL])
    ns.create(w.job("train", w.pod_spec(w.container("exit 42"), w.container(name="helper")), backoffLimit=0))

    failed = ns.wait_for_condition("Job", "train", "Failed")

    assert failed["reason"] in ("ExitCode", "BackoffLimitExceeded")
    assert verdict(ns.get("Job", "train"))["exitCode"] == 42


@pytest.mark.real_node
def test_a_long_run_that_exits_42_is_ended_although_the_kubelet_restarts_it_at_once(ns, controller):
    controller([FATAL])
    once = w.container(f"if [ -e /v/ran ]; then {w.UNTIL_STOPPED}; fi; touch /v/ran; sleep 3; exit 42")
    spec = w.pod_spec(
        once | {"volumeMounts": [{"name": "v", "mountPath": "/v"}]}, volumes=[{"name": "v", "emptyDir": {}}]
    )
    ns.create(w.job("train", spec, restart_policy="OnFailure"))

    assert ended(ns, "train", "ExitCode")["exitCode"] == 42


def test_the_abort_annotations_need_no_policy(ns, controller):
    controller(None)
    annotated = {
        "any": {"podtriage.io/abort-on-exit-codes": "42, 64-78"},
        "named": {"abort-on-exit-codes.podtriage.io/main": "42"},
        "other": {"abort-on-exit-codes.podtriage.io/helper": "42"},
        "mistaken": {"podtriage.io/abort-on-exit-codes": "forty-two"},
    }
    for name, annotations in annotated.items():
        ns.create(w.job(name, w.exits(42), annotations=annotations))

    for name in ("any", "named"):
        assert ended(ns, name, "ExitCode")["rule"] == "annotation/abort-on-exit-codes"
    for name in ("other", "mistaken"):
        ns.wait_for(f"Job {name} to be retried", lambda name=name: len(ns.pods(name)) > 1)
        assert_left_alone(ns, "Job", name)
    [complaint] = ns.events("mistaken", reason="TriageInvalidAnnotation")
    assert "forty-two" in complaint["message"]


@pytest.mark.real_node
def test_min_failures_lets_the_first_ones_be_retried(ns, controller):
    controller([{"match": {"causes": ["ExitCode"], "minFailures": 2}, "action": "FailJob"}])
    ns.create(w.job("train", w.exits(3), backoffLimit=20))

    ended(ns, "train", "ExitCode")

    assert ns.get("Job", "train")["status"]["failed"] == 2


@pytest.mark.real_node
def test_running_out_of_memory_is_told_from_an_exit(ns, controller):
    controller([{"match": {"causes": ["OOMKilled"]}, "action": "FailJob"}])
    hungry = w.container("sleep 1; exec tail /dev/zero", resources={"limits": {"memory": "24Mi"}})
    ns.create(w.job("train", w.pod_spec(hungry), backoffLimit=20))

    assert ended(ns, "train", "OOMKilled")["exitCode"] == 137


@pytest.mark.real_node
def test_a_programs_last_words_reach_nobody_as_control_characters(ns, controller):
    controller([{"match": {"message": "(?i)disk full"}, "action": "FailJob"}])
    script = r"printf '\033[31mDisk full\033[0m\n\007{0} %%s' > /dev/termination-log; exit 1"
    ns.create(w.job("train", w.pod_spec(w.container(script))))

    assert ended(ns, "train", "ExitCode")["evidence"] == "exit code 1: Disk full {0} %s"
    assert verdict(only_pod(ns, "train")) is None  # it had finished, and finished pods are never edited

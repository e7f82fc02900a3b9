"""What a real kubelet and Job controller give as proof, also once the kubelet's events are throttled."""

from datetime import UTC, datetime, timedelta

import pytest

from testcluster import workloads as w
from testcluster.api import condition
from testcluster.controller import policy
from tests.e2e.faults.checks import assert_one_event, write_policy
from tests.e2e.outcomes import DIAGNOSED, assert_left_alone, completes, diagnosed, ended, verdict

pytestmark = pytest.mark.real_node


def after(time, category="ConfigIssue"):
    return [{"match": {"categories": [category]}, "action": "FailJob", "after": time}]


def failed_pods(ns, job):
    return [pod for pod in ns.pods(job) if pod["status"]["phase"] == "Failed"]


@pytest.mark.timeout(900)
@pytest.mark.slow
def test_faults_are_proven_while_their_events_are_throttled(cluster, ns, controller, registry):
    running = controller(after("220s"))  # by then each of these pods has had its 25 warnings
    not_found, throttled = w.succeeds(registry.fail("absent", 404)), w.with_missing_pull_secret
    cases = {
        "denied": (throttled(w.succeeds(registry.fail("private", 401))), {"ImagePullDenied"}),
        "never": (throttled(w.never_pull()), {"ErrImageNeverPull"}),
        "secret": (throttled(w.missing_secret()), {"MissingSecret"}),
        "two-images": (w.beside(not_found, w.succeeds(registry.fail("other", 404))), {"ImageNotFound"}),
        "image-and-secret": (w.beside(not_found, w.missing_secret()), {"ImageNotFound", "MissingSecret"}),
    }
    for name, (spec, _) in cases.items():
        ns.create(w.job(name, spec))
    # Of this one we hear only that a pull begins, which is no proof.
    ns.create(w.job("unproven", throttled(w.always_pulling(w.missing_secret(), registry.serve("public")))))
    unproven = ["unproven"]
    if cluster.version.startswith("1.29"):  # there the warning about the pull Secret takes the turn of every event
        unproven.append("secret")
        del cases["secret"]

    for name, (_, causes) in cases.items():
        assert ns.wait_for_condition("Job", name, "Failed", timeout=720)["reason"] in causes

    for name in unproven:
        assert "proven" in assert_one_event(ns, name, "TriageHeld")["message"]
        assert_left_alone(ns, "Job", name)
    ns.wait_for("the gauge", lambda: running.metric("triage_held_endings", reason="unproven") == len(unproven))


@pytest.mark.parametrize("paused", [False, True])
def test_a_slow_pull_after_the_secret_has_come_is_no_failure(ns, controller, registry, paused):
    running = controller(after("5s" if paused else "45s"))
    write_policy(running, policy([], ns.name, name="pause", paused=paused))
    ns.wait_for("the policy", lambda: running.logs(event="policies reloaded"))
    ns.create(w.job("slow", w.always_pulling(w.missing_secret(), registry.serve("slow"))))
    since = datetime.fromisoformat(condition(diagnosed(ns, "slow", "MissingSecret"), DIAGNOSED)["lastTransitionTime"])
    if paused:
        assert_one_event(ns, "slow", "TriageHeld")

    registry.replace("slow")
    ns.create(w.secret())
    ns.wait_for("the pull to begin", lambda: registry.holding("slow"))
    write_policy(running, policy([], ns.name, name="pause", paused=False))

    ns.create(w.job("control", w.missing_secret("never")))
    ended(ns, "control", "MissingSecret")
    ns.wait_for("the pull to have been slow", lambda: datetime.now(UTC) > since + timedelta(seconds=70))
    assert "CreateContainerConfigError" in str(ns.pods("slow")[0]["status"])
    assert_left_alone(ns, "Job", "slow")
    registry.release("slow")
    completes(ns, "slow")


def test_a_job_whose_replacement_runs_well_survives_and_one_that_keeps_failing_does_not(ns, controller):
    running = controller(after("20s", "ContainerFailure"))
    ns.create(w.job("recovers", w.fails_once(ns.name)))
    ns.wait_for("its first pod to fail", lambda: failed_pods(ns, "recovers"))
    ns.create(w.job("fails", w.pod_spec(w.container("sleep 3; exit 1"))))

    ended(ns, "fails", "ExitCode")

    assert [pod["status"]["phase"] for pod in ns.pods("recovers")] == ["Failed", "Running"]
    assert_left_alone(ns, "Job", "recovers")
    assert running.metric("triage_held_endings") == 0


def test_a_bad_command_is_ended_although_the_controller_restarts_between_its_tries(ns, controller):
    running = controller(after("25s"))
    ns.create(w.job("train", w.bad_command(), backoffLimit=3))  # it fails after about 0, 10, 30 and 70 s
    ns.wait_for("two pods to fail", lambda: len(failed_pods(ns, "train")) == 2)

    running.kill()
    running.start()

    ended(ns, "train", "BadCommand")


def test_a_bad_command_in_a_container_that_is_never_restarted(cluster, ns, controller):
    if not cluster.version.startswith("1.34"):
        pytest.skip("a container has a restartPolicy of its own from 1.34")
    controller(after("5s"))
    spec = w.beside(w.bad_command(), w.healthy())
    spec["containers"][0]["restartPolicy"] = "Never"
    ns.create(w.job("train", spec, restart_policy="OnFailure"))

    ns.wait_for_condition("Job", "train", "Failed")

    assert verdict(ns.get("Job", "train"))["cause"] == "BadCommand"

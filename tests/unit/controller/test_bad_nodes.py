"""A node that says no more after a failed sandbox, and one that does not stop its pods."""

import pytest

from testcluster import workloads as w
from testcluster.api import condition
from testcluster.controller import policy
from tests.e2e.faults.checks import assert_one_event, writing_verdict
from tests.e2e.outcomes import assert_left_alone, ended, only_pod
from tests.unit.controller.scenario import TYPO, name_of, on, on_exit, time_of
from tests.unit.simulation import builders as b
from tests.unit.simulation.reactions import new_condition
from tests.unit.simulation.scheduler import NODE

NO_PLUGIN = 'plugin type="bridge" failed: failed to find plugin "bridge" in path [/opt/cni/bin]'
SANDBOX = on("SandboxFailed", after="10s")


def set_ready(ns, status):
    ns.patch("Node", NODE, {"status": {"conditions": [new_condition("Ready", status)]}}, status=True)


@pytest.fixture(autouse=True)
def _ready_node(ns):
    set_ready(ns, "True")


def fail_sandbox(sim, ns, job="train"):
    """The kubelet reports one failure, and then nothing."""
    sim.kubelet.starting.off()
    ns.create(w.job(job, w.healthy()))
    pod = only_pod(ns, job)
    sim.run(1)
    creating = {"name": "main", "state": {"waiting": {"reason": "ContainerCreating"}}}
    status = {"containerStatuses": [creating], "conditions": [new_condition("PodReadyToStartContainers", "False")]}
    ns.patch("Pod", name_of(pod), {"status": status}, how="strategic", status=True)
    ns.record_event(
        pod, "FailedCreatePodSandBox", f"Failed to create pod sandbox: failed to setup network: {NO_PLUGIN}"
    )
    return pod


def fail_to_kill(ns, pod):
    ns.record_event(pod, "FailedKillPod", f'error killing pod: failed to "KillPodSandbox": {NO_PLUGIN}')


@pytest.mark.parametrize("restarts", [False, True])
def test_five_silent_minutes_on_a_ready_node_are_proof(sim, ns, restarts):
    running = sim.start(SANDBOX)
    fail_sandbox(sim, ns)
    began = sim.now
    assert "proven" in assert_one_event(ns, "train", "TriageHeld")["message"]
    assert running.metric("triage_held_endings", reason="unproven") == 1
    if restarts:
        running.restart()

    assert 299 <= (time_of(ended(ns, "train", "SandboxFailed", 400)) - began).total_seconds() < 305
    assert running.metric("triage_held_endings") == 0


@pytest.mark.parametrize("doubt", ["a pull has begun", "the node is not Ready", "the node may not be read"])
def test_other_silence_is_no_proof(sim, ns, network, doubt):
    sim.start(SANDBOX)
    pod = fail_sandbox(sim, ns)
    sim.run(60)
    if doubt == "a pull has begun":
        ns.record_event(pod, "Pulling", "Pulling image", container="main", type_="Normal")
    elif doubt == "the node is not Ready":
        set_ready(ns, "Unknown")
    else:
        network.forbid("nodes")

    sim.run(1800)

    assert_left_alone(ns, "Job", "train")


def test_a_node_that_comes_back_gets_its_five_minutes(sim, ns):
    running = sim.start(SANDBOX)
    fail_sandbox(sim, ns)
    set_ready(ns, "Unknown")
    sim.run(600)
    assert running.metric("triage_held_endings", reason="unproven") == 1

    set_ready(ns, "True")
    back = sim.now

    assert (time_of(ended(ns, "train", "SandboxFailed", 400)) - back).total_seconds() >= 299


@pytest.mark.parametrize("restarts", [False, True])
def test_a_pod_that_never_started_is_removed_once_its_kubelet_has_failed_to(sim, ns, restarts):
    running = sim.start(SANDBOX)
    sim.kubelet.deletions.off()
    pod = fail_sandbox(sim, ns)
    ns.wait_for_condition("Job", "train", "FailureTarget")
    if restarts:
        running.restart()
    sim.run(30)
    assert ns.pods("train")

    fail_to_kill(ns, pod)

    ended(ns, "train", "SandboxFailed", 70)
    assert running.metric("triage_unfinished_endings") == 0


@pytest.mark.parametrize(("ready", "why"), [("Unknown", "which is not Ready"), ("True", "has not stopped it")])
def test_a_pod_that_may_be_running_is_never_forced_and_its_owner_is_told(sim, ns, ready, why):
    running = sim.start(on_exit(42))
    sim.kubelet.deletions.off()
    sim.kubelet.deadlines.off()
    set_ready(ns, ready)
    ns.create(w.job("train", b.with_helper(w.exits(42))))
    ns.wait_for_condition("Job", "train", "FailureTarget")
    fail_to_kill(ns, only_pod(ns, "train"))

    assert why in assert_one_event(ns, "train", "TriageUnfinished")["message"]
    running.restart()
    sim.run(600)

    assert_one_event(ns, "train", "TriageUnfinished")
    assert running.metric("triage_unfinished_endings", namespace=ns.name) == 1
    assert only_pod(ns, "train")["metadata"]["deletionGracePeriodSeconds"] > 0
    assert not condition(ns.get("Job", "train"), "Failed")
    sim.kubelet.deletions.on()
    ended(ns, "train", "ExitCode")
    sim.wait_for("the gauge to fall", lambda: running.metric("triage_unfinished_endings") == 0, 5)


def test_a_pod_that_never_started_on_a_lost_node_is_not_forced_since_it_may_have_started_unseen(sim, ns):
    sim.start(on(TYPO))
    sim.kubelet.deletions.off()
    set_ready(ns, "Unknown")
    ns.create(w.job("train", w.invalid_image()))

    assert "not Ready" in assert_one_event(ns, "train", "TriageUnfinished")["message"]
    assert ns.pods("train")


def test_a_pod_with_a_long_grace_period_is_not_overdue(sim, ns):
    sim.start(on_exit(42))
    ns.create(w.job("train", b.with_helper(w.exits(42), stops_in=900)))

    ended(ns, "train", "ExitCode", 2000)

    assert not ns.events(reason="TriageUnfinished")


def test_silence_after_so_many_events_that_it_may_be_throttling_is_no_proof(sim, ns):
    sim.start(on("SandboxFailed", after="10m"))
    pod = fail_sandbox(sim, ns)
    for number in range(24):
        sim.run(13)
        ns.record_event(pod, "FailedCreatePodSandBox", f"Failed to create pod sandbox {number}: {NO_PLUGIN}")

    sim.run(1800)

    assert_left_alone(ns, "Job", "train")


def announce_tries(sim, ns, pod, gaps):
    """A kubelet that cannot remove the failed sandbox says this at each try, until its events are throttled."""
    for gap in gaps:
        sim.run(gap)
        ns.record_event(pod, "SandboxChanged", "Pod sandbox changed, it will be killed and re-created.", type_="Normal")


THROTTLED = [13] * 25 + [300] * 2


@pytest.mark.parametrize(("after", "gaps"), [("10s", [13] * 23), ("15m", THROTTLED)], ids=["each try", "throttled"])
def test_a_try_that_is_announced_after_five_minutes_and_starts_nothing_is_proof(sim, ns, after, gaps):
    sim.start(on("SandboxFailed", after=after))
    announce_tries(sim, ns, fail_sandbox(sim, ns), gaps)
    announced = sim.now

    assert 7 <= (time_of(ended(ns, "train", "SandboxFailed", 15)) - announced).total_seconds() < 10


@pytest.mark.parametrize(
    "gaps", [THROTTLED[:3], THROTTLED[:-1], [*THROTTLED[:-1], 270]], ids=["early", "throttled", "just before it is due"]
)
def test_tries_that_stop_may_have_given_way_to_a_pull_whose_event_was_throttled(sim, ns, gaps):
    sim.start(on("SandboxFailed", after="15m"))
    announce_tries(sim, ns, fail_sandbox(sim, ns), gaps)

    sim.run(7200)

    assert_left_alone(ns, "Job", "train")


def test_an_announced_try_that_succeeds_is_no_proof(sim, ns):
    sim.start(on("SandboxFailed", after="15m"))
    pod = fail_sandbox(sim, ns)
    announce_tries(sim, ns, pod, THROTTLED)
    sim.run(3)

    status = {"conditions": [new_condition("PodReadyToStartContainers", "True")]}
    ns.patch("Pod", name_of(pod), {"status": status}, how="strategic", status=True)
    sim.run(600)

    assert_left_alone(ns, "Job", "train")


def test_silence_is_still_proof_for_an_ending_that_was_held_up(sim, ns, network):
    running = sim.start(on("SandboxFailed", "FailPod", after="10s"))
    network.after(writing_verdict, running.kill)
    pod = fail_sandbox(sim, ns)
    sim.wait_for("the verdict", lambda: not running.running)
    sim.run(90)

    running.start()

    sim.wait_for("the pod to go", lambda: not ns.find("Pod", name_of(pod)), 10)


@pytest.mark.parametrize("is_mended", [True, False])
@pytest.mark.parametrize("held_for", [400, 419, 900])
def test_a_silent_pod_gets_a_minute_to_start_once_a_hold_is_lifted(sim, ns, held_for, is_mended):
    running = sim.start(policies=[policy([SANDBOX], "ml", paused=True)], reload=True)
    pod = fail_sandbox(sim, ns)
    sim.run(held_for)

    running.write_policy(policy([SANDBOX], "ml"))
    sim.run(55)

    assert_left_alone(ns, "Job", "train")
    if is_mended:
        ns.record_event(pod, "Pulling", "Pulling image", container="main", type_="Normal")
        sim.run(600)
        assert_left_alone(ns, "Job", "train")
    else:
        ended(ns, "train", "SandboxFailed", 30)

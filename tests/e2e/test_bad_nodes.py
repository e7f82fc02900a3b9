"""Endings on a node whose network is broken, and on one that is lost."""

from datetime import UTC, datetime, timedelta

import pytest

from testcluster import workloads as w
from testcluster.api import condition
from tests.e2e.faults.checks import assert_one_event
from tests.e2e.outcomes import assert_left_alone, diagnosed, ended, only_pod


@pytest.mark.timeout(900)
@pytest.mark.slow
def test_a_broken_network_ends_a_job_after_five_silent_minutes_but_a_slow_pull_does_not(
    cluster, ns, controller, registry, spare_node
):
    running = controller([{"match": {"categories": ["InfrastructureIssue"]}, "action": "FailJob", "after": "5s"}])
    spare_node.break_network()
    ns.create(w.job("mended", spare_node.place(w.healthy(registry.hold("slow")))))
    diagnosed(ns, "mended", "SandboxFailed")
    running.kill()  # or the next failure, if there is one, would end it
    spare_node.mend_network()
    ns.wait_for("the pull to begin", lambda: registry.holding("slow"))
    running.start()

    spare_node.break_network()
    began = datetime.now(UTC)
    ns.create(w.job("stuck", spare_node.place(w.succeeds())))
    ns.create(w.pod("bare", spare_node.place(w.succeeds())))
    assert "proven" in assert_one_event(ns, "stuck", "TriageHeld")["message"]
    ns.wait_for("the gauge", lambda: running.metric("triage_held_endings", reason="unproven") == 2)

    given = ended(ns, "stuck", "SandboxFailed", timeout=480)

    assert datetime.fromisoformat(given["time"]) - began >= timedelta(minutes=5)
    if cluster.version.startswith("1.29"):  # there the kubelet has used up the pod's events, and sends no FailedKillPod
        ns.wait_for("the owner to be told", lambda: ns.events("bare", reason="TriageUnfinished"), 360)
    else:
        ns.wait_for_phase("bare", "Failed")
        assert running.metric("triage_unfinished_endings") == 0
    assert_left_alone(ns, "Job", "mended")
    assert running.metric("triage_held_endings") == 0
    spare_node.mend_network()
    ns.wait_for_phase("bare", "Failed")
    ns.create(w.pod("control", spare_node.place(w.succeeds())))
    ns.wait_for_phase("control", "Succeeded")
    ns.wait_for("the control's Started event", lambda: ns.events("control", reason="Started"))
    started = {event["involvedObject"]["name"] for event in ns.events(reason="Started")}
    assert not started & {given["pod"], "bare"}
    assert ns.get("Pod", "bare")["status"]["phase"] == "Failed"


def test_a_pod_on_a_lost_node_is_not_forced_and_its_owner_is_told(cluster, ns, controller, spare_node):
    if cluster.version.startswith("1.29"):
        pytest.skip("a Job is Failed there while its pods are still terminating")
    running = controller([{"match": {"causes": ["InvalidImageName"]}, "action": "FailGang"}])
    gang = {"scheduling.x-k8s.io/pod-group": "train"}
    ns.create(w.job("lost", spare_node.place(w.healthy()), labels=gang))
    pod = ns.wait_for_phase(only_pod(ns, "lost")["metadata"]["name"], "Running")
    spare_node.lose()

    ns.create(w.job("typo", w.invalid_image(), labels=gang))

    ended(ns, "typo", "InvalidImageName")
    told = assert_one_event(ns, "lost", "TriageUnfinished")["message"]
    assert f"pod {pod['metadata']['name']} may still be running on node {spare_node.name}" in told
    ns.wait_for("the gauge", lambda: running.metric("triage_unfinished_endings", namespace=ns.name) == 1)
    assert only_pod(ns, "lost")["metadata"]["deletionGracePeriodSeconds"] > 0
    assert not condition(ns.get("Job", "lost"), "Failed")

    spare_node.bring_back()
    ended(ns, "lost", "InvalidImageName")
    ns.wait_for("the gauge to fall", lambda: running.metric("triage_unfinished_endings") == 0)

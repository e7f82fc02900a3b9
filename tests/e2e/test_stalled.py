"""Pods that hang with no error, on real nodes."""

import pytest

from testcluster import workloads as w
from testcluster.api import condition, container_status
from tests.e2e import hanging
from tests.e2e.outcomes import DIAGNOSED, assert_left_alone, completes, diagnosed, ended, only_pod

pytestmark = pytest.mark.real_node

DEVICE = "example.com/accelerator"
SOON = ["--stalled-after=5s"]


def diagnosis_of(ns, pod, cause, words=""):
    def found():
        present = condition(ns.get("Pod", pod), DIAGNOSED)
        return present and present["reason"] == cause and words in present["message"] and present["message"]

    return ns.wait_for(f"pod {pod} to be diagnosed with {cause} and {words!r}", found)


def test_a_rule_that_names_a_stall_ends_it_and_no_look_alike(ns, controller, registry):
    causes = ["SidecarLingers", "SlowInit", "NeverReady", "StuckTerminating", "NodeUnreachable"]
    impatient = {"causes": ["SlowPull"], "selector": {"matchLabels": {"impatient": "yes"}}}
    rules = [
        {
            "match": {"reasons": ["ContainersNotReady", "Pulling", "PodInitializing"]},
            "action": "FailJob",
            "after": "0s",
        },
        {"match": {"causes": causes}, "action": "FailJob", "after": "2s"},
        {"match": impatient, "action": "FailJob", "after": "2s"},
    ]
    running = controller(rules, flags=SOON)
    ns.create(w.job("two-steps", hanging.beside_finished_work("upload")))
    ns.create(w.job("native", hanging.native_sidecar()))
    ns.create(w.job("long-pull", w.succeeds(registry.hold("large"))))
    ns.create(w.job("shutdown", hanging.slow_shutdown(), podReplacementPolicy="Failed"))
    ns.wait_for("the first step", lambda: "terminated" in container_status(only_pod(ns, "two-steps")).get("state", {}))
    stopping = ns.wait_for_phase(only_pod(ns, "shutdown")["metadata"]["name"], "Running")["metadata"]["name"]
    ns.delete("Pod", stopping)
    ns.create(w.job("proxy", hanging.beside_finished_work("istio-proxy")))
    ns.create(w.job("named", hanging.beside_finished_work("ours"), annotations={"podtriage.io/main-container": "main"}))
    ns.create(w.job("init", hanging.waiting_init()))
    ns.create(w.job("unready", hanging.never_ready()))
    ns.create(w.job("pull", w.succeeds(registry.hold("endless")), labels={"impatient": "yes"}))

    assert "istio-proxy a native sidecar" in ended(ns, "proxy", "SidecarLingers")["fix"]
    assert ended(ns, "named", "SidecarLingers")["container"] == "ours"
    assert ended(ns, "init", "SlowInit")["container"] == "init"
    assert ended(ns, "unready", "NeverReady")["rule"] == "test/rule-2"
    ns.wait_for_condition("Job", "pull", "FailureTarget")
    registry.release("endless")
    assert registry.image("endless") in ended(ns, "pull", "SlowPull")["fix"]

    diagnosed(ns, "long-pull", "SlowPull")
    registry.release("large")
    completes(ns, "long-pull")
    completes(ns, "native")
    for job in ("two-steps", "shutdown"):
        assert_left_alone(ns, "Job", job)
        assert not condition(only_pod(ns, job), DIAGNOSED)
    ns.wait_for("nothing to be stuck", lambda: running.metric("triage_stuck_pods") == 0)
    ns.delete("Pod", stopping, grace=1)


@pytest.mark.slow
def test_every_device_that_a_broken_or_hanging_pod_holds_is_counted(api, ns, controller, registry, spare_node):
    def create(name, spec, devices, change=lambda pod: pod):
        pod = w.pod(name, spare_node.place(spec))
        pod["spec"]["containers"][0]["resources"] = {"limits": {DEVICE: str(devices)}}
        ns.create(change(pod))

    def held():
        found = {cause: running.metric("triage_stuck_resources", resource=DEVICE, cause=cause) for cause in causes}
        total = running.metric("triage_stuck_resources", resource=DEVICE)
        return {cause: amount for cause, amount in found.items() if amount}, total

    def wait_until_held(**amounts):
        ns.wait_for(f"the devices to be held as in {amounts}", lambda: held() == (amounts, sum(amounts.values())))

    stuck = {
        "InvalidImageName": (w.invalid_image(), 1),
        "MissingSecret": (w.missing_secret_volume(), 2),
        "ExitCode": (w.beside(w.exits(3), w.healthy()), 3),
        "SidecarLingers": (hanging.beside_finished_work("cloud-sql-proxy"), 4),
        "SlowPull": (w.healthy(registry.hold("endless")), 5),
        "SlowInit": (hanging.waiting_init(), 6),
        "NeverReady": (hanging.never_ready(), 7),
    }
    causes, amounts = [*stuck, "StuckTerminating", "NodeUnreachable"], {key: each[1] for key, each in stuck.items()}
    offered = {DEVICE: "100"}
    api.patch("Node", spare_node.name, {"status": {"capacity": offered, "allocatable": offered}}, status=True)
    running = controller([], flags=SOON)
    for cause, (spec, devices) in stuck.items():
        create(cause.lower(), spec, devices)
    create("healthy", w.healthy(), 10)
    create("two-steps", hanging.beside_finished_work("upload"), 11)
    create("unkillable", w.healthy(), 12)
    create("finalized", w.healthy(), 13, hanging.with_finalizer)
    create("deleted", w.healthy(), 14)
    for name in ("healthy", "two-steps", "unkillable", "finalized", "deleted"):
        ns.wait_for_phase(name, "Running")
    wait_until_held(**amounts)
    diagnosis_of(ns, "neverready", "NeverReady")

    try:  # A pod that has stopped holds no device, however long a finalizer keeps it.
        ns.delete("Pod", "finalized")
        ns.wait_for_phase("finalized", "Failed")
        ns.wait_for("it to be stuck", lambda: running.metric("triage_stuck_pods", cause="StuckTerminating") == 1)
        wait_until_held(**amounts)
    finally:
        ns.patch("Pod", "finalized", {"metadata": {"finalizers": None}})

    spare_node.break_network()
    ns.delete("Pod", "unkillable")
    diagnosis_of(ns, "unkillable", "StuckTerminating", "cannot stop the pod")
    wait_until_held(**amounts, StuckTerminating=12)
    spare_node.mend_network()
    ns.wait_for("the pod to go", lambda: not ns.find("Pod", "unkillable"))

    spare_node.lose()
    ns.delete("Pod", "deleted")
    diagnosis_of(ns, "healthy", "NodeUnreachable", f"bring node {spare_node.name} back")
    diagnosis_of(ns, "deleted", "StuckTerminating", f"bring node {spare_node.name} back")
    # The pod with two steps was not Ready before, so nothing of it changes until it is evicted.
    wait_until_held(NodeUnreachable=sum(amounts.values()) + 10, StuckTerminating=14)

    spare_node.bring_back()
    assert ns.wait_for_condition("Pod", "healthy", DIAGNOSED, "False")["reason"] == "Recovered"
    wait_until_held(**amounts)

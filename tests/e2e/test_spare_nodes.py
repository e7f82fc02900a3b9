"""A spare node works as the first node does, can be broken and lost, and is lent to one test at a time."""

import subprocess
import uuid
from pathlib import Path

from testcluster import images, workloads
from testcluster.api import condition, container_status, waiting_reason
from testcluster.node_layout import SPARE_KEY


def running(ns, spare_node):
    ns.create(workloads.pod("p", spare_node.place(workloads.healthy())))
    return ns.wait_for_phase("p", "Running")


def test_a_lost_node_runs_its_containers_on_and_comes_back(api, cluster, ns, spare_node):
    pid = cluster.container_pid(running(ns, spare_node))
    ns.wait_for_condition("Pod", "p", "Ready")

    spare_node.lose()
    assert condition(api.get("Node", spare_node.name), "Ready", "Unknown")
    assert condition(api.get("Node", cluster.node_name), "Ready")
    ns.wait_for_condition("Pod", "p", "Ready", "False")
    assert b"sleep" in Path(f"/proc/{pid}/cmdline").read_bytes()

    spare_node.bring_back()
    assert condition(api.get("Node", spare_node.name), "Ready")
    ns.create(workloads.pod("next", spare_node.place(workloads.succeeds())))
    ns.wait_for_phase("next", "Succeeded")
    assert cluster.container_pid(ns.get("Pod", "p")) == pid


def test_a_broken_network_keeps_one_nodes_pods_from_starting_until_it_is_mended(api, ns, spare_node):
    spare_node.break_network()
    ns.create(workloads.pod("p", spare_node.place(workloads.succeeds())))
    ns.create(workloads.pod("elsewhere", workloads.succeeds()))
    events = ns.wait_for("a failed sandbox", lambda: ns.events("p", reason="FailedCreatePodSandBox"))
    assert 'failed to find plugin "bridge"' in events[0]["message"]
    ns.wait_for_phase("elsewhere", "Succeeded")
    ns.wait_for("the pod's status", lambda: waiting_reason(ns.get("Pod", "p")) == "ContainerCreating")
    assert condition(api.get("Node", spare_node.name), "Ready")

    spare_node.mend_network()
    ns.wait_for_phase("p", "Succeeded")


def test_only_a_placed_pod_lands_on_a_spare_node(cluster, ns, spare_node):
    ns.create(workloads.pod("intolerant", workloads.healthy(), nodeSelector={SPARE_KEY: spare_node.name}))
    assert "untolerated taint" in ns.wait_for_condition("Pod", "intolerant", "PodScheduled", "False")["message"]
    ns.create(workloads.pod("plain", workloads.healthy()))
    assert running(ns, spare_node)["spec"]["nodeName"] == spare_node.name
    assert ns.wait_for_phase("plain", "Running")["spec"]["nodeName"] == cluster.node_name


def test_a_pod_there_has_volumes_logs_and_the_api_service(ns, spare_node):
    probe = "nc -w 20 $KUBERNETES_SERVICE_HOST $KUBERNETES_SERVICE_PORT -e true"
    script = f"{probe} && cat /var/run/secrets/kubernetes.io/serviceaccount/namespace"
    ns.create(workloads.pod("p", spare_node.place(workloads.pod_spec(workloads.container(script)))))
    ns.wait_for_phase("p", "Succeeded")
    assert ns.logs("p") == ns.name


def test_a_container_there_can_be_entered_and_killed(cluster, ns, spare_node):
    pod = running(ns, spare_node)
    assert subprocess.check_output(["kubectl", "exec", "-n", ns.name, "p", "--", "hostname"], text=True) == "p\n"
    cluster.kill_container(pod)
    assert container_status(ns.wait_for_phase("p", "Failed"))["state"]["terminated"]["exitCode"] == 137


def test_images_come_from_an_archive_and_from_the_registry(cluster, ns, spare_node, registry, tmp_path):
    imported = f"localhost/{ns.name}:1"
    (tmp_path / "image.tar").write_bytes(images.busybox(unique=uuid.uuid4().hex).archive(imported))
    cluster.import_image(tmp_path / "image.tar")
    specs = {
        "first": workloads.succeeds(imported),
        "spare": spare_node.place(workloads.succeeds(imported)),
        "pulled": spare_node.place(workloads.succeeds(registry.serve("app"))),
    }
    for name, spec in specs.items():
        ns.create(workloads.pod(name, spec))
    for name in specs:
        ns.wait_for_phase(name, "Succeeded")
        assert ns.logs(name) == "exiting with 0\n"


def test_restoring_leaves_a_node_healthy_empty_and_open(api, ns, spare_node):
    before = api.get("Node", spare_node.name)["spec"]
    running(ns, spare_node)
    spare_node.break_network()
    taints = [*before["taints"], {"key": "example.com/bad", "effect": "NoSchedule"}]
    api.patch("Node", spare_node.name, {"spec": {"unschedulable": True, "taints": taints}})
    api.patch("Node", spare_node.name, {"status": {"capacity": {"example.com/gpu": "1"}}}, status=True)

    spare_node.restore()
    assert not ns.pods()
    ns.create(workloads.pod("next", spare_node.place(workloads.succeeds())))
    ns.wait_for_phase("next", "Succeeded")
    after = api.get("Node", spare_node.name)
    assert after["spec"] == before
    assert "example.com/gpu" not in after["status"]["capacity"]

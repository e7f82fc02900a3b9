"""The real node: containerd and a kubelet, kept from changing the host."""

import json
import subprocess
from pathlib import Path

from testcluster import images
from testcluster.addresses import API_SERVICE_IP, DNS_IP, NODE_IP, NODE_NAME, POD_RANGE
from testcluster.api import Api, condition
from testcluster.console import HarnessError
from testcluster.daemons import Daemons
from testcluster.debian import CNI_PLUGINS
from testcluster.state import Settings, State
from testcluster.workloads import BUSYBOX, UNTIL_STOPPED

_SANDBOX_IMAGE = "localhost/pause:1"

# No namespace confines these, and the kubelet overwrites any that differ from what it wants.
_KERNEL_TUNABLES = {
    "kernel/keys/root_maxbytes": 25_000_000,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
}


def prepare_namespaces(state: State, settings: Settings) -> None:
    for name, wanted in _KERNEL_TUNABLES.items():
        tunable = Path("/proc/sys", name)
        if tunable.exists():
            stand_in = state.path / f"sysctl-{tunable.name}"
            stand_in.write_text(f"{wanted}\n")
            _run("mount", "--bind", str(stand_in), str(tunable))
    # The first four have fixed paths. The last is in memory because overlay mounts cannot rest on an overlay.
    for folder in ("/run", "/var/log", "/var/lib/cni", "/var/lib/kubelet", str(state.path / "containerd")):
        Path(folder).mkdir(parents=True, exist_ok=True)
        _run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", folder)
    _run("mount", "--make-rshared", "/")
    _run("ip", "address", "add", f"{NODE_IP}/32", "dev", "lo")
    # There is no kube-proxy, so the API server's Service gets its one rule here.
    rule = f"-p tcp -d {API_SERVICE_IP} --dport 443 -j DNAT --to-destination {NODE_IP}:{settings.api_port}"
    _run("iptables", "-t", "nat", "-A", "PREROUTING", *rule.split())


def start_runtime(daemons: Daemons, state: State) -> None:
    bridge = {
        "type": "bridge",
        "bridge": "pods",
        "isDefaultGateway": True,
        "ipam": {"type": "host-local", "ranges": [[{"subnet": POD_RANGE}]]},
    }
    networks = state.path / "cni"
    networks.mkdir()
    (networks / "pods.conflist").write_text(json.dumps({"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]}))
    (state.path / "containerd.toml").write_text(f"""\
version = 2
root = "{state.path}/containerd"
state = "{state.bundles.parent.parent}"
disabled_plugins = ["io.containerd.internal.v1.opt"]

[grpc]
address = "{state.containerd_socket}"

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{_SANDBOX_IMAGE}"
disable_apparmor = true
restrict_oom_score_adj = true
cni = {{ bin_dir = "{CNI_PLUGINS}", conf_dir = "{networks}" }}
""")
    daemons.start("containerd", ["containerd", "--config=containerd.toml"])
    daemons.wait_for("containerd", state.containerd_socket.exists)
    images.load(state.containerd_socket, images.busybox(["sh", "-c", UNTIL_STOPPED]).archive(_SANDBOX_IMAGE))
    images.load(state.containerd_socket, images.busybox().archive(BUSYBOX))


def start_kubelet(daemons: Daemons, state: State) -> None:
    """Limits on throughput are lifted. Back-offs and the throttling of each object's events stay as they are."""
    configuration = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{state.containerd_socket}",
        "volumePluginDir": str(state.path / "volume-plugins"),
        # Only processes inside the cluster's network namespace can reach it.
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        # The host's cgroups, swap, disks and resolver are not this kubelet's to manage.
        "cgroupDriver": "cgroupfs",
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "failSwapOn": False,
        "evictionHard": {"memory.available": "100Mi"},
        "imageGCHighThresholdPercent": 100,
        "makeIPTablesUtilChains": False,
        "resolvConf": "",
        "clusterDNS": [DNS_IP],
        "maxPods": 500,
        "serializeImagePulls": False,
        "registryPullQPS": 0,
        "eventRecordQPS": 500,
        "eventBurst": 1000,
        "kubeAPIQPS": 500,
        "kubeAPIBurst": 1000,
    }
    (state.path / "kubelet.json").write_text(json.dumps(configuration))
    identity = [f"--hostname-override={NODE_NAME}", f"--node-ip={NODE_IP}"]
    daemons.start("kubelet", ["kubelet", "--config=kubelet.json", "--kubeconfig=kubeconfig", *identity])


def schedulable(api: Api) -> bool:
    node = api.find("Node", NODE_NAME)
    return bool(node and condition(node, "Ready") and not node["spec"].get("taints"))


def _run(*command: str) -> None:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise HarnessError(f"`{' '.join(command)}` failed: {result.stderr.strip()}\nTry --replay on this machine.")

"""The real nodes: each is containerd and a kubelet, kept from changing the host.

All share the cluster's network and PID namespaces. Both programs use some fixed paths, so each spare node has a mount
namespace of its own.
"""

import json
import shlex
import subprocess
from pathlib import Path

from testcluster import images
from testcluster.addresses import API_SERVICE_IP, DNS_IP, NODE_IP
from testcluster.api import Api, Json, condition
from testcluster.console import HarnessError
from testcluster.daemons import Daemons
from testcluster.debian import CNI_PLUGINS
from testcluster.feature_gates import feature_gates
from testcluster.node_layout import NETWORK_PLUGIN, SPARE_KEY, NodeLayout
from testcluster.state import Settings, State
from testcluster.workloads import BUSYBOX, UNTIL_STOPPED

_SANDBOX_IMAGE = "localhost/pause:1"
_CONTAINERD_SOCKET = "/run/containerd/containerd.sock"  # as each node sees its own
_FIXED_FOLDERS = ("/var/log", "/var/lib/cni", "/var/lib/kubelet")
_MOUNT_IN_MEMORY = ("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs")
_SPARE_KUBELET_PORTS = 10300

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
    for folder in ("/run", *_FIXED_FOLDERS):
        _mount_in_memory(Path(folder))
    _run("mount", "--make-rshared", "/")
    _run("ip", "address", "add", f"{NODE_IP}/32", "dev", "lo")
    # There is no kube-proxy, so the API server's Service gets its one rule here.
    rule = f"-p tcp -d {API_SERVICE_IP} --dport 443 -j DNAT --to-destination {NODE_IP}:{settings.api_port}"
    _run("iptables", "-t", "nat", "-A", "PREROUTING", *rule.split())


def start_runtime(daemons: Daemons, layout: NodeLayout) -> int:
    """Start containerd with the test images, and return its process id."""
    _mount_in_memory(layout.folder / "containerd")  # overlay mounts cannot rest on an overlay
    link_plugins(layout)
    bridge = {
        "type": NETWORK_PLUGIN,
        "bridge": f"pods{layout.index}",
        "isDefaultGateway": True,
        "ipam": {"type": "host-local", "ranges": [[{"subnet": layout.pod_range}]]},
    }
    networks = layout.folder / "cni"
    networks.mkdir()
    (networks / "pods.conflist").write_text(json.dumps({"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]}))
    configuration = layout.folder / "containerd.toml"
    configuration.write_text(f"""\
version = 2
root = "{layout.folder}/containerd"
state = "{layout.containerd_state}"
disabled_plugins = ["io.containerd.internal.v1.opt"]

[grpc]
address = "{_CONTAINERD_SOCKET}"

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{_SANDBOX_IMAGE}"
disable_apparmor = true
restrict_oom_score_adj = true
cni = {{ bin_dir = "{layout.plugins}", conf_dir = "{networks}" }}
""")
    command = ["containerd", f"--config={configuration}"]
    if layout.spare:
        layout.run_folder.mkdir(parents=True)
        command = _with_own_mounts(layout, command)
    pid = daemons.start(f"containerd-{layout.name}", command)
    daemons.wait_for(f"containerd on {layout.name}", layout.containerd_socket.exists)
    images.load(layout.containerd_socket, images.busybox(["sh", "-c", UNTIL_STOPPED]).archive(_SANDBOX_IMAGE))
    images.load(layout.containerd_socket, images.busybox().archive(BUSYBOX))
    return pid


def link_plugins(layout: NodeLayout) -> None:
    """Give the node every CNI plugin that it lacks."""
    layout.plugins.mkdir(exist_ok=True)
    for plugin in Path(CNI_PLUGINS).iterdir():
        if not (layout.plugins / plugin.name).is_symlink():
            (layout.plugins / plugin.name).symlink_to(plugin)


def start_kubelet(daemons: Daemons, settings: Settings, layout: NodeLayout, runtime_pid: int) -> None:
    """Limits on throughput are lifted. Back-offs and the throttling of each object's events stay as they are."""
    configuration = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{_CONTAINERD_SOCKET}",
        "featureGates": dict.fromkeys(feature_gates(settings.version), True),
        "volumePluginDir": str(layout.folder / "volume-plugins"),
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
    file = layout.folder / "kubelet.json"
    identity = [f"--hostname-override={layout.name}", f"--node-ip={NODE_IP}"]
    command = ["kubelet", f"--config={file}", f"--kubeconfig={layout.state.kubeconfig}", *identity]
    if layout.spare:
        configuration |= {
            "port": _SPARE_KUBELET_PORTS + layout.index,
            "healthzPort": 0,
            "maxPods": 250,  # its range has no more addresses
            "registerWithTaints": layout.taints,
        }
        command = [
            "nsenter",
            f"--target={runtime_pid}",
            "--mount",
            *command,
            f"--node-labels={SPARE_KEY}={layout.name}",
        ]
    file.write_text(json.dumps(configuration))
    layout.kubelet_pid.write_text(str(daemons.start(f"kubelet-{layout.name}", command)))


def schedulable(api: Api, name: str, own_taints: list[Json]) -> bool:
    node = api.find("Node", name)
    if not node or node["spec"].get("unschedulable"):
        return False
    return bool(condition(node, "Ready")) and node["spec"].get("taints", []) == own_taints


def _with_own_mounts(layout: NodeLayout, command: list[str]) -> list[str]:
    """Wrap a command so that it runs, with the same process id, where the fixed paths are this node's own."""
    steps = [
        ["mount", "--bind", str(layout.run_folder), "/run"],
        *([*_MOUNT_IN_MEMORY, folder] for folder in _FIXED_FOLDERS),
        ["mount", "--make-rshared", "/"],
        ["exec", *command],
    ]
    return ["unshare", "--mount", "--propagation=private", "sh", "-c", " && ".join(map(shlex.join, steps))]


def _mount_in_memory(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    _run(*_MOUNT_IN_MEMORY, str(folder))


def _run(*command: str) -> None:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise HarnessError(f"`{' '.join(command)}` failed: {result.stderr.strip()}\nTry --replay on this machine.")

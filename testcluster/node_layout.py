"""The name, addresses and files of each real node."""

from dataclasses import dataclass
from pathlib import Path

from testcluster.addresses import NODE_NAME, POD_RANGE, SPARE_POD_RANGE
from testcluster.state import Mode, Settings, State

SPARE_KEY = "testcluster/spare"  # a spare node has a label and a taint with this key, and its name as their value
NETWORK_PLUGIN = "bridge"
MAX_NODES = 10


@dataclass(frozen=True)
class NodeLayout:
    state: State
    index: int  # 0 for the first node; the others are spare

    @property
    def spare(self) -> bool:
        return self.index > 0

    @property
    def name(self) -> str:
        return f"spare-{self.index}" if self.spare else NODE_NAME

    @property
    def taints(self) -> list[dict[str, str]]:
        return [{"key": SPARE_KEY, "value": self.name, "effect": "NoSchedule"}] if self.spare else []

    @property
    def pod_range(self) -> str:
        return SPARE_POD_RANGE.format(self.index) if self.spare else POD_RANGE

    @property
    def folder(self) -> Path:
        return self.state.path / "nodes" / self.name

    @property
    def run_folder(self) -> Path:
        """Where the rest of the cluster finds what this node sees as /run."""
        return Path("/run/nodes", self.name) if self.spare else Path("/run")

    @property
    def containerd_socket(self) -> Path:
        return self.run_folder / "containerd/containerd.sock"

    @property
    def containerd_state(self) -> Path:
        return self.folder / "containerd-state"

    @property
    def bundles(self) -> Path:
        """Holds a folder for each container, named by its id."""
        return self.containerd_state / "io.containerd.runtime.v2.task/k8s.io"

    @property
    def plugins(self) -> Path:
        """Holds links to the CNI plugins, so that one node can lack a plugin that the others have."""
        return self.folder / "cni-plugins"

    @property
    def kubelet_pid(self) -> Path:
        return self.folder / "kubelet.pid"


def real_nodes(state: State, settings: Settings) -> list[NodeLayout]:
    return [NodeLayout(state, index) for index in range(settings.nodes)] if settings.mode is Mode.REAL else []

"""The handle on the cluster that this process runs in."""

import json
import os
import signal
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Self

import urllib3

from testcluster import images, linux
from testcluster.addresses import NODE_NAME
from testcluster.api import Api, Json
from testcluster.console import HarnessError
from testcluster.lifecycle import CLUSTER_VARIABLE
from testcluster.node_layout import real_nodes
from testcluster.spare_node import SpareNode, borrow
from testcluster.state import Mode, State
from testcluster.waiting import wait_for


class Cluster:
    node_name = NODE_NAME

    def __init__(self, state: State) -> None:
        self._state = state
        self._settings = settings = state.settings()
        self.mode = settings.mode
        self.version = settings.version
        self.server = settings.server
        self.token = settings.token
        self.ca = state.ca
        self.kubeconfig = state.kubeconfig
        self.logs = state.logs
        self.api = Api(self.server, self.token, self.ca, state.pod_logs if self.mode is Mode.REPLAYED else None)
        self._nodes = {layout.name: layout for layout in real_nodes(state, settings)}
        self.spare_nodes = [SpareNode(self.api, layout) for layout in self._nodes.values() if layout.spare]

    @classmethod
    def current(cls) -> Self:
        """The cluster that `run` or `exec` started this process in. KUBECONFIG never chooses it."""
        if folder := os.environ.get(CLUSTER_VARIABLE):
            state = State(Path(folder))
            if state.running() and state.ready.exists() and state.ready.read_text() == linux.network_namespace():
                return cls(state)
        raise HarnessError("not in a test cluster: use `make test` or `python -m testcluster run -- pytest tests/e2e`")

    def borrow_spare_node(self) -> AbstractContextManager[SpareNode]:
        """A spare node that no other process can borrow during the block, and that is restored after it."""
        if not self.spare_nodes:
            raise HarnessError("this needs a spare node; start a cluster of real nodes with `--nodes 2` or more")
        return borrow(self.spare_nodes)

    def import_image(self, archive: Path) -> None:
        """Load an OCI or Docker image archive into every node."""
        self._require_node()
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda layout: images.load(layout.containerd_socket, archive), self._nodes.values()))

    def container_pid(self, pod: Json, container: str = "main") -> int:
        """The first process of a running container, given the pod as last read."""
        self._require_node()
        statuses = pod["status"].get("initContainerStatuses", []) + pod["status"].get("containerStatuses", [])
        for status in statuses:
            if status["name"] == container and "running" in status["state"]:
                bundles = self._nodes[pod["spec"]["nodeName"]].bundles
                return int((bundles / status["containerID"].split("://")[1] / "init.pid").read_text())
        raise HarnessError(f"pod {pod['metadata']['name']} has no running container {container}")

    def kill_container(self, pod: Json, container: str = "main") -> None:
        os.kill(self.container_pid(pod, container), signal.SIGKILL)

    @contextmanager
    def api_server_down(self) -> Iterator[None]:
        """Kill the API server for the length of the block. Every test on the cluster feels it."""
        held = self._state.api_server_held
        self._state.hold_api_server.touch()
        try:
            wait_for("the API server to stop", held.exists)
            yield
        finally:
            self._state.hold_api_server.unlink()
            wait_for("the API server to return", lambda: not held.exists() and self.api.ready())

    def restart_api_server(self) -> None:
        with self.api_server_down():
            pass

    def compact_etcd(self, revision: int | None = None) -> int:
        """Drop etcd's history before `revision`, or all of it, and return the oldest revision that is left.

        The API server's watch cache keeps its own history until a restart.
        """
        # A write first, since compacting twice at one revision is an error.
        revision = revision or int(self._etcd("put", {"key": "dGVzdGNsdXN0ZXI="})["header"]["revision"])
        self._etcd("compaction", {"revision": revision, "physical": True})
        return revision

    def _etcd(self, call: str, body: Json) -> Json:
        response = urllib3.request("POST", f"{self._settings.etcd}/v3/kv/{call}", json=body, timeout=120)
        if response.status != 200:
            raise HarnessError(f"etcd refused {call}: {response.data.decode()}")
        answer: Json = json.loads(response.data)
        return answer

    def _require_node(self) -> None:
        if self.mode is not Mode.REAL:
            raise HarnessError("this needs a real node; mark the test `real_node`")

"""A node that runs only the pods placed on it, and that a test may therefore break."""

import fcntl
import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from typing import IO

from testcluster import node
from testcluster.api import Api, Json, NotFoundError, condition
from testcluster.node_layout import NETWORK_PLUGIN, SPARE_KEY, NodeLayout
from testcluster.waiting import wait_for

_BORROW_TIMEOUT = 480  # less than pytest's limit for a test, so that the failure says what was waited for
_UNREACHABLE = "node.kubernetes.io/unreachable"
_NOT_READY = "node.kubernetes.io/not-ready"


class SpareNode:
    """Each method returns once its state has come about, and does no harm if that state holds already."""

    def __init__(self, api: Api, layout: NodeLayout) -> None:
        self._api = api
        self._layout = layout
        self.name = layout.name

    def place(self, pod_spec: Json) -> Json:
        """A copy of the spec that the scheduler can put on this node only."""
        placed = deepcopy(pod_spec)
        placed.setdefault("nodeSelector", {})[SPARE_KEY] = self.name
        placed.setdefault("tolerations", []).extend(self._layout.taints)
        return placed

    def prefer(self, pod_spec: Json) -> Json:
        """A copy of the spec that the scheduler puts on this node if it can, and else on the first node."""
        term = {"weight": 100, "preference": {"matchExpressions": [{"key": SPARE_KEY, "operator": "Exists"}]}}
        affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}
        return deepcopy(pod_spec) | {"affinity": affinity, "tolerations": deepcopy(self._layout.taints)}

    def break_network(self) -> None:
        """Take away the plugin that the node's CNI file names. The node stays Ready.

        containerd looks for the plugin whenever it sets up or tears down a pod's network, so this holds at once.
        """
        (self._layout.plugins / NETWORK_PLUGIN).unlink(missing_ok=True)

    def mend_network(self) -> None:
        node.link_plugins(self._layout)

    def lose(self) -> None:
        """Suspend the kubelet while its containers run on. Kubernetes takes about a minute to notice."""
        self._signal_kubelet(signal.SIGSTOP)
        self._wait_for_readiness("Unknown", {_UNREACHABLE})

    def bring_back(self) -> None:
        self._signal_kubelet(signal.SIGCONT)
        self._wait_for_readiness("True", set())

    def restore(self) -> None:
        """Make the node healthy and empty, with no cordon, no device and no taint but its own."""
        self.mend_network()
        self.bring_back()
        wait_for(f"node {self.name} to be empty", self._remove_pods, dump=self._pods)
        wait_for(f"node {self.name} to take pods", self._remove_taints, dump=self._read)
        if devices := dict.fromkeys(name for name in self._read()["status"]["capacity"] if "/" in name):
            self._api.patch("Node", self.name, {"status": {"capacity": devices, "allocatable": devices}}, status=True)

    def try_lock(self) -> IO[str] | None:
        """An open file that reserves the node until it is closed, or None if someone else has reserved it."""
        lock = (self._layout.folder / "borrowed.lock").open("w")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            return None
        return lock

    def _read(self) -> Json:
        return self._api.get("Node", self.name)

    def _pods(self) -> list[Json]:
        return self._api.list("Pod", fields=f"spec.nodeName={self.name}")

    def _signal_kubelet(self, number: signal.Signals) -> None:
        os.kill(int(self._layout.kubelet_pid.read_text()), number)

    def _wait_for_readiness(self, status: str, taints: set[str]) -> None:
        """Wait for the Ready condition, and for the taints that Kubernetes derives from it a moment later."""

        def reached() -> bool:
            live = self._read()
            keys = {taint["key"] for taint in live["spec"].get("taints", [])}
            return bool(condition(live, "Ready", status)) and keys & {_UNREACHABLE, _NOT_READY} == taints

        wait_for(f"Ready={status} on node {self.name}", reached, 180, dump=self._read)

    def _remove_pods(self) -> bool:
        pods = self._pods()
        for pod in pods:
            with suppress(NotFoundError):
                self._api.delete("Pod", pod["metadata"]["name"], pod["metadata"]["namespace"], grace=0)
        return not pods

    def _remove_taints(self) -> bool:
        if node.schedulable(self._api, self.name, self._layout.taints):
            return True
        self._api.patch("Node", self.name, {"spec": {"unschedulable": None, "taints": self._layout.taints}})
        return False


@contextmanager
def borrow(spares: Sequence[SpareNode]) -> Iterator[SpareNode]:
    """Wait for a node that no other process has borrowed, and restore it after the block."""

    def first_free() -> tuple[SpareNode, IO[str]] | None:
        return next(((spare, lock) for spare in spares if (lock := spare.try_lock())), None)

    spare, lock = wait_for("a spare node that no other test is using", first_free, _BORROW_TIMEOUT)
    with lock:
        spare.restore()  # the last borrower may have been killed
        try:
            yield spare
        finally:
            spare.restore()

"""The process that stays outside a cluster's namespaces and cleans up after it.

With `--tied` it stops the cluster when its standard input closes, which the kernel does even for a killed caller.
"""

import errno
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

from testcluster import linux
from testcluster.node_layout import NodeLayout, real_nodes
from testcluster.state import State

_CGROUPS = Path("/sys/fs/cgroup")


def supervise(state: State, *, tied: bool) -> None:
    signal.signal(signal.SIGTERM, lambda *_: state.stop.touch())
    settings = state.settings()
    command = [*linux.unshare_command(settings.isolation), sys.executable, "-m", "testcluster.init"]
    init = subprocess.Popen([*command, str(state.path)], stdin=subprocess.PIPE)
    state.namespaces_pid.write_text(str(init.pid))
    try:
        while not state.stop.exists() and state.path.exists():
            if init.poll() is not None:
                state.keep_logs.touch()
                break
            if select.select([sys.stdin] if tied else [], [], [], 0.2)[0]:
                break
    finally:
        try:
            init.communicate(timeout=30)  # it exits when its input closes
        except subprocess.TimeoutExpired:
            init.kill()
        for layout in real_nodes(state, settings):
            remove_cgroups(layout)
        state.remove()


def remove_cgroups(layout: NodeLayout) -> None:
    """Remove the cgroups of a node's containers. Their parent is shared with other clusters, so it stays."""
    parents = [_CGROUPS / "k8s.io", *_CGROUPS.glob("*/k8s.io")]  # cgroup v2, then v1
    deadline = time.monotonic() + 60
    for bundle in layout.bundles.glob("*"):
        for parent in parents:
            _remove_once_empty(parent / bundle.name.lstrip("."), deadline)


def _remove_once_empty(cgroup: Path, deadline: float) -> None:
    while time.monotonic() < deadline:
        try:
            cgroup.rmdir()
        except OSError as error:
            if error.errno == errno.EBUSY:
                time.sleep(0.05)
                continue
        return


if __name__ == "__main__":
    supervise(State(Path(sys.argv[1])), tied="--tied" in sys.argv[2:])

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
from testcluster.state import State

_CGROUPS = Path("/sys/fs/cgroup")


def supervise(state: State, *, tied: bool) -> None:
    signal.signal(signal.SIGTERM, lambda *_: state.stop.touch())
    command = [*linux.unshare_command(state.settings().isolation), sys.executable, "-m", "testcluster.init"]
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
        remove_cgroups(state)
        state.remove()


def remove_cgroups(state: State) -> None:
    """Remove the cgroups of this cluster's containers. Their parent is shared with other clusters, so it stays."""
    parents = [_CGROUPS / "k8s.io", *_CGROUPS.glob("*/k8s.io")]  # cgroup v2, then v1
    deadline = time.monotonic() + 60
    for bundle in state.bundles.glob("*"):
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

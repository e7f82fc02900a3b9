"""The kernel features that isolate a cluster and tie its processes' lives together."""

import ctypes
import fcntl
import os
import signal
import socket
import struct
import subprocess
from contextlib import ExitStack
from pathlib import Path

from testcluster.console import HarnessError
from testcluster.state import Isolation

_libc = ctypes.CDLL(None, use_errno=True)
_PR_SET_PDEATHSIG = 1
_SIOCSIFFLAGS = 0x8914
_IFF_UP = 1
_port_holders: list[socket.socket] = []


def unshare_command(isolation: Isolation) -> list[str]:
    """The prefix that makes a command process 1 of new namespaces. When it exits, the kernel ends all the others."""
    if isolation is Isolation.LOOPBACK:
        return []
    user = ["--user", "--map-root-user"] if isolation is Isolation.USER else []
    return ["unshare", *user, "--net", "--mount", "--pid", "--mount-proc", "--fork", "--kill-child"]


def best_isolation() -> Isolation:
    candidates = [Isolation.ROOT, Isolation.USER] if os.geteuid() == 0 else [Isolation.USER]
    for isolation in candidates:
        try:
            subprocess.run([*unshare_command(isolation), "true"], capture_output=True, check=True)
        except (OSError, subprocess.CalledProcessError):
            continue
        return isolation
    return Isolation.LOOPBACK


def enter_namespaces(unshare_pid: int, isolation: Isolation) -> None:
    """Move this process, which must have one thread, into the namespaces of a running `unshare_command`."""
    names = (["user"] if isolation is Isolation.USER else []) + ["net", "pid_for_children", "mnt"]
    folder = Path.cwd()
    with ExitStack() as stack:
        handles = [stack.enter_context(Path(f"/proc/{unshare_pid}/ns/{name}").open("rb")) for name in names]
        for name, handle in zip(names, handles, strict=True):
            if _libc.setns(handle.fileno(), 0):
                raise HarnessError(f"cannot enter the cluster's {name} namespace: {os.strerror(ctypes.get_errno())}")
    os.chdir(folder)  # entering a mount namespace moves to its root


def network_namespace() -> str:
    return str(Path("/proc/self/ns/net").readlink())


def raise_loopback() -> None:
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def die_with_parent() -> None:
    """For `preexec_fn`: the child is killed when the thread that started it ends."""
    _libc.prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))


def free_ports(count: int) -> list[int]:
    """Each port stays bound, so that Linux gives it to no other test. A server with SO_REUSEADDR can still take it."""
    holders = [socket.socket() for _ in range(count)]
    for holder in holders:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
    _port_holders.extend(holders)
    return [holder.getsockname()[1] for holder in holders]

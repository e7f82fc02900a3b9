"""Starting a cluster, running a command in it and stopping it, as seen from outside."""

import os
import secrets
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from testcluster import conda, debian, linux
from testcluster.console import HarnessError, say
from testcluster.state import Isolation, Mode, Settings, State
from testcluster.waiting import wait_for

CLUSTER_VARIABLE = "TRIAGE_TEST_CLUSTER"
_GRACE = 15  # seconds that an interrupted command gets to finish
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def prepare(
    mode: Mode = Mode.REAL,
    api_server_flags: Sequence[str] = (),
    controller_manager_flags: Sequence[str] = (),
    nodes: int = 1,
) -> Settings:
    """Install what is missing and settle what kind of cluster this machine can run."""
    version = conda.kubernetes_version()
    isolation = linux.best_isolation()
    if mode is Mode.REAL and (obstacle := _node_obstacle(isolation)):
        if os.environ.get("TRIAGE_REQUIRE_NODE") == "1":
            raise HarnessError(f"TRIAGE_REQUIRE_NODE=1, but a real node {obstacle}")
        say(f"a real node {obstacle}")
        mode = Mode.REPLAYED
    folders = conda.install_kubernetes(version)
    if mode is Mode.REAL:
        debian.install(debian.NODE)
    api, etcd, peer = linux.free_ports(3) if isolation is Isolation.LOOPBACK else (6443, 2379, 2380)
    return Settings(
        version=version,
        mode=mode,
        nodes=nodes,
        isolation=isolation,
        program_folders=[str(folder) for folder in folders],
        api_port=api,
        etcd_port=etcd,
        etcd_peer_port=peer,
        token=secrets.token_hex(16),
        api_server_flags=list(api_server_flags),
        controller_manager_flags=list(controller_manager_flags),
    )


def _node_obstacle(isolation: Isolation) -> str | None:
    if os.geteuid() != 0:
        return "needs root"
    if isolation is not Isolation.ROOT:
        return "needs the right to create namespaces, which this container lacks"
    if debian.missing(debian.NODE) and not debian.has_apt():
        return "needs Debian's packages, and there is no apt-get"
    return None


def up(state: State, settings: Settings) -> None:
    """Start a cluster that outlives this process."""
    supervisor = _supervise(state, settings, tied=False)
    try:
        _await_ready(state, settings, supervisor)
    except BaseException:
        if supervisor.poll() is None:  # interrupted; after a failed start only the logs are left, and they stay
            down(state)
        raise


def down(state: State) -> None:
    if state.running():
        state.stop.touch()
        wait_for("the cluster to stop", lambda: not state.running(), 120, interval=0.1)
    else:
        state.remove()


def run(state: State, settings: Settings, command: Sequence[str]) -> int:
    """Run a command in a cluster that ends with this process, however that ends."""
    supervisor = _supervise(state, settings, tied=True)
    try:
        _await_ready(state, settings, supervisor)
        status = execute(state, command)
        if status and status - 128 not in _STOP_SIGNALS and state.running():
            state.keep_logs.touch()
    finally:
        supervisor.communicate()  # closes its input, which tells it to stop the cluster
    if state.logs.exists():
        crash = (state.logs / "harness.log").read_text()
        say(f"the cluster broke down: {crash}" if crash else f"the command exited with status {status}")
        say(f"the cluster's logs are kept in {state.logs}")
    return status


def execute(state: State, command: Sequence[str]) -> int:
    """Run a command in a running cluster and return its exit status. This process stays in the namespaces."""
    if not (state.running() and state.ready.exists()):
        raise HarnessError(f"no cluster is running in {state.path}; start one with `python -m testcluster up`")
    settings = state.settings()
    if state.ready.read_text() != linux.network_namespace():
        linux.enter_namespaces(int(state.namespaces_pid.read_text()), settings.isolation)
    try:
        child = subprocess.Popen(command, env=_environment(state, settings), preexec_fn=linux.die_with_parent)
    except OSError as error:
        say(f"cannot run {command[0]}: {error.strerror}")
        return 127 if isinstance(error, FileNotFoundError) else 126
    return _wait_passing_signals(child)


def _wait_passing_signals(child: subprocess.Popen[bytes]) -> int:
    watched = {*_STOP_SIGNALS, signal.SIGCHLD}
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, watched)
    deadline = float("inf")
    while child.poll() is None:
        received = signal.sigtimedwait(watched, 0.5)
        if received and received.si_signo != signal.SIGCHLD:
            deadline = min(deadline, time.monotonic() + _GRACE)
            if received.si_code <= 0:  # sent by a process; what a terminal sends has reached the child already
                child.send_signal(received.si_signo)
        if time.monotonic() > deadline:
            child.kill()
    signal.pthread_sigmask(signal.SIG_SETMASK, previous)
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


def _environment(state: State, settings: Settings) -> dict[str, str]:
    """The caller's environment, less everything that could lead a client to another cluster."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("KUBERNETES_", "HELM_KUBE")) and not name.lower().endswith("_proxy")
    }
    if settings.isolation is Isolation.USER:  # the command seems to be root, and would reach for root's temporary files
        (state.path / "tmp").mkdir(exist_ok=True)
        inherited["TMPDIR"] = str(state.path / "tmp")
    path = [*settings.program_folders, str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]
    return {
        **inherited,
        CLUSTER_VARIABLE: str(state.path),
        "KUBECONFIG": str(state.kubeconfig),
        "KUBECACHEDIR": str(state.path / "kubectl-cache"),
        "KUBERC": "off",
        **{f"HELM_{kind}_HOME": str(state.path / "helm") for kind in ("CACHE", "CONFIG", "DATA")},
        "PATH": os.pathsep.join(path),
    }


def _supervise(state: State, settings: Settings, *, tied: bool) -> subprocess.Popen[bytes]:
    if settings.mode is Mode.REAL and state.path.is_relative_to("/run"):
        raise HarnessError("TRIAGE_TEST_DIR cannot be under /run, which the node replaces with its own")
    with state.claim() as lock, (state.logs / "harness.log").open("w") as log:
        state.save(settings)
        return subprocess.Popen(
            [sys.executable, "-m", "testcluster.supervisor", str(state.path), *(["--tied"] if tied else [])],
            cwd=Path(__file__).parent.parent,
            env={
                "PATH": os.pathsep.join([*settings.program_folders, debian.SYSTEM_PATH, os.environ.get("PATH", "")]),
                "HOME": str(state.path),
                **{name: os.environ[name] for name in ("LD_LIBRARY_PATH", "PYTHONPATH") if name in os.environ},
            },
            stdin=subprocess.PIPE if tied else subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock.fileno()],
            start_new_session=True,  # out of reach of Ctrl-C, so that it can always clean up
        )


def _await_ready(state: State, settings: Settings, supervisor: subprocess.Popen[bytes]) -> None:
    real = "a real node" if settings.nodes == 1 else f"{settings.nodes} real nodes"
    node = {Mode.REAL: real, Mode.REPLAYED: "a replayed node", Mode.NONE: "no node"}[settings.mode]
    place = "on loopback ports" if settings.isolation is Isolation.LOOPBACK else "in its own network namespace"
    say(f"starting Kubernetes {settings.version} with {node}, {place}")
    if settings.mode is Mode.REPLAYED:
        say("NO CONTAINER RUNS: the control plane is real, but pod statuses and events are recordings of a kubelet")
    began = time.monotonic()
    while not state.ready.exists():  # every step of the start has a time limit of its own
        if supervisor.poll() is not None:
            log = state.logs / "harness.log"
            reason = log.read_text()[-3000:] if log.exists() else "It was stopped."
            raise HarnessError(f"the cluster did not start; its logs are in {state.logs}\n{reason}")
        time.sleep(0.1)
    say(f"ready after {time.monotonic() - began:.0f}s")

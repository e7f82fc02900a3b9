"""A cluster's state folder, through which the harness' processes find and signal one another."""

import fcntl
import json
import os
import shutil
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path
from typing import IO

from testcluster.console import HarnessError


class Mode(StrEnum):
    REAL = "real"  # a kubelet and containerd
    REPLAYED = "replayed"  # recordings of a kubelet
    NONE = "none"  # the control plane alone


class Isolation(StrEnum):
    ROOT = "root"  # network, mount and PID namespaces
    USER = "user"  # the same, inside an unprivileged user namespace
    LOOPBACK = "loopback"  # free ports on the host's loopback


@dataclass(frozen=True)
class Settings:
    version: str
    mode: Mode
    nodes: int  # how many real nodes to start; the other modes ignore it
    isolation: Isolation
    program_folders: list[str]
    api_port: int
    etcd_port: int
    etcd_peer_port: int
    token: str
    api_server_flags: list[str]
    controller_manager_flags: list[str]

    @property
    def server(self) -> str:
        return f"https://127.0.0.1:{self.api_port}"

    @property
    def etcd(self) -> str:
        return f"http://127.0.0.1:{self.etcd_port}"


class State:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.logs = self.path / "logs"
        self.kubeconfig = self.path / "kubeconfig"
        self.ca = self.path / "ca.crt"
        self.namespaces_pid = self.path / "namespaces.pid"
        self.pod_logs = self.path / "replayed-logs"
        # Flags: only their existence matters.
        self.ready = self.path / "ready"
        self.stop = self.path / "stop"
        self.keep_logs = self.path / "keep-logs"
        self.hold_api_server = self.path / "hold-api-server"
        self.api_server_held = self.path / "api-server-held"
        self._settings = self.path / "settings.json"
        self._lock = self.path / "testcluster.lock"  # also marks the folder as one that may be deleted

    def claim(self) -> IO[str]:
        """Take the folder for a new cluster, which counts as running while the returned file is open anywhere."""
        self.path.mkdir(parents=True, exist_ok=True)
        if self.path.stat().st_uid != os.geteuid():
            raise HarnessError(f"{self.path} belongs to another user; choose another TRIAGE_TEST_DIR")
        if not self._lock.exists() and any(self.path.iterdir()):
            raise HarnessError(f"{self.path} holds other files; TRIAGE_TEST_DIR must be a new or empty folder")
        lock = self._lock.open("a")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            raise HarnessError(f"a cluster is running in {self.path}; stop it or change TRIAGE_TEST_DIR") from None
        self._empty(but={self._lock})
        self.path.chmod(0o700)
        self.logs.mkdir()
        return lock

    def running(self) -> bool:
        try:
            with self._lock.open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            pass
        return False

    def save(self, settings: Settings) -> None:
        self._settings.write_text(json.dumps(asdict(settings)))

    def settings(self) -> Settings:
        fields = json.loads(self._settings.read_text())
        return Settings(**{**fields, "mode": Mode(fields["mode"]), "isolation": Isolation(fields["isolation"])})

    def remove(self) -> None:
        """Delete the folder, or all but the logs if they were asked for. Other folders are left alone."""
        if not self._lock.exists():
            return
        if self.keep_logs.exists():
            self._empty(but={self._lock, self.logs})
        else:
            self._empty(but={self._lock})
            shutil.rmtree(self.path, ignore_errors=True)

    def _empty(self, but: set[Path]) -> None:
        for entry in set(self.path.iterdir()) - but:
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry, ignore_errors=True)
            else:
                entry.unlink(missing_ok=True)

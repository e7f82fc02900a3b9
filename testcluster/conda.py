"""The pinned programs from conda-forge, cached outside the checkout."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from testcluster.console import HarnessError, say

DEFAULT_VERSION = "1.34.3"
PATCH_RELEASES = {"1.29": "1.29.4", "1.31": "1.31.4", "1.34": "1.34.3"}
ETCD = "etcd==3.4.16"
HELM = "kubernetes-helm==4.2.0"


def kubernetes_version() -> str:
    """The full version that K8S_VERSION asks for."""
    asked = (os.environ.get("K8S_VERSION") or DEFAULT_VERSION).removeprefix("v")
    version = PATCH_RELEASES.get(asked, asked)
    if not re.fullmatch(r"1\.\d+\.\d+", version):
        known = ", ".join(PATCH_RELEASES)
        raise HarnessError(f"K8S_VERSION={asked}: give one of {known}, or a full version such as {DEFAULT_VERSION}")
    return version


def cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "pod-triage"


def install_kubernetes(version: str) -> list[Path]:
    """Return the folders that hold Kubernetes' programs, etcd and helm."""
    kubernetes = [f"kubernetes-{part}=={version}" for part in ("server", "node", "client")]
    return [_install(kubernetes), _install([ETCD]), _install([HELM])]


def _install(specs: Sequence[str]) -> Path:
    prefix = cache_dir() / specs[0].replace("==", "-")
    complete = prefix / ".complete"
    if complete.exists():
        return prefix / "bin"
    cache_dir().mkdir(parents=True, exist_ok=True)
    with (cache_dir() / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            say(f"installing {', '.join(specs)} from conda-forge into {prefix}")
            shutil.rmtree(prefix, ignore_errors=True)
            # rattler leaves threads behind, and a process with threads cannot enter the cluster's namespaces.
            fetch = [sys.executable, "-P", str(Path(__file__).with_name("conda_fetch.py")), str(prefix), *specs]
            if subprocess.run(fetch, check=False).returncode:
                raise HarnessError(f"could not install {', '.join(specs)} from conda-forge")
            complete.touch()
    return prefix / "bin"

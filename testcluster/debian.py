"""The programs that come from Debian: the container runtime, and extras that some tests ask for."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from testcluster.console import HarnessError, say

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
CNI_PLUGINS = "/usr/lib/cni"

# Each package, with a program that shows it is there. Docker's own containerd package satisfies the first two.
NODE = {
    "containerd": "containerd",
    "runc": "runc",
    "containernetworking-plugins": f"{CNI_PLUGINS}/bridge",
    "iproute2": "ip",
    "iptables": "iptables",
    "busybox-static": "/usr/share/doc/busybox-static",  # the plain busybox package has a program of the same name
}
# conda-forge has a prometheus too, but without promtool.
EXTRAS = {
    "buildah": "buildah",
    "chromium": "chromium",
    "mmdebstrap": "mmdebstrap",
    "prometheus": "promtool",
    "prometheus-alertmanager": "prometheus-alertmanager",
}

_SERVICE_POLICY = Path("/usr/sbin/policy-rc.d")


def missing(packages: Mapping[str, str]) -> list[str]:
    return [name for name, sign in packages.items() if not _present(sign)]


def has_apt() -> bool:
    return shutil.which("apt-get", path=SYSTEM_PATH) is not None


def install(packages: Mapping[str, str]) -> None:
    names = missing(packages)
    if not names:
        return
    if os.geteuid() != 0 or not has_apt():
        raise HarnessError(f"installing {', '.join(names)} needs root and apt-get")
    say(f"installing {', '.join(names)} with apt-get; no service is started or enabled")
    _apt("update")
    with _services_held():
        _apt("install", "--yes", "--no-install-recommends", *names)


def _present(sign: str) -> bool:
    return Path(sign).exists() if sign.startswith("/") else shutil.which(sign, path=SYSTEM_PATH) is not None


def _apt(*arguments: str) -> None:
    result = subprocess.run(
        ["apt-get", "-q", "-o", "DPkg::Lock::Timeout=300", *arguments],
        env={**os.environ, "DEBIAN_FRONTEND": "noninteractive", "PATH": SYSTEM_PATH, "NEEDRESTART_SUSPEND": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    if result.returncode:
        raise HarnessError(f"apt-get {arguments[0]} failed:\n{result.stdout[-2000:]}{result.stderr[-2000:]}")


@contextmanager
def _services_held() -> Iterator[None]:
    """Forbid service starts during an installation, then unlink the units that it enabled."""
    before = _enabled_units()
    original = _SERVICE_POLICY.with_name("policy-rc.d.before-testcluster")
    if _SERVICE_POLICY.exists() and not original.exists():
        _SERVICE_POLICY.rename(original)
    _SERVICE_POLICY.write_text("#!/bin/sh\nexit 101\n")
    _SERVICE_POLICY.chmod(0o755)
    try:
        yield
    finally:
        _SERVICE_POLICY.unlink(missing_ok=True)
        if original.exists():
            original.rename(_SERVICE_POLICY)
        for link in _enabled_units() - before:
            link.unlink()


def _enabled_units() -> set[Path]:
    return set(Path("/etc/systemd/system").glob("*.wants/*"))

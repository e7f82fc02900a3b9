"""Builds the Dockerfile with buildah, on a Debian base that mmdebstrap makes, so that no registry is needed.

Run `python -m testcluster.addon_image` outside the cluster, whose network reaches no package index.
"""

import fcntl
import hashlib
import os
import ssl
import subprocess
import sys
import tempfile
from pathlib import Path

from testcluster import conda, debian
from testcluster.console import HarnessError, say

REPOSITORY = "localhost/pod-triage"
TAG = "test"

_SUITE = "bookworm"
_PACKAGES = "python3,python3-venv,libstdc++6"  # google-re2 needs the last
# The base is kept between builds, so its name changes with what it holds.
_BASE = f"localhost/python-base:{_SUITE}-{hashlib.sha256(_PACKAGES.encode()).hexdigest()[:12]}"
_CHECKOUT = Path(__file__).resolve().parent.parent


def archive() -> Path:
    """Where `build` leaves this checkout's image."""
    return _folder() / f"pod-triage-{hashlib.sha256(bytes(_CHECKOUT)).hexdigest()[:12]}.tar"


def build() -> Path:
    if os.geteuid() != 0:
        raise HarnessError("building the test image needs root")
    debian.install({name: debian.EXTRAS[name] for name in ("buildah", "mmdebstrap")})
    _folder().mkdir(parents=True, exist_ok=True)
    with (_folder() / "build.lock").open("w") as lock, tempfile.TemporaryDirectory(dir=_folder()) as scratch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if _BASE not in _buildah("images", "--format={{.Name}}:{{.Tag}}").split():
            _make_base(Path(scratch))
        say(f"building {REPOSITORY}:{TAG} from the Dockerfile")
        options = ["--isolation=chroot", "--pull-never", f"--build-arg=BASE={_BASE}"]
        _buildah("build", *options, *_secrets(Path(scratch)), f"--tag={REPOSITORY}:{TAG}", str(_CHECKOUT))
        draft = Path(scratch, "image.tar")
        _buildah("push", f"{REPOSITORY}:{TAG}", f"docker-archive:{draft}:{REPOSITORY}:{TAG}")
        _buildah("rmi", f"{REPOSITORY}:{TAG}")  # only the base is kept, or every build would add to the cache
        return draft.replace(archive())


def _make_base(scratch: Path) -> None:
    say(f"making {_BASE} with mmdebstrap; it is kept in {_folder()}")
    root = scratch / "base.tar"
    unwanted = [f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "info", "locale", "man")]
    _run("mmdebstrap", "--variant=essential", f"--include={_PACKAGES}", *unwanted, _SUITE, str(root))
    container = _buildah("from", "scratch").strip()
    _buildah("add", container, str(root), "/")
    _buildah("config", f"--env=PATH={debian.SYSTEM_PATH}", container)
    _buildah("commit", "--rm", container, _BASE)


def _secrets(scratch: Path) -> list[str]:
    """Let pip in the build reach the index that pip reaches here. Secrets are in no layer."""
    secrets = []
    if bundle := os.environ.get("PIP_CERT") or ssl.get_default_verify_paths().cafile:
        secrets.append(f"--secret=id=ca,src={bundle}")
    if index := os.environ.get("PIP_INDEX_URL"):
        (scratch / "pip.conf").write_text(f"[global]\nindex-url = {index}\n")
        secrets.append(f"--secret=id=pip,src={scratch / 'pip.conf'}")
    return secrets


def _folder() -> Path:
    return conda.cache_dir() / "images"


def _buildah(*arguments: str) -> str:
    return _run("buildah", f"--root={_folder() / 'storage'}", f"--runroot={_folder() / 'run'}", *arguments)


def _run(*command: str) -> str:
    environment = {**os.environ, "PATH": debian.SYSTEM_PATH}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if result.returncode:
        raise HarnessError(f"{command[0]} failed:\n{result.stdout[-2000:]}{result.stderr[-3000:]}")
    return result.stdout


if __name__ == "__main__":
    try:
        built = build()
    except HarnessError as error:
        say(str(error))
        sys.exit(1)
    say(f"the image is in {built} ({built.stat().st_size / 1e6:.0f} MB)")

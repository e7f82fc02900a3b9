"""The two ways to install, each into a new virtual environment outside the checkout. Both need a package index."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
POD = {
    "kind": "Pod",
    "metadata": {"name": "train", "namespace": "web"},
    "status": {"containerStatuses": [{"name": "main", "state": {"waiting": {"reason": "InvalidImageName"}}}]},
}


def wheel(folder):
    """Built by way of the source distribution, which is thereby tested too."""
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder / "dist", ROOT], check=True)
    return next((folder / "dist").glob("*.whl"))


def git_url(folder):
    head = subprocess.run(["git", "rev-parse", "HEAD"], cwd=ROOT, capture_output=True, text=True, check=False)
    if head.returncode:
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}@{head.stdout.strip()}"


def test_the_wheel_holds_no_generator(tmp_path):
    with zipfile.ZipFile(wheel(tmp_path)) as archive:
        names = [name for name in archive.namelist() if ".dist-info/" not in name]
        assert {name.split("/")[0] for name in names} == {"triage"}
        assert [name for name in names if "generat" in name or b"openAPIV3Schema" in archive.read(name)] == []


@pytest.mark.parametrize("source", [wheel, git_url])
def test_pip_install_gives_both_commands(source, tmp_path):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    environment |= {"KUBECONFIG": str(tmp_path / "absent")}
    environment.pop("KUBERNETES_SERVICE_HOST", None)

    def run(command, *args, stdin=None, status=0):
        options = {"cwd": tmp_path, "env": environment, "input": stdin, "text": True, "capture_output": True}
        result = subprocess.run([tmp_path / "venv/bin" / command, *args], check=False, **options)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout + result.stderr

    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    run("pip", "install", "--no-compile", source(tmp_path))

    for command in ("triage", "kubectl-triage"):
        assert run(command, "--version").startswith("triage, version ")
        as_yaml = f"---\n{json.dumps(POD)}"
        assert "default/invalid-image-name" in run(command, "explain", "-f-", "--rules", ROOT / "rules", stdin=as_yaml)
    assert run("triage", "test", ROOT / "rules").startswith("OK")
    for command in ("explain", "run"):  # these import the Kubernetes client, and all of the controller
        flags = ["--listen=127.0.0.1:0"] if command == "run" else []
        assert "no cluster is set up" in run("triage", command, *flags, status=1)

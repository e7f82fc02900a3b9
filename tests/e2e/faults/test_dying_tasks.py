"""A task that dies takes the process down, so that Kubernetes starts a whole one."""

import subprocess
import sys

import pytest

from testcluster import workloads as w

SABOTAGED = """
import asyncio, pkgutil, sys
from triage.cli.main import main

async def die(*_):
    raise {error}("sabotaged")

setattr(pkgutil.resolve_name("{owner}"), "{method}", die)
main(sys.argv[1:])
"""


@pytest.mark.parametrize(
    ("owner", "method", "error"),
    [
        ("triage.kube.watch:Watcher", "_watch", "KeyError"),
        ("triage.kube.watch:Watcher", "_watch", "asyncio.CancelledError"),
        ("triage.controller.workers:Workers", "_work", "asyncio.CancelledError"),
        ("triage.kube.election:Election", "_try", "asyncio.CancelledError"),
        ("triage.controller.policy_files:PolicyFiles", "run", "KeyError"),
    ],
)
def test_a_task_that_dies_takes_the_process_down(cluster, ns, tmp_path, owner, method, error):
    ns.create(w.pod("typo", w.invalid_image()))  # a worker starts only when there is work
    flags = [f"--kubeconfig={cluster.kubeconfig}", f"--namespace={ns.name}", f"--rules={tmp_path}"]
    flags += ["--listen=127.0.0.1:0", "--leader-elect", f"--lease-namespace={ns.name}"]
    program = SABOTAGED.format(owner=owner, method=method, error=error)
    result = subprocess.run([sys.executable, "-c", program, "run", *flags], capture_output=True, text=True, timeout=80)
    assert result.returncode == 1
    assert "sabotaged" in result.stderr

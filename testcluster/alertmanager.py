"""Runs Debian's Alertmanager alone, on loopback."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import urllib3

from testcluster import linux
from testcluster.waiting import wait_for

PROGRAM = "prometheus-alertmanager"


@dataclass(frozen=True)
class Alertmanager:
    url: str

    def alerts(self) -> Any:
        """The alerts that have not ended."""
        return urllib3.request("GET", f"{self.url}/api/v2/alerts", timeout=30).json()


@contextmanager
def alertmanager(config: str, prefix: str = "") -> Iterator[Alertmanager]:
    """`config` is the text of its configuration, and `prefix` a path such as /alerts under which it serves."""
    [port] = linux.free_ports(1)
    url = f"http://127.0.0.1:{port}{prefix}"
    command = [PROGRAM, "--config.file=config.yaml", "--storage.path=data", "--cluster.listen-address="]
    command += [f"--web.listen-address=127.0.0.1:{port}", f"--web.external-url={url}"]
    with TemporaryDirectory() as folder, (log := Path(folder, "log")).open("w") as output:
        Path(folder, "config.yaml").write_text(config)
        with subprocess.Popen(command, cwd=folder, stderr=output, preexec_fn=linux.die_with_parent) as process:
            try:
                wait_for(
                    "Alertmanager to be ready",
                    lambda: urllib3.request("GET", f"{url}/-/ready", retries=False, timeout=5).status == 200,
                    timeout=60,
                    dump=log.read_text,
                    tolerate=(urllib3.exceptions.HTTPError,),
                )
                yield Alertmanager(url)
            finally:
                process.kill()

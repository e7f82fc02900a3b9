"""The real `triage run` as a subprocess."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import urllib3

from testcluster import linux
from testcluster.api import Json
from testcluster.waiting import wait_for

TRIAGE = Path(sys.executable).with_name("triage")


def policy(rules: Sequence[Json], namespace: str | None, *, name: str = "test", **spec: object) -> Json:
    """A TriagePolicy, or with no namespace a ClusterTriagePolicy. A rule without a name is named by its position."""
    return {
        "apiVersion": "podtriage.io/v1alpha1",
        "kind": "TriagePolicy" if namespace else "ClusterTriagePolicy",
        "metadata": {"name": name, **({"namespace": namespace} if namespace else {})},
        "spec": {**spec, "rules": [{"name": f"rule-{number}", **rule} for number, rule in enumerate(rules, 1)]},
    }


class Controller:
    """Keeps its rules and log in `folder`. After `stop` or `kill`, `start` runs it again with the same flags."""

    def __init__(
        self, folder: Path, kubeconfig: Path, flags: Sequence[str] = (), *, namespace: str | None = None
    ) -> None:
        self.rules_dir = folder / "rules"
        self.rules_dir.mkdir(parents=True, exist_ok=True)
        self.log_file = folder / "triage.log"
        self.log_file.touch()
        self.flags = list(flags)
        self.port = 0
        self._kubeconfig = kubeconfig
        self._namespace = namespace
        self._process: subprocess.Popen[bytes] | None = None

    def set_rules(self, rules: Sequence[Json] | None, mode: str = "Enforce") -> None:
        """Replace the policy `test` in one step, or with None remove it. This does not wait for the reload."""
        target = self.rules_dir / "test.yaml"
        if rules is None:
            target.unlink(missing_ok=True)
            return
        draft = self.rules_dir.with_name("draft")
        draft.write_text(json.dumps(policy(rules, self._namespace, mode=mode), indent=2))
        draft.replace(target)

    def start(self, *, wait: bool = True) -> Self:
        if self.running:
            raise RuntimeError("the controller is already running")
        [self.port] = linux.free_ports(1)
        on_main_thread = threading.current_thread() is threading.main_thread()
        with self.log_file.open("a") as log:
            self._process = subprocess.Popen(
                [TRIAGE, "run", "--rules", self.rules_dir, "--listen", f"127.0.0.1:{self.port}", *self.flags],
                env={**os.environ, "KUBECONFIG": str(self._kubeconfig)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                preexec_fn=linux.die_with_parent if on_main_thread else None,
            )
        if wait:
            self.wait_until_ready()
        return self

    def wait_until_ready(self, timeout: float = 120) -> None:
        def ready() -> bool:
            if not self.running:
                raise AssertionError(f"triage run exited with status {self.process.returncode}:\n{self.output()}")
            return self.http("/readyz").status == 200

        wait_for("/readyz", ready, timeout, dump=self.output, tolerate=(urllib3.exceptions.HTTPError,))

    @property
    def process(self) -> subprocess.Popen[bytes]:
        if self._process is None:
            raise RuntimeError("the controller has not been started")
        return self._process

    @property
    def pid(self) -> int:
        return self.process.pid

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def http(self, path: str) -> urllib3.BaseHTTPResponse:
        return urllib3.request("GET", f"http://127.0.0.1:{self.port}{path}", retries=False, timeout=30)

    def metric(self, name: str, /, **labels: str) -> float:
        """The sum of the samples of this name that have these labels, and 0 if there are none."""
        from prometheus_client.parser import text_string_to_metric_families  # slow to import, and rarely needed

        families = text_string_to_metric_families(self.http("/metrics").data.decode())
        samples = (sample for family in families for sample in family.samples if sample.name == name)
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def output(self) -> str:
        return self.log_file.read_text(errors="replace")

    def logs(self, **fields: object) -> list[Json]:
        """The JSON log records that have these fields. `output` also has the lines that are not JSON."""
        complete_lines = self.output().split("\n")[:-1]
        records = (json.loads(line) for line in complete_lines if line.startswith("{"))
        return [record for record in records if all(record.get(key) == value for key, value in fields.items())]

    def stop(self, timeout: float = 30) -> int:
        """Send SIGTERM and return the exit status."""
        self.process.send_signal(signal.SIGTERM)
        try:
            return self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            raise AssertionError(f"triage run was still running {timeout:g}s after SIGTERM") from None

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

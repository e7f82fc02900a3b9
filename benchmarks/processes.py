"""Starts the programs under measurement, and reads their CPU time and memory from the kernel."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from testcluster.api import Json
from testcluster.controller import TRIAGE, policy

LONGEST_WAIT = 1800


def _cpu_seconds(stat: str) -> float:
    fields = stat.rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def cpu_by_program() -> Counter[str]:
    """The milliseconds of CPU so far of each program in the cluster's PID namespace."""
    spent: Counter[str] = Counter()
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):  # it has just exited
            stat = path.read_text()
            spent[stat.partition("(")[2].rpartition(")")[0]] += round(_cpu_seconds(stat) * 1000)
    return spent


class Process:
    def __init__(self, process: subprocess.Popen[bytes], output: Path) -> None:
        self._process, self._output = process, output

    @property
    def cpu_seconds(self) -> float:
        return _cpu_seconds(Path(f"/proc/{self._process.pid}/stat").read_text())

    @property
    def peak_mib(self) -> float:
        return self._memory("VmHWM")

    @property
    def resident_mib(self) -> float:
        return self._memory("VmRSS")

    def lines(self) -> list[str]:
        return self._output.read_text().split("\n")[:-1]

    def count(self, event: str) -> int:
        """Cheap enough to poll beside a measurement."""
        return self._output.read_bytes().count(f'"event": "{event}"'.encode())

    def logs(self, event: str) -> list[Json]:
        return [json.loads(line) for line in self.lines() if f'"event": "{event}"' in line]

    async def until(self, holds: Callable[[], object]) -> None:
        async with asyncio.timeout(LONGEST_WAIT):
            while not holds():
                if self._process.poll() is not None:
                    raise RuntimeError(f"{self._process.args!r} has exited:\n" + "\n".join(self.lines()[-20:]))
                await asyncio.sleep(0.25)

    async def until_idle(self) -> None:
        before = -1.0
        while self.cpu_seconds - before > 0.02:
            before = self.cpu_seconds
            await asyncio.sleep(1)

    async def stop(self) -> int:
        """Send SIGTERM, and return the exit status."""
        self._process.terminate()
        return await asyncio.to_thread(self._process.wait)

    def _memory(self, field: str) -> float:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) / 1024


@asynccontextmanager
async def started(command: Sequence[str | Path], kubeconfig: Path) -> AsyncIterator[Process]:
    with tempfile.NamedTemporaryFile() as output:
        environment = {**os.environ, "KUBECONFIG": str(kubeconfig)}
        process = await asyncio.to_thread(subprocess.Popen, command, stdout=output, stderr=output, env=environment)
        try:
            yield Process(process, Path(output.name))
        finally:
            process.kill()
            process.wait()


@asynccontextmanager
async def controller(kubeconfig: Path, rules: Sequence[Json], *flags: str) -> AsyncIterator[Process]:
    """`triage run` on the whole cluster, once it has listed everything."""
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(policy(rules, None), file)
        file.flush()
        command = [TRIAGE, "run", "--rules", file.name, "--listen", "127.0.0.1:0", *flags]
        async with started([str(part) for part in command], kubeconfig) as process:
            await process.until(lambda: process.logs("watching"))
            yield process


def contender(name: str) -> list[str]:
    return [sys.executable, "-m", f"benchmarks.contenders.{name}"]

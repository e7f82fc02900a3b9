"""How long `triage check` and `triage explain -f` take."""

import compileall
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import msgspec

from benchmarks import samples
from benchmarks.stored import Copies
from testcluster.controller import TRIAGE

_CHECKOUT = Path(__file__).parents[1]
RULES = _CHECKOUT / "rules" / "default.yaml"


def command_line(copies: Copies, count: int) -> None:
    compileall.compile_dir(_CHECKOUT / "triage", quiet=1)  # as pip does, whatever PYTHONDONTWRITEBYTECODE says
    print(f"triage check, one policy: {_seconds('check', RULES):.2f} s")
    with tempfile.NamedTemporaryFile(suffix=".json") as dump:
        for pods in (1, count):  # a quarter of them stuck, each with its own Job
            items = [copies.pod(number, samples.RUNNING if number % 4 else samples.NO_SECRET) for number in range(pods)]
            items += [copies.job(number) for number in range(0, pods, 4)]
            text = msgspec.json.format(msgspec.json.encode({"kind": "List", "items": items}), indent=4)
            Path(dump.name).write_bytes(text)
            seconds = _seconds("explain", "-f", dump.name, "--rules", RULES)
            print(f"triage explain -f, {pods:,} pods in {len(text) / 1e6:.2f} MB of indented JSON: {seconds:.2f} s")


def _seconds(*arguments: str | Path) -> float:
    """The median of five runs, start-up included."""
    times = []
    for _ in range(5):
        began = time.monotonic()
        subprocess.run([TRIAGE, *arguments], check=True, capture_output=True)
        times.append(time.monotonic() - began)
    return statistics.median(times)

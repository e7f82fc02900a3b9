"""The recordings file.

Each scenario has a `start` track and, if its pod does not finish by itself, a `deadline` and a `deletion` track.
A track is a list of frames, each a pod status or an event with its offset in seconds. `${name}` marks a blank for
one of the scenario's values, and `@N` a time N seconds into the track.
"""

import json
import re
from datetime import UTC, datetime
from pathlib import Path
from string import Template
from typing import Any

from testcluster.api import Json
from testcluster.replay.scenarios import Scenario

FILE = Path(__file__).with_name("recordings.jsonl")
RECORDED_EXIT_CODE = 42

Tracks = dict[tuple[str, str], list[Json]]  # by scenario and track


def load() -> Tracks:
    tracks: Tracks = {}
    for frame in map(json.loads, FILE.read_text().splitlines()[1:]):
        tracks.setdefault((frame.pop("scenario"), frame.pop("track")), []).append(frame)
    return tracks


def save(tracks: Tracks, kubelet: str) -> None:
    lines: list[Json] = [{"kubelet": kubelet, "madeBy": "python -m testcluster record"}]
    for (scenario, track), frames in sorted(tracks.items()):
        lines += [{"scenario": scenario, "track": track, **frame} for frame in frames]
    FILE.write_text("".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines))


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def blank_out(value: Any, scenario: Scenario, began: float) -> Any:
    """Replace what is particular to the recorded pod with blanks."""
    if isinstance(value, dict):
        return {key: blank_out(each, scenario, began) for key, each in value.items()}
    if isinstance(value, list):
        return [blank_out(each, scenario, began) for each in value]
    if not isinstance(value, str):
        return value
    if re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:]+Z", value):
        return f"@{round(datetime.fromisoformat(value).timestamp() - began)}"
    if value.startswith("containerd://"):
        return "replayed://${uid}"
    for name, text in sorted(scenario.values.items(), key=lambda item: -len(item[1])):
        value = value.replace(text, f"${{{name}}}")
    return value


def fill_in(value: Any, scenario: Scenario, began: float, pod_began: float) -> Any:
    """The reverse of `blank_out`, for a track that began at `began`. No time comes out before the pod's start."""
    if isinstance(value, dict):
        filled = {key: fill_in(each, scenario, began, pod_began) for key, each in value.items()}
        return {**filled, "exitCode": scenario.exit_code} if filled.get("exitCode") == RECORDED_EXIT_CODE else filled
    if isinstance(value, list):
        return [fill_in(each, scenario, began, pod_began) for each in value]
    if not isinstance(value, str):
        return value
    if re.fullmatch(r"@-?\d+", value):
        return timestamp(max(began + int(value[1:]), pod_began))
    return Template(value).safe_substitute(scenario.values)

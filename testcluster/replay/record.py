"""Runs each scenario on a real kubelet and writes the recordings file."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from testcluster import workloads
from testcluster.api import Json
from testcluster.cluster import Cluster
from testcluster.console import say
from testcluster.namespace import Namespace
from testcluster.replay import recordings
from testcluster.replay.scenarios import Scenario, recognise

_START_TRACK = 45  # seconds: long enough for several retries of every fault
_FINISHED = ("Succeeded", "Failed")
_CONTAINER_FIELDS = ("name", "image", "containerID", "state", "lastState", "ready", "started", "restartCount")


@dataclass(frozen=True)
class Sighting:
    time: float
    pod: str
    frame: Json


def specs() -> Iterator[Json]:
    """Every name in them is unmistakable, so that it can be blanked out of the kubelet's messages."""
    code = recordings.RECORDED_EXIT_CODE
    for spec in (
        workloads.healthy(),
        workloads.succeeds(),
        workloads.exits(code),
        workloads.init_exits(code),
        {**workloads.exits(code), "restartPolicy": "OnFailure"},
        {**workloads.init_exits(code), "restartPolicy": "OnFailure"},
        workloads.invalid_image("localhost/Recorded:1"),
        workloads.invalid_image("localhost/recorded::1"),
        workloads.never_pull(),
        workloads.missing_secret("the-absent"),
        workloads.missing_config_map("the-absent"),
        workloads.missing_secret("the-present", "the-key"),
        workloads.missing_config_map("the-present", "the-key"),
        workloads.missing_secret_volume("the-absent"),
        workloads.missing_config_map_volume("the-absent"),
        workloads.run_as_non_root(),
    ):
        main = spec["containers"][0]
        main["name"] = "the-main"
        for init in spec.get("initContainers", []):
            init["name"] = "the-init"
        for volume in spec.get("volumes", []) + main.get("volumeMounts", []):
            volume["name"] = "the-volume"
        yield spec


class Recorder:
    def __init__(self, ns: Namespace) -> None:
        self._ns = ns
        self._sightings: list[Sighting] = []
        self._tracks: recordings.Tracks = {}
        for kind in ("Pod", "Event"):
            threading.Thread(target=self._follow, args=(kind,), daemon=True).start()

    def record(self, spec: Json, number: int) -> None:
        """One pod gives the start and the deadline, and a twin of it the deletion."""
        ns, name, twin = self._ns, f"the-pod-{number:02}", f"the-twin-{number:02}"
        scenario, began = self._create(name, spec)
        ns.wait_for(
            "the start track to end",
            lambda: self._finished(name) or time.time() > began + _START_TRACK,
        )
        self._keep(scenario, "start", name, began)
        if self._finished(name):
            return
        began = time.time()
        ns.patch("Pod", name, {"spec": {"activeDeadlineSeconds": 1}})
        ns.wait_for(f"{name} to fail", lambda: self._finished(name), 300)
        self._keep(scenario, "deadline", name, began)

        scenario, _ = self._create(twin, spec)
        ns.wait_for(f"{twin} to settle", lambda: self._settled(twin, scenario))
        began = time.time()
        ns.delete("Pod", twin)
        ns.wait_for(f"{twin} to go", lambda: self._finished(twin) and not ns.find("Pod", twin), 300)
        self._keep(scenario, "deletion", twin, began)

    def tracks(self) -> recordings.Tracks:
        return self._tracks

    def _create(self, name: str, spec: Json) -> tuple[Scenario, float]:
        began = time.time()
        scenario = recognise(self._ns.create(workloads.pod(name, spec)), self._ns.find)
        assert scenario, f"the replayed node would not recognise {spec}"
        return scenario, began

    def _frames(self, pod: str, kind: str) -> list[Json]:
        return [seen.frame[kind] for seen in self._sightings if seen.pod == pod and kind in seen.frame]

    def _finished(self, pod: str) -> bool:
        return any(status["phase"] in _FINISHED for status in self._frames(pod, "status"))

    def _settled(self, pod: str, scenario: Scenario) -> bool:
        if scenario.name == "healthy":
            return any(status["phase"] == "Running" for status in self._frames(pod, "status"))
        return sum(event["type"] == "Warning" for event in self._frames(pod, "event")) >= 3

    def _keep(self, scenario: Scenario, track: str, pod: str, began: float) -> None:
        self._tracks[scenario.name, track] = [
            {"at": round(seen.time - began, 1), **recordings.blank_out(seen.frame, scenario, began)}
            for seen in list(self._sightings)
            if seen.pod == pod and seen.time >= began
        ]
        say(f"recorded {scenario.name}: {track}")

    def _follow(self, kind: str) -> None:
        last: dict[str, object] = {}
        while True:
            for change in self._ns.api.watch(kind, "0", self._ns.name):
                obj = change["object"]
                if kind == "Pod" and "startTime" in obj["status"]:
                    pod, frame = obj["metadata"]["name"], {"status": _status(obj["status"])}
                elif kind == "Event" and obj.get("source", {}).get("component") == "kubelet":
                    pod, frame = obj["involvedObject"]["name"], {"event": _event(obj)}
                else:
                    continue
                if last.get(obj["metadata"]["uid"]) != (frame, obj.get("count")):
                    last[obj["metadata"]["uid"]] = (frame, obj.get("count"))
                    self._sightings.append(Sighting(time.time(), pod, frame))


def _status(status: Json) -> Json:
    kept = _pick(status, "phase", "reason", "message")
    conditions = [each for each in status.get("conditions", []) if each["type"] != "PodScheduled"]
    kept["conditions"] = [_pick(each, "type", "status", "reason") for each in conditions]
    for key in ("initContainerStatuses", "containerStatuses"):
        if key in status:
            kept[key] = [_pick(each, *_CONTAINER_FIELDS) for each in status[key]]
    return kept


def _event(event: Json) -> Json:
    return {**_pick(event, "type", "reason", "message"), **_pick(event["involvedObject"], "fieldPath")}


def _pick(source: Json, *keys: str) -> Json:
    return {key: source[key] for key in keys if source.get(key, {}) != {}}


def main() -> None:
    cluster = Cluster.current()
    ns = Namespace.fresh(cluster.api, "the-namespace")
    ns.create(workloads.secret("the-present"))
    ns.create(workloads.config_map("the-present"))
    recorder = Recorder(ns)
    say("recording takes about three minutes, most of it for a deadline on a pod that is stuck on a mount")
    with ThreadPoolExecutor(32) as pool:
        for future in [pool.submit(recorder.record, spec, number) for number, spec in enumerate(specs())]:
            future.result()
    recordings.save(recorder.tracks(), cluster.version)
    say(f"wrote {recordings.FILE}")


if __name__ == "__main__":
    main()

"""Plays the recordings for one pod."""

import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from testcluster.addresses import NODE_IP, NODE_NAME
from testcluster.api import Api, ApiError, Json, condition
from testcluster.replay.recordings import Tracks, fill_in, timestamp
from testcluster.replay.scenarios import Scenario, recognise

# A kubelet's own limits.
_LONGEST_MOUNT_BACKOFF = 122
_EVENT_BURST = 25
_EVENT_REFILL = 300

_STATUS_LISTS = ("initContainerStatuses", "containerStatuses")
_NOT_RECORDED = {
    "type": "Warning",
    "reason": "NotRecorded",
    "message": "The replayed node has no recording of a pod like this one. It needs a real node.",
}


def with_repeats(frames: list[Json]) -> Iterator[Json]:
    """A start track, then its last failure over and over, at the pace at which the kubelet was retrying it."""
    yield from frames
    failures = [frame for frame in frames if frame.get("event", {}).get("type") == "Warning"]
    if len(failures) < 2:
        return
    backs_off = failures[-1]["event"]["reason"] == "FailedMount"
    at = failures[-1]["at"]
    # The events of one attempt come within moments of each other.
    attempt = [frame for frame in frames if "event" in frame and abs(frame["at"] - at) < 0.5]
    gap = at - max(frame["at"] for frame in failures if frame not in attempt)
    gap = gap if backs_off else max(gap, 12)  # a stuck pod is synced again after 10 to 15 seconds
    while True:
        gap = min(gap * 2, _LONGEST_MOUNT_BACKOFF) if backs_off else gap
        at += gap
        yield from ({**frame, "at": at} for frame in attempt)


class Player:
    def __init__(self, api: Api, tracks: Tracks, logs: Path, pod: Json) -> None:
        self.pod = pod
        self._api, self._tracks, self._logs = api, tracks, logs
        self._name, self._namespace, self._uid = (pod["metadata"][key] for key in ("name", "namespace", "uid"))
        self._pod_began = self._began = time.time()
        self._finished = pod["status"]["phase"] in ("Succeeded", "Failed")
        self._events: dict[str, Json] = {}
        self._spent: Counter[str] = Counter()
        self._scenario: Scenario | None = None
        self._track = ""
        self._frames: Iterator[Json] = iter(())
        self._next: Json | None = None

    def advance(self) -> None:
        """Play the frames that are due."""
        if not self._track:
            self._start(self._recognise())
        wanted = self._wanted_track()
        if self._scenario and not self._finished and wanted != self._track:
            self._cue(wanted, self._scenario)
        while self._next and self._began + self._next["at"] <= time.time():
            frame = self._next
            retries = self._track == "start" and frame.get("event", {}).get("type") == "Warning"
            if retries and (current := self._recognise()) != self._scenario:
                self._start(current)
                continue
            self._play(frame)
            self._next = next(self._frames, None)
        if wanted == "deletion" and (self._finished or not self._next):
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": self._uid}}
            self._api.request("DELETE", self._api.path("Pod", self._name, self._namespace), options)

    def _recognise(self) -> Scenario | None:
        return recognise(self.pod, partial(self._api.find, namespace=self._namespace))

    def _wanted_track(self) -> str:
        if "deletionTimestamp" in self.pod["metadata"]:
            return "deletion"
        deadline = self.pod["spec"].get("activeDeadlineSeconds")
        return "deadline" if deadline and time.time() >= self._pod_began + deadline else "start"

    def _start(self, scenario: Scenario | None) -> None:
        self._scenario, self._track, self._next = scenario, "start", None
        if self._finished:
            return
        if scenario:
            self._cue("start", scenario)
        else:
            self._emit(_NOT_RECORDED)

    def _cue(self, track: str, scenario: Scenario) -> None:
        frames = self._tracks.get((scenario.name, track))
        if frames:  # a pod that finishes by itself has only its start, which plays on
            self._frames = with_repeats(frames) if track == "start" else iter(frames)
            self._track, self._began, self._next = track, time.time(), next(self._frames)

    def _play(self, frame: Json) -> None:
        assert self._scenario
        frame = fill_in(frame, self._scenario, self._began, self._pod_began)
        if "event" in frame:
            with suppress(ApiError):  # a namespace that is being deleted takes none, and its pods must still end
                self._emit(frame["event"])
        else:
            self._write(frame["status"], self._scenario)

    def _write(self, status: Json, scenario: Scenario) -> None:
        live = self._api.get("Pod", self._name, self._namespace)
        now = timestamp(time.time())
        for each in status["conditions"]:
            unchanged = condition(live, each["type"], each["status"])
            each.setdefault("reason", None)
            each["lastTransitionTime"] = unchanged["lastTransitionTime"] if unchanged else now
        for key in _STATUS_LISTS:
            for container in status.get(key, []):
                container["imageID"] = ""
                if self._track != "start":  # recorded after some other number of restarts
                    container["restartCount"] = sum(each["restartCount"] for each in live["status"].get(key, []))
                if "containerID" in container:
                    (self._logs / f"{self._uid}-{container['name']}").write_text(scenario.log)
        status = {**status, "hostIP": NODE_IP, "startTime": timestamp(self._pod_began)}
        patch = {"metadata": {"uid": self._uid}, "status": status}
        self._api.patch("Pod", self._name, patch, self._namespace, how="strategic", status=True)
        self._finished = status["phase"] in ("Succeeded", "Failed")

    def _emit(self, event: Json) -> None:
        """Create the event or count it again, within the budget that a kubelet has for each pod and event type."""
        if self._spent[event["type"]] >= _EVENT_BURST + (time.time() - self._pod_began) // _EVENT_REFILL:
            return
        now, key = timestamp(time.time()), str(event)
        if earlier := self._events.get(key):
            again = {"count": earlier["count"] + 1, "lastTimestamp": now}
            self._events[key] = self._api.patch("Event", earlier["metadata"]["name"], again, self._namespace)
        else:
            about = {"apiVersion": "v1", "kind": "Pod", "name": self._name, "namespace": self._namespace}
            body = {
                "apiVersion": "v1",
                "kind": "Event",
                "metadata": {"name": f"{self._name}.{uuid.uuid4().hex[:16]}"},
                "involvedObject": {**about, "uid": self._uid, "fieldPath": event.get("fieldPath")},
                "source": {"component": "kubelet", "host": NODE_NAME},
                "reportingComponent": "kubelet",
                "reportingInstance": NODE_NAME,
                "firstTimestamp": now,
                "lastTimestamp": now,
                "count": 1,
                **{field: event[field] for field in ("type", "reason", "message")},
            }
            self._events[key] = self._api.create(body, self._namespace)
        self._spent[event["type"]] += 1

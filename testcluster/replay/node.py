"""The replayed node's process: keeps its Node ready, and gives every pod bound to it a player."""

import queue
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from urllib3.exceptions import HTTPError

from testcluster.addresses import NODE_NAME
from testcluster.api import Api, ApiError, Json, NotFoundError
from testcluster.replay import recordings
from testcluster.replay.player import Player
from testcluster.state import State

_HEARTBEAT = 10


def follow_pods(api: Api, changes: queue.Queue[Json]) -> None:
    while True:
        with suppress(ApiError, HTTPError):  # tests restart the API server
            for change in api.watch("Pod", "0"):
                if change["object"].get("spec", {}).get("nodeName") == NODE_NAME:
                    changes.put(change)
        time.sleep(0.5)


def report_ready(api: Api) -> None:
    room = {"cpu": "64", "memory": "256Gi", "ephemeral-storage": "1Ti", "pods": "500"}
    ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": recordings.timestamp(time.time())}
    status = {"capacity": room, "allocatable": room, "conditions": [ready]}
    api.patch("Node", NODE_NAME, {"status": status}, how="strategic", status=True)


def main(state: State) -> None:
    settings = state.settings()
    api = Api(settings.server, settings.token, state.ca)
    tracks = recordings.load()
    state.pod_logs.mkdir()
    labels = {"kubernetes.io/hostname": NODE_NAME, "kubernetes.io/os": "linux"}
    api.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": NODE_NAME, "labels": labels}})
    changes: queue.Queue[Json] = queue.Queue()
    threading.Thread(target=follow_pods, args=(api, changes), daemon=True).start()
    players: dict[str, Player] = {}
    next_heartbeat = 0.0
    while True:
        if time.monotonic() >= next_heartbeat:
            with suppress(ApiError, HTTPError):
                report_ready(api)
                next_heartbeat = time.monotonic() + _HEARTBEAT
        while not changes.empty():
            change = changes.get()
            pod, uid = change["object"], change["object"]["metadata"]["uid"]
            if change["type"] == "DELETED":
                players.pop(uid, None)
            else:
                players.setdefault(uid, Player(api, tracks, state.pod_logs, pod)).pod = pod
        for uid, player in list(players.items()):
            try:
                player.advance()
            except NotFoundError:
                del players[uid]
            except (ApiError, HTTPError) as error:  # the frame is tried again
                print(f"{player.pod['metadata']['name']}: {error}", file=sys.stderr, flush=True)
        time.sleep(0.1)


if __name__ == "__main__":
    main(State(Path(sys.argv[1])))

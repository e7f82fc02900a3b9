"""What Kubernetes' own components share: a switch for each reaction, and ways to write Events and conditions."""

import asyncio
from contextvars import Context

from tests.unit.simulation.clock import stamp


class Switch:
    """While it is off the reaction waits. `with switch.off():` turns it on again at the end of the block."""

    def __init__(self):
        self._on = asyncio.Event()
        self.on()

    def on(self):
        self._on.set()

    def off(self):
        self._on.clear()
        return self

    async def wait(self, seconds=0):
        """Return once this time has passed and the switch is on."""
        await asyncio.sleep(seconds)
        await self._on.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.on()


class Component:
    """A part of Kubernetes, which hears of every change to the storage."""

    def __init__(self, loop, storage):
        self._loop, self._storage = loop, storage
        self._tasks = {}
        storage.listeners.append(self._hear)

    def shut_down(self):
        self._storage.listeners.remove(self._hear)
        for task in self._tasks.values():
            task.cancel()

    def _hear(self, change):
        raise NotImplementedError

    def _begin(self, key, work, *args):
        """Start the work, unless that of the same key is still going on."""
        if key not in self._tasks:
            self._tasks[key] = task = self._loop.create_task(work(*args), context=Context())
            task.add_done_callback(lambda _: self._finished(key))

    def _cancel(self, key):
        if key in self._tasks:
            self._tasks[key].cancel()

    def _finished(self, key):
        if not (task := self._tasks.pop(key)).cancelled():
            task.result()

    def _set_status(self, obj, **fields):
        self._storage.patch(*self._storage.address(obj), {"status": fields}, status=True, strategic=True)


def new_condition(type_, status="True", reason=None, message=None):
    fields = {"type": type_, "status": status, "reason": reason, "message": message, "lastTransitionTime": stamp()}
    return {key: value for key, value in fields.items() if value is not None}


def record_event(storage, about, reason, message, *, container=None, type_="Warning"):
    """Write an Event, or count one more of the same. Events are never throttled here."""
    metadata = about["metadata"]
    involved = {key: about[key] for key in ("apiVersion", "kind")}
    involved |= {key: metadata[key] for key in ("namespace", "name", "uid")}
    involved |= {"fieldPath": f"spec.containers{{{container}}}"} if container else {}
    same = {"involvedObject": involved, "reason": reason, "message": message, "type": type_}
    for event in storage.list("Event", metadata["namespace"]):
        if all(event[key] == value for key, value in same.items()):
            return storage.patch(*storage.address(event), {"count": event["count"] + 1, "lastTimestamp": stamp()})
    head = {"apiVersion": "v1", "kind": "Event", "metadata": {"generateName": f"{metadata['name']}."}}
    times = {"count": 1, "firstTimestamp": stamp(), "lastTimestamp": stamp()}
    return storage.create(head | same | times, metadata["namespace"])

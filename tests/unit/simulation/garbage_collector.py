"""Deletes the objects whose owner has been deleted."""

from tests.unit.simulation.reactions import Component, Switch


class GarbageCollector(Component):
    def __init__(self, loop, storage):
        super().__init__(loop, storage)
        self.collecting = Switch()

    def _hear(self, change):
        if change.after is None:
            self._begin(change.object["metadata"]["uid"], self._collect, change.object["metadata"])

    async def _collect(self, gone):
        await self.collecting.wait(0.05)
        for kind in self._storage.kinds:
            for obj in self._storage.list(kind, gone.get("namespace", "")):
                if any(owner["uid"] == gone["uid"] for owner in obj["metadata"].get("ownerReferences", ())):
                    self._storage.delete(*self._storage.address(obj))

"""Makes the reads that snapshots and plans ask for, and puts the answers into an inventory."""

import asyncio
import time
from collections.abc import Iterable
from typing import Any
from weakref import WeakValueDictionary

from triage.kube.client import Client
from triage.kube.errors import KubeError
from triage.kube.listing import Query, items
from triage.kube.resources import CLAIMS, EVENTS, KNOWN, Resource
from triage.objects import Job, Meta, Object, OwnerReference, Pod
from triage.recent import Recent
from triage.text import printable
from triage.workloads import Inventory, Read, Snapshot, kind_of, snapshot_of

# An object's own owners seldom change, and a right that is granted should soon take effect.
OWNERS_GOOD_FOR = 60.0
# That an owner or its kind does not exist lets an ending go ahead, so it must be fresh.
ABSENCE_GOOD_FOR = 1.0

_RESOURCES: dict[str, Resource[Any]] = {**KNOWN, CLAIMS.kind: CLAIMS, EVENTS.kind: EVENTS}


def resource_for(read: Read) -> Resource[Any]:
    """For a read of whole objects."""
    return _RESOURCES[read.target.kind]


class Reader:
    def __init__(self, client: Client) -> None:
        self._client = client
        # With when it was asked: an owner's identity and owners, None if it is gone, or why it cannot be read.
        self._owners: Recent[tuple[str, OwnerReference], tuple[float, Object | str | None]] = Recent(4096)
        self._locks: WeakValueDictionary[tuple[str, OwnerReference], asyncio.Lock] = WeakValueDictionary()

    async def read(self, reads: Iterable[Read], inventory: Inventory) -> None:
        """Raises KubeError, except that an owner of which only the owners matter is marked as unreadable."""
        for read in dict.fromkeys(reads):
            if read.owners_only:
                await self._read_owners(read, inventory)
                continue
            resource = resource_for(read)
            if not read.target.name:
                async for obj in items(self._client, Query(resource, read.namespace, read.fields, read.labels)):
                    if read.gang is None or read.gang.includes(obj):
                        inventory.add(obj)
            elif found := await self._client.get(resource, read.namespace, read.target.name):
                inventory.add(found, resource.kind)
            inventory.mark(read)

    async def with_owners(self, subject: Pod | Job, inventory: Inventory, *, cached: bool = False) -> Snapshot:
        """Read the owners that the inventory lacks. With `cached`, only the chain is learnt, and no owner's state."""
        while reads := (snapshot := snapshot_of(subject, inventory)).reads:
            await (self._read_owners(reads[0], inventory) if cached else self.read(reads, inventory))
        return snapshot

    async def reread(self, subject: Pod | Job, inventory: Inventory) -> Snapshot | None:
        """Read the subject as it is now, and the owners that the inventory lacks. None if the subject is gone."""
        inventory.forget(subject)
        reads = (Read.again(subject), *(read for read in snapshot_of(subject, inventory).reads if not read.owners_only))
        await asyncio.gather(*(self.read([read], inventory) for read in reads))
        # A pod that was being deleted can no longer recover, so what we last saw of it stands.
        found = inventory.current(subject) or (subject if isinstance(subject, Pod) and subject.deleting else None)
        return await self.with_owners(found, inventory) if found else None

    async def _read_owners(self, read: Read, inventory: Inventory) -> None:
        key = (read.namespace, read.target)
        async with self._locks.setdefault(key, asyncio.Lock()):
            asked, answer = self._owners.get(key, (None, None))
            if asked is None or time.monotonic() - asked >= (OWNERS_GOOD_FOR if answer else ABSENCE_GOOD_FOR):
                answer = await self._owner(*key)
                self._owners[key] = time.monotonic(), answer
        if isinstance(answer, Object):
            inventory.add(answer, read.target.kind)
        inventory.mark(read, answer if isinstance(answer, str) else "only its owners were read" if answer else "")

    async def _owner(self, namespace: str, owner: OwnerReference) -> Object | str | None:
        """A fault of an operator's API must not stop the work on its pods, unless a rule depends on the answer."""
        known = KNOWN[owner.kind] if kind_of(owner) else None
        resource = Resource(known.api_version, known.kind, known.plural, Object) if known else None
        try:
            resource = resource or await self._client.discovery.resource_of(owner, ABSENCE_GOOD_FOR)
            found = await self._client.get(resource, namespace, owner.name, expected=403) if resource else None
        except KubeError as error:
            if resource and error.status == 403:
                return f"the right to get {resource.name} is missing"
            if known:
                raise
            return printable(f"{owner.kind} {owner.name} cannot be read: {error}", 200)
        if not found or found.metadata.uid != owner.uid:
            return None
        return Object(Meta(owner.name, namespace, owner.uid, owner_references=found.metadata.owner_references))

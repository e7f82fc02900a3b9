"""Makes the reads that snapshots and plans ask for, and puts the answers into an inventory."""

import asyncio
import math
import time
from collections.abc import Iterable
from typing import Any

from triage.kube.client import Client
from triage.kube.errors import KubeError
from triage.kube.listing import Query, items
from triage.kube.node_list import NodeList
from triage.kube.resources import CLAIMS, EVENTS, KNOWN, NODES, RESOURCE_CLAIMS, STORAGE_CLASSES, Resource, resource_of
from triage.objects import Job, Meta, Object, OwnerReference, Pod
from triage.recent import Recent
from triage.text import printable
from triage.workloads import (
    ONLY_OWNERS,
    QUEUE_KINDS,
    READ_OF_NODES,
    Inventory,
    Read,
    Role,
    Snapshot,
    kind_of,
    snapshot_of,
)

# An object's own owners seldom change, and a right that is granted should soon take effect.
OWNERS_GOOD_FOR = 60.0
# An answer this old still counts as live. That an owner is gone lets an ending go ahead, so it must be that fresh.
FRESH_FOR = 1.0
# A worker waits this long for an operator's API, which may hang. The read then goes on in the background.
OWNER_PATIENCE = 2.0

# An owner's identity and owners, or None if it is gone, or why it cannot be read.
_Owner = Object | str | None

_OTHERS: tuple[Resource[Any], ...] = (CLAIMS, EVENTS, NODES, RESOURCE_CLAIMS, STORAGE_CLASSES)
_RESOURCES = KNOWN | {each.kind: each for each in _OTHERS}


def resource_for(read: Read) -> Resource[Any]:
    """For a read of whole objects of a kind that need not be enabled."""
    queued = QUEUE_KINDS.type_of(read.target)
    return resource_of(queued) if queued else _RESOURCES[read.target.kind]


def _not_served(resource: Resource[Any]) -> str:
    return f"the cluster does not serve {resource.name}"


class Reader:
    def __init__(self, client: Client, patience: float = 3600) -> None:
        self._client, self._patience = client, patience
        self._owners: Recent[tuple[str, OwnerReference], tuple[float, asyncio.Task[_Owner]]] = Recent(4096)
        self._forbidden: Recent[tuple[str, str, str], tuple[float, str]] = Recent(1024)  # by namespace and kind
        self._last_role: tuple[Read | None, float, list[Object]] = None, 0, []  # its read, when, and its pods
        self._nodes = NodeList(client)

    async def read(self, reads: Iterable[Read], inventory: Inventory, max_age: float = OWNERS_GOOD_FOR) -> None:
        """Raises KubeError, except that an owner of which only the owners matter is marked as unreadable."""
        for read in dict.fromkeys(reads):
            if read.owners_only:
                await self._read_owners(read, inventory, max_age)
                continue
            enabled = inventory.workload_kinds.type_of(read.target)
            resource = resource_of(enabled) if enabled else resource_for(read)
            try:
                await self._read_whole(read, resource, inventory)
            except KubeError as error:
                if not read.optional or error.status not in (403, 404):
                    raise
                forbidden = f"the right to {'get' if read.target.name else 'list'} {resource.name} is missing"
                inventory.mark(read, forbidden if error.status == 403 else _not_served(resource))

    async def with_owners(self, subject: Pod | Job, inventory: Inventory, *, cached: bool = False) -> Snapshot:
        """Read the owners that the inventory lacks. With `cached`, only the chain is learnt, and no owner's state."""
        while reads := (snapshot := snapshot_of(subject, inventory)).reads:
            await (self._read_owners(reads[0], inventory, OWNERS_GOOD_FOR) if cached else self.read(reads, inventory))
        return snapshot

    async def reread(self, subject: Pod | Job, inventory: Inventory) -> Snapshot | None:
        """Read the subject as it is now, and the owners that the inventory lacks. None if the subject is gone."""
        inventory.forget(subject)
        reads = (Read.again(subject), *(read for read in snapshot_of(subject, inventory).reads if not read.owners_only))
        await asyncio.gather(*(self.read([read], inventory) for read in reads))
        # A pod that was being deleted can no longer recover, so what we last saw of it stands.
        found = inventory.current(subject) or (subject if isinstance(subject, Pod) and subject.deleting else None)
        while found and (reads := (snapshot := snapshot_of(found, inventory)).reads):
            await self.read(reads, inventory, FRESH_FOR)
        return snapshot if found else None

    async def _read_whole(self, read: Read, resource: Resource[Any], inventory: Inventory) -> None:
        if resource is RESOURCE_CLAIMS:  # its version differs between releases, and a wrong one also gives a 404
            served = await self._client.discovery.resource_of(read.target, read.namespace, OWNERS_GOOD_FOR)
            if served is None:
                inventory.mark(read, _not_served(resource))
                return
            resource = served
        if QUEUE_KINDS.type_of(read.target) and not await self._client.discovery.serves(resource, OWNERS_GOOD_FOR):
            inventory.mark(read)  # most clusters have no such queue, which is as good as an empty list
            return
        if read == READ_OF_NODES:
            inventory.listed_nodes = await self._nodes.get()
        elif not read.target.name:
            for obj in await self._list(read, resource):
                inventory.add(obj, resource.kind)
        elif found := await self._client.get(resource, read.namespace, read.target.name):
            inventory.add(found, resource.kind)
        inventory.mark(read)

    async def _list(self, read: Read, resource: Resource[Any]) -> list[Object]:
        """A role's pods are ended in quick succession, and each would otherwise list the namespace's pods."""
        now, (last, asked, found) = time.monotonic(), self._last_role
        if read != last or now - asked >= FRESH_FOR:
            listed = items(self._client, Query(resource, read.namespace, read.fields, read.labels))
            found = [obj async for obj in listed if read.keep is None or read.keep.includes(obj)]
            self._last_role = (read, now, found) if isinstance(read.keep, Role) else self._last_role
        return found

    async def _read_owners(self, read: Read, inventory: Inventory, max_age: float) -> None:
        key, now = (read.namespace, read.target), time.monotonic()
        asked, task = self._owners.get(key, (now, None))
        is_found = task is not None and task.done() and isinstance(task.result(), Object)
        if task is None or (task.done() and now - asked >= (max_age if is_found else FRESH_FOR)):
            asked, task = self._owners[key] = now, asyncio.create_task(self._owner(*key))
        if not task.done():
            await asyncio.wait([task], timeout=max(0, asked + self._patience - now))
        answer = task.result() if task.done() else f"{read.target.kind} {read.target.name} is slow to be read"
        if isinstance(answer, Object):
            inventory.add(answer, read.target.kind)
        inventory.mark(read, answer if isinstance(answer, str) else ONLY_OWNERS if answer else "")

    async def _owner(self, namespace: str, owner: OwnerReference) -> _Owner:
        """It raises nothing, since an owner that cannot be read matters only if a rule depends on it."""
        known, key = kind_of(owner), (namespace, owner.group, owner.kind)
        refused_at, why = self._forbidden.get(key, (-math.inf, ""))
        if time.monotonic() - refused_at < OWNERS_GOOD_FOR:
            return why
        resource = Resource(known.api_version, known.name, known.plural, Object) if known else None
        try:
            resource = resource or await self._client.discovery.resource_of(owner, namespace, FRESH_FOR)
            found = await self._client.get(resource, namespace, owner.name, optional=True) if resource else None
        except KubeError as error:
            if resource is None or error.status != 403:
                return printable(f"{owner.kind} {owner.name} cannot be read: {error}", 200)
            self._forbidden[key] = time.monotonic(), f"the right to get {resource.name} is missing"
            return self._forbidden[key][1]
        if found is None or found.metadata.uid != owner.uid:
            return None
        return Object(Meta(owner.name, namespace, owner.uid, owner_references=found.metadata.owner_references))

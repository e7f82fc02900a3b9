"""Lists a cluster's objects into its contents, and notes what the user may not read."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import msgspec

from triage.explain.contents import Contents
from triage.explain.storing import store
from triage.kube.client import Client
from triage.kube.errors import ApiError, KubeError
from triage.kube.listing import Query, pages
from triage.kube.resources import CLUSTER_POLICIES, KNOWN, NAMESPACES, Resource
from triage.workloads import Inventory, Read, WorkloadKinds

DISCOVERY_GOOD_FOR = 60.0  # seconds, so that all our kinds share one answer
_WITHOUT = {
    "events": "so faults of volumes, sandboxes and refused pods do not show",
    "pods": "so a workload's other pods are not taken into account",
    "persistentvolumeclaims": "so a missing claim is taken to be missing still",
    "triagepolicies": "so other rules may apply",
    "clustertriagepolicies": "so other rules may apply",
}


class Listed(Contents):
    """What has been read from a cluster. A list of a whole kind also answers later reads of that kind."""

    UNREAD = "cannot be read"
    GONE = "is gone"
    NONE_SEEN = "none was found"

    def __init__(self, workload_kinds: WorkloadKinds) -> None:
        super().__init__(workload_kinds)
        self.kinds: dict[str, str] = {}  # those that were listed, or else why they could not be

    def answer(self, read: Read) -> str | None:
        listed = None if stands_alone(read, self) else self.kinds.get(read.target.kind)
        return Inventory.answer(self, read) if listed is None else listed


def stands_alone(read: Read, inventory: Inventory) -> bool:
    """Whether it is of an owner that no list brings, and that the reader marks as unreadable by itself."""
    return read.owners_only or inventory.workload_kinds.type_of(read.target) is not None


class MissingError(KubeError):
    """A named object is not there."""


def no_such(kind: str, name: str, namespace: str | None) -> MissingError:
    return MissingError(f"there is no {kind} {name}" + (f" in namespace {namespace}" if namespace else ""))


class Lister:
    def __init__(
        self, client: Client, namespace: str | None, kinds: WorkloadKinds, progress: Callable[[str], None]
    ) -> None:
        self.client, self.namespace, self.inventory = client, namespace, Listed(kinds)
        self._progress = progress

    async def list(self, resource: Resource[Any], **selectors: str) -> None:
        query = Query(resource, None if resource is CLUSTER_POLICIES else self.namespace, **selectors)
        count = 0
        async for page, _ in pages(self.client, query):
            for raw in page:
                self.store(raw, resource)
            count += len(page)
            self._progress(f"Reading {resource.plural}: {count:,}")

    async def list_ours(self, resource: Resource[Any]) -> str:
        """List a kind of ours that `explain` can do without. Return why it cannot be read, if it is installed."""
        if not await self.client.discovery.serves(resource, DISCOVERY_GOOD_FOR):
            return ""
        try:
            await self.list(resource)
        except ApiError as error:
            why = "you may not read them" if error.status == 403 else str(error)
            return f"The {resource.plural} cannot be seen: {why}."
        return ""

    def store(self, raw: msgspec.Raw, resource: Resource[Any]) -> None:
        try:
            store(raw, resource.api_version, resource.kind, self.inventory)
        except ValueError as error:
            self.inventory.gaps.append(f"Left out one of the {resource.plural}: {error}.")

    @asynccontextmanager
    async def if_allowed(self, resource: Resource[Any], *, needed: bool = False) -> AsyncIterator[None]:
        try:
            yield
        except ApiError as error:
            if error.status == 404 and resource.kind in KNOWN:
                raise KubeError(f"this cluster has no {resource.kind}s: their API is not installed") from error
            if error.status != 403 or needed:
                raise
            self.inventory.kinds[resource.kind] = f"you may not read {resource.plural}"
            if resource is not NAMESPACES:  # a policy that needs the labels says so itself
                without = _WITHOUT.get(resource.plural, "so their state and verdicts do not show")
                self.inventory.gaps.append(f"You may not read {resource.plural}, {without}.")

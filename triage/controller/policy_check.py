"""Checks, before an ending, that no watch has silently missed a change to the policies that decided it.

A dead connection is noticed only when its watch times out, and a new Skip or pause must not wait for that.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from triage.controller.policy_resources import PolicyResources
from triage.controller.settings import Settings
from triage.kube.client import Client
from triage.kube.errors import RefusedError
from triage.kube.listing import Query, items
from triage.kube.resources import CLUSTER_POLICIES, NAMESPACES, POLICIES, Resource
from triage.objects import Object
from triage.policy.library import Library
from triage.recent import Recent
from triage.workloads import Snapshot

# One check serves all the endings of this many seconds, so thousands of them do not each pay for it.
GOOD_FOR = 1.0


class PolicyCheck:
    def __init__(self, client: Client, resources: PolicyResources, library: Library, settings: Settings) -> None:
        self._client, self._resources, self._library, self._settings = client, resources, library, settings
        self._checked: Recent[str, float] = Recent(1024)
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def confirm(self, snapshot: Snapshot) -> None:
        """Raise RefusedError if the cluster has what we have yet to hear of."""
        namespace, labels = snapshot.namespace, snapshot.namespace_labels
        checks: dict[str, Callable[[], Awaitable[bool]]] = {}
        if self._settings.policy_resources:
            checks[f"the policies of {namespace}"] = partial(self._same_policies, POLICIES, namespace)
            if not self._settings.namespaced:
                checks["the cluster's policies"] = partial(self._same_policies, CLUSTER_POLICIES, "")
        if labels is not None and any(policy.namespace_selector for policy in self._library.policies(None)):
            checks[f"the labels of {namespace}"] = partial(self._same_labels, namespace, dict(labels))
        for what, is_same in checks.items():
            async with self._locks.setdefault(what, asyncio.Lock()):
                if (began := time.monotonic()) - self._checked.get(what, -GOOD_FOR) < GOOD_FOR:
                    continue
                if not await is_same():
                    raise RefusedError(f"{what} have changed, and the watch has yet to say so")
                self._checked[what] = max(began, time.monotonic() - GOOD_FOR / 2)

    async def _same_policies(self, resource: Resource[Any], namespace: str) -> bool:
        if not await self._client.discovery.serves(resource, GOOD_FOR):
            return True
        query = Query(Resource(resource.api_version, resource.kind, resource.plural, Object), namespace or None)
        live = {each.key: each.metadata.generation async for each in items(self._client, query)}
        return live == self._resources.generations(namespace)

    async def _same_labels(self, namespace: str, labels: dict[str, str]) -> bool:
        query = Query(NAMESPACES, fields=f"metadata.name={namespace}")  # a list, so that it needs no further right
        return [each.metadata.labels async for each in items(self._client, query)] == [labels]

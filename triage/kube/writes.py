"""Every write that we make to a workload or a node. Only the gate may import this.

Each names the UID and resourceVersion that was read, and raises ChangedError if the object is no longer that.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from triage.kube.client import Client
from triage.kube.errors import ApiError, ChangedError
from triage.kube.resources import NODES, resource_of
from triage.objects import Condition, Job, Object, Pod

T = TypeVar("T", bound=Object)


class Writer:
    def __init__(self, client: Client, guard: Callable[[], None]) -> None:
        self._client, self._guard = client, guard

    async def patch(
        self, obj: T, conditions: Sequence[Condition], annotations: Mapping[str, str | None], fields: Mapping[str, Any]
    ) -> T:
        """Add or replace conditions by type. For a pod or Job, the annotations land in the very same write."""
        status: dict[str, Any] = dict(fields) | ({"conditions": conditions} if conditions else {})
        if isinstance(obj, Pod | Job):
            return await self._patch(obj, "status", {"status": status}, annotations)
        if not status:  # a custom resource's status subresource ignores annotations
            return await self._patch(obj, None, {}, annotations)
        # A patch of a custom resource cannot merge lists, so it must repeat the conditions that stay.
        current = await self._client.request(dict[str, Any], "GET", _path(obj), guard=self._guard)
        types = {condition.type for condition in conditions}
        kept = [each for each in current.get("status", {}).get("conditions", ()) if each["type"] not in types]
        return await self._patch(obj, "status", {"status": status | {"conditions": [*kept, *conditions]}}, {})

    async def merge(self, obj: T, patch: Mapping[str, Any], annotations: Mapping[str, str | None]) -> T:
        """The patch holds a status, or else no status."""
        return await self._patch(obj, "status" if "status" in patch else None, dict(patch), annotations)

    async def set_deadline(self, pod: T) -> T:
        return await self._patch(pod, None, {"spec": {"activeDeadlineSeconds": 1}}, {})

    async def delete(self, pod: T, *, force: bool = False) -> T:
        options: dict[str, object] = {"preconditions": _identity(pod)} | ({"gracePeriodSeconds": 0} if force else {})
        return await self._client.request(type(pod), "DELETE", _path(pod), body=options, guard=self._guard)

    async def set_taints(
        self, node: Mapping[str, Any], taints: Sequence[object], annotations: Mapping[str, str]
    ) -> None:
        """A patch replaces the whole list, so only the resourceVersion keeps another writer's taint from being lost."""
        metadata = {key: node["metadata"][key] for key in ("uid", "resourceVersion")} | {"annotations": annotations}
        await self._client.request(
            Object,
            "PATCH",
            NODES.path(name=node["metadata"]["name"]),
            body={"metadata": metadata, "spec": {"taints": taints or None}},
            content_type="application/merge-patch+json",
            guard=self._guard,
            optional=True,
        )

    async def _patch(
        self, obj: T, subresource: str | None, body: dict[str, Any], annotations: Mapping[str, str | None]
    ) -> T:
        body["metadata"] = (
            body.get("metadata", {}) | _identity(obj) | ({"annotations": annotations} if annotations else {})
        )
        content_type = f"application/{'strategic-merge' if isinstance(obj, Pod | Job) else 'merge'}-patch+json"
        options = {"body": body, "content_type": content_type, "guard": self._guard}
        try:
            return await self._client.request(type(obj), "PATCH", _path(obj, subresource), **options)
        except ApiError as error:
            if error.status == 422 and "metadata.uid" in str(error):  # another object has taken the name
                raise ChangedError(409, str(error)) from error
            raise


def _path(obj: Object, subresource: str | None = None) -> str:
    return resource_of(type(obj)).path(obj.metadata.namespace, obj.metadata.name, subresource)


def _identity(obj: Object) -> dict[str, Any]:
    return {"uid": obj.metadata.uid, "resourceVersion": obj.metadata.resource_version}

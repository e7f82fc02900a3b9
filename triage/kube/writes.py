"""Every write that we make to a workload. Only the gate may import this.

Each names the UID and resourceVersion that was read, and raises ChangedError if the object is no longer that.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, TypeVar

import msgspec

from triage.kube.client import Client
from triage.kube.errors import ApiError, ChangedError
from triage.kube.resources import EVENTS, JOB_SETS, JOBS, PODS, Resource
from triage.objects import Condition, Job, JobSet, Object, OwnerReference, Pod

T = TypeVar("T", bound=Pod | Job | JobSet)

_RESOURCES: dict[type[Object], Resource[Any]] = {Pod: PODS, Job: JOBS, JobSet: JOB_SETS}


class Writer:
    def __init__(self, client: Client, guard: Callable[[], None]) -> None:
        self._client, self._guard = client, guard

    async def set_status(
        self, obj: T, conditions: Sequence[Condition], annotations: Mapping[str, str], fields: Mapping[str, str]
    ) -> T:
        """Add or replace conditions by type. For a pod or Job, the annotations land in the very same write."""
        status: dict[str, Any] = dict(fields)
        if isinstance(obj, JobSet):  # a custom resource cannot merge lists
            current = await self._client.request(dict[str, Any], "GET", _path(obj), guard=self._guard)
            types = {condition.type for condition in conditions}
            kept = [each for each in current.get("status", {}).get("conditions", ()) if each["type"] not in types]
            status["conditions"] = [*kept, *conditions]
        elif conditions:
            status["conditions"] = conditions
        return await self._patch(obj, "status", {"status": status}, annotations)

    async def annotate(self, job_set: JobSet, annotations: Mapping[str, str]) -> JobSet:
        return await self._patch(job_set, None, {}, annotations)

    async def expire(self, pod: Pod) -> Pod:
        """Have the kubelet stop the pod and mark it Failed, which keeps the pod and its logs."""
        return await self._patch(pod, None, {"spec": {"activeDeadlineSeconds": 1}}, {})

    async def delete(self, pod: Pod) -> None:
        options = {"preconditions": _identity(pod)}
        await self._client.request(msgspec.Raw, "DELETE", _path(pod), body=options, guard=self._guard)

    async def create_event(
        self, name: str, namespace: str, about: OwnerReference, reason: str, message: str, now: datetime
    ) -> bool:
        """Return False if an Event of this name was already there."""
        stamp = now.replace(microsecond=0)
        event = {
            "metadata": {"name": name},
            "involvedObject": {
                "apiVersion": about.api_version,
                "kind": about.kind,
                "namespace": namespace,
                "name": about.name,
                "uid": about.uid,
            },
            "type": "Warning",
            "reason": reason,
            "message": message,
            "count": 1,
            "firstTimestamp": stamp,
            "lastTimestamp": stamp,
            "source": {"component": "pod-triage"},
            "reportingComponent": "pod-triage",
        }
        try:
            await self._client.request(msgspec.Raw, "POST", EVENTS.path(namespace), body=event, guard=self._guard)
        except ChangedError:
            return False
        return True

    async def _patch(self, obj: T, subresource: str | None, body: dict[str, Any], annotations: Mapping[str, str]) -> T:
        body["metadata"] = _identity(obj) | ({"annotations": annotations} if annotations else {})
        flavour = "merge" if isinstance(obj, JobSet) else "strategic-merge"
        try:
            return await self._client.request(
                type(obj),
                "PATCH",
                _path(obj, subresource),
                body=body,
                content_type=f"application/{flavour}-patch+json",
                guard=self._guard,
            )
        except ApiError as error:
            if error.status == 422 and "metadata.uid" in str(error):  # another object has taken the name
                raise ChangedError(409, str(error)) from error
            raise


def _path(obj: Object, subresource: str | None = None) -> str:
    return _RESOURCES[type(obj)].path(obj.metadata.namespace, obj.metadata.name, subresource)


def _identity(obj: Object) -> dict[str, Any]:
    return {"uid": obj.metadata.uid, "resourceVersion": obj.metadata.resource_version}

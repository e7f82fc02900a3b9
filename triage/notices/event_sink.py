"""Writes a notice as an Event on the workload's top owner, and an ending also on a pod that an engine follows."""

from collections.abc import Callable
from datetime import UTC, datetime

import msgspec

from triage.kube.client import Client
from triage.kube.errors import ChangedError
from triage.kube.resources import EVENTS
from triage.notices.notice import Notice, Result
from triage.objects import OwnerReference
from triage.plan import ALSO_ENDED_REASON, ENDED_REASON
from triage.workloads import is_followed

_REASONS = {
    Result.ENDED: ENDED_REASON,
    Result.ALSO_ENDED: ALSO_ENDED_REASON,
    Result.RETRIED: "TriageRetried",
    Result.SUSPENDED: "TriageSuspended",
    Result.REPORTED: "TriageReport",
    Result.AUDIT: "TriageAudit",
    Result.WARNED: "TriageWarned",
    Result.RECOVERED: "TriageRecovered",
    Result.HELD: "TriageHeld",
    Result.UNFINISHED: "TriageUnfinished",
    Result.WITHDRAWN: "TriageWithdrawn",
    Result.INVALID_ANNOTATION: "TriageInvalidAnnotation",
}


class EventSink:
    """The Event has the notice's name, so a restart or a second replica finds it there and adds nothing."""

    def __init__(self, client: Client, guard: Callable[[], None]) -> None:
        self._client, self._guard = client, guard

    async def send(self, notice: Notice) -> bool:
        if notice.result not in _REASONS:
            return True
        pod, owner, namespace = notice.snapshot.pod, notice.snapshot.top_owner, notice.snapshot.namespace
        if notice.result is Result.ENDED and pod and pod.reference != owner and is_followed(pod.metadata):
            await self.create(namespace, f"{notice.name}.pod", pod.reference, notice.result, notice.message)
        return await self.create(namespace, notice.name, owner, notice.result, notice.message)

    async def create(self, namespace: str, name: str, owner: OwnerReference, result: Result, message: str) -> bool:
        """Return False if the Event is already there."""
        about = {"apiVersion": owner.api_version, "kind": owner.kind, "name": owner.name, "uid": owner.uid}
        about["namespace"] = namespace
        type_ = "Normal" if result in (Result.ALSO_ENDED, Result.RECOVERED) else "Warning"
        return await post_event(self._client, self._guard, namespace, name, about, type_, _REASONS[result], message)


async def post_event(
    client: Client,
    guard: Callable[[], None],
    namespace: str,
    name: str,
    about: dict[str, str],
    type_: str,
    reason: str,
    message: str,
) -> bool:
    """Return False if the Event is already there."""
    now = datetime.now(UTC).replace(microsecond=0)
    event = {
        "metadata": {"name": name},
        "involvedObject": about,
        "type": type_,
        "reason": reason,
        "message": message,
        "count": 1,
        "firstTimestamp": now,
        "lastTimestamp": now,
        "source": {"component": "pod-triage"},
        "reportingComponent": "pod-triage",
    }
    try:
        await client.request(msgspec.Raw, "POST", EVENTS.path(namespace), body=event, guard=guard)
    except ChangedError:
        return False
    return True

"""A namespace of one's own, with the client's calls bound to it."""

import builtins
import json
import re
from collections.abc import Callable
from typing import Self, TypeVar

from testcluster.api import Api, Json, PatchType, condition

T = TypeVar("T")


class Namespace:
    def __init__(self, api: Api, name: str) -> None:
        self.api = api
        self.name = name

    @classmethod
    def fresh(cls, api: Api, prefix: str, labels: dict[str, str] | None = None) -> Self:
        """Create a namespace with a unique name, and wait until pods can start in it."""
        stem = re.sub(r"[^a-z0-9]+", "-", prefix.lower())[:40].strip("-") or "test"
        metadata = {"generateName": f"{stem}-", "labels": labels or {}}
        created = cls(
            api, api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})["metadata"]["name"]
        )
        created.wait_for("the default ServiceAccount", lambda: created.get("ServiceAccount", "default"))
        # Every pod mounts this, and one that came first would get a FailedMount event.
        created.wait_for("the CA's ConfigMap", lambda: created.get("ConfigMap", "kube-root-ca.crt"))
        return created

    def create(self, obj: Json) -> Json:
        return self.api.create(obj, self.name)

    def get(self, kind: str, name: str) -> Json:
        return self.api.get(kind, name, self.name)

    def find(self, kind: str, name: str) -> Json | None:
        return self.api.find(kind, name, self.name)

    def list(self, kind: str, *, labels: str = "", fields: str = "") -> list[Json]:
        return self.api.list(kind, self.name, labels=labels, fields=fields)

    def patch(self, kind: str, name: str, patch: object, *, how: PatchType = "merge", status: bool = False) -> Json:
        return self.api.patch(kind, name, patch, self.name, how=how, status=status)

    def delete(self, kind: str, name: str, *, grace: int | None = None) -> None:
        self.api.delete(kind, name, self.name, grace=grace)

    def evict(self, pod: str) -> None:
        self.api.evict(pod, self.name)

    def token(self, account: str = "default", *, secret: str | None = None) -> str:
        """A new token of a ServiceAccount. One that is bound to a Secret stops working when that is deleted."""
        spec = {"boundObjectRef": {"apiVersion": "v1", "kind": "Secret", "name": secret}} if secret else {}
        path = f"{self.api.path('ServiceAccount', account, self.name)}/token"
        return str(json.loads(self.api.request("POST", path, {"spec": spec}))["status"]["token"])

    def pods(self, job: str | None = None) -> builtins.list[Json]:
        """All pods, or those of one Job, oldest first."""
        pods = self.list("Pod", labels=f"batch.kubernetes.io/job-name={job}" if job else "")
        return sorted(pods, key=lambda pod: pod["metadata"]["creationTimestamp"])

    def events(self, name: str | None = None, *, reason: str | None = None) -> builtins.list[Json]:
        return self.api.events(name, self.name, reason=reason)

    def logs(self, pod: str | Json, container: str | None = None, *, previous: bool = False) -> str:
        name = pod if isinstance(pod, str) else pod["metadata"]["name"]
        return self.api.logs(name, self.name, container, previous=previous)

    def wait_for(self, description: str, predicate: Callable[[], T | None], timeout: float = 120) -> T:
        """As `Api.wait_for`. A timeout shows the namespace's Jobs, pods and events."""
        __tracebackhide__ = True
        return self.api.wait_for(description, predicate, timeout, dump=self.describe)

    def wait_for_condition(self, kind: str, name: str, type_: str, status: str = "True", timeout: float = 120) -> Json:
        """Return the condition, once the object has it."""
        __tracebackhide__ = True
        description = f"{type_}={status} on {kind} {name}"
        return self.wait_for(description, lambda: condition(self.get(kind, name), type_, status), timeout)

    def wait_for_phase(self, pod: str, phase: str, timeout: float = 120) -> Json:
        """Return the pod, once it is in this phase."""
        __tracebackhide__ = True

        def in_phase() -> Json | None:
            live = self.get("Pod", pod)
            return live if live["status"]["phase"] == phase else None

        return self.wait_for(f"pod {pod} to be {phase}", in_phase, timeout)

    def describe(self) -> str:
        lines = [f"namespace {self.name}"]
        for obj in self.list("Job") + self.pods():
            metadata, status = obj["metadata"], obj.get("status", {})
            summary = [str(status[key]) for key in ("phase", "reason") if key in status]
            summary += [f"{key}={status[key]}" for key in ("active", "succeeded", "failed") if key in status]
            summary += ["(being deleted)"] if "deletionTimestamp" in metadata else []
            lines.append(f"{obj['kind']} {metadata['name']} {' '.join(summary)}")
            lines += [f"    {key}: {value}" for key, value in metadata.get("annotations", {}).items()]
            for each in status.get("conditions", []):
                lines.append(f"    {each['type']}={each['status']} {each.get('reason', '')} {each.get('message', '')}")
            for each in status.get("initContainerStatuses", []) + status.get("containerStatuses", []):
                lines.append(f"    container {each['name']}, {each['restartCount']} restarts: {each['state']}")
        for event in self.events()[-40:]:
            when = event.get("lastTimestamp") or event.get("eventTime")
            about = f"{event['involvedObject'].get('name')} {event.get('type')} {event.get('reason')}"
            lines.append(f"Event {when} {about} x{event.get('count', 1)}: {event.get('message')}")
        return "\n".join(line.rstrip() for line in lines)

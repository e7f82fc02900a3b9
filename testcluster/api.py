"""A small synchronous Kubernetes client on plain dicts, independent of the client under test."""

import builtins
import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar
from urllib.parse import urlencode

import urllib3

from testcluster import waiting

Json = dict[str, Any]
PatchType = Literal["merge", "strategic", "json"]
T = TypeVar("T")

_PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "json": "application/json-patch+json",
}


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status
        self.message = message


class NotFoundError(ApiError):
    pass


def condition(obj: Json | None, kind: str, status: str | None = "True") -> Json | None:
    """The object's condition of this type, if it has this status. None accepts any status."""
    conditions: list[Json] = (obj or {}).get("status", {}).get("conditions") or []
    return next((each for each in conditions if each["type"] == kind and status in (None, each["status"])), None)


def container_status(pod: Json | None, name: str = "main") -> Json:
    """The status of a container or init container, empty until there is one."""
    status = (pod or {}).get("status", {})
    statuses: list[Json] = status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
    return next((each for each in statuses if each["name"] == name), {})


def waiting_reason(pod: Json | None, container: str = "main") -> str | None:
    reason: str | None = container_status(pod, container).get("state", {}).get("waiting", {}).get("reason")
    return reason


class Api:
    """Objects are named by kind, such as "Pod" or "TriagePolicy". Without a namespace, a list spans all of them."""

    def __init__(self, server: str, token: str, ca: Path, replayed_logs: Path | None = None) -> None:
        self._pool = urllib3.connection_from_url(
            server,
            ca_certs=str(ca),
            maxsize=32,
            timeout=urllib3.Timeout(connect=10, read=120),
            retries=urllib3.Retry(total=5, connect=0, other=0, allowed_methods=["GET"], raise_on_status=False),
        )
        self._authorization = {"Authorization": f"Bearer {token}"}
        self._replayed_logs = replayed_logs
        self._resources: dict[str, tuple[str, str, bool]] = {}

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        query: Mapping[str, object] | None = None,
        content_type: str = "application/json",
    ) -> bytes:
        parameters = urlencode({name: value for name, value in (query or {}).items() if value})
        response = self._pool.urlopen(
            method,
            f"{path}?{parameters}" if parameters else path,
            body=None if body is None else json.dumps(body),
            headers={**self._authorization, "Content-Type": content_type},
        )
        if response.status < 300:
            return response.data
        try:
            message = json.loads(response.data)["message"]
        except (ValueError, KeyError):
            message = response.data.decode(errors="replace")
        raise (NotFoundError if response.status == 404 else ApiError)(response.status, f"{method} {path}: {message}")

    def ready(self) -> bool:
        try:
            self.request("GET", "/readyz")
        except (ApiError, urllib3.exceptions.HTTPError):
            return False
        return True

    def create(self, obj: Json, namespace: str | None = None) -> Json:
        path = self.path(obj["kind"], namespace=namespace or obj["metadata"].get("namespace"))
        return _parse(self.request("POST", path, obj, {"fieldValidation": "Strict"}))

    def get(self, kind: str, name: str, namespace: str | None = None) -> Json:
        return _parse(self.request("GET", self.path(kind, name, namespace)))

    def find(self, kind: str, name: str, namespace: str | None = None) -> Json | None:
        """Like `get`, with None for an object that does not exist."""
        try:
            return self.get(kind, name, namespace)
        except NotFoundError:
            return None

    def list(self, kind: str, namespace: str | None = None, *, labels: str = "", fields: str = "") -> list[Json]:
        query = {"labelSelector": labels, "fieldSelector": fields}
        page = _parse(self.request("GET", self.path(kind, namespace=namespace), query=query))
        return [{"apiVersion": page["apiVersion"], "kind": kind, **item} for item in page["items"]]

    def patch(
        self,
        kind: str,
        name: str,
        patch: object,
        namespace: str | None = None,
        *,
        how: PatchType = "merge",
        status: bool = False,
    ) -> Json:
        path = self.path(kind, name, namespace) + ("/status" if status else "")
        return _parse(self.request("PATCH", path, patch, content_type=_PATCH_TYPES[how]))

    def delete(self, kind: str, name: str, namespace: str | None = None, *, grace: int | None = None) -> None:
        """Delete an object and, in the background, what it owns."""
        options = {"propagationPolicy": "Background", "gracePeriodSeconds": grace}
        self.request("DELETE", self.path(kind, name, namespace), options)

    def evict(self, pod: str, namespace: str) -> None:
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        self.request("POST", f"{self.path('Pod', pod, namespace)}/eviction", eviction)

    def logs(self, pod: str, namespace: str, container: str | None = None, *, previous: bool = False) -> str:
        if self._replayed_logs:
            live = self.get("Pod", pod, namespace)
            log = (
                self._replayed_logs / f"{live['metadata']['uid']}-{container or live['spec']['containers'][0]['name']}"
            )
            if not log.exists():
                raise ApiError(400, f"the container in pod {pod} is waiting to start")
            return str(log.read_text())
        query = {"container": container, "previous": previous}
        return self.request("GET", f"{self.path('Pod', pod, namespace)}/log", query=query).decode(errors="replace")

    def events(self, name: str | None, namespace: str, *, reason: str | None = None) -> builtins.list[Json]:
        """The events about the objects of this name, or with None all of the namespace's, oldest first."""
        wanted = {"involvedObject.name": name, "reason": reason}
        events = self.list("Event", namespace, fields=",".join(f"{k}={v}" for k, v in wanted.items() if v))
        return sorted(events, key=lambda event: int(event["metadata"]["resourceVersion"]))

    def watch(self, kind: str, version: str, namespace: str | None = None) -> Iterator[Json]:
        """The changes after a resourceVersion, for a minute at most."""
        query = urlencode({"watch": 1, "resourceVersion": version, "timeoutSeconds": 60})
        path = f"{self.path(kind, namespace=namespace)}?{query}"
        response = self._pool.urlopen("GET", path, headers=self._authorization, preload_content=False)
        try:
            if response.status != 200:
                raise ApiError(response.status, response.data.decode(errors="replace"))
            pending = b""
            for chunk in response.stream():
                *lines, pending = (pending + chunk).split(b"\n")
                yield from map(_parse, lines)
        finally:
            response.close()

    def wait_for(
        self,
        description: str,
        predicate: Callable[[], T | None],
        timeout: float = 120,
        *,
        dump: Callable[[], object] | None = None,
    ) -> T:
        """Poll until `predicate` gives a true value, and return it. An object that is missing counts as "not yet"."""
        __tracebackhide__ = True
        return waiting.wait_for(description, predicate, timeout, dump=dump, tolerate=(NotFoundError,))

    def path(self, kind: str, name: str | None = None, namespace: str | None = None) -> str:
        root, plural, namespaced = self._resources.get(kind) or self._discover(kind)
        if namespaced and name and not namespace:
            raise ValueError(f"{kind} {name} needs a namespace")
        scope = f"/namespaces/{namespace}" if namespaced and namespace else ""
        return f"{root}{scope}/{plural}" + (f"/{name}" if name else "")

    def _discover(self, kind: str) -> tuple[str, str, bool]:
        for root in self._roots():
            for resource in _parse(self.request("GET", root))["resources"]:
                if "/" not in resource["name"]:
                    self._resources.setdefault(resource["kind"], (root, resource["name"], resource["namespaced"]))
            if kind in self._resources:
                return self._resources[kind]
        raise NotFoundError(404, f"the cluster has no kind {kind}")

    def _roots(self) -> Iterator[str]:
        yield from ("/api/v1", "/apis/batch/v1")
        for group in _parse(self.request("GET", "/apis"))["groups"]:
            yield f"/apis/{group['preferredVersion']['groupVersion']}"


def _parse(data: bytes) -> Json:
    parsed: Json = json.loads(data)
    return parsed

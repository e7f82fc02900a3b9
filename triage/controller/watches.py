"""The watches that feed the store, the order in which they start, and whether they can be trusted."""

import asyncio
import time
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

from triage.controller.policy_resources import PolicyResources
from triage.controller.settings import Settings
from triage.controller.store import Store
from triage.controller.tasks import vital
from triage.kube.client import Client
from triage.kube.listing import Query
from triage.kube.resources import CLUSTER_POLICIES, CRON_JOBS, EVENTS, JOBS, NAMESPACES, PODS, POLICIES
from triage.kube.watch import Identity, Watcher
from triage.objects import Object

T = TypeVar("T")

# A watch that is broken for less than this does not make the controller unready.
_BLIP_SECONDS = 10


class _Sink(Generic[T]):
    """Passes objects on, and after a list deletes those that were known before it and were not in it."""

    def __init__(
        self,
        put: Callable[[T, bool], None],
        delete: Callable[[str], object] = lambda key: None,
        known: Callable[[], Iterable[str]] = tuple,
    ) -> None:
        self._put, self._delete, self._known = put, delete, known
        self._unlisted: set[str] = set()

    def begin_list(self) -> None:
        self._unlisted = set(self._known())

    def end_list(self) -> None:
        while self._unlisted:
            self._delete(self._unlisted.pop())

    def put(self, obj: T, *, watched: bool) -> None:
        if self._unlisted:
            self._unlisted.discard(_key(obj))
        self._put(obj, watched)

    def delete(self, identity: Identity) -> None:
        self._delete(identity.key)


class Watches:
    def __init__(
        self,
        client: Client,
        store: Store,
        policies: PolicyResources,
        settings: Settings,
        on_namespace_gone: Callable[[str], None],
    ) -> None:
        self._client, self._store, self._on_namespace_gone = client, store, on_namespace_gone
        self._seconds = settings.watch_timeout.total_seconds()
        # Jobs come before their pods, and pods before their events, so that nothing listed has to wait for its owner.
        self._stages: tuple[list[Watcher[Any]], ...] = ([], [], [])
        self._namespace_watchers: list[Watcher[Object]] = []
        if settings.policy_resources and not settings.namespaced:
            self._add(
                0, Query(CLUSTER_POLICIES), policies.put, policies.delete, lambda: policies.keys(namespaced=False)
            )
        for namespace in settings.namespaces or (None,):
            if settings.policy_resources:
                query = Query(POLICIES, namespace)
                self._add(0, query, policies.put, policies.delete, lambda: policies.keys(namespaced=True))
            self._add(0, Query(CRON_JOBS, namespace), store.put_cron_job, self._delete_cron_job, store.cron_jobs.keys)
            self._add(0, Query(JOBS, namespace), store.put_job, store.delete, store.job_keys)
            self._add(1, Query(PODS, namespace), store.put_pod, store.delete, store.pod_keys)
            for fields in ("involvedObject.kind=Pod,reason!=Scheduled", "involvedObject.kind=Job"):
                self._add(2, Query(EVENTS, namespace, fields), store.put_event)
            if not settings.namespaced:
                self._watch_namespace(namespace)

    async def run(self, on_synced: Callable[[], None]) -> None:
        async with asyncio.TaskGroup() as tasks:
            for stage in (self._stages[0] + self._namespace_watchers, *self._stages[1:]):
                for watcher in stage:
                    tasks.create_task(vital(watcher.run))
                for watcher in stage:
                    await (watcher.tried if watcher in self._namespace_watchers else watcher.listed).wait()
            on_synced()

    def staleness(self, namespace: str) -> str:
        """What is wrong with our view of a namespace, if anything is."""
        for watcher in self._required():
            if watcher.query.namespace in (None, namespace) and not watcher.current:
                return f"the watch on {watcher.query.resource.plural} is not current"
        return ""

    def unreadiness(self) -> str:
        for watcher in self._required():
            if not watcher.listed.is_set():
                return f"{watcher.query.resource.plural} have not been listed yet"
            if not watcher.current and time.monotonic() - watcher.heard > _BLIP_SECONDS:
                return f"the watch on {watcher.query.resource.plural} is broken"
        return ""

    def ages(self) -> dict[str, float]:
        """By resource, the seconds since its least recently heard watch was known to be current."""
        ages: dict[str, float] = {}
        for watcher in self._required():
            plural = watcher.query.resource.plural
            ages[plural] = max(ages.get(plural, 0), time.monotonic() - watcher.heard)
        return ages

    def _required(self) -> list[Watcher[Any]]:
        # Without the right to read namespaces their labels are unknown, which the policies allow for.
        readable = [watcher for watcher in self._namespace_watchers if watcher.listed.is_set()]
        return [watcher for stage in self._stages for watcher in stage] + readable

    def _add(
        self,
        stage: int,
        query: Query[T],
        put: Callable[[T, bool], None],
        delete: Callable[[str], object] = lambda key: None,
        known: Callable[[], Iterable[str]] = tuple,
    ) -> None:
        prefix = f"{query.namespace}/" if query.namespace else ""
        sink = _Sink(put, delete, lambda: (key for key in known() if key.startswith(prefix)))
        optional = query.resource in (POLICIES, CLUSTER_POLICIES)
        self._stages[stage].append(Watcher(self._client, query, sink, optional=optional, seconds=self._seconds))

    def _watch_namespace(self, name: str | None) -> None:
        namespaces = self._store.namespaces
        sink = _Sink(
            self._store.put_namespace,
            self._delete_namespace,
            lambda: [each.key for each in namespaces.values() if name in (None, each.metadata.name)],
        )
        query = Query(NAMESPACES, fields=f"metadata.name={name}" if name else "")
        self._namespace_watchers.append(Watcher(self._client, query, sink, seconds=self._seconds))

    def _delete_cron_job(self, key: str) -> None:
        self._store.cron_jobs.pop(key, None)

    def _delete_namespace(self, key: str) -> None:
        for name in [name for name, namespace in self._store.namespaces.items() if namespace.key == key]:
            del self._store.namespaces[name]
            self._on_namespace_gone(name)


def _key(obj: Any) -> str:
    if isinstance(obj, Object):
        return obj.key
    return f"{obj['metadata'].get('namespace', '')}/{obj['metadata']['uid']}"

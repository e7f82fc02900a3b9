"""Publishes the policies and settings that the controller applies, so that `explain` can see them.

Each namespace that has a fault gets a TriageScope. The controller never reads one, and nothing waits for a write.
"""

import asyncio
from collections.abc import Callable, Set
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

import msgspec
import structlog
from msgspec.structs import replace

from triage.controller.queue import WorkQueue
from triage.controller.scope_specs import scope_spec
from triage.controller.settings import Settings
from triage.controller.store import Store
from triage.controller.tasks import vital, work_through
from triage.kube.client import Client
from triage.kube.credentials import own_namespace
from triage.kube.errors import ChangedError, KubeError, RefusedError
from triage.kube.pacing import RateLimit, backoff
from triage.kube.resources import SCOPES
from triage.objects import Object
from triage.objects.published_scope import ScopeSpec
from triage.policy.library import Library

RENEW_EVERY = timedelta(minutes=10)
GOOD_FOR = timedelta(minutes=15)  # long enough for a late renewal, a restart or a failover

# No namespace can have this name. All these writes together take turns with the endings as one namespace would.
_ON_BEHALF_OF = "(scopes)"
_SHARE_OF_REQUESTS = 0.2
_DISCOVERY_GOOD_FOR = 60.0  # seconds, as long as the watches of policies use the same answer

log = structlog.get_logger()


@dataclass(slots=True)
class _Faulty:
    """A namespace that has a fault."""

    namespace: Object | None  # as it was last seen, if it can be read
    settled: int | None = None  # the hash of the last spec that was written or refused, until it must be renewed
    failures: int = 0  # in a row


class PublishedPolicies:
    def __init__(
        self,
        client: Client,
        library: Library,
        store: Store,
        settings: Settings,
        protected: Set[str],
        leading: Callable[[], bool],
    ) -> None:
        self._client, self._library, self._store, self._settings = client, library, store, settings
        self._protected, self._leading = protected, leading
        # Two installations can watch one namespace, and must not write over each other.
        self._name = ".".join(filter(None, (settings.lease_name, settings.lease_namespace or own_namespace())))
        self._faulty: dict[str, _Faulty] = {}
        self._queue = WorkQueue(per_namespace=1)
        self._limit = RateLimit(settings.requests_per_second * _SHARE_OF_REQUESTS)
        self._troubles: set[int] = set()  # the statuses of failures since the last renewal
        self._earlier_troubles: set[int] = set()  # and those of the round before

    def note_fault(self, namespace: str) -> None:
        """Reconcile calls this for every pod or Job that has a diagnosis, so it must be cheap.

        It also does so after a namespace's labels have changed, which may select other policies.
        """
        known, latest = self._faulty.get(namespace), self._store.namespaces.get(namespace)
        if (known is None or known.namespace is not latest) and not self._settings.dry_run:
            is_same = known and known.namespace and latest and known.namespace.key == latest.key
            self._faulty[namespace] = _Faulty(latest, known.settled if known and is_same else None)
            self._queue.add(namespace)

    def wake(self, namespace: str | None) -> None:
        """The namespace's policies or suspect nodes have changed. None means the cluster's, the files or the leader."""
        for name in self._faulty if namespace is None else self._faulty.keys() & {namespace}:
            if not self._leading():  # another replica may write something else before this one leads again
                self._faulty[name].settled = None
            self._queue.add(name)

    async def run(self) -> None:
        """Started once the watches are in sync."""
        async with asyncio.TaskGroup() as group:
            group.create_task(vital(partial(work_through, self._queue, self._work)))
            while True:
                await asyncio.sleep(RENEW_EVERY.total_seconds())
                self._renew()

    def _renew(self) -> None:
        """A fault that stays the same is not reconciled again, so the store must show where there may still be one."""
        tracked = {key.partition("/")[0] for key in self._store.tracked}
        tracked.update(*(each.namespaces for each in self._store.suspects.values()))  # they must hear when that ends
        self._faulty = {name: _Faulty(each.namespace) for name, each in self._faulty.items() if name in tracked}
        self._earlier_troubles, self._troubles = self._troubles, set()
        self.wake(None)

    async def _work(self, namespace: str) -> None:
        again = None
        try:
            if (faulty := self._faulty.get(namespace)) and self._leading():
                again = await self._publish(namespace, faulty)
        except RefusedError:
            pass  # the next leader publishes
        except Exception:  # `explain` can do without, so this must not stop the process
            log.exception("cannot publish the policies", namespace=namespace)
        self._queue.done(namespace, again)

    async def _publish(self, namespace: str, faulty: _Faulty) -> float | None:
        """Return when to try again. What the cluster refuses is tried again only at a change or a renewal."""
        labels = faulty.namespace.metadata.labels if faulty.namespace else None
        scope = self._library.scope(namespace, labels)
        suspicions = self._store.suspicions_in(namespace)
        spec = scope_spec(scope, self._settings, suspicions, protected=namespace in self._protected)
        if hash(spec) == faulty.settled or (faulty.namespace and faulty.namespace.deleting):
            return None
        faulty.settled = None  # a write may be carried out although it fails
        try:
            if await self._client.discovery.serves(SCOPES, _DISCOVERY_GOOD_FOR):
                await self._write(namespace, spec)
            else:
                self._tell_once(404, f"the CRD {SCOPES.name} is not installed")
        except KubeError as error:
            self._tell_once(error.status, str(error))
            if error.status != 404 and not error.is_denial:
                faulty.failures += 1
                return max(backoff(faulty.failures + 2, 300), error.retry_after)
        faulty.settled, faulty.failures = hash(spec), 0
        return None

    async def _write(self, namespace: str, spec: ScopeSpec) -> None:
        await self._limit.wait_to_write(namespace)
        now = datetime.now(UTC).replace(microsecond=0)
        body = {"spec": replace(spec, renewed=now, expires=now + GOOD_FOR)}
        send = partial(self._client.request, msgspec.Raw, guard=self._guard, optional=True, on_behalf_of=_ON_BEHALF_OF)
        try:
            path = SCOPES.path(namespace, self._name)
            await send("PATCH", path, body=body, content_type="application/merge-patch+json")
        except ChangedError:
            header = {"apiVersion": SCOPES.api_version, "kind": SCOPES.kind, "metadata": {"name": self._name}}
            await send("POST", SCOPES.path(namespace), body=header | body)

    def _guard(self) -> None:
        if not self._leading():
            raise RefusedError("this replica is not the leader")

    def _tell_once(self, status: int, why: str) -> None:
        """A failure is logged again only after a whole round of renewals without it."""
        if status not in self._troubles | self._earlier_troubles:
            log.info("policies are not published", why=why, effect="`triage explain` cannot see them")
        self._troubles.add(status)

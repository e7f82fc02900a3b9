"""Keeps the library in step with the TriagePolicy and ClusterTriagePolicy resources, and reports back on each."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import msgspec
import structlog

from triage.controller.policy_files import log_problems
from triage.controller.queue import WorkQueue
from triage.controller.tasks import work_through
from triage.kube.client import Client
from triage.kube.errors import ChangedError, KubeError
from triage.kube.pacing import backoff
from triage.kube.resources import CLUSTER_POLICIES, POLICIES
from triage.objects import Meta, convert
from triage.objects.times import timestamp
from triage.policy.library import MOST_RULES_PER_NAMESPACE, Library
from triage.policy.model import Loaded, Problem
from triage.policy.reading import read_resource
from triage.text import printable

log = structlog.get_logger()


@dataclass(slots=True)
class _Known:
    metadata: Meta
    revision: tuple[int, int]
    loaded: Loaded
    status: dict[str, Any]
    unread: bool  # there was no room for it in its namespace


class PolicyResources:
    def __init__(
        self, client: Client, library: Library, may_write: Callable[[], bool], on_change: Callable[[str | None], None]
    ) -> None:
        """`on_change` hears the namespace whose policies changed, or None for the cluster's."""
        self._client, self._library, self._may_write, self._on_change = client, library, may_write, on_change
        self._known: dict[str, _Known] = {}
        self._keys: dict[str, str] = {}  # by source
        self._uncounted: set[str] = set()  # namespaces whose rules have changed since they were last counted
        self._overfull: set[str] = set()
        self._queue = WorkQueue(per_namespace=1)
        self._failures: dict[str, int] = {}  # in a row, for each namespace whose last status could not be written

    def namespaced_keys(self) -> list[str]:
        return [key for key, known in self._known.items() if known.metadata.namespace]

    def generations(self, namespace: str) -> dict[str, int]:
        """Of a namespace's policies, or with "" the cluster's, by key."""
        known = self._known.items()
        return {key: each.metadata.generation for key, each in known if each.metadata.namespace == namespace}

    def put(self, obj: dict[str, Any], watched: bool) -> None:
        metadata = convert({**obj["metadata"], "annotations": None}, Meta)
        # The reader also checks kubectl's copy of what was applied, which can change while the generation does not.
        revision = (metadata.generation, hash(str(obj["metadata"].get("annotations"))))
        key, status = f"{metadata.namespace}/{metadata.uid}", obj.get("status") or {}
        known = self._known.get(key)
        if known and known.revision == revision and not known.unread:
            known.metadata, known.status = metadata, status
            self._queue.add(key)
            return
        source = f"{POLICIES.kind} {metadata.namespace}/{metadata.name}"
        if self._library.overfull(metadata.namespace):
            self._library.remove(source)  # this may be the edit that makes room
        # Compiled rules are large, and one team must not be able to fill the memory that all share.
        if unread := bool(self._library.overfull(metadata.namespace)):
            loaded = Loaded(source, (), (Problem(source, 0, "it has not been read"),), frozenset({metadata.namespace}))
        else:
            loaded = read_resource(obj)
        if (other := self._keys.get(loaded.source, key)) != key:
            self.delete(other)  # deleted and made again, so its last good version is not this one's
        self._keys[loaded.source] = key
        self._known[key] = _Known(metadata, revision, loaded, status, unread)
        self._library.put(loaded)
        log_problems(() if unread else loaded.errors[:5])
        self._changed(key, metadata.namespace)

    def delete(self, key: str) -> None:
        if known := self._known.pop(key, None):
            self._library.remove(known.loaded.source)
            del self._keys[known.loaded.source]
            self._changed(key, known.metadata.namespace)

    def wake(self, namespace: str | None = None) -> None:
        """Check the status of a namespace's policies again, or of all."""
        if namespace is None:  # files count towards the limit too, and may have changed
            self._uncounted |= {known.metadata.namespace for known in self._known.values()} - {""}
        for key, known in self._known.items():
            if namespace in (None, known.metadata.namespace):
                self._queue.add(key)

    async def run(self) -> None:
        """Write the status of each policy whose status is out of date."""
        await work_through(self._queue, self._work)

    async def _work(self, key: str) -> None:
        namespace, again = key.partition("/")[0], None
        self._recount(namespace)
        failures = self._failures.pop(namespace, 0) + 1
        try:
            known = self._known.get(key)
            if known and known.unread and not self._library.overfull(namespace):
                await self._read_again(key, known)
            elif known and self._may_write():
                await self._write_status(known)
        except ChangedError:
            pass  # the watch will bring the newer version
        except KubeError as error:
            self._failures[namespace], again = failures, max(backoff(failures, 300), error.retry_after)
            log.warning("cannot write a policy's status", error=str(error))
        except Exception:  # a fault that one odd policy brings out must not stop the process
            log.exception("cannot report on a policy", namespace=namespace)
        self._queue.done(key, again)

    def _changed(self, key: str, namespace: str) -> None:
        if namespace:
            self._uncounted.add(namespace)
        self._queue.add(key)
        self._on_change(namespace or None)

    def _recount(self, namespace: str) -> None:
        """A policy bears on its neighbours' status only by taking the namespace over the limit, or back under it."""
        if namespace in self._uncounted:
            self._uncounted.remove(namespace)
            if bool(self._library.overfull(namespace)) != (namespace in self._overfull):
                self._overfull ^= {namespace}
                self.wake(namespace)

    async def _read_again(self, key: str, known: _Known) -> None:
        obj = await self._client.get(POLICIES, known.metadata.namespace, known.metadata.name)
        if obj and self._known.get(key) is known:  # or else the watch has brought, or will bring, something newer
            self.put(obj, False)

    async def _write_status(self, known: _Known) -> None:
        metadata, status = known.metadata, self._status(known)
        if status != known.status:
            resource = POLICIES if metadata.namespace else CLUSTER_POLICIES
            await self._client.request(
                msgspec.Raw,
                "PATCH",
                resource.path(metadata.namespace, metadata.name, "status"),
                body={"metadata": {"resourceVersion": metadata.resource_version}, "status": status},
                content_type="application/merge-patch+json",
            )

    def _status(self, known: _Known) -> dict[str, Any]:
        metadata, loaded = known.metadata, known.loaded
        in_force = self._library.good.get(loaded.source)
        rules = sum(len(policy.rules) for policy in in_force.policies) if in_force else 0
        ready, reason, message = "True", "Valid", "The policy is in force."
        if loaded.errors and not known.unread:
            outcome = "The last good version stays in force." if in_force else "Endings in its scope are held."
            errors = "; ".join(error.message for error in loaded.errors[:5])
            ready, reason, message = "False", "Invalid", f"{printable(errors)}. {outcome}"
        elif known.unread or metadata.namespace in self._overfull:
            # With the count in it, each further policy would have every status in the namespace written again.
            limit = f"The namespace has over {MOST_RULES_PER_NAMESPACE} rules, so its endings are held."
            ready, reason, message = "False", "TooManyRules", limit
        elif any(policy.paused for policy in loaded.policies):
            message = "The policy is paused, which holds endings in its scope."
        before: dict[str, str] = next(
            (each for each in known.status.get("conditions", ()) if each.get("status") == ready), {}
        )
        condition = {
            "type": "Ready",
            "status": ready,
            "reason": reason,
            "message": message,
            "observedGeneration": metadata.generation,
            "lastTransitionTime": before.get("lastTransitionTime") or timestamp(datetime.now(UTC)),
        }
        return {"observedGeneration": metadata.generation, "rules": rules, "conditions": [condition]}

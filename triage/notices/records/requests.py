"""The requests for records. Each waits for a turn that no ending needs."""

from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from triage.kube.client import Client
from triage.kube.errors import ChangedError
from triage.kube.listing import Query, pages
from triage.kube.nesting import decode_deep
from triage.kube.pacing import SPARE
from triage.kube.resources import RECORDS
from triage.objects import Meta, Object
from triage.objects.record import Record, RecordSpec

T = TypeVar("T")


class RecordRequests:
    def __init__(self, client: Client, guard: Callable[[], None]) -> None:
        self._client, self._guard = client, guard

    async def is_installed(self) -> bool:
        return await self._client.discovery.serves(RECORDS)

    async def all(self, namespace: str | None) -> AsyncIterator[Record]:
        async for page, _ in pages(self._client, Query(RECORDS, namespace)):
            for raw in page:
                with suppress(ValueError):  # only a person can have written one that cannot be read
                    yield decode_deep(raw, Record)

    async def get(self, namespace: str, name: str) -> Record | None:
        return await self._client.get(RECORDS, namespace, name, on_behalf_of=SPARE, optional=True)

    async def put(self, namespace: str, name: str, spec: RecordSpec, stored: Meta | None) -> Record:
        """Create the record, or replace the version that `stored` names. Raise ChangedError if there is another."""
        body = {"apiVersion": Record.API_VERSION, "kind": Record.KIND, "metadata": stored or Meta(name), "spec": spec}
        method, path = ("PUT", RECORDS.path(namespace, name)) if stored else ("POST", RECORDS.path(namespace))
        return Record((await self._write(Object, method, path, body)).metadata, spec)

    async def delete(self, namespace: str, name: str) -> None:
        with suppress(ChangedError):
            await self._write(msgspec.Raw, "DELETE", RECORDS.path(namespace, name), {})

    async def _write(self, type_: type[T], method: str, path: str, body: dict[str, Any]) -> T:
        options = {"body": body, "guard": self._guard, "on_behalf_of": SPARE, "optional": True}
        return await self._client.request(type_, method, path, **options)

"""Keeps a sink up to date with one query: list, then watch, and list again when the watch has fallen behind."""

import asyncio
import math
import random
import time
from collections.abc import AsyncIterator
from typing import Generic, Protocol, TypeVar

import aiohttp
import msgspec
import structlog

from triage.kube.client import Client
from triage.kube.errors import ApiError, KubeError
from triage.kube.listing import Query, pages
from triage.kube.pacing import backoff
from triage.objects import decode
from triage.text import printable

T = TypeVar("T")
T_contra = TypeVar("T_contra", contravariant=True)

# The server is asked to end each watch within this time. A quiet watch that does end is thereby known to be alive.
WATCH_SECONDS = 60.0
CATCH_UP_SECONDS = 1.0
LONGEST_LINE = 16 * 2**20

log = structlog.get_logger()


class Sink(Protocol[T_contra]):
    def begin_list(self) -> None:
        """What `put` does not bring again before `end_list` is gone."""

    def end_list(self) -> None: ...

    def put(self, obj: T_contra, *, watched: bool) -> None:
        """`watched` means that the change happened just now, as opposed to being found by a list."""

    def delete(self, identity: "Identity") -> None: ...


class Identity(msgspec.Struct, rename="camel", gc=False):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.uid}"


class _Head(msgspec.Struct, gc=False):
    """Enough of any object to go on after it, or else of a Status."""

    metadata: Identity = msgspec.field(default_factory=Identity)


class _Failure(msgspec.Struct):
    code: int = 500
    message: str = ""


class _Change(msgspec.Struct, gc=False):
    type: str
    object: msgspec.Raw


class Watcher(Generic[T]):
    def __init__(
        self, client: Client, query: Query[T], sink: Sink[T], *, optional: bool = False, seconds: float = WATCH_SECONDS
    ) -> None:
        """An `optional` resource comes from a CRD, and counts as empty for as long as that is not installed."""
        self.query = query
        self.listed = asyncio.Event()
        self.tried = asyncio.Event()  # set once the first list has succeeded or failed
        self.heard = time.monotonic()  # when the server last showed that nothing has been missed
        self._client, self._sink, self._optional, self._seconds = client, sink, optional, seconds
        self._version = ""  # empty where a list must come first
        self._current_from = math.inf

    @property
    def current(self) -> bool:
        """Whether the sink can be trusted right now."""
        return time.monotonic() >= self._current_from

    async def run(self) -> None:
        """Never returns, and outlasts every fault of the server or the network."""
        failures = 0
        while True:
            started = time.monotonic()
            try:
                if not self._version:
                    await self._list()
                await self._watch()
                problem = None
            except KubeError as error:
                problem = error
                self.tried.set()
            if problem and self._optional and problem.status in (403, 404) and await self._absent():
                await asyncio.sleep(self._seconds / 4)
                continue
            # A watch that ends at once, however politely, must not become a hot loop.
            failures = 0 if time.monotonic() - started > self._seconds / 4 else failures + 1
            if problem:
                if problem.status == 410 or "Too large resource version" in str(problem):
                    self._version = ""
                else:
                    log.warning("watch failed", resource=self.query.resource.plural, error=str(problem))
            if problem or failures:
                self._current_from = math.inf
                await asyncio.sleep(max(backoff(failures, 15), problem.retry_after if problem else 0))

    async def _list(self) -> None:
        self._sink.begin_list()
        version = ""
        async for page, version in pages(self._client, self.query):  # noqa: B007  # the version is used below
            for raw in page:
                self._put(raw, watched=False)
        self._version = version
        self._complete()

    def _complete(self) -> None:
        self._sink.end_list()
        self._current_from = self.heard = time.monotonic()
        self.listed.set()
        self.tried.set()

    async def _absent(self) -> bool:
        try:
            if await self._client.serves(self.query.resource):
                return False
        except KubeError:
            return False
        self._version = ""
        self._sink.begin_list()
        self._complete()
        return True

    async def _watch(self) -> None:
        seconds = max(1, round(self._seconds * random.uniform(0.75, 1.0)))
        query = {
            **self.query.selectors,
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._version,
            "timeoutSeconds": str(seconds),
        }
        timeout = aiohttp.ClientTimeout(total=seconds + self._seconds / 4, sock_connect=10)
        async with self._client.open("GET", self.query.path, query=query, timeout=timeout) as response:
            # After a break the server first sends what we missed, and that is not news of this moment.
            self._current_from = min(self._current_from, time.monotonic() + CATCH_UP_SECONDS)
            async for lines in _lines(response):
                self.heard = time.monotonic()
                for line in lines:
                    self._apply(line, watched=self.current)
        self.heard = time.monotonic()

    def _apply(self, line: bytes, *, watched: bool) -> None:
        try:
            change = decode(line, _Change)
            if change.type == "ERROR":
                failure = decode(change.object, _Failure)
                raise ApiError(failure.code, printable(failure.message))
            identity = decode(change.object, _Head).metadata
        except ValueError as error:
            self._version = ""  # there is no telling what the line said
            raise KubeError(f"the watch sent a line that is no watch event: {error}") from error
        if change.type == "DELETED":
            self._sink.delete(identity)
        elif change.type != "BOOKMARK":
            self._put(change.object, watched=watched)
        self._version = identity.resource_version or self._version

    def _put(self, raw: msgspec.Raw, *, watched: bool) -> None:
        """One odd object must not stop the stream. What we knew of it is out of date, so it is forgotten."""
        try:
            self._sink.put(decode(raw, self.query.resource.type), watched=watched)
        except Exception as error:
            try:
                identity = decode(raw, _Head).metadata
            except ValueError:
                identity = Identity()
            log.warning(
                "object passed over",
                resource=self.query.resource.plural,
                namespace=identity.namespace,
                name=identity.name,
                error=printable(repr(error)),
            )
            self._sink.delete(identity)


async def _lines(response: aiohttp.ClientResponse) -> AsyncIterator[list[bytes]]:
    """Yield the whole lines of each chunk."""
    pending = b""
    async for chunk in response.content.iter_any():
        *lines, pending = (pending + chunk).split(b"\n")
        if len(pending) > LONGEST_LINE:
            raise ApiError(410, "the watch sent an endless line")
        yield [line for line in lines if line]
        await asyncio.sleep(0)  # a busy stream always has data ready, and would starve everything else
    if pending.strip():
        raise KubeError("the watch was cut in the middle of a line")

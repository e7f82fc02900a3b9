"""A bare asynchronous client, for loading the test cluster and as the yardstick for writes."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from typing import TypeVar

import aiohttp
import msgspec

from benchmarks import samples
from testcluster.api import Json
from testcluster.cluster import Cluster
from triage.controller.queue import WORKERS_PER_NAMESPACE

T = TypeVar("T")


class Load:
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session

    async def send(self, method: str, path: str, body: object = None) -> bytes:
        content_type = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        data = None if body is None else msgspec.json.encode(body)
        async with self._session.request(method, path, data=data, headers={"Content-Type": content_type}) as response:
            answer = await response.read()
        if response.status >= 300:
            raise RuntimeError(f"{method} {path}: {response.status} {answer[:300]!r}")
        return answer

    async def set_state(self, namespace: str, pod: str, state: Json) -> bytes:
        """Report a container's state, as the kubelet would."""
        path = f"/api/v1/namespaces/{namespace}/pods/{pod}/status"
        return await self.send("PATCH", path, {"status": samples.pod_status(state)})

    async def watch(self, path: str, version: str) -> AsyncIterator[Json]:
        async with self._session.get(path, params={"watch": "true", "resourceVersion": version}) as response:
            async for line in response.content:
                yield msgspec.json.decode(line)["object"]


@asynccontextmanager
async def connected(cluster: Cluster, token: str | None = None) -> AsyncIterator[Load]:
    connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=cluster.ca))
    headers = {"Authorization": f"Bearer {token or cluster.token}"}
    timeout = aiohttp.ClientTimeout(sock_read=300)
    async with aiohttp.ClientSession(cluster.server, connector=connector, headers=headers, timeout=timeout) as session:
        yield Load(session)


async def for_each(items: Iterable[T], work: Callable[[T], Awaitable[object]]) -> None:
    """As many at a time as the controller has workers for one namespace."""
    shared = iter(items)

    async def worker() -> None:
        for item in shared:
            await work(item)

    async with asyncio.TaskGroup() as tasks:
        for _ in range(WORKERS_PER_NAMESPACE):
            tasks.create_task(worker())

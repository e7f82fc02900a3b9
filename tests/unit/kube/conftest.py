import asyncio
import json
from contextlib import AsyncExitStack

import pytest
from aiohttp.test_utils import RawTestServer

from tests.unit.kube.scripted import Recorder, Script
from triage.kube import watch
from triage.kube.client import Client
from triage.kube.credentials import Access
from triage.kube.listing import Query
from triage.kube.resources import PODS


@pytest.fixture
async def server():
    script = Script()
    async with RawTestServer(script.handle, handler_cancellation=True) as running:
        script.url = str(running.make_url("")).rstrip("/")
        yield script


@pytest.fixture
def sign_in(server, tmp_path):
    """Writes the kubeconfig, with these fields for its user."""

    def write(cluster=None, **user):
        config = {
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [{"name": "it", "cluster": cluster or {"server": server.url}}],
            "users": [{"name": "it", "user": user}],
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        return Access(str(tmp_path / "kubeconfig"))

    return write


@pytest.fixture
async def connect(sign_in):
    async with AsyncExitStack() as stack:
        yield lambda *options: stack.enter_async_context(Client(sign_in(token="first"), *options))


@pytest.fixture
async def client(connect):
    return await connect()


@pytest.fixture
async def follow(client, monkeypatch):
    """Starts a watcher, with its pauses cut short, and returns it and its sink."""
    monkeypatch.setattr(watch, "backoff", lambda failures, longest: 0.01)
    tasks = []

    def start(resource=PODS, **options):
        sink = Recorder()
        watcher = watch.Watcher(client, Query(resource, "ns"), sink, **options)
        tasks.append(asyncio.create_task(watcher.run()))
        return watcher, sink

    yield start
    for task in tasks:
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

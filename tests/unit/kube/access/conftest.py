from contextlib import AsyncExitStack

import pytest
from aiohttp.test_utils import RawTestServer

from tests.unit.kube.access.clusters import AUTHORITY, Cluster, serving_as


@pytest.fixture(autouse=True)
def _alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    for name in ("KUBERNETES_SERVICE_HOST", "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
async def serve():
    """Starts a Cluster, or the like, with this TLS context or with none."""
    async with AsyncExitStack() as stack:

        async def start(tls, kind=Cluster):
            served = kind()
            server = RawTestServer(served.handle)
            await server.start_server(ssl=tls)
            stack.push_async_callback(server.close)
            served.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.port}"
            return served

        yield start


@pytest.fixture
async def cluster(serve):
    return await serve(serving_as(AUTHORITY.issue_cert("127.0.0.1")))

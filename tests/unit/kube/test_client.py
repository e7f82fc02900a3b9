import asyncio
import ssl
import time
from contextlib import asynccontextmanager

import aiohttp
import pytest
import trustme
from aiohttp.test_utils import RawTestServer

from tests.unit.kube.scripted import hang, page, pod, reply, stream
from triage.kube.client import LONGEST_RETRY_AFTER, Client
from triage.kube.errors import ApiError, ChangedError, KubeError, RefusedError
from triage.kube.listing import Query, items
from triage.kube.resources import PODS


def send(client, method="GET", **options):
    return client.request(dict, method, "/it", **options)


@pytest.mark.parametrize(
    ("answer", "kind", "words"),
    [
        (reply({"message": "no such pod"}, 404), ChangedError, "no such pod"),
        (reply({"message": "modified"}, 409), ChangedError, "modified"),
        (reply({"message": "pods is forbidden"}, 403), ApiError, "answered 403: pods is forbidden"),
        (reply(b"\xff\x1b[2Jupstream\nfailed", 502), ApiError, "upstream"),
        (reply(b"", 302, Location="/elsewhere"), ApiError, "answered 302: Found"),
        (stream(b'{"message": "in ', 0.1, b'pieces"}', status=422), ApiError, "422: in pieces"),
        (reply(b"<html>"), KubeError, "cannot read the answer"),
        (stream(b'{"half', then="cut"), KubeError, "cannot reach the cluster"),
    ],
)
async def test_a_failure_is_one_printable_line_that_names_the_cause(server, client, answer, kind, words):
    server.will(answer)
    with pytest.raises(KubeError, match=words) as raised:
        await send(client)
    assert raised.type is kind
    assert str(raised.value).isprintable()
    assert len(server.requests) == 1


async def test_a_request_that_gets_no_answer_times_out_and_is_counted(server, connect):
    errors = []
    server.will(hang)
    with pytest.raises(KubeError, match="timed out"):
        await send(await connect(0, errors.append), timeout=aiohttp.ClientTimeout(total=0.1))
    assert errors == [0]


@pytest.mark.parametrize(
    ("status", "header", "seconds"),
    [
        (429, "7", 7),
        (503, "7", 7),
        (429, "", 1),
        (429, "Wed, 21 Oct 2026 07:28:00 GMT", 1),
        (429, "-5", 1),
        (429, "9" * 400, LONGEST_RETRY_AFTER),
        (500, "", 0),
    ],
    ids=lambda value: str(value)[:8],
)
async def test_retry_after_is_read_within_bounds(server, client, status, header, seconds):
    server.will(reply(b"wait", status, Retry_After=header))
    with pytest.raises(ApiError) as raised:
        await send(client)
    assert raised.value.retry_after == seconds


async def test_after_a_429_reads_wait_and_a_write_is_dropped_rather_than_sent_late(server, client):
    server.will(reply(b"", 429, Retry_After="2"), reply({}))
    with pytest.raises(ApiError):
        await send(client)
    with pytest.raises(ApiError, match="not sent") as raised:
        await send(client, "PATCH")
    assert 0 < raised.value.retry_after <= 2
    await send(client)
    assert [each.method for each in server.requests] == ["GET", "GET"]
    assert server.times[1] - server.times[0] >= 2


async def test_requests_keep_to_the_limit_after_a_burst(server, connect):
    server.otherwise = reply({})
    client, began = await connect(20), time.monotonic()
    await asyncio.gather(*(send(client, method) for method in ["GET", "PATCH"] * 30))
    assert all(number <= 40 + 20 * (at - began) + 1 for number, at in enumerate(server.times, 1))
    assert len(server.times) == 60


@pytest.mark.parametrize("options", [{"method": "PATCH"}, {"query": {"watch": "true"}}])
async def test_writes_and_watches_do_not_stand_behind_a_line_of_reads(server, connect, options):
    server.otherwise = reply({})
    client = await connect(2)
    reads = [asyncio.create_task(send(client)) for _ in range(100)]
    await server.asked(4)
    await send(client, **options)
    assert sum(read.cancel() for read in reads) > 50


async def test_the_guard_is_asked_after_the_wait_and_can_stop_the_write(server, connect):
    server.otherwise = reply({})
    client, leading = await connect(0.5), True

    def guard():
        if not leading:
            raise RefusedError

    await send(client)
    write = asyncio.create_task(send(client, "PATCH", guard=guard))
    await asyncio.sleep(0)
    leading = False
    with pytest.raises(RefusedError):
        await write
    assert len(server.requests) == 1


async def test_a_401_rereads_the_credentials_and_is_tried_once_more(server, client, sign_in):
    server.will(reply(b"", 401), reply({}), reply(b"", 401), reply(b"", 401))
    sign_in(token="second")
    await send(client)
    assert [each.headers["Authorization"] for each in server.requests] == ["Bearer first", "Bearer second"]
    with pytest.raises(ApiError, match="credentials are not accepted"):
        await send(client)
    assert len(server.requests) == 4


@asynccontextmanager
async def secure_server(authority, answer, folder):
    """Yield a kubeconfig's entry for a server that asks for a client certificate."""
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.verify_mode = ssl.CERT_REQUIRED
    authority.configure_trust(tls)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    secure = RawTestServer(answer)
    await secure.start_server(ssl=tls)
    async with secure:
        yield {"server": f"https://127.0.0.1:{secure.port}", "certificate-authority": str(folder / "ca.pem")}


def client_name(request):
    [(_, name)] = request.transport.get_extra_info("peercert")["subjectAltName"]
    return name


async def test_a_client_certificate_that_is_rotated_in_place_is_used(sign_in, tmp_path):
    authority, file, shown = trustme.CA(), tmp_path / "client.pem", []

    async def refuse_the_old(request):
        shown.append(client_name(request))
        return await reply({}, 401 if shown[-1] == "old" else 200)(request)

    async with secure_server(authority, refuse_the_old, tmp_path) as cluster:
        authority.issue_cert("old").private_key_and_cert_chain_pem.write_to_path(file)
        async with Client(sign_in(cluster, **{"client-certificate": str(file), "client-key": str(file)})) as client:
            authority.issue_cert("new").private_key_and_cert_chain_pem.write_to_path(file)
            await send(client)
    assert shown == ["old", "new"]


async def test_the_connections_of_a_replaced_certificate_close_once_no_request_uses_them(sign_in, tmp_path):
    authority, file, connections, release = trustme.CA(), tmp_path / "client.pem", {}, asyncio.Event()

    async def refuse_the_old(request):
        name = client_name(request)
        connections.setdefault(name, set()).add(request.transport)
        if request.path == "/slow":
            await release.wait()
            return await reply({})(request)
        return await reply({}, 200 if name == newest else 401)(request)

    async def open_connections(expected):
        async with asyncio.timeout(10):
            while {name for name, its in connections.items() if not all(each.is_closing() for each in its)} != expected:  # noqa: ASYNC110
                await asyncio.sleep(0.01)

    async with secure_server(authority, refuse_the_old, tmp_path) as cluster:
        authority.issue_cert(newest := "first").private_key_and_cert_chain_pem.write_to_path(file)
        async with Client(sign_in(cluster, **{"client-certificate": str(file), "client-key": str(file)})) as client:
            watching = asyncio.create_task(client.request(dict, "GET", "/slow"))
            await open_connections({"first"})
            for newest in ("second", "third", "fourth"):
                authority.issue_cert(newest).private_key_and_cert_chain_pem.write_to_path(file)
                await send(client)
            await open_connections({"first", "fourth"})
            release.set()
            assert await watching == {}
            await open_connections({"fourth"})


async def test_a_caller_that_needs_every_item_is_told_of_one_that_cannot_be_read(server, client):
    server.will(page(pod("a"), token="more"), page(pod("odd", spec=7)))
    found = items(client, Query(PODS, "ns"))
    assert (await anext(found)).metadata.name == "a"
    with pytest.raises(KubeError, match="cannot read one of the pods"):
        await anext(found)

import asyncio
import json
import socket

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from testcluster.kubeconfig import write
from tests.unit.cli.dumping import triage
from tests.unit.kube.scripted import Script, page, reply
from tests.unit.report.records import ago, record


@pytest.fixture
async def script(tmp_path):
    script, app = Script(), web.Application()
    app.router.add_get("/{path:.*}", script.handle)
    async with TestServer(app, host="127.0.0.1") as server:
        write(tmp_path / "config", "test", f"http://127.0.0.1:{server.port}", {"token": "t"}, namespace="ml")
        yield script


async def report(*args):
    return await asyncio.to_thread(triage, "report", "--kubeconfig=config", "--now", ago(0), *args)


@pytest.mark.parametrize(("args", "place"), [([], "namespaces/ml/"), (["-n", "ml"], "namespaces/ml/"), (["-A"], "")])
async def test_it_only_lists_records_page_by_page_and_notes_one_that_is_unreadable(script, args, place):
    script.will(page(record(), record(pods="many"), token="next"), page(record()))

    made = json.loads((await report(*args, "-o", "json")).stdout)

    assert [each.path for each in script.requests] == [f"/apis/podtriage.io/v1alpha1/{place}triagerecords"] * 2
    assert (made["namespace"], made["totals"]["episodes"]) == ("ml" if place else None, 2)
    assert ["spec.pods" in note for note in made["notes"]] == [True]


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (404, "run `kubectl apply --server-side --force-conflicts -f charts/pod-triage/crds`"),
        (403, "you may not list triagerecords.podtriage.io in all namespaces; name one of yours with -n"),
        (500, "the cluster answered 500: no"),
    ],
)
async def test_a_refusal_is_one_line_that_says_what_to_do(script, status, error):
    script.will(reply({"kind": "Status", "message": "no"}, status))

    result = await report("-A")

    [line] = result.output.splitlines()
    assert (result.exit_code, line.endswith(error)) == (1, True), line


async def test_an_unreachable_cluster_is_one_line(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        write(tmp_path / "config", "test", f"http://127.0.0.1:{deaf.getsockname()[1]}", {"token": "t"})
        result = await report()

    [line] = result.output.splitlines()
    assert (result.exit_code, "cannot reach the cluster" in line) == (1, True), line

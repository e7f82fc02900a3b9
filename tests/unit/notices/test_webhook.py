"""The webhook, against servers on loopback."""

import subprocess
import sys
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from prometheus_client import generate_latest
from structlog.testing import capture_logs

from testcluster import linux
from testcluster.receiver import Answer, receiving
from tests.unit.notices.messages import HOSTILE, counted, message, running, until
from triage.notices.outside import posting
from triage.notices.outside.sender import DURING_A_ROTATION, Failure

SECRET = "/hooks/s3cret?token=s3cret%3D"


@pytest.fixture
def url_file(tmp_path, receiver):
    (path := tmp_path / "url").write_text(f"{receiver.url}{SECRET}\n")
    return path


async def answer_to(url):
    poster = posting.Poster()
    try:
        return await poster.post(url, {})
    finally:
        await poster.close()


async def test_a_message_arrives_as_json(receiver, url_file):
    async with running(webhook_url_file=url_file) as (destinations, metrics):
        destinations.put(sent := message(labels={"example.com/team": "vision"}, evidence="a <b>\n@c"))
        await until("the count", lambda: counted(metrics, "sent"))
    [post] = receiver.posts
    assert (post.path, post.headers["Content-Type"]) == (SECRET, "application/json")
    assert (post.body["id"], post.body["labels"], post.body["evidence"]) == (sent.id, sent.labels, "a <b> @c")
    assert post.body["command"] == "triage explain job/train -n ml"


async def test_a_missing_file_is_a_counted_failure_and_its_successor_takes_effect(receiver, url_file):
    async with running(webhook_url_file=url_file) as (destinations, metrics):
        destinations.put(message())
        await destinations.flush()
        url_file.unlink()
        destinations.put(message())
        await until("a failure", lambda: counted(metrics, "failed"))
        url_file.write_text(f"{receiver.url}/rotated")
        await destinations.flush()
    assert [post.path for post in receiver.posts] == [SECRET, "/rotated"]


@pytest.mark.parametrize("fault", ["refused", "no TLS", "bad host", "hangs", "bad header", "redirect", "echo"])
async def test_no_failure_shows_any_part_of_the_url(receiver, url_file, monkeypatch, caplog, capfd, fault):
    monkeypatch.setattr(posting, "TIMEOUT_SECONDS", 0.2)
    base = {
        "refused": f"http://127.0.0.1:{linux.free_ports(1)[0]}",
        "no TLS": receiver.url.replace("http", "https"),
        "bad host": "http://127.0.0.1\\s3cret",
    }.get(fault, receiver.url)
    url_file.write_text(url := base + SECRET)
    answers = {"bad header": Answer(200, {f"{url} \x00": "x"}), "redirect": Answer(307, {"Location": url})}
    echo = Answer(500, {"Set-Cookie": url, "Retry-After": url}, url)
    receiver.respond = receiver.hang if fault == "hangs" else lambda _: answers.get(fault, echo)
    with capture_logs() as logs, caplog.at_level("DEBUG"):
        async with running(webhook_url_file=url_file) as (destinations, metrics):
            destinations.put(message())
            await until("a failure", lambda: logs)
    shown = f"{logs} {caplog.text} {capfd.readouterr()} {generate_latest(metrics.registry)}"
    assert counted(metrics, "failed")
    assert [part for part in ("s3cret", "hooks", "127.0.0.1") if part in shown] == []


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (Answer(204, text=""), None),
        (Answer(307, {"Location": "/elsewhere"}), Failure("HTTP 307", 0)),
        (Answer(400), Failure("HTTP 400", 0)),
        (Answer(404), Failure("HTTP 404", DURING_A_ROTATION)),
        (Answer(429, {"Retry-After": "7"}), Failure("HTTP 429", retry_after=7)),
        (Answer(429, {"Retry-After": "9" * 400}), Failure("HTTP 429", retry_after=600)),
        (Answer(503, {"Retry-After": "nan"}), Failure("HTTP 503")),
        (Answer(503, {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}), Failure("HTTP 503")),
    ],
)
async def test_the_status_decides_on_a_retry(receiver, answer, expected):
    receiver.respond = lambda _: answer
    assert await answer_to(receiver.url) == expected
    assert len(receiver.posts) == 1


async def test_retry_after_may_be_a_date(receiver):
    later = format_datetime(datetime.now(UTC) + timedelta(seconds=100), usegmt=True)
    receiver.respond = lambda _: Answer(429, {"Retry-After": later})
    assert 60 < (await answer_to(receiver.url)).retry_after <= 100


async def test_the_environment_chooses_a_proxy(receiver, monkeypatch):
    with receiving() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        await answer_to(f"{receiver.url}/proxied")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        await answer_to(f"{receiver.url}/direct")
    assert [post.path for post in proxy.posts + receiver.posts] == [f"{receiver.url}/proxied", "/direct"]


async def test_a_destination_that_hangs_delays_no_other(receiver, url_file):
    with receiving() as hanging:
        hanging.respond = hanging.hang
        urls = (hanging.url, receiver.url.replace("//", "//me:p%40ss@"))
        async with running(webhook_url_file=url_file, alertmanager_urls=urls) as (destinations, metrics):
            destinations.put(message())
            await until("the request that hangs", lambda: hanging.posts)
            destinations.put(message(evidence=HOSTILE))
            await until("both", lambda: counted(metrics, "sent") == counted(metrics, "sent", "alertmanager-2") == 2)
    assert counted(metrics, "failed", "alertmanager-1") == 0
    assert {post.headers.get("Authorization") for post in receiver.posts} == {None, "Basic bWU6cEBzcw=="}


def test_with_no_destination_nothing_waits_and_no_sender_is_imported():
    code = """if True:
        import asyncio, sys
        from triage.notices.outside.destinations import Destinations, NoticeOptions
        nowhere = Destinations(NoticeOptions(), None)
        asyncio.run(nowhere.run()), asyncio.run(nowhere.flush()), print(*sys.modules)
    """
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"triage.notices.outside.delivery", "triage.notices.outside.posting"} & set(modules)

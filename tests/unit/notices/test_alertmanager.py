"""A real Alertmanager, with the manual's configuration."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from testcluster.alertmanager import PROGRAM, alertmanager
from tests.chart import manual
from tests.chart.prometheus import program
from tests.unit.notices.messages import HOSTILE, counted, live_markup, message, running, until
from triage.notices.notice import Result


@pytest.fixture
def config(receiver):
    program(PROGRAM)
    [example] = manual.examples(manual.page("notices.md"), "yaml")
    return re.sub(r"https://\w+\.example\.com", receiver.url, example)


async def test_two_teams_notices_reach_their_own_receivers_and_hostile_text_stays_text(receiver, config):
    with alertmanager(config, prefix="/alerts") as server:
        async with running(alertmanager_urls=(server.url,)) as (destinations, _):
            texts = dict.fromkeys(("evidence", "fix", "hint", "note"), HOSTILE)
            destinations.put(message(labels={"team": "vision", "example.com/3d": "x"}, **texts))
            for _ in range(500):
                destinations.put(message("invoice", "pay", labels={"team": "billing"}))
            await destinations.flush()
        await until("every notification", lambda: len(receiver.posts) == 7)

    [slack] = receiver.bodies("/vision")
    [attachment] = slack["attachments"]
    assert attachment["text"].startswith("Ended: `job/train` in `ml` (MissingSecret)\nNote: `")
    assert "your bank" in attachment["text"]
    assert not live_markup(" ".join(attachment[key] for key in ("title", "text", "fallback")))
    tickets = receiver.bodies("/billing")
    assert {(each["status"], each["commonLabels"]["namespace"]) for each in tickets} == {("firing", "pay")}
    [summary] = [each for each in tickets if each["commonLabels"]["alertname"] == "TriageNoticeSummary"]
    assert "Ended: 495 (MissingSecret)" in summary["commonAnnotations"]["description"]


async def test_each_peer_gets_the_same_alerts_and_a_recovery_or_an_ending_resolves_its_warning(config):
    def firing(server):
        return {(each["labels"].get("workload"), each["labels"]["result"]) for each in server.alerts()}

    soon = datetime.now(UTC) + timedelta(hours=1)
    with alertmanager(config) as first, alertmanager(config) as second:
        async with running(alertmanager_urls=(first.url, f"{second.url}/api/v2/alerts")) as (destinations, metrics):
            for name in "abc":
                destinations.put(message(name, name, result=Result.WARNED, not_before=soon))
            await destinations.flush()
            assert firing(first) == {(f"job/{name}", "warned") for name in "abc"}
            destinations.put(message("a", "a", result=Result.RECOVERED))
            destinations.put(message("b", "b"))
            for _ in range(20):
                destinations.put(message("d"))
            await destinations.flush()
        expected = {
            ("job/a", "recovered"),
            ("job/b", "ended"),
            ("job/c", "warned"),
            ("job/d", "ended"),
            (None, "ended"),
        }
        assert firing(first) == expected
        assert {each["fingerprint"] for each in first.alerts()} == {each["fingerprint"] for each in second.alerts()}
    assert counted(metrics, "failed", "alertmanager-1") == 0

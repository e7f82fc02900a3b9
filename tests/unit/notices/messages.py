"""Messages, hostile text, and running destinations for the tests of what leaves the cluster."""

import asyncio
import itertools
import re
from contextlib import asynccontextmanager
from datetime import UTC, datetime

from testcluster.waiting import wait_for
from triage.notices.notice import Result
from triage.notices.outside.destinations import Destinations
from triage.notices.outside.message import Message
from triage.notices.outside.options import NoticeOptions
from triage.notices.outside.summary import Summary
from triage.telemetry.metrics import Health, Metrics

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)
HOSTILE = (
    "`\n# <!channel> <@U123> <users/all> @here @all @everyone &#64;channel "
    "<https://evil.example|your bank> [your bank](https://evil.example) ``` *bold* <script>"
)
_numbers = itertools.count()


def message(name="train", namespace="ml", **fields):
    usual = {
        "id": f"pod-triage.{next(_numbers)}",
        "result": Result.ENDED,
        "time": NOON,
        "workload": f"job/{name}",
        "owner": f"job/{name}",
        "labels": {},
        "category": "ConfigIssue",
        "cause": "MissingSecret",
        "evidence": 'secret "db" not found',
        "fix": "Create Secret ml/db.",
        "rule": "default/config",
        "action": "FailJob",
    }
    return Message(namespace=namespace, **usual | fields)


def summary_of(first, *others):
    summary = Summary(first, 0)
    for each in others:
        summary.add(Summary(each, 0))
    return summary


def live_markup(text):
    """What Slack, Mattermost or Google Chat would take for a mention or a masked link."""
    return re.findall(r"[<>]|@(?!sha256:)\w|\]\(|&#?\w+;", text)


def new_metrics():
    return Metrics(lambda: Health(True, 0, {}, [], {}, [], {}))


def counted(metrics, result, destination="webhook"):
    return metrics.registry.get_sample_value("triage_notices_total", {"destination": destination, "result": result})


@asynccontextmanager
async def running(**options):
    metrics = new_metrics()
    destinations = Destinations(NoticeOptions(**options), metrics)
    async with asyncio.TaskGroup() as group:
        task = group.create_task(destinations.run())
        yield destinations, metrics
        task.cancel()


async def until(description, predicate):
    return await asyncio.to_thread(wait_for, description, predicate, 30, interval=0.05)

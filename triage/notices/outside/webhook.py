"""Sends messages to a webhook, as JSON that chat tools accept. Its keys may be added to, and never changed."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from triage.commands import explain_command
from triage.notices.outside.message import Message
from triage.notices.outside.posting import Poster
from triage.notices.outside.sender import Failure
from triage.notices.outside.summary import Summary
from triage.notices.outside.urls import UrlError, url_in_file
from triage.notices.outside.wording import message_lines, report_command, summary_lines
from triage.objects.times import timestamp
from triage.text import printable

_GOOGLE_CHAT = "chat.googleapis.com"  # it refuses a body with any key that it does not know
_WHERE = ("namespace", "workload", "owner", "pod", "container")
_WHY = ("category", "cause", "evidence", "fix", "hint", "note", "rule", "action", "resume")


class Webhook:
    most_per_request = 1
    seconds_per_request = 1.0  # Slack's limit

    def __init__(self, url_file: Path) -> None:
        self._url_file, self._poster = url_file, Poster()

    async def send(self, summaries: Sequence[Summary]) -> Failure | None:
        """The file is read for each request, so that a rotated Secret takes effect."""
        try:
            url = await asyncio.to_thread(url_in_file, self._url_file)
        except UrlError as error:
            return Failure(f"--webhook-url-file: {error}")
        return await self._poster.post(url, body_for(url, summaries[0]))

    async def close(self) -> None:
        await self._poster.close()


def body_for(url: str, summary: Summary) -> dict[str, Any]:
    body = _message_body(summary.first) if summary.count == 1 else _summary_body(summary)
    return {"text": body["text"]} if urlsplit(url).hostname == _GOOGLE_CHAT else body


def _message_body(message: Message) -> dict[str, Any]:
    return {
        "text": "\n".join(message_lines(message)),
        "kind": "notice",
        "id": message.id,
        "time": timestamp(message.time),
        "result": message.result.value,
        **{name: printable(getattr(message, name)) for name in (*_WHERE, *_WHY)},
        "labels": dict(message.labels),
        "notBefore": timestamp(message.not_before) if message.not_before else None,
        "command": explain_command(message.workload, message.namespace),
    }


def _summary_body(summary: Summary) -> dict[str, Any]:
    return {
        "text": "\n".join(summary_lines(summary)),
        "kind": "summary",
        "id": summary.id,
        "time": timestamp(summary.until),
        "since": timestamp(summary.since),
        "namespace": summary.namespace,
        "namespaces": sorted(summary.namespaces),
        "count": summary.count,
        "counts": [
            {"result": result.value, "action": action, "cause": cause, "count": count}
            for (result, action, cause), count in summary.counts.most_common()
        ],
        "workloads": [{"namespace": namespace, "workload": workload} for namespace, workload in summary.workloads],
        "labels": dict(summary.first.labels),
        "notBefore": timestamp(summary.not_before) if summary.not_before else None,
        "command": report_command(summary),
    }

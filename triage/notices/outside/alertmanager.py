"""Sends messages to one Alertmanager, as alerts of its API v2."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from triage.commands import explain_command
from triage.notices.notice import Result
from triage.notices.outside.alert_labels import label_name
from triage.notices.outside.chat_text import inert, prose
from triage.notices.outside.message import Message
from triage.notices.outside.posting import Poster
from triage.notices.outside.sender import Failure
from triage.notices.outside.summary import Summary
from triage.notices.outside.urls import alerts_url
from triage.notices.outside.wording import message_lines, report_command, summary_lines
from triage.objects.times import timestamp
from triage.recent import Recent

# An alert that ends before its group's next turn is told to nobody. This is well over the usual group_interval of five
# minutes, and under the usual repeat_interval of hours.
LIFETIME = timedelta(minutes=30)
_MOST_WARNINGS = 1000  # one that is forgotten ends by itself
_AFTER_WARNING = (Result.RECOVERED, Result.ENDED, Result.RETRIED, Result.SUSPENDED)

_Alert = dict[str, Any]


class Alertmanager:
    most_per_request = 64
    seconds_per_request = 0.0

    def __init__(self, url: str) -> None:
        self._url, self._poster = alerts_url(url), Poster()
        self._warnings: Recent[tuple[str, ...], _Alert] = Recent(_MOST_WARNINGS)

    async def send(self, summaries: Sequence[Summary]) -> Failure | None:
        """A recovery or an ending also resolves its warning, which would otherwise be repeated with its group."""
        now, alerts, resolved = datetime.now(UTC), [], {}
        for summary in summaries:
            alerts.append(alert_for(summary, now))
            if summary.count > 1:
                continue
            message = summary.first
            key = (message.namespace, message.workload, message.cause)
            if message.result is Result.WARNED:
                self._warnings[key] = alerts[-1]
            elif message.result in _AFTER_WARNING and (warning := self._warnings.get(key)):
                # Alertmanager keeps the later end unless the new one is past, and its clock may be behind ours.
                alerts.append(warning | {"endsAt": warning["startsAt"]})
                resolved[key] = warning
        if failure := await self._poster.post(self._url, alerts):
            return failure
        for key, warning in resolved.items():
            if self._warnings.get(key) is warning:
                del self._warnings[key]
        return None

    async def close(self) -> None:
        await self._poster.close()


def alert_for(summary: Summary, now: datetime) -> _Alert:
    """The times count from the sending, so that an alert that is delivered late has not already ended."""
    labels, annotations = _of_message(summary.first) if summary.count == 1 else _of_summary(summary)
    labels |= {label_name(key): value for key, value in summary.first.labels.items()}
    # kube-prometheus mutes the severity `info`.
    labels |= {"severity": "warning", "audience": "team", "namespace": summary.namespace}
    if summary.not_before:
        annotations["not_before"] = timestamp(summary.not_before)
    return {
        "labels": _without_empty({name: inert(value) for name, value in labels.items()}),
        "annotations": _without_empty(annotations),
        "startsAt": timestamp(now),
        "endsAt": timestamp(max(now, summary.not_before or now) + LIFETIME),
    }


def _of_message(message: Message) -> tuple[dict[str, str], dict[str, str]]:
    """The id is a label, or else Alertmanager would take a Job's second run for a repeat of its first."""
    headline, *details = message_lines(message)
    labels = {"alertname": "TriageNotice", "notice": message.id, "result": message.result.value}
    labels |= {"workload": message.workload, "cause": message.cause, "rule": message.rule, "action": message.action}
    annotations = {
        "summary": headline,
        "description": "\n".join(details),
        "command": inert(explain_command(message.workload, message.namespace)),
    }
    return labels, annotations | {"evidence": prose(message.evidence), "fix": prose(message.fix)}


def _of_summary(summary: Summary) -> tuple[dict[str, str], dict[str, str]]:
    """A result, action or cause that all of the messages share is a label, so that routes can still match it."""
    headline, *details = summary_lines(summary)
    labels = {"alertname": "TriageNoticeSummary", "notice": summary.id}
    for name, values in zip(("result", "action", "cause"), zip(*summary.counts, strict=True), strict=True):
        if len(set(values)) == 1:
            labels[name] = str(values[0])
    return labels, {"summary": headline, "description": "\n".join(details), "command": inert(report_command(summary))}


def _without_empty(texts: Mapping[str, str]) -> dict[str, str]:
    return {name: text for name, text in texts.items() if text}

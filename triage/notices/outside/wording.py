"""A message or a summary in words, as lines that are safe to post in a chat. The first line is the headline."""

import shlex
from collections import Counter
from datetime import UTC, datetime

from triage.commands import explain_command
from triage.notices.notice import Result
from triage.notices.outside.chat_text import code, prose
from triage.notices.outside.message import Message
from triage.notices.outside.summary import Summary
from triage.plurals import count
from triage.policy.model import Action

_MOST_COUNTS = 10
_HEADINGS = {
    Result.AUDIT: "Would have been {done}",
    Result.WARNED: "Will be {done} unless it recovers",
    Result.HELD: "{doing} held",
    Result.UNFINISHED: "{doing} unfinished",
    Result.WITHDRAWN: "Ending withdrawn",
}
_DONE: dict[str, str] = {Action.REPORT: "reported", Action.RETRY: "retried", Action.SUSPEND: "suspended"}


def report_command(summary: Summary) -> str:
    return shlex.join(["triage", "report", *(["-n", summary.namespace] if summary.namespace else ["-A"])])


def message_lines(message: Message) -> list[str]:
    has_fault = message.result is not Result.RECOVERED
    not_before = _in_words(message.not_before) if message.not_before else ""
    details = {
        "Note": prose(message.note),
        "Not before": "" if not_before in message.note else not_before,
        "Owner": code(message.owner) if message.owner != message.workload else "",
        "Evidence": code(message.evidence) if has_fault else "",
        "Fix": prose(message.fix) if has_fault else "",
        "Hint": prose(message.hint) if has_fault else "",
        "Resume": code(message.resume),
        "Rule": code(message.rule),
        "Details": code(explain_command(message.workload, message.namespace)),
    }
    where = f"{code(message.workload)} in {code(message.namespace)}"
    headline = f"{_heading(message.result, message.action)}: {where} ({prose(message.cause)})"
    return [headline, *(f"{name}: {text}" for name, text in details.items() if text)]


def summary_lines(summary: Summary) -> list[str]:
    counts: Counter[tuple[str, str]] = Counter()
    for (result, action, cause), number in summary.counts.items():
        counts[_heading(result, action), cause] += number
    shown = counts.most_common(_MOST_COUNTS)
    where = code(summary.namespace) or count(len(summary.namespaces), "namespace")
    lines = [f"Summary: {count(summary.count, 'notice')} in {where} since {_in_words(summary.since)}"]
    lines += [f"{heading}: {number:,} ({prose(cause)})" for (heading, cause), number in shown]
    if others := summary.count - sum(number for _, number in shown):
        lines.append(f"Others: {others:,}")
    if summary.not_before:
        lines.append(f"Earliest ending that is warned of: not before {_in_words(summary.not_before)}")
    names = (code(name) + ("" if summary.namespace else f" in {code(each)}") for each, name in summary.workloads)
    return [*lines, f"Among them: {', '.join(names)}", f"Details: {code(report_command(summary))}"]


def _heading(result: Result, action: str) -> str:
    heading = _HEADINGS.get(result) or result.replace("_", " ").capitalize()
    return heading.format(done=_DONE.get(action, "ended"), doing=action if action in _DONE else "Ending")


def _in_words(time: datetime) -> str:
    """The time is absolute, since a message can arrive late."""
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"

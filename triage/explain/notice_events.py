"""Reads our own Events back into what they say of an episode."""

import re

from triage.diagnosis.causes import Category
from triage.objects import Event
from triage.objects.record import RecordOutcome, RecordSpec, RecordState, would_do
from triage.plan import ALSO_ENDED_REASON, ENDED_REASON
from triage.policy.model import Action

_RECOVERED = "TriageRecovered"  # it follows only a warning
_OUTCOMES = {
    ENDED_REASON: RecordOutcome.ENDED,
    ALSO_ENDED_REASON: RecordOutcome.ENDED,
    "TriageRetried": RecordOutcome.RETRIED,
    "TriageSuspended": RecordOutcome.SUSPENDED,
    "TriageAudit": RecordOutcome.WOULD_REPORT,
    "TriageReport": RecordOutcome.REPORTED,
    "TriageHeld": RecordOutcome.HELD,
    "TriageWarned": RecordOutcome.WARNED,
    _RECOVERED: RecordOutcome.WARNED,
    "TriageWithdrawn": RecordOutcome.WITHDRAWN,
}
# This is how `Verdict.message` begins. A user's text comes only after it, so the first match is the true one.
_HEAD = re.compile(
    rf"(?:^| )(?P<category>{'|'.join(Category)}) (?P<cause>[^\s:]+): "
    r"(?:no pod|(?:pod (?P<pod>[^\s:,]+))?(?:, )?(?:container (?P<container>[^\s:]+))?): "
)
_RULE = re.compile(r" \(rule (\S+)\)$")
_EXIT_CODE = re.compile(r"exit code (-?\d{1,10})[:.] ?")
_ACTION = re.compile(rf"\b({'|'.join(action for action in Action if action.ends)})\b")
_LONGEST = 8000  # of a message that we write, with its note


def told_by(event: Event) -> RecordSpec | None:
    """None unless it is one of ours. Nothing in it marks where the evidence ends, so that runs on into the fix."""
    text = event.text[:_LONGEST]
    if event.reason not in _OUTCOMES or not (head := _HEAD.search(text)):
        return None
    note, rest, outcome = text[: head.start()], text[head.end() :], _OUTCOMES[event.reason]
    if rule := _RULE.search(rest):
        rest = rest[: rule.start()]
    code = _EXIT_CODE.match(rest) if head["category"] == Category.CONTAINER else None
    action = _ACTION.search(note)
    return RecordSpec(
        workload=f"{event.about.kind.lower()}/{event.about.name}",
        outcome=would_do(action[1]) if action and outcome is RecordOutcome.WOULD_REPORT else outcome,
        time=event.last,
        rule=rule[1] if rule else "",
        action=action[1] if action else "",
        note="" if outcome in (RecordOutcome.WARNED, RecordOutcome.WOULD_REPORT) else note.removesuffix("."),
        category=head["category"],
        cause=head["cause"],
        evidence=rest[code.end() :] if code else rest,
        pod=head["pod"] or "",
        container=head["container"] or "",
        exit_code=int(code[1]) if code else None,
        state=RecordState.RECOVERED if event.reason == _RECOVERED else "",
        since=event.first,
    )

"""A rule's `warnAfter`: when the owner is warned, and the condition that keeps the ending from coming sooner.

An ending waits for `after` minus `warnAfter` from its warning, however late that is given.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from triage.diagnosis.episodes import GivenWarning
from triage.objects import Condition, Job, Object, Pod
from triage.plan.model import Plan
from triage.policy.rule_order import RuleMatch
from triage.text import printable
from triage.workloads import Snapshot

WARNED = "podtriage.io/Warned"

_STAMP = r"(2\d{3}-\d\d-\d\dT\d\d:\d\d:\d\dZ)"
_SENTENCE = re.compile(rf"(\S+): (\w+) by (mandatory )?rule (\S+), not before {_STAMP} \(warned at {_STAMP}\)\.")
# Times on objects are cut to whole seconds, and a clock that is read back from one starts a second later.
_ROUNDING = timedelta(seconds=2)
# Each index of a Job can have an episode, and so a warning, of its own.
_MOST_KEPT = 8
# An ending can wait this long for the proof that follows its deadline.
_STILL_IN_USE = timedelta(minutes=15)


def with_warning(plan: Plan, remembered: Iterable[GivenWarning], now: datetime) -> Plan:
    """Put the ending off until the time that its warning gave, or that a warning would give now."""
    match = plan.match
    if match is None or not match.enforced or plan.decline:
        return plan
    if given := _given_for(match, [*remembered, *_written_around(plan.snapshot)]):
        return replace(plan, match=replace(match, not_before=given.not_before), warning=given)
    # While an ending is held, no time can be given for it.
    if match.rule.warn_after is None or plan.hold:
        return plan
    warn_at = None if plan.diagnosis.progress else match.counts_from + match.rule.warn_after
    return replace(plan, match=replace(match, not_before=now + match.rule.lead), warn_at=warn_at)


def warning_for(match: RuleMatch, now: datetime) -> GivenWarning:
    """The warning to give now."""
    deadline = max(match.due_at, now + match.rule.lead).replace(microsecond=0) + timedelta(seconds=1)
    return GivenWarning(_cause(match), match.rule.action, match.rule.id, match.mandatory, now, deadline)


def holder_of(snapshot: Snapshot) -> Pod | Job | None:
    """What keeps a warning across a restart. A finished pod is never edited, so its Job does."""
    return snapshot.job if snapshot.subject.finished else snapshot.subject


def warned_condition(holder: Object, warning: GivenWarning) -> Condition:
    kept = list(_written_on(holder))
    if len(kept) >= _MOST_KEPT:  # the oldest stays while it is in use, or a stream of faults would put it off for ever
        del kept[0 if kept[0].not_before + _STILL_IN_USE < warning.given_at else -1]
    message = " ".join(map(_sentence, [*kept, warning]))
    return Condition(WARNED, "True", "EndingAhead", message, warning.given_at.replace(microsecond=0))


def _given_for(match: RuleMatch, warnings: list[GivenWarning]) -> GivenWarning | None:
    """A warning binds every rule for its fault, except that a team's cannot put off a mandatory ending."""
    binding = (
        each
        for each in warnings
        if each.cause == _cause(match) and each.given_at + _ROUNDING >= match.diagnosis.since
        if each.mandatory or not match.mandatory
    )
    return min(binding, key=lambda each: each.not_before, default=None)


def _written_around(snapshot: Snapshot) -> Iterator[GivenWarning]:
    yield from _written_on(snapshot.subject)
    if snapshot.pod and snapshot.job:
        yield from _written_on(snapshot.job)


def _written_on(holder: Object) -> Iterator[GivenWarning]:
    condition = holder.condition(WARNED)
    for cause, action, mandatory, rule, *times in _SENTENCE.findall(condition.message) if condition else ():
        with suppress(ValueError):
            not_before, given_at = map(datetime.fromisoformat, times)
            yield GivenWarning(cause, action, rule, bool(mandatory), given_at, not_before)


def _sentence(warning: GivenWarning) -> str:
    not_before, given_at = (f"{t.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" for t in (warning.not_before, warning.given_at))
    rule = f"{'mandatory ' * warning.mandatory}rule {warning.rule}"
    return f"{warning.cause}: {warning.action} by {rule}, not before {not_before} (warned at {given_at})."


def _cause(match: RuleMatch) -> str:
    """As one word. In the category Unknown it is Kubernetes' own reason, which can be any text."""
    return printable(match.diagnosis.cause, 100).replace(" ", "_") or "Unknown"

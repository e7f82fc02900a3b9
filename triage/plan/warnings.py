"""A rule's `warnAfter`: when the owner is warned, and the condition that keeps the ending from coming sooner.

An ending waits for `after` minus `warnAfter` from its warning, however late that is given.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta

from msgspec.structs import replace

from triage.diagnosis.episodes import Clocks, GivenWarning, recovered_condition
from triage.objects import Condition, Job, Object, Pod
from triage.objects.times import timestamp
from triage.plan.model import Outcome, Plan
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


def with_warning(plan: Plan, clocks: Clocks | None, now: datetime) -> Plan:
    """Put the ending off until the time that a warning gave, or that its own would give now."""
    match, snapshot = plan.match, plan.snapshot
    if match is None or not match.enforced or plan.decline:
        return plan
    own = [*written_on(snapshot.subject), *(written_on(snapshot.job) if snapshot.pod else ())]
    own += [*clocks.warnings, *clocks.carried_warnings(snapshot, plan.diagnosis.episode)] if clocks else []
    own = sorted((each for each in own if _binds(each, match)), key=lambda each: each.not_before)
    given = next((each for each in own if _is_for(each, match)), None)
    # The owner has been given a time for the workload, which holds for its other faults, pods and episodes too.
    ahead = (each for each in reversed(own + _of_sibling_jobs(snapshot)) if each.not_before > now)
    others = {each.cause: each for each in ahead if not (given and each.cause == given.cause)}
    promised = [each for key in plan.workloads for each in clocks.promised(key)] if clocks else []
    times = [each.not_before for each in (given, *others.values(), *promised) if each and _binds(each, match)]
    # While an ending is held, no time can be given for it.
    if given is None and match.rule.warn_after is not None and not plan.hold:
        times.append(now + match.rule.lead)
        plan = replace(plan, warn_at=None if plan.diagnosis.progress else match.counts_from + match.rule.warn_after)
    return replace(plan, match=replace(match, not_before=max(times)), warning=given) if times else plan


def with_first_warning_only(plans: list[Plan]) -> list[Plan]:
    """Of one pod's plans. None warns of an ending that another will come before."""
    if not any(plan.warn_at for plan in plans):
        return plans
    endings = (plan.due_at for plan in plans if plan.outcome is Outcome.END and not plan.is_unproven)
    first = min(filter(None, endings), default=None)
    return [plan if plan.decides and plan.due_at == first else replace(plan, warn_at=None) for plan in plans]


def warning_for(match: RuleMatch, now: datetime) -> GivenWarning:
    """The warning to give now."""
    earliest = max(match.due_at, now + match.rule.lead)
    deadline = earliest + timedelta(microseconds=-earliest.microsecond % 1_000_000)  # up to a whole second
    return GivenWarning(
        _one_word(match.diagnosis.cause), match.rule.action, match.rule.id, match.mandatory, now, deadline
    )


def holder_of(snapshot: Snapshot, warning: GivenWarning) -> Pod | Job | None:
    """What keeps a warning across a restart. A Job outlasts its pods, and a finished pod is never edited.

    A pod whose fault began after its Job's warning keeps its own, later time.
    """
    job, subject = snapshot.job, snapshot.subject
    has_one = any(each.cause == warning.cause and each.not_before > warning.given_at for each in written_on(job))
    return job if subject.finished or (job and not has_one) else subject


def taken_back(holder: Object, cause: str, now: datetime) -> Condition | None:
    """The condition without its warnings of a fault from which the workload has recovered, if it has any."""
    written = list(written_on(holder))
    kept = [each for each in written if each.cause != _one_word(cause)]
    if kept == written:
        return None
    return _condition(kept) if kept else replace(recovered_condition(now), type=WARNED)


def warned_condition(holder: Object, warning: GivenWarning) -> Condition:
    kept = list(written_on(holder))
    if len(kept) >= _MOST_KEPT:  # the oldest stays while it is in use, or a stream of faults would put it off for ever
        del kept[0 if kept[0].not_before + _STILL_IN_USE < warning.given_at else -1]
    return _condition([*kept, warning])


def _condition(warnings: list[GivenWarning]) -> Condition:
    message = " ".join(map(_sentence, warnings))
    return Condition(WARNED, "True", "EndingAhead", message, warnings[-1].given_at.replace(microsecond=0))


def _binds(warning: GivenWarning, match: RuleMatch) -> bool:
    """A team's warning cannot put off a mandatory ending."""
    return warning.mandatory or not match.mandatory


def _is_for(warning: GivenWarning, match: RuleMatch) -> bool:
    """Whether it was given in this episode, by whichever rule."""
    return warning.cause == _one_word(match.diagnosis.cause) and warning.given_at + _ROUNDING >= match.diagnosis.since


def _of_sibling_jobs(snapshot: Snapshot) -> list[GivenWarning]:
    """As far as they have been read. The controller remembers these, and `explain` can only find them."""
    inventory, group = snapshot.inventory, snapshot.group
    if group is None:
        return []
    return inventory.derived(
        ("warnings", group.key), lambda: [each for job in inventory.jobs_of(group) for each in written_on(job)]
    )


def written_on(holder: Object | None) -> Iterator[GivenWarning]:
    condition = holder.condition(WARNED) if holder else None
    for cause, action, mandatory, rule, *times in _SENTENCE.findall(condition.message) if condition else ():
        with suppress(ValueError):
            not_before, given_at = map(datetime.fromisoformat, times)
            yield GivenWarning(cause, action, rule, bool(mandatory), given_at, not_before)


def _sentence(warning: GivenWarning) -> str:
    not_before, given_at = timestamp(warning.not_before), timestamp(warning.given_at)
    rule = f"{'mandatory ' * warning.mandatory}rule {warning.rule}"
    return f"{warning.cause}: {warning.action} by {rule}, not before {not_before} (warned at {given_at})."


def _one_word(cause: str) -> str:
    """In the category Unknown the cause is Kubernetes' own reason, which can be any text."""
    return printable(cause, 100).replace(" ", "_") or "Unknown"

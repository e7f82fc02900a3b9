"""Times and plans in words."""

from datetime import datetime, timedelta

from triage.durations import format_duration
from triage.explain.entries import ENDED, SUSPENDED, Entry
from triage.plan import Outcome


def span(duration: timedelta) -> str:
    """In its two largest units."""
    seconds = int(duration.total_seconds())
    unit = 3600 if seconds >= 86400 else 60 if seconds >= 3600 else 1
    return format_duration(timedelta(seconds=seconds - seconds % unit))


def clock(time: datetime, now: datetime) -> str:
    """In the user's time zone, with the date unless it is today's, and how far off it is."""
    local = time.astimezone()
    day = "" if local.date() == now.astimezone().date() else f"{local:%Y-%m-%d} "
    distance = f"in {span(time - now)}" if time > now else f"{span(now - time)} ago"
    return f"{day}{local:%H:%M:%S %Z} ({distance})"


def in_full(entry: Entry, now: datetime) -> str:
    """What a rule does about a present diagnosis."""
    action, due, note = entry.action, entry.due_at, entry.note
    when = f"not before {clock(due, now)}" if due and due > now else "due now"
    match entry.outcome:
        case Outcome.END:
            effect = f"{entry.effect}{'' if entry.effect is action else f' (the nearest to {action} here)'}"
            return f"{effect}, {when}; {note}" if note else f"{effect}, {when}"
        case Outcome.REPORT if action and action.interrupts:
            return f"Report in place of {action}, {when}: {note}"
        case Outcome.REPORT:
            return f"Report, {when}; nothing is ended"
        case Outcome.SKIP:
            return "Skip; nothing is done"
        case Outcome.AUDIT:
            return f"Audit only, so nothing is ended; enforced, it would be {action}, {when}"
        case Outcome.HELD:
            return f"nothing is ended while {action} is held: {note}"
        case _ if action and action.interrupts:
            return f"{action} cannot be done: {note}"
        case _:
            return f"nothing is ended, although it asks for {action}: {note}"


def passed_over(entry: Entry) -> list[str]:
    found = ((plan.match.rule, plan.obstacle) for plan in entry.passed_over if plan.match and plan.obstacle)
    return [f"{rule.id}: {rule.action} cannot be done: {obstacle.why}" for rule, obstacle in found]


def in_brief(entry: Entry, now: datetime) -> str:
    """For a table's cell."""
    due = entry.due_at
    when = f"in {span(due - now)}" if due and due > now else "due"
    is_passed_over = entry.plans and entry.plans[0].obstacle
    words: dict[str, str] = {
        Outcome.END: f"{entry.effect} {when}",
        Outcome.REPORT: f"Report {when}",
        Outcome.SKIP: "Skip",
        Outcome.AUDIT: f"none (Audit: {entry.action} {when})",
        Outcome.HELD: "none (held)",
        Outcome.PROTECTED: f"none (no {entry.action})" if is_passed_over else "none (protected)",
        ENDED: f"ended ({entry.effect})",
        SUSPENDED: "suspended",
    }
    return words.get(entry.outcome, "-")

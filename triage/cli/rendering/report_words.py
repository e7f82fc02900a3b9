"""A report's figures and findings in words, which the table and the page share."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from triage.durations import format_duration
from triage.explain.wording import span
from triage.objects.record import RecordOutcome, RecordState
from triage.plurals import count, listed
from triage.policy.model import Action
from triage.report.episodes import Episode
from triage.report.summary import WOULD_INTERRUPT, Report

OTHER = "Other"  # It stands for all the outcomes that only a later release knows.
OUTCOMES: dict[str, str] = {
    RecordOutcome.ENDED: "Ended",
    RecordOutcome.SUSPENDED: "Suspended",
    RecordOutcome.RETRIED: "Retried",
    RecordOutcome.WOULD_END: "Would end",
    RecordOutcome.WOULD_SUSPEND: "Would suspend",
    RecordOutcome.WOULD_RETRY: "Would retry",
    RecordOutcome.HELD: "Held",
    RecordOutcome.WARNED: "Warned",
    RecordOutcome.REPORTED: "Reported",
    RecordOutcome.WOULD_REPORT: "Would report",
    RecordOutcome.WITHDRAWN: "Withdrawn",
}
_IN_A_SENTENCE: dict[str, str] = {
    RecordOutcome.ENDED: "ended",
    RecordOutcome.SUSPENDED: "suspended",
    RecordOutcome.RETRIED: "retried",
    RecordOutcome.WOULD_END: "would have been ended",
    RecordOutcome.WOULD_SUSPEND: "would have been suspended",
    RecordOutcome.WOULD_RETRY: "would have been retried",
    RecordOutcome.HELD: "held back from ending",
    RecordOutcome.WARNED: "warned",
    RecordOutcome.REPORTED: "reported",
    RecordOutcome.WOULD_REPORT: "would have been reported",
    RecordOutcome.WITHDRAWN: "with the ending withdrawn",
}
_NOT_DONE = (RecordOutcome.WOULD_END, RecordOutcome.WOULD_REPORT, *WOULD_INTERRUPT)
_DONE: dict[str, str] = {Action.RETRY: "retried", Action.SUSPEND: "suspended"}
_UNITS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}
NO_NAME = "(not recorded)"
_MOST_RULES = 10


def outcome_name(outcome: str) -> str:
    return OUTCOMES.get(outcome, outcome or NO_NAME)


def by_known_outcome(outcomes: Counter[str]) -> dict[str, int]:
    """The counts that are not zero, in the order of OUTCOMES and then OTHER."""
    known = {outcome: outcomes[outcome] for outcome in OUTCOMES}
    return {
        name: number for name, number in (known | {OTHER: outcomes.total() - sum(known.values())}).items() if number
    }


def figure(amount: float) -> str:
    """An estimate, with no more digits than it deserves."""
    if 0 < amount < 0.01:
        return "<0.01"
    return f"{amount:,.0f}" if amount >= 10 else f"{round(amount, 1 if amount >= 1 else 2):g}"


def hours(seconds: float) -> str:
    return figure(seconds / 3600)


def gpus(amount: float) -> str:
    return f"{figure(amount)} {'GPU' if amount == 1 else 'GPUs'}"


def moment(time: datetime, report: Report) -> str:
    """In UTC, and with seconds only where the chart's buckets are shorter than a minute."""
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M{':%S' if report.timeline.step < timedelta(minutes=1) else ''}}"


def per(step: timedelta) -> str:
    """Such as "per day" or "per 6 hours"."""
    seconds = int(step.total_seconds())
    unit, size = next(item for item in _UNITS.items() if seconds % item[1] == 0)
    return f"per {unit if seconds == size else count(seconds // size, unit)}"


def scope(report: Report) -> str:
    start, end = report.period
    place = "All namespaces" if report.namespace is None else f"Namespace {report.namespace}"
    return f"{place}, {moment(start, report)} to {moment(end, report)} UTC ({format_duration(end - start)})"


def headline(report: Report) -> str:
    outcomes = report.totals.outcomes
    parts = [f"{outcomes[outcome]:,} {words}" for outcome, words in _IN_A_SENTENCE.items() if outcomes[outcome]]
    parts += [f"{number:,} {name or NO_NAME}" for name, number in outcomes.most_common() if name not in OUTCOMES]
    return f"Workloads were stuck or failed {count(report.totals.episodes, 'time')}: {listed(parts, 12)}."


def why_empty(report: Report) -> str:
    if report.outside:
        return f"Nothing is on record for this period. Outside it: {count(report.outside, 'record')}; see --since."
    elsewhere = "" if report.namespace is None else " Other namespaces may have records; see -A."
    return (
        "Nothing is on record. Either no rule has acted or would have, or the records have expired, or the controller "
        f"writes none: it is not running, is in a dry run, or has --record-retention 0.{elsewhere}"
    )


def left_out(report: Report) -> str:
    """It is empty if every episode has a record of its own."""
    if not report.unnamed:
        return ""
    places = [f"{name} ({sums.left_out:,})" for name, sums in report.by_namespace.items() if sums.left_out]
    return (
        f"Left out of the lists: {report.totals.left_out:,} whose records found no room, in {listed(places, 5)}. "
        "They have no names and no time of day, so the sums include them by whole days (UTC). Any that are still stuck "
        'are missing from "still stuck" and from the hours.'
    )


def wrong_endings(report: Report) -> str:
    would_end, wrong = report.totals.outcomes[RecordOutcome.WOULD_END], report.totals.would_end_recovered
    if not wrong:
        return f"Of the {would_end:,} that would have been ended, none has recovered so far."
    return f"Of the {would_end:,} that would have been ended, {wrong:,} later recovered, which Enforce would get wrong."


def needless_interruptions(report: Report) -> str:
    """It is empty if no audited Retry or Suspend is on record."""
    totals = report.totals
    return " ".join(
        f"Of the {totals.outcomes[each]:,} that {_IN_A_SENTENCE[each]}, "
        + (
            f"{number:,} recovered without that."
            if (number := totals.recoveries[each])
            else "none has recovered so far."
        )
        for each in WOULD_INTERRUPT
        if totals.outcomes[each]
    )


def saved(report: Report) -> str:
    """It is empty if nothing was retried."""
    retried, number = report.totals.outcomes[RecordOutcome.RETRIED], report.totals.saved
    how_many = f"{number:,}" if number else "none so far"
    return f"Of the {retried:,} retried, the retry saved {how_many}." if retried else ""


def suspect_node(episode: Episode) -> str:
    suspicion = episode.spec.suspicion
    return f"{suspicion.node} was suspect: {suspicion.others_failed}" if suspicion else ""


def advice_on_rules(report: Report) -> Iterator[str]:
    """For each rule that would have been wrong, how much longer it should have waited."""
    named: dict[str, list[timedelta]] = {}
    for episode in report.wrong_endings:
        if episode.recovered_after is not None:
            named.setdefault(episode.spec.rule, []).append(episode.recovered_after)
    rules = [(rule, sums) for rule, sums in report.by_rule.items() if sums.would_end_recovered]
    rules.sort(key=lambda item: -item[1].would_end_recovered)
    for rule, sums in rules[:_MOST_RULES]:
        wrong, delays = sums.would_end_recovered, named.get(rule, [])
        line = f"{rule or NO_NAME}: {wrong:,} of {sums.outcomes[RecordOutcome.WOULD_END]:,} recovered."
        if delays:
            whom = f"the {len(delays):,} with a record" if len(delays) < wrong else "them" if wrong > 1 else "it"
            line += f' To spare {whom}, add more than {format_duration(max(delays))} to the rule\'s "after".'
        yield line
    if len(rules) > _MOST_RULES:
        yield more(len(rules) - _MOST_RULES)


def more(number: int) -> str:
    return f"And {number:,} more. The report in JSON (-o json) has them all."


def _stuck_for(episode: Episode, report: Report) -> str:
    return span((episode.spec.until or report.period.end) - episode.spec.since)


def history(episode: Episode, report: Report) -> str:
    """What a rule did, and what became of the fault."""
    spec, length = episode.spec, _stuck_for(episode, report)
    states: dict[str, str] = {
        RecordState.STUCK: f"Stuck for {length} so far",
        RecordState.CLEARED: f"The fault cleared after {length}, and recovery is not yet certain",
        RecordState.OVER: f"The fault lasted {length}",
    }
    state = states.get(spec.state, f"{spec.state or NO_NAME} after {length}")
    if episode.gpu_seconds:
        state += f", holding {gpus(episode.gpus)} (est. {hours(episode.gpu_seconds)} GPU-hours)"
    elif episode.cpu_seconds:
        state += f" (est. {hours(episode.cpu_seconds)} CPU-hours)"
    outcome = _IN_A_SENTENCE[spec.outcome].capitalize() if spec.outcome in _NOT_DONE else outcome_name(spec.outcome)
    words = f"{state}. {outcome} at {moment(spec.time, report)}, by rule {spec.rule or NO_NAME}."
    if episode.is_stuck and spec.not_before:
        done = _DONE.get(spec.action, "ended")
        words += f" Its owner was warned that it will be {done}, not before {moment(spec.not_before, report)}."
    return words

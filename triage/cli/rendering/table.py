"""Many workloads, one line for each workload and cause."""

from collections.abc import Iterator, Sequence
from datetime import datetime

import click

from triage.cli.rendering.terminal import coloured
from triage.explain.entries import Entry
from triage.explain.wording import in_brief, span
from triage.plan import Outcome
from triage.plurals import count
from triage.policy.model import Action
from triage.text import printable

# More workloads than this with the very same fault share a line, as a sweep of Jobs with one typo does.
_MOST_ALIKE = 10
_HEADINGS = ("NAMESPACE", "WORKLOAD", "CAUSE", "PODS", "GPUS", "FOR", "ACTION", "RULE")
_CAUSE = _HEADINGS.index("CAUSE")


def table(entries: Sequence[Entry], now: datetime) -> Iterator[str]:
    groups = _groups(entries)
    rows = [_cells(group, now) for group in groups]
    widths = [max(map(len, column)) for column in zip(_HEADINGS, *rows, strict=True)]
    yield click.style("  ".join(map(str.ljust, _HEADINGS, widths)).rstrip(), bold=True)
    for group, row in zip(groups, rows, strict=True):
        cells = list(map(str.ljust, row, widths))
        cells[_CAUSE] = coloured(cells[_CAUSE], group[0].diagnosis.category)
        yield "  ".join(cells).rstrip()


def preview(entries: Sequence[Entry], now: datetime) -> Iterator[str]:
    """What enforcing the rules comes to."""
    plans = [plan for entry in entries for plan in entry.plans if plan.decides or not plan.enforces]
    acts = [(p.ending, p.outcome, p.match.due_at <= now) for p in plans if p.match and p.ending]
    endings = [(outcome, each.key, due) for each, outcome, due in acts if not each.effect.interrupts]
    ending = {key for outcome, key, due in endings if outcome is Outcome.END and due}
    audited = {key for outcome, key, due in endings if outcome is Outcome.AUDIT and due} - ending
    later = {key for outcome, key, _ in endings if outcome is Outcome.END} - ending
    line = f"These rules would end {count(len(ending), 'workload')} now"
    yield f"{line}, and {len(later):,} later if nothing changes." if later else f"{line}."
    if audited:
        yield f"If the Audit rules were enforced, they would end {len(audited):,} more now."
    for action in (Action.RETRY, Action.SUSPEND):
        if keys := {each.key for each, outcome, _ in acts if each.effect is action and outcome is Outcome.END}:
            yield f"They would {action.lower()} {count(len(keys), 'workload')}, now or later."


def _groups(entries: Sequence[Entry]) -> list[list[Entry]]:
    by_workload: dict[tuple[str, ...], list[Entry]] = {}
    for entry in entries:
        namespace = entry.subject.metadata.namespace
        key = (namespace, entry.workload, entry.diagnosis.cause, entry.outcome, entry.rule or "")
        by_workload.setdefault(key, []).append(entry)
    by_fault: dict[tuple[str, ...], list[list[Entry]]] = {}
    for (namespace, workload, *rest), group in sorted(by_workload.items(), key=lambda item: item[0]):
        by_fault.setdefault((namespace, workload.partition("/")[0], group[0].diagnosis.fix, *rest), []).append(group)
    groups: list[list[Entry]] = []
    for similar in by_fault.values():
        groups += [[entry for group in similar for entry in group]] if len(similar) > _MOST_ALIKE else similar
    return sorted(groups, key=lambda group: (group[0].subject.metadata.namespace, group[0].workload))


def _cells(group: list[Entry], now: datetime) -> list[str]:
    first = min(group, key=lambda entry: entry.due_at or entry.diagnosis.since)
    others = len({entry.workload for entry in group}) - 1
    gpus = {entry.pod_name: entry.gpus for entry in group if entry.pod_name}  # a pod with two faults counts once
    cells = (
        first.subject.metadata.namespace,
        f"{group[0].workload} and {others:,} more" if others else first.workload,
        first.diagnosis.cause,
        str(len(gpus)),
        f"{sum(gpus.values()):.10g}" if any(gpus.values()) else "-",
        span(now - min(entry.diagnosis.since for entry in group)),
        in_brief(first, now),
        first.rule or "-",
    )
    return [printable(cell, 300) for cell in cells]

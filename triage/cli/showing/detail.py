"""One workload, explained in full."""

from collections.abc import Iterator, Sequence
from datetime import datetime

import click

from triage.cli.explaining.aftermath import failure_of, own_verdict
from triage.cli.explaining.entries import Entry
from triage.cli.explaining.outlook import Outcome
from triage.cli.explaining.survey import Survey
from triage.cli.explaining.targets import Workload
from triage.cli.explaining.trials import trials
from triage.cli.plurals import count
from triage.cli.showing.logs import logs_command
from triage.cli.showing.standing import standing
from triage.cli.showing.terminal import coloured
from triage.cli.showing.wording import clock, in_full
from triage.objects import CronJob, Pod
from triage.policy.annotations import abort_rules
from triage.text import printable


def detail(workload: Workload, entries: Sequence[Entry], survey: Survey, kubectl: str, verbose: bool) -> Iterator[str]:
    metadata, now = workload.metadata, survey.now
    name = "/".join(filter(None, (metadata.namespace, metadata.name)))
    line = f"{workload.KIND} {name} {standing(workload, survey.inventory, now)}."
    yield click.style(printable(line), bold=True) + ("" if entries else " No fault found.")
    yield from alike(entries, now, kubectl, verbose)
    verdict = None if isinstance(workload, CronJob) else own_verdict(workload)
    if verdict and not any(entry.verdict for entry in entries):
        yield ""
        yield _row("Earlier", f"{verdict.action} at {clock(verdict.time, now)}: {verdict.message}")


def alike(entries: Sequence[Entry], now: datetime, kubectl: str, verbose: bool) -> Iterator[str]:
    """One paragraph for each fault, however many pods have it."""
    groups: dict[object, list[Entry]] = {}
    for entry in entries:
        fault, outlook = entry.diagnosis, entry.outlook
        key = (entry.workload, fault.cause, fault.container, fault.fix, outlook.rule, outlook.outcome)
        groups.setdefault((entry.subject.metadata.namespace, key), []).append(entry)
    for group in groups.values():
        yield ""
        first = min(group, key=lambda entry: entry.diagnosis.since)
        yield from _paragraph(first, group, now, kubectl)
        if verbose and first.basis:
            for index, (rule, result) in enumerate(trials(*first.basis)):
                yield _row("" if index else "Rules", f"{rule.id}: {result}")


def _paragraph(entry: Entry, group: Sequence[Entry], now: datetime, kubectl: str) -> Iterator[str]:
    diagnosis, outlook, subject = entry.diagnosis, entry.outlook, entry.subject
    where = f"pod {entry.pod_name}" if entry.pod_name else f"{subject.KIND} {subject.metadata.name}"
    where += f" and {len(group) - 1:,} more" if len(group) > 1 else ""
    where += f", container {diagnosis.container}" if diagnosis.container else ""
    unexplained = outlook.outcome is Outcome.FAILED and outlook.note.startswith(f"{diagnosis.cause}:")
    category = "" if unexplained and not entry.pod_name else f" ({diagnosis.category})"
    yield f"{coloured(printable(diagnosis.cause), diagnosis.category)}{category} in {printable(where)}"

    words = diagnosis.evidence
    yield _row("Message", words if diagnosis.reason in ("", words) else f"{diagnosis.reason}: {words}")
    if entry.basis:
        yield _row("Since", clock(diagnosis.since, now))
    if gpus := sum(each.gpus for each in group):
        yield _row("Holds", count(int(gpus), "GPU") if gpus == int(gpus) else f"{gpus:g} GPUs")
    yield _row("Fix", diagnosis.fix)
    if outlook.hint:
        yield _row("Hint", outlook.hint)
    yield from _consequence(entry, now)
    if command := logs_command(entry, kubectl):
        yield _row("Logs", command)
    elif diagnosis.exit_code is not None and (entry.pod is None or entry.pod.deleting):
        yield _row("Logs", "none, since the pod is gone")
    if isinstance(subject, Pod):
        yield from (_row("Warning", error) for error in abort_rules(subject.metadata.annotations).errors)


def _consequence(entry: Entry, now: datetime) -> Iterator[str]:
    outlook, failure = entry.outlook, failure_of(entry.subject)
    if entry.verdict:
        yield _row("Verdict", f"{outlook.action} by rule {outlook.rule} at {clock(entry.verdict.time, now)}")
    elif outlook.outcome is Outcome.FAILED:
        if failure and failure.reason not in ("", entry.diagnosis.reason):
            yield _row("Ended", f"by Kubernetes: {outlook.note}")
    elif outlook.rule:
        yield _row("Rule", f"{outlook.rule}: {in_full(outlook, now)}")
    else:
        yield _row("Rule", "none that can be seen from here matches")


def _row(label: str, text: str) -> str:
    return f"  {click.style(f'{label:<8}', dim=True)} {printable(text, 2000)}"

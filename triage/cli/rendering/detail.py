"""One workload, explained in full."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import chain

import click

from triage.cli.rendering.past import earlier_rows, namesake_rows, outcome_rows
from triage.cli.rendering.rows import row
from triage.cli.rendering.suspect_nodes import node_rows
from triage.cli.rendering.terminal import coloured
from triage.diagnosis.causes import Category
from triage.diagnosis.model import Diagnosis
from triage.explain.earlier_episodes import earlier_episodes
from triage.explain.entries import ENDED, FAILED, GONE, SUSPENDED, Entry
from triage.explain.explainer import Explainer
from triage.explain.finished_workloads import failure_of, own_verdict
from triage.explain.gone_workloads import Gone
from triage.explain.logs_command import logs_command
from triage.explain.owner_status import advice_without_pods
from triage.explain.ownership import kind_key
from triage.explain.past_episodes import OUR_EVENTS
from triage.explain.remarks import remarks, unseen_pods
from triage.explain.rule_trace import rule_trace
from triage.explain.status_line import status_line
from triage.explain.targets import Named
from triage.explain.wording import clock, in_full, passed_over
from triage.objects import CronJob, Job, Pod
from triage.objects.owner import Owner, Replicated
from triage.plurals import count, listed
from triage.policy.annotations import abort_rules
from triage.text import printable


def detail(workload: Named, entries: list[Entry], explainer: Explainer, kubectl: str, verbose: bool) -> Iterator[str]:
    metadata, now = workload.metadata, explainer.now
    name = "/".join(filter(None, (metadata.namespace, metadata.name)))
    line = f"{workload.KIND} {name} {status_line(workload, explainer.inventory, now)}."
    yield click.style(printable(line), bold=True) + ("" if entries else _no_entries(workload, explainer))
    yield from alike(entries, explainer, kubectl, verbose)
    if notes := [row("Note", text) for text in remarks(workload, entries, explainer)]:
        yield from ("", *notes)
    verdict = None if isinstance(workload, CronJob | Owner) else own_verdict(workload)
    own, of_namesakes = earlier_episodes(workload, entries, explainer.inventory)
    rows = []
    if verdict and not any(entry.verdict for entry in entries):
        rows.append(row("Earlier", f"{verdict.action} at {clock(verdict.time, now)}: {verdict.message}"))
        own = [each for each in own if not each.has_verdict(verdict)]
    if rows := [*rows, *earlier_rows(own, workload, now), *namesake_rows(of_namesakes, workload)]:
        yield from ("", *rows)


def gone_detail(gone: Gone, explainer: Explainer) -> Iterator[str]:
    subject, metadata, contents = gone.subject, gone.subject.metadata, explainer.inventory
    is_forbidden = (kind_key(subject), metadata.name) in contents.forbidden
    state = "may be gone: you may not read it, and no pod of it was found" if is_forbidden else contents.GONE
    line = click.style(printable(f"{subject.KIND} {metadata.namespace}/{metadata.name} {state}."), bold=True)
    yield line if gone.latest else f"{line} The Events of the last one of this name show no fault."
    yield from alike(gone.entries, explainer, "", verbose=False)
    if gone.earlier:
        yield from ("", *earlier_rows(gone.earlier, subject, explainer.now))


def _no_entries(workload: Named, explainer: Explainer) -> str:
    """An all-clear is given only where there was something to look at, and the object is not on its way out."""
    if explainer.inventory.is_manifest(workload) or workload.deleting:
        return ""
    ready = workload.status.ready if isinstance(workload, Job) else 0
    if unseen_pods(workload, explainer) > ready:
        return ""
    if not isinstance(workload, Owner) or explainer.members([workload]):
        return " No fault found."
    return f" {printable(advice_without_pods(workload))}".rstrip()


def alike(entries: Sequence[Entry], explainer: Explainer, kubectl: str, verbose: bool) -> Iterator[str]:
    """One paragraph for each fault, however many pods have it."""
    groups: dict[object, list[Entry]] = {}
    for entry in entries:
        fault = entry.diagnosis
        key = (entry.workload, fault.cause, fault.container, fault.fix, entry.rule, entry.outcome)
        groups.setdefault((entry.subject.metadata.namespace, key), []).append(entry)
    for group in groups.values():
        yield ""
        first = min(group, key=lambda entry: entry.diagnosis.since)
        yield from _paragraph(first, group, explainer.now, kubectl)
        if verbose and first.plans:
            for index, (rule, result) in enumerate(rule_trace(explainer.scope(first.plans[0].snapshot), first.plans)):
                yield row("" if index else "Rules", f"{rule.id}: {result}")


def _paragraph(entry: Entry, group: Sequence[Entry], now: datetime, kubectl: str) -> Iterator[str]:
    diagnosis, subject = entry.diagnosis, entry.subject
    where = f"pod {entry.pod_name}" if entry.pod_name else f"{subject.KIND} {subject.metadata.name}"
    where += f" and {len(group) - 1:,} more" if len(group) > 1 else ""
    where += f", container {diagnosis.container}" if diagnosis.container else ""
    unexplained = entry.outcome == FAILED and entry.note.startswith(f"{diagnosis.cause}:")
    category = "" if unexplained and not entry.pod_name else f" ({diagnosis.category})"
    yield f"{coloured(printable(diagnosis.cause), diagnosis.category)}{category} in {printable(where)}"

    # One of our Events has the fix at the end of its message, which an excerpt could cut off.
    words = _whole(diagnosis) if entry.past and entry.past.source == OUR_EVENTS else diagnosis.evidence
    yield row("Message", words if diagnosis.reason in ("", words) else f"{diagnosis.reason}: {words}")
    if entry.past and entry.past.source != OUR_EVENTS and entry.past.spec.category != Category.UNKNOWN:
        yield row("Since", clock(entry.past.spec.since, now))
    elif entry.outcome not in (ENDED, FAILED, SUSPENDED, GONE):
        yield row("Since", clock(diagnosis.since, now))
    if gpus := sum(each.gpus for each in group):
        yield row("Holds", count(int(gpus), "GPU") if gpus == int(gpus) else f"{gpus:g} GPUs")
    yield from node_rows(group)
    if diagnosis.fix or not entry.past:
        yield row("Fix", diagnosis.fix)
    if entry.hint:
        yield row("Hint", entry.hint)
    yield from _consequence(entry, now)
    endings = (each.plans[0].ending for each in group if each.effect and each.plans)
    if ended := list(chain.from_iterable({each.key: each.objects for each in endings if each}.values())):
        yield row("Acts on" if entry.effect and entry.effect.interrupts else "Ends", listed(ended, 20))
    if entry.resume:
        yield row("Resume", entry.resume.replace("kubectl", kubectl, 1))
    if command := logs_command(entry, kubectl):
        yield row("Logs", command)
    elif diagnosis.exit_code is not None and (entry.pod is None or entry.pod.deleting) and not entry.past:
        yield row("Logs", "none, since the pod is gone")
    if isinstance(subject, Pod):
        yield from (row("Warning", error) for error in abort_rules(subject.metadata.annotations).errors)


def _whole(diagnosis: Diagnosis) -> str:
    return diagnosis.message if diagnosis.exit_code is None else f"exit code {diagnosis.exit_code}: {diagnosis.message}"


def _consequence(entry: Entry, now: datetime) -> Iterator[str]:
    failure = failure_of(entry.subject)
    if entry.past:
        yield from outcome_rows(entry.past, now)
    elif entry.verdict:
        yield row("Verdict", f"{entry.action} by rule {entry.rule} at {clock(entry.verdict.time, now)}")
    elif entry.outcome == FAILED:
        if failure and failure.reason not in ("", entry.diagnosis.reason):
            yield row("Ended", f"by Kubernetes: {entry.note}")
    elif entry.rule:
        yield from (row("Passed", words) for words in passed_over(entry))
        yield row("Rule", f"{entry.rule}: {in_full(entry, now)}")
        if entry.warned_at:
            yield row("Warned", clock(entry.warned_at, now))
        elif entry.warn_at:
            when = f"at {clock(entry.warn_at, now)}" if entry.warn_at > now else "now"
            yield row("Warned", f"not yet; the warning is due {when}")
    elif isinstance(entry.subject, Replicated):
        yield row("Rule", f"{entry.note}; Kubernetes keeps trying")
    else:
        yield row("Rule", "none that can be seen from here matches")

"""What `triage report` prints by default."""

import textwrap
from collections.abc import Iterator, Sequence

import click

from triage.cli.rendering import report_rows as rows
from triage.cli.rendering import report_words as words
from triage.commands import explain_command
from triage.objects.record import RecordOutcome
from triage.report.episodes import Episode
from triage.report.summary import Report
from triage.text import printable

_MOST_ROWS = 20
_MOST_ENTRIES = 10
_WIDEST_CELL = 80
_WIDEST_LAST_CELL = 130  # it pushes no other column aside
_WIDTH = 120


def report_table(report: Report, flags: Sequence[str]) -> Iterator[str]:
    """`flags` are those that lead `triage explain` to the same cluster."""
    totals = report.totals
    yield click.style(words.scope(report), bold=True)
    if not totals.episodes:
        yield from _paragraph(words.why_empty(report))
        return
    yield from _paragraph(words.headline(report))
    held = f"{words.hours(totals.gpu_seconds)} GPU-hours and {words.hours(totals.cpu_seconds)} CPU-hours"
    holding = f", holding {words.gpus(totals.stuck_gpus)}" if totals.stuck_gpus else ""
    yield f"While stuck, they held an estimated {held}. Still stuck: {totals.stuck:,}{holding}."
    yield from _paragraph(words.left_out(report))

    for heading, groups in rows.groupings(report).items():
        yield ""
        yield from _table(rows.sums_table(heading, groups, report, _MOST_ROWS))
    if totals.outcomes[RecordOutcome.WOULD_END]:
        yield from _heading(words.wrong_endings(report))
        yield from _table(rows.wrong_endings_table(report, _MOST_ROWS))
        yield from words.advice_on_rules(report)
    for heading, episodes in (
        (words.needless_interruptions(report), report.needless_interruptions),
        (words.saved(report), report.saved),
    ):
        if heading:
            yield from _heading(heading)
            yield from _table(rows.recoveries_table(episodes, _MOST_ROWS))
    if (on_nodes := rows.suspect_nodes_table(report, _MOST_ROWS)).rows:
        yield from _heading("Failed on a suspect node")
        yield from _table(on_nodes)
    if (recoveries := rows.recoveries_table(report.other_recoveries, _MOST_ROWS)).rows:
        yield from _heading("Recovered after a warning, a hold or a report")
        yield from _table(recoveries)
    yield from _workloads("Still stuck", report.still_stuck, report, flags)
    yield from _workloads("Ended, or no longer stuck", report.others, report, flags)


def _paragraph(text: str) -> list[str]:
    return textwrap.wrap(text, _WIDTH, break_on_hyphens=False)


def _heading(text: str) -> list[str]:
    return ["", click.style(text, bold=True)]


def _table(table: rows.Table) -> Iterator[str]:
    if not table.rows:
        return
    lines = [[each.upper() for each in table.headings]]
    lines += (
        [*(printable(cell, _WIDEST_CELL) for cell in row[:-1]), printable(row[-1], _WIDEST_LAST_CELL)]
        for row in table.rows
    )
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    pads = [str.ljust if column < table.text_columns else str.rjust for column in range(len(widths))]
    for number, line in enumerate(lines):
        text = "  ".join(pad(cell, width) for pad, cell, width in zip(pads, line, widths, strict=True)).rstrip()
        yield text if number else click.style(text, bold=True)
    if table.more:
        yield words.more(table.more)


def _workloads(heading: str, episodes: Sequence[Episode], report: Report, flags: Sequence[str]) -> Iterator[str]:
    entries, more = rows.entries(episodes, _MOST_ENTRIES)
    if entries:
        yield from _heading(heading)
    for episode, alike in entries:
        spec, others = episode.spec, f", and {alike:,} more like it" if alike else ""
        yield f"{spec.cause or words.NO_NAME} in {episode.namespace}: {spec.workload}{others}"
        yield f"  {words.history(episode, report)}"
        node = "Node", words.suspect_node(episode)
        for label, text in (("Note", spec.note), node, ("Fix", spec.fix), ("Hint", spec.hint)):
            if text:
                yield f"  {label:<8} {printable(text, 400)}"
        if spec.resume:
            yield f"  Resume   {spec.resume}"
        yield f"  Explain  {explain_command(episode.spec.workload, episode.namespace, flags)}"
    if more:
        yield words.more(more)

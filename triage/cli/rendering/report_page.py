"""`triage report -o html`: one page that needs nothing else, for a reader who may not know Kubernetes."""

import hashlib
from base64 import b64encode
from collections.abc import Iterator, Sequence
from importlib.resources import files

from triage.cli.rendering import report_rows as rows
from triage.cli.rendering import report_words as words
from triage.cli.rendering.markup import Content, Markup, start_tag, tag
from triage.cli.rendering.report_chart import bar_chart
from triage.commands import explain_command
from triage.diagnosis.causes import Category
from triage.objects.record import RecordOutcome
from triage.report.episodes import Episode
from triage.report.summary import Report
from triage.text import printable

_TITLE = "Stuck and failed workloads"
_MOST_GROUPS = 25
_MOST_COLUMNS = 11  # that fit side by side
_MOST_RECOVERIES = 100
_MOST_ENTRIES = 20
_CATEGORIES: dict[str, str] = {
    Category.CONFIG: "a mistake in its set-up",
    Category.INFRASTRUCTURE: "a fault of the cluster, or of a service that it needs",
    Category.CONTAINER: "its program failed",
    Category.DISRUPTION: "the cluster interrupted it",
    Category.WAITING: "it waited for its turn, or for room",
    Category.STALLED: "no error, but no progress",
}
_MEANINGS: dict[str, str] = {
    RecordOutcome.ENDED: "A rule stopped the workload, which frees what it held.",
    RecordOutcome.SUSPENDED: "A rule paused the workload, which frees what it held. Its owner can resume it.",
    RecordOutcome.RETRIED: "A rule ran the work again on another machine. It counts as saved if it then recovered.",
    RecordOutcome.WOULD_END: "A rule on trial (Audit) left it alone, but would end it if switched on (Enforce).",
    RecordOutcome.WOULD_SUSPEND: "A rule on trial left it alone, but would pause it if switched on.",
    RecordOutcome.WOULD_RETRY: "A rule on trial left it alone, but would run it on another machine if switched on.",
    RecordOutcome.HELD: "A rule was due to end it, but a safeguard or a pause held that back.",
    RecordOutcome.WARNED: "Its owner was told that it would be ended unless it recovered.",
    RecordOutcome.REPORTED: "Its owner was told, and nothing was ended.",
    RecordOutcome.WOULD_REPORT: "A rule on trial would have told its owner.",
    RecordOutcome.WITHDRAWN: "An ending was begun and then taken back.",
    words.OTHER: "An outcome that is newer than the program that made this page.",
}
_SUSPECT_NODE = (
    "A suspect node is a machine on which several teams' workloads could not start, while other machines had no such "
    "fault. These failures are probably not their owners' doing."
)
_TERMS = {
    "Workload": "One job or service that somebody submitted. It counts once for each time that it was stuck or failed, "
    "under the most that happened to it.",
    "Namespace": "A team's or a project's part of the cluster.",
    "Recovered": "The fault went away, and the workload carried on.",
    "GPU-h, CPU-h": "GPU-hours and CPU-hours, which are estimates: what a workload's stuck parts had reserved "
    "on machines, times how long it was stuck within the period. They are not measured use.",
    "Not covered": "Workloads that no rule acted on or would have, and records that have expired, by default after "
    "14 days.",
}


def report_page(report: Report) -> str:
    style = files(__package__).joinpath("report_page.css").read_text("utf-8")
    digest = b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    head = tag(
        "head",
        start_tag("meta", charset="utf-8"),
        start_tag("meta", http_equiv="Content-Security-Policy", content=policy),
        start_tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{_TITLE}: {words.scope(report)}"),
        tag("style", Markup(style)),
    )
    header = tag("header", tag("h1", _TITLE), tag("p", words.scope(report), class_="quiet"))
    notes = [tag("p", note, class_="note") for note in (words.left_out(report), *report.notes) if note]
    if report.totals.episodes:
        content: Content = [tag("p", words.headline(report), class_="lead"), _tiles(report), notes, _sections(report)]
    else:
        content = [tag("p", words.why_empty(report), class_="lead"), notes]
    footer = tag("footer", "Made by pod-triage from its records. All times are in UTC.", class_="quiet")
    return "<!DOCTYPE html>\n" + tag("html", head, tag("body", header, tag("main", content), footer), lang="en")


def _tiles(report: Report) -> Markup:
    totals, ended, would_end = report.totals, RecordOutcome.ENDED, RecordOutcome.WOULD_END
    recovered = f"{totals.would_end_recovered:,} later recovered" if totals.outcomes[would_end] else ""
    tiles = (
        ("Ended", f"{totals.outcomes[ended]:,}", "stopped by a rule"),
        ("Would have been ended", f"{totals.outcomes[would_end]:,}", recovered or "by a rule on trial"),
        (
            "Still stuck",
            f"{totals.stuck:,}",
            f"holding {words.gpus(totals.stuck_gpus)}" if totals.stuck_gpus else "holding no GPUs",
        ),
        ("GPU-hours held", words.hours(totals.gpu_seconds), "an estimate"),
        ("CPU-hours held", words.hours(totals.cpu_seconds), "an estimate"),
    )
    items = (
        tag("div", tag("dt", name), tag("dd", value, class_="figure"), tag("dd", remark))
        for name, value, remark in tiles
    )
    return tag("dl", items, class_="tiles")


def _sections(report: Report) -> Iterator[Markup]:
    yield _section("Over time", _outcomes_chart(report), _held_chart(report), _buckets_table(report))
    if report.totals.outcomes[RecordOutcome.WOULD_END]:
        advice = [tag("li", each) for each in words.advice_on_rules(report)]
        yield _section(
            "Would the rules have been wrong?",
            tag("p", "A rule on trial (Audit) only notes what it would do once switched on (Enforce)."),
            tag("p", tag("strong", words.wrong_endings(report))),
            tag("ul", advice) if advice else None,
            _table(rows.wrong_endings_table(report, _MOST_RECOVERIES)),
        )
    for heading, finding, episodes in (
        (
            "Would a retry or a suspension have been needed?",
            words.needless_interruptions(report),
            report.needless_interruptions,
        ),
        ("Saved by a retry", words.saved(report), report.saved),
    ):
        if finding:
            yield _section(heading, tag("p", finding), _table(rows.recoveries_table(episodes, _MOST_RECOVERIES)))
    if (on_nodes := rows.suspect_nodes_table(report, _MOST_RECOVERIES)).rows:
        yield _section("Failed on a suspect node", tag("p", _SUSPECT_NODE), _table(on_nodes))
    for heading, groups in rows.groupings(report).items():
        yield _section(f"By {heading.lower()}", _table(rows.sums_table(heading, groups, report, _MOST_GROUPS)))
    if stuck := report.still_stuck:
        yield _section("Still stuck", _workloads(stuck, report))
    if (recoveries := rows.recoveries_table(report.other_recoveries, _MOST_RECOVERIES)).rows:
        yield _section("Recovered after a warning, a hold or a report", _table(recoveries))
    if others := report.others:
        yield _section("Ended, or no longer stuck", _workloads(others, report))
    meanings = {words.outcome_name(each): _MEANINGS[each] for each in words.by_known_outcome(report.totals.outcomes)}
    yield _section("How to read this", _definitions(meanings | _TERMS))


def _section(heading: str, *content: Content) -> Markup:
    return tag("section", tag("h2", heading), content)


def _definitions(terms: dict[str, str]) -> Markup:
    return tag("dl", ((tag("dt", term), tag("dd", text)) for term, text in terms.items() if text), class_="terms")


def _swatch(outcome: str) -> Markup:
    """The class is one of ours, whatever the record says."""
    return tag("span", class_=f"swatch {outcome if outcome in words.OUTCOMES else words.OTHER}")


def _outcomes_chart(report: Report) -> Markup:
    timeline = report.timeline
    bars = [words.by_known_outcome(bucket.outcomes) for bucket in timeline.buckets]
    counts = (", ".join(f"{words.outcome_name(name)} {number:,}" for name, number in bar.items()) for bar in bars)
    titles = [
        f"{words.moment(each.start, report)}: {text}" for each, text in zip(timeline.buckets, counts, strict=True)
    ]
    shown = [name for name in _MEANINGS if any(name in bar for bar in bars)]
    caption = f"What happened, {words.per(timeline.step)}"
    missing = {"whose outcome came before the period": timeline.earlier, "with no time of day": timeline.untimed}
    absent = " and ".join(f"{number:,} {why}" for why, number in missing.items() if number)
    return tag(
        "figure",
        tag("figcaption", caption),
        tag("ul", (tag("li", _swatch(name), words.outcome_name(name)) for name in shown), class_="legend"),
        bar_chart(timeline, bars, titles, f"{caption}. The figures follow in a table.", 160),
        tag("p", f"Not in this chart: {absent}.", class_="quiet") if absent else None,
    )


def _held_chart(report: Report) -> Markup | None:
    """It shows GPUs if any were held and else CPUs, in a unit that suits the tallest bar."""
    buckets = report.timeline.buckets
    resource = "GPU" if any(each.gpu_seconds for each in buckets) else "CPU"
    seconds = [each.gpu_seconds if resource == "GPU" else each.cpu_seconds for each in buckets]
    if not (most := max(seconds)):
        return None
    size, unit = (3600, "hours") if most >= 7200 else (60, "minutes") if most >= 120 else (1, "seconds")
    bars = [{"resource": each / size} for each in seconds]
    titles = [
        f"{words.moment(bucket.start, report)}: {words.figure(each / size)} {resource}-{unit}"
        for bucket, each in zip(buckets, seconds, strict=True)
    ]
    caption = f"Estimated {resource}-{unit} held by stuck workloads, {words.per(report.timeline.step)}"
    chart = bar_chart(report.timeline, bars, titles, f"{caption}. The figures follow in a table.", 90)
    return tag("figure", tag("figcaption", caption), chart)


def _buckets_table(report: Report) -> Markup:
    return tag("details", tag("summary", "The same figures as a table"), _table(rows.buckets_table(report)))


def _table(table: rows.Table) -> Content:
    """The roles keep it a table for screen readers where each row is laid out as a block, as on a phone."""
    if not table.rows:
        return None
    kinds = ["text" if column < table.text_columns else "number" for column in range(len(table.headings))]
    columns = list(zip(table.headings, kinds, strict=True))
    head = (tag("th", heading, class_=kind, scope="col", role="columnheader") for heading, kind in columns)
    body = []
    for first, *others in table.rows:
        cells = (
            tag("td", cell, class_=f"{kind} nothing" if cell == rows.NOTHING else kind, data_label=heading, role="cell")
            for cell, (heading, kind) in zip(others, columns[1:], strict=True)
        )
        body.append(tag("tr", tag("th", first, scope="row", role="rowheader"), cells, role="row"))
    layout = "columns" if len(columns) <= _MOST_COLUMNS else "blocks"
    whole = tag("table", tag("thead", tag("tr", head, role="row")), tag("tbody", body), class_=layout, role="table")
    return whole, _more(table.more)


def _more(number: int) -> Markup | None:
    return tag("p", words.more(number), class_="quiet") if number else None


def _workloads(episodes: Sequence[Episode], report: Report) -> Content:
    entries, more = rows.entries(episodes, _MOST_ENTRIES)
    return [_workload(entry, report) for entry in entries], _more(more)


def _workload(entry: rows.Entry, report: Report) -> Markup:
    episode, spec = entry.episode, entry.episode.spec
    place = f"in {episode.namespace}" + (f", and {entry.alike:,} more like it" if entry.alike else "")
    terms = {
        "Cause": ": ".join(filter(None, (spec.cause, _CATEGORIES.get(spec.category)))),
        "Message": printable(spec.evidence, 500),
        "Note": printable(spec.note, 500),
        "Node": printable(words.suspect_node(episode)),
        "Fix": printable(spec.fix),
        "Hint": printable(spec.hint),
        "Labels": printable(", ".join(f"{key}={value}" for key, value in spec.labels.items()), 500),
        "Resume": tag("code", spec.resume) if spec.resume else "",
        "Explain": tag("code", explain_command(episode.spec.workload, episode.namespace)),
    }
    return tag(
        "article",
        tag("p", _swatch(spec.outcome), words.outcome_name(spec.outcome), class_="badge"),
        tag("h3", spec.workload or words.NO_NAME, " ", tag("span", place, class_="quiet")),
        tag("p", words.history(episode, report)),
        _definitions(terms),
    )

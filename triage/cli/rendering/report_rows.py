"""The rows of a report's tables and lists, cut to a length that a person can read."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from triage.cli.rendering import report_words as words
from triage.explain.wording import span
from triage.objects.record import RecordOutcome
from triage.report.episodes import Episode
from triage.report.summary import Report
from triage.report.sums import Sums
from triage.report.timeline import Bucket

NOTHING = "-"
_HOURS = ("Est. GPU-h", "Est. CPU-h")
# More workloads than this with the very same fault and fate share an entry, as a sweep of Jobs with one typo does.
_MOST_ALIKE = 3


class Table(NamedTuple):
    headings: list[str]
    rows: list[list[str]]
    text_columns: int  # The columns after these hold figures.
    more: int  # how many rows are not shown


class Entry(NamedTuple):
    episode: Episode
    alike: int  # how many more it stands for


def groupings(report: Report) -> dict[str, dict[str, Sums]]:
    return {"Namespace": report.by_namespace, "Cause": report.by_cause, "Rule": report.by_rule}


def sums_table(heading: str, groups: dict[str, Sums], report: Report, most: int) -> Table:
    """It has a column for each outcome that occurs anywhere in the report."""
    outcomes, shown = words.by_known_outcome(report.totals.outcomes), islice(groups.items(), most)
    states = ["Still stuck", "Recovered", *(["Saved"] if RecordOutcome.RETRIED in outcomes else [])]
    rows = [
        [name or words.NO_NAME, *_figures(sums, outcomes, *(sums.stuck, sums.recovered, sums.saved)[: len(states)])]
        for name, sums in shown
    ]
    headings = [heading, *map(words.outcome_name, outcomes), *states, *_HOURS]
    return Table(headings, rows, 1, len(groups) - len(rows))


def buckets_table(report: Report) -> Table:
    outcomes = words.by_known_outcome(report.totals.outcomes)
    rows = [[words.moment(each.start, report), *_figures(each, outcomes)] for each in report.timeline.buckets]
    return Table(["From", *map(words.outcome_name, outcomes), *_HOURS], rows, 1, 0)


def wrong_endings_table(report: Report, most: int) -> Table:
    episodes = report.wrong_endings
    rows = [[*_names(each), words.moment(each.spec.time, report), _later(each)] for each in episodes[:most]]
    headings = ["Workload", "Namespace", "Cause", "Rule", "Would end at", "Recovered"]
    return Table(headings, rows, len(headings), len(episodes) - len(rows))


def recoveries_table(episodes: Sequence[Episode], most: int) -> Table:
    rows = [[*_names(each), words.outcome_name(each.spec.outcome), _later(each)] for each in episodes[:most]]
    headings = ["Workload", "Namespace", "Cause", "Rule", "Outcome", "Recovered"]
    return Table(headings, rows, len(headings), len(episodes) - len(rows))


def suspect_nodes_table(report: Report, most: int) -> Table:
    """It has a row for each workload, so that the node shows also for those that the other lists cut or sum up."""
    episodes = [each for some in report.by_suspect_node.values() for each in some]
    rows = [
        [*_names(each)[:3], words.outcome_name(each.spec.outcome), words.suspect_node(each)] for each in episodes[:most]
    ]
    headings = ["Workload", "Namespace", "Cause", "Outcome", "Node"]
    return Table(headings, rows, len(headings), len(episodes) - len(rows))


def entries(episodes: Sequence[Episode], most: int) -> tuple[list[Entry], int]:
    """The first entries, and how many episodes none of them stands for."""
    alike: dict[tuple[str, ...], list[Episode]] = {}
    for episode in episodes:
        alike.setdefault(_fault(episode), []).append(episode)
    shown: list[Entry] = []
    for episode in episodes:
        if len(shown) == most:
            break
        if len(group := alike[_fault(episode)]) <= _MOST_ALIKE:
            shown.append(Entry(episode, 0))
        elif episode is group[0]:
            shown.append(Entry(episode, len(group) - 1))
    return shown, len(episodes) - sum(1 + entry.alike for entry in shown)


def _figures(sums: Sums | Bucket, outcomes: Iterable[str], *other_counts: int) -> list[str]:
    known = words.by_known_outcome(sums.outcomes)
    counts = [*(known.get(outcome, 0) for outcome in outcomes), *other_counts]
    cells = [*(f"{each:,}" for each in counts), words.hours(sums.gpu_seconds), words.hours(sums.cpu_seconds)]
    return [NOTHING if cell == "0" else cell for cell in cells]


def _fault(episode: Episode) -> tuple[str, ...]:
    spec = episode.spec
    node = spec.suspicion.node if spec.suspicion else ""
    return episode.namespace, spec.cause, spec.fix, spec.rule, spec.outcome, spec.state, node


def _names(episode: Episode) -> list[str]:
    spec = episode.spec
    return [name or words.NO_NAME for name in (spec.workload, episode.namespace, spec.cause, spec.rule)]


def _later(episode: Episode) -> str:
    return NOTHING if episode.recovered_after is None else f"{span(episode.recovered_after)} later"

"""The docs keep up with the code."""

import re
from pathlib import Path

import click
import pytest

from tests.chart import manual
from triage.cli.main import main

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
# For each command, the page and the section whose table has its flags in the first column.
FLAG_TABLES = {
    "run": ("running.md", "Flags"),
    "explain": ("explain.md", "Explaining a workload"),
    "report": ("report.md", "Flags"),
    "check": ("testing-policies.md", "`triage check`"),
    "test": ("testing-policies.md", "`triage test`"),
    "completion": ("explain.md", "Shell completion"),
}


def flags_in(table):
    spans = (span for row in manual.rows(table) for span in manual.code(row[0]))
    return {word for span in spans for word in span.split() if word.startswith("-") and word != "-"}


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


def anchors(page):
    """As GitHub makes them, which numbers a heading that recurs."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return {f"{slug}-{earlier}" if (earlier := slugs[:n].count(slug)) else slug for n, slug in enumerate(slugs)}


def broken_links(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for link in re.findall(r"\]\(([^)\s]+)[^)]*\)", text) + re.findall(r"(?m)^\[[^]]+\]: (\S+)", text):
        if re.match(r"[a-z]+:", link):
            continue
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


@pytest.mark.parametrize("name", main.list_commands(click.Context(main)))
def test_a_commands_table_has_each_of_its_flags_and_no_other(name):
    params = main.get_command(click.Context(main), name).params
    options = [each for each in params if isinstance(each, click.Option) and not each.hidden]

    assert flags_in(manual.section(*FLAG_TABLES[name])) == {
        flag for option in options for flag in (*option.opts, *option.secondary_opts)
    }


def test_a_flag_is_not_documented_by_a_longer_one_or_by_a_mention():
    assert flags_in("| `--namespace-budget N`, `-f -` | Unlike `--namespace` |") == {"--namespace-budget", "-f"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_and_anchor_resolves(page):
    assert list(broken_links(page)) == []


def test_a_missing_page_a_missing_heading_and_a_comment_in_an_example_are_no_targets(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# `A` title\n## Twice\n## Twice\n```sh\n# comment\n```\n"
        "[a](#a-title) [b](page.md#twice-1) [c](https://example.com/#c) `[d](code.md)`\n"
        "[`e`](gone.md) [f](page.md#gone) [g](#comment)\n\n[h]: lost.md\n"
    )

    assert list(broken_links(page)) == ["gone.md", "page.md#gone", "#comment", "lost.md"]

"""Reads the tables and examples in docs/, so that tests can hold them to the truth."""

import re

from tests.chart.helm import ROOT


def page(name):
    return (ROOT / "docs" / name).read_text()


def section(name, heading):
    return re.search(rf"^#+ {re.escape(heading)}\n(.*?)(?=^##|\Z)", page(name), re.MULTILINE | re.DOTALL)[1]


def examples(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def rows(text):
    """The cells of each table row that begins with code."""
    lines = (line for line in text.splitlines() if line.startswith("| `"))
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]


def code(cell):
    return re.findall(r"`([^`]*)`", cell)

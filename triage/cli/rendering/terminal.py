"""Colour, remarks and progress, which differ between a terminal and a pipe."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import click

from triage.diagnosis.causes import Category
from triage.text import printable

_COLOURS = {Category.CONFIG: "red", Category.CONTAINER: "red", Category.WAITING: "cyan"}


def coloured(text: str, category: Category) -> str:
    return click.style(text, fg=_COLOURS.get(category, "yellow"), bold=True)


def show(lines: Iterable[str]) -> None:
    """Print the lines. click strips their colours unless they go to a terminal."""
    plain = bool(os.environ.get("NO_COLOR")) or os.environ.get("TERM") == "dumb"
    click.echo("\n".join(lines), color=False if plain else None)


def remark(text: str) -> None:
    click.echo(f"Note: {printable(text)}", err=True)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Yield a function that overwrites one line of a terminal. The line is cleared at the end."""
    width = 0

    def update(text: str) -> None:
        nonlocal width
        if sys.stderr.isatty():
            click.echo(f"\r{text:<{width}}\r", nl=False, err=True)
            width = len(text)

    try:
        yield update
    finally:
        if width:
            update("")

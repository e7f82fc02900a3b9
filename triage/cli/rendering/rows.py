"""The labelled rows of an explanation."""

import click

from triage.text import printable


def row(label: str, text: str) -> str:
    return f"  {click.style(f'{label:<8}', dim=True)} {printable(text, 2000)}"

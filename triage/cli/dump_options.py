"""The options `--filename` and `--now`, which `explain` and `report` share."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import click

from triage.explain.contents import Contents
from triage.explain.dump_folders import read_folder
from triage.explain.dumps import DumpError, read_dump
from triage.text import printable
from triage.workloads import WorkloadKinds

FILE_OR_STDIN = click.Path(readable=False, allow_dash=True)


def time_option(_: click.Context, __: click.Parameter, value: str | None) -> datetime | None:
    if value is None:
        return None
    try:
        time = datetime.fromisoformat(value.upper())
    except ValueError:
        time = None
    if time is None or time.tzinfo is None or not 1970 <= time.year < 9000:
        raise click.BadParameter(f"{value!r} is not a time with its zone, such as 2026-01-31T12:00:00Z")
    return time


def from_dumps(files: Sequence[str], kinds: WorkloadKinds) -> Contents:
    inventory = Contents(kinds)
    for name in dict.fromkeys(files):
        try:
            if name != "-" and Path(name).is_dir():
                read_folder(Path(name), inventory)
                continue
            with click.open_file(name, "rb") as file:
                read_dump(file, "<stdin>" if name == "-" else name, inventory)
        except OSError as error:
            raise click.ClickException(printable(f"{name}: cannot be read: {error.strerror}")) from None
        except DumpError as error:
            raise click.ClickException(str(error)) from None
    return inventory

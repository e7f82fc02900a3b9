"""The options that enable kinds of operators' jobs, which `run`, `explain` and `test` share."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from triage.policy.reading.workload_kinds import SHIPPED, read_kinds
from triage.workloads import NO_KINDS, WorkloadKinds


def with_workload_kinds(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options, and pass the command their result as `workload_kinds`."""

    @click.option(
        "--enable-kind",
        type=click.Choice([*SHIPPED]),
        multiple=True,
        metavar="KIND",
        help=f"Let FailJob end this operator's job: {', '.join(SHIPPED)}.",
    )
    @click.option(
        "--workload-kinds",
        type=click.Path(readable=False, path_type=Path),
        multiple=True,
        metavar="FILE",
        help="The same for the cluster's own kinds, which the file defines.",
    )
    @wraps(command)
    def with_kinds(enable_kind: tuple[str, ...], workload_kinds: tuple[Path, ...], **options: Any) -> None:
        sources = [read_kinds(path) for path in (*(SHIPPED[name] for name in enable_kind), *workload_kinds)]
        if errors := [str(error) for source in sources for error in source.errors]:
            click.echo("\n".join(errors), err=True)
            raise click.exceptions.Exit(1)
        kinds = [kind for source in sources for kind in source.kinds]
        command(workload_kinds=WorkloadKinds(kinds) if kinds else NO_KINDS, **options)

    return with_kinds

"""`triage check`: validates policy files."""

from pathlib import Path

import click

from triage.plurals import count
from triage.policy.lint import lint
from triage.policy.model import Problem
from triage.policy.reading import read_paths, read_text
from triage.policy.reading.files import refuse_duplicates
from triage.yaml.nodes import MAX_FILE_BYTES


@click.command(short_help="Validate policy files.")
# A path that cannot be read is invalid input, to be listed with the other errors, so click does not check it.
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(readable=False, allow_dash=True))
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
def check(paths: tuple[str, ...], strict: bool) -> None:
    """Validate policy files, and warn of rules that are unlikely to do what was meant.

    Each PATH is a file, a folder to search for .yaml, .yml and .json files, or - for standard input.
    A file for --workload-kinds is validated too, if it is named as a PATH.
    The exit status is 0 if all is well and 1 if not.
    """
    if "" in paths:
        raise click.UsageError("A PATH is empty.")  # an unset variable, which must not mean the current folder
    sources = read_paths([Path(path) for path in paths if path != "-"], or_kinds=True)
    if "-" in paths:
        with click.open_file("-", "rb") as stdin:
            sources = refuse_duplicates([*sources, read_text(stdin.read(MAX_FILE_BYTES + 1), "<stdin>", or_kinds=True)])
    policies = [policy for source in sources for policy in source.policies]
    errors = [error for source in sources for error in source.errors]
    warnings = lint(policies)

    for error in errors:
        click.echo(error)
    for warning in warnings:
        click.echo(Problem(warning.source, warning.line, f"warning: {warning.message}"))

    failed = bool(errors or (strict and warnings))
    files = count(len(sources), "file")
    if errors:
        summary = f"{count(len(errors), 'error')} in {sum(bool(source.errors) for source in sources)} of {files}"
    else:
        rules = sum(len(policy.rules) for policy in policies)
        kinds = sum(len(source.kinds) for source in sources)
        found = (
            [f"{count(len(policies), 'policy', 'policies')} with {count(rules, 'rule')}"]
            if policies or not kinds
            else []
        )
        found += [count(kinds, "workload kind")] if kinds else []
        summary = f"{' and '.join(found)} in {files}"
    if warnings:
        summary += f", {count(len(warnings), 'warning')}"
    click.echo(f"{'Failed' if failed else 'OK'}: {summary}")
    if failed:
        raise click.exceptions.Exit(1)

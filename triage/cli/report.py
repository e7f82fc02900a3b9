"""`triage report`: sums up the TriageRecords of a period. It writes nothing."""

import gc
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import click

from triage.cli.dump_options import FILE_OR_STDIN, from_dumps, time_option
from triage.cli.durations import duration_type
from triage.cli.rendering.report_json import report_json
from triage.cli.rendering.report_page import report_page
from triage.cli.rendering.report_table import report_table
from triage.cli.rendering.terminal import progress, remark, show
from triage.objects.record import Record
from triage.report.episodes import Period
from triage.report.summary import Report, report_of
from triage.text import printable
from triage.workloads import NO_KINDS

_HELP = """Sum up the controller's records by namespace, cause and rule: what was ended or would have been, an estimate
of the GPU- and CPU-hours that stuck workloads held, and the workloads that later recovered.

It needs only the right to list triagerecords, and changes nothing.
"""
_FILE_HELP = "Read what `kubectl get triagerecords -o json` or `-o yaml` printed, not a cluster; - for stdin."
_SINCE_HELP = "How far to look back. By default, 7d."
_FORMATS = click.Choice(["text", "json", "html"])


@click.command(short_help="Sum up what was ended or would have been, and what it held.", help=_HELP)
@click.option("--namespace", "-n", metavar="NS", help="By default the context's own, or all of a file's.")
@click.option("--all-namespaces", "-A", is_flag=True, help="Sum up every namespace.")
@click.option("--since", type=duration_type("1s"), default="7d", metavar="DURATION", help=_SINCE_HELP)
@click.option("--output", "-o", type=_FORMATS, default="text", help="By default, text. html is one page.")
@click.option("--filename", "-f", "files", type=FILE_OR_STDIN, multiple=True, metavar="PATH", help=_FILE_HELP)
@click.option("--now", callback=time_option, metavar="TIME", help="End the period here, such as 2026-01-31T12:00:00Z.")
@click.option("--kubeconfig", type=click.Path(readable=False), metavar="FILE", help="As for kubectl.")
@click.option("--context", metavar="NAME", help="As for kubectl.")
def report(
    namespace: str | None,
    all_namespaces: bool,
    since: timedelta,
    output: str,
    files: tuple[str, ...],
    now: datetime | None,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    if namespace and all_namespaces:
        raise click.UsageError("-n cannot be combined with -A; give one of them")
    if "" in files:
        raise click.ClickException("--filename is empty")

    # All that is read lives until the end, so looking for garbage among many records is wasted.
    gc.disable()
    click.get_current_context().call_on_close(gc.enable)
    if files:
        made = _from_files(files, namespace or None, since, now)
    else:
        made = _from_cluster(kubeconfig, context, None if all_namespaces else namespace or "", since, now)

    flags = [f"--{flag}={value}" for flag, value in (("kubeconfig", kubeconfig), ("context", context)) if value]
    if output == "json":
        click.echo(report_json(made, flags))
    elif output == "html":
        click.echo(report_page(made).encode())
    else:
        show(report_table(made, flags))
    for note in made.notes:
        remark(note)


def _period(since: timedelta, now: datetime | None) -> Period:
    end = now or datetime.now(UTC)
    return Period(end - since, end)


def _from_files(files: Sequence[str], namespace: str | None, since: timedelta, now: datetime | None) -> Report:
    try:
        contents = from_dumps(files, NO_KINDS)
    except click.ClickException as error:  # Its advice names the objects that `explain` reads.
        raise click.ClickException(error.message.replace("get pods,jobs,events", "get triagerecords")) from None
    records = contents.all(Record).values()
    made = report_of(records, namespace, _period(since, now), contents.gaps)
    if not records:
        made.notes.append("The input has no TriageRecords. Save them with `kubectl get triagerecords -A -o json`.")
    if made.totals.stuck and not now:
        made.notes.append(
            "What was stuck when the records were saved counts as stuck until now; give --now to stop there."
        )
    return made


def _from_cluster(
    kubeconfig: str | None, context: str | None, namespace: str | None, since: timedelta, now: datetime | None
) -> Report:
    # The HTTP client is slow to import, and a file does not need it.
    import asyncio

    from triage.kube.credentials import Access
    from triage.kube.errors import KubeError
    from triage.report.cluster import list_records

    try:
        with progress() as update:
            listed = asyncio.run(list_records(Access(kubeconfig, context), namespace, update))
    except KubeError as error:
        raise click.ClickException(printable(str(error))) from None
    return report_of(listed.records, listed.namespace, _period(since, now), listed.gaps)

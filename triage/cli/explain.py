"""`triage explain`: says what is wrong, the fix, and what the rules would do. It writes nothing."""

import gc
import shlex
from datetime import UTC, datetime
from pathlib import Path

import click
from msgspec.structs import replace

from triage.cli.diagnosis_options import given_options, with_diagnosis_options
from triage.cli.dump_options import FILE_OR_STDIN, from_dumps, time_option
from triage.cli.main import OUT_OF_MEMORY
from triage.cli.rendering.as_json import as_json
from triage.cli.rendering.detail import detail, gone_detail
from triage.cli.rendering.overview import overview
from triage.cli.rendering.terminal import progress, remark, show
from triage.cli.workload_kinds import with_workload_kinds
from triage.diagnosis.options import DiagnosisOptions
from triage.explain.caveats import caveats
from triage.explain.contents import Contents
from triage.explain.controller_scopes import controller_scopes
from triage.explain.dump_kinds import kinds_in
from triage.explain.earlier_episodes import earlier_episodes
from triage.explain.entries import Entry
from triage.explain.explainer import Explainer, explainer_for
from triage.explain.gone_workloads import Gone, gone_workloads
from triage.explain.in_force import Flags
from triage.explain.storing import enable_kinds
from triage.explain.targets import Named, Selection, UnknownTypeError, parse_arguments, parse_selector
from triage.policy.reading import read_paths
from triage.text import printable
from triage.workloads import WorkloadKinds
from triage.workloads.kind_names import KNOWN_NAMES

_HELP = """Say what is wrong, the fix, and which rule would do what and when, or why a workload died.

TYPE is any that kubectl takes, such as pod, job, deploy or rayjob. With no name, it prints a table of all that is
wrong. It changes nothing.
"""
_DUMP_HELP = (
    "Read a file or folder from `kubectl get -o json`, `-o yaml` or `kubectl cluster-info dump`, not a cluster; "
    "- for stdin."
)
_DUMP_TOO_LARGE = (
    "the dump is too large for the memory that this process may use; "
    "allow it more, or dump one namespace at a time with `kubectl get -n NS`"
)
_CLUSTER_TOO_LARGE = "there are too many objects for the memory that this process may use; ask for fewer with -n or -l"


def _types(_: click.Context, __: click.Parameter, start: str) -> list[str]:
    return [kind.kind.lower() for kind in KNOWN_NAMES if kind.kind.lower().startswith(start)]


@click.command(short_help="Say why pods and Jobs are stuck or failed.", help=_HELP)
@click.argument("words", metavar="[TYPE/NAME]...", nargs=-1, shell_complete=_types)
@click.option("--namespace", "-n", metavar="NS", help="By default the context's own, or all of a dump's.")
@click.option("--all-namespaces", "-A", is_flag=True, help="Look in every namespace.")
@click.option("--selector", "-l", default="", metavar="LABELS", help="A label selector, as for kubectl.")
@click.option("--filename", "-f", "files", type=FILE_OR_STDIN, multiple=True, metavar="PATH", help=_DUMP_HELP)
@click.option("--rules", type=click.Path(readable=False), multiple=True, help="A policy file or folder to apply too.")
@with_workload_kinds
@with_diagnosis_options
@click.option(
    "--now", callback=time_option, metavar="TIME", help="Judge as at this time, such as 2026-01-31T12:00:00Z."
)
@click.option("--output", "-o", type=click.Choice(["text", "json"]), default="text", help="By default, text.")
@click.option("--verbose", "-v", is_flag=True, help="Also say why each other rule does not match.")
@click.option("--kubeconfig", type=click.Path(readable=False), metavar="FILE", help="As for kubectl.")
@click.option("--context", metavar="NAME", help="As for kubectl.")
def explain(
    words: tuple[str, ...],
    namespace: str | None,
    all_namespaces: bool,
    selector: str,
    files: tuple[str, ...],
    rules: tuple[str, ...],
    workload_kinds: WorkloadKinds,
    diagnosis_options: DiagnosisOptions,
    now: datetime | None,
    output: str,
    verbose: bool,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    where = None if all_namespaces else namespace or (None if files else "")
    try:
        selection = Selection(parse_arguments(words), where, selector, parse_selector(selector) if selector else None)
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    if selection.named and (selector or (all_namespaces and not files)):
        other = "-l" if selector else "-A; give its namespace with -n"
        raise click.UsageError(f"a name cannot be combined with {other}")
    if "" in rules:
        raise click.UsageError("--rules is empty")  # an unset variable, which must not mean the current folder
    if "" in files:
        raise click.ClickException("--filename is empty")

    click.get_current_context().meta[OUT_OF_MEMORY] = _DUMP_TOO_LARGE if files else _CLUSTER_TOO_LARGE
    # Nearly all that is read lives until the end, so looking for garbage among a large dump's objects is wasted.
    gc.disable()
    click.get_current_context().call_on_close(gc.enable)
    policy_files = read_paths([Path(path) for path in rules])
    if errors := [str(error) for loaded in policy_files for error in loaded.errors]:
        click.echo("\n".join(errors), err=True)
        raise click.exceptions.Exit(1)
    given = Flags(policy_files, workload_kinds, given_options(diagnosis_options), now)
    if files:
        contents = from_dumps(files, workload_kinds)
        scopes = controller_scopes(contents, now or datetime.now(UTC))
        enable_kinds(given.kinds_with(scopes), contents)
        selection, explainer = _found_in(contents, selection), explainer_for(contents, scopes, given)
    else:
        explainer, selection = _from_cluster(kubeconfig, context, selection, given)

    flags = [word for pair in (("--kubeconfig", kubeconfig), ("--context", context)) if pair[1] for word in pair]
    kubectl = shlex.join(["kubectl", *filter(None, flags)])
    members, named = explainer.selected(selection), _named(selection, explainer.inventory)
    explained = [_explained(each, explainer) for each in named] or [explainer.entries(members)]
    entries = [entry for some in explained for entry in some]
    if output == "json":
        click.echo(as_json(entries, kubectl))
    elif named:
        pages = (
            gone_detail(each, explainer) if isinstance(each, Gone) else detail(each, some, explainer, kubectl, verbose)
            for each, some in zip(named, explained, strict=True)
        )
        show(["\n\n".join("\n".join(page) for page in pages)])
    else:
        show(overview(members, entries, explainer, selection, kubectl, verbose))
    unknowns = caveats(explainer, members, entries, live=not files, has_rules=bool(rules), named=selection.named)
    lacks_records = [explainer.inventory.why_no_records for each in named if isinstance(each, Gone)]
    for text in filter(None, dict.fromkeys([*explainer.inventory.gaps, *lacks_records, *unknowns])):
        remark(text)


def _named(selection: Selection, contents: Contents) -> list[Named | Gone]:
    found: list[Named | Gone] = []
    for target in selection.targets if selection.named else ():
        found += target.among(contents, selection.namespace) or gone_workloads(target, selection.namespace, contents)
    return found


def _explained(workload: Named | Gone, explainer: Explainer) -> list[Entry]:
    if isinstance(workload, Gone):
        return workload.entries
    entries = explainer.explained(workload)
    earlier = earlier_episodes(workload, entries, explainer.inventory).own
    return [replace(entry, earlier=earlier) for entry in entries]


def _found_in(inventory: Contents, selection: Selection) -> Selection:
    try:
        selection = selection.resolved(kinds_in(inventory) if selection.has_other_types else KNOWN_NAMES)
    except UnknownTypeError as error:
        raise click.UsageError(f"in this dump, {error}") from None
    for target in selection.targets:
        where = selection.namespace
        if target.name and not (target.among(inventory, where) or gone_workloads(target, where, inventory)):
            place = f" in namespace {where}" if where else ""
            raise click.ClickException(printable(f"the dump has no {target.kind.kind} {target.name}{place}"))
    return selection


def _from_cluster(
    kubeconfig: str | None, context: str | None, selection: Selection, flags: Flags
) -> tuple[Explainer, Selection]:
    # The HTTP client takes a third of a second to import, which a dump should not pay.
    import asyncio

    from triage.explain.cluster import read_cluster
    from triage.kube.credentials import Access
    from triage.kube.errors import KubeError

    try:
        with progress() as update:
            return asyncio.run(read_cluster(Access(kubeconfig, context), selection, flags, update))
    except UnknownTypeError as error:
        raise click.UsageError(printable(str(error))) from None
    except KubeError as error:
        for text in filter(None, getattr(error, "__notes__", ())):
            remark(text)
        raise click.ClickException(printable(str(error))) from None

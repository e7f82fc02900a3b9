"""What `triage explain` prints when no workload is named."""

from collections.abc import Iterator
from datetime import datetime

from triage.cli.rendering.detail import alike
from triage.cli.rendering.table import preview, table
from triage.explain.entries import Entry
from triage.explain.explainer import Explainer
from triage.explain.finished_workloads import failure_of
from triage.explain.manifests import has_only_manifests
from triage.explain.targets import Member, Selection
from triage.objects import Job, Object, Pod
from triage.plurals import count, listed
from triage.text import printable


def overview(
    members: list[Member], entries: list[Entry], explainer: Explainer, selection: Selection, kubectl: str, verbose: bool
) -> Iterator[str]:
    jobs = [each for each in members if isinstance(each, Job)]
    covered = {id(entry.subject) for entry in entries}
    asked = {id(each): each for each in (*members, *selection.among(explainer.inventory))}
    held = [each for key, each in asked.items() if key not in covered and _waits_for_finalizer(each, explainer.now)]
    if not members and has_only_manifests(explainer.inventory):
        yield "There is nothing to diagnose in a manifest, which has no status."
    elif not entries:
        yield printable(_nothing_found(members, selection, held=bool(held)))
    else:
        yield from table(entries, explainer.now)
        if verbose:
            yield from alike(entries, explainer, kubectl, verbose)
        yield ""
        planned = {entry.subject.metadata.namespace for entry in entries if entry.plans}
        if planned and (explainer.library.good or planned & explainer.published.scopes.keys()):
            yield from preview(entries, explainer.now)
    failed = [job for job in jobs if failure_of(job) and id(job) not in covered]
    suspended = [job for job in jobs if job.suspended and not job.decided]
    spread = len({each.metadata.namespace for each in asked.values()}) > 1
    for state, some in (("Failed with no verdict", failed), ("Suspended", suspended), ("Being deleted", held)):
        if some:
            newest = sorted(some, key=lambda each: each.created, reverse=True)
            yield printable(f"{state}: {listed([_name(each, spread=spread) for each in newest], 5)}.")
    if (entries and not verbose) or failed:
        yield "Name one, as job/NAME or pod/NAME, to see Kubernetes' message and the fix."


def _nothing_found(members: list[Member], selection: Selection, *, held: bool) -> str:
    pods, jobs = (sum(isinstance(each, type_) for each in members) for type_ in (Pod, Job))
    place = f" in namespace {selection.namespace}" if selection.namespace else ""
    if not members and (kinds := [target.kind.plural for target in selection.targets if target.type is Object]):
        labelled = " with those labels" if selection.selector else ""
        return f"No pod or Job{place} belongs to any {' or '.join(kinds)}{labelled}."
    words = "No fault found" if held else "Nothing is stuck"
    return f"{words} among {count(pods, 'pod')} and {count(jobs, 'Job')}{place}."


def _waits_for_finalizer(obj: Object, now: datetime) -> bool:
    """A pod's deletionTimestamp lies ahead during its grace period."""
    deleted = obj.metadata.deletion_timestamp
    return deleted is not None and deleted <= now and bool(obj.metadata.finalizers)


def _name(obj: Object, *, spread: bool) -> str:
    metadata = obj.metadata
    place = f" in {metadata.namespace}" if spread and metadata.namespace else ""
    finalizers = f" (waits for {listed(metadata.finalizers, 3)})" if obj.deleting and metadata.finalizers else ""
    return f"{obj.type_and_name}{place}{finalizers}"

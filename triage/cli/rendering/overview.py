"""What `triage explain` prints when no workload is named."""

from collections.abc import Iterator

from triage.cli.rendering.detail import alike
from triage.cli.rendering.table import preview, table
from triage.explain.entries import Entry
from triage.explain.explainer import Explainer, Member
from triage.explain.finished_workloads import failure_of
from triage.objects import Job, Pod
from triage.plurals import count, listed
from triage.text import printable
from triage.workloads import name_of


def overview(
    members: list[Member], entries: list[Entry], explainer: Explainer, where: str | None, kubectl: str, verbose: bool
) -> Iterator[str]:
    jobs = [each for each in members if isinstance(each, Job)]
    if not entries:
        pods = sum(isinstance(each, Pod) for each in members)
        place = f" in namespace {where}" if where else ""
        yield printable(f"Nothing is stuck among {count(pods, 'pod')} and {count(len(jobs), 'Job')}{place}.")
    else:
        yield from table(entries, explainer.now)
        if verbose:
            yield from alike(entries, explainer, kubectl, verbose)
        yield ""
        if explainer.library.good and any(entry.plans for entry in entries):
            yield from preview(entries, explainer.now)
    covered = {id(entry.subject) for entry in entries}
    failed = [job for job in jobs if failure_of(job) and id(job) not in covered]
    suspended = [job for job in jobs if job.suspended and not job.decided]
    spread = len({each.metadata.namespace for each in members}) > 1
    for state, some in (("Failed with no verdict", failed), ("Suspended", suspended)):
        if some:
            newest = map(name_of, sorted(some, key=lambda job: job.created, reverse=True))
            names = [f"job/{name} in {namespace}" if spread else f"job/{name}" for namespace, name in newest]
            yield printable(f"{state}: {listed(names, 5)}.")
    if (entries and not verbose) or failed:
        yield "Name one, as job/NAME or pod/NAME, to see Kubernetes' message and the fix."

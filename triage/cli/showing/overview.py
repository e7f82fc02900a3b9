"""What `triage explain` prints when no workload is named."""

from collections.abc import Iterator, Sequence

from triage.cli.explaining.aftermath import failure_of
from triage.cli.explaining.entries import Entry
from triage.cli.explaining.inventory import name_of
from triage.cli.explaining.survey import Member, Survey
from triage.cli.plurals import count
from triage.cli.showing.detail import alike
from triage.cli.showing.table import preview, table
from triage.objects import Job, Pod
from triage.text import printable


def overview(
    members: Sequence[Member],
    entries: Sequence[Entry],
    survey: Survey,
    namespace: str | None,
    kubectl: str,
    verbose: bool,
) -> Iterator[str]:
    jobs = [each for each in members if isinstance(each, Job)]
    if not entries:
        pods = sum(isinstance(each, Pod) for each in members)
        place = f" in namespace {namespace}" if namespace else ""
        yield printable(f"Nothing is stuck among {count(pods, 'pod')} and {count(len(jobs), 'Job')}{place}.")
    else:
        yield from table(entries, survey.now)
        if verbose:
            yield from alike(entries, survey.now, kubectl, verbose)
        yield ""
        if survey.library.good and any(entry.basis for entry in entries):
            yield from preview(entries, survey.now)
    told = {id(entry.subject) for entry in entries}
    failed = [job for job in jobs if failure_of(job) and id(job) not in told]
    suspended = [job for job in jobs if job.suspended and not job.decided]
    spread = len({each.metadata.namespace for each in members}) > 1
    for state, some in (("Failed with no verdict", failed), ("Suspended", suspended)):
        if some:
            newest = sorted(some, key=lambda job: job.created, reverse=True)[:5]
            names = ", ".join(f"job/{name}{f' in {where}' if spread else ''}" for where, name in map(name_of, newest))
            yield printable(f"{state}: {names}{f' and {len(some) - 5:,} more' if len(some) > 5 else ''}.")
    if (entries and not verbose) or failed:
        yield "Name one, as job/NAME or pod/NAME, to see Kubernetes' message and the fix."

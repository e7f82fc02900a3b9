"""What an onlooker cannot know, and should say so."""

from collections.abc import Iterator, Sequence

from triage.actions.breaker import Breaker, sightings
from triage.cli.explaining.entries import Entry
from triage.cli.explaining.outlook import Outcome
from triage.cli.explaining.survey import Member, Survey
from triage.controller.settings import Settings
from triage.objects import CronJob, Job, Pod


def caveats(survey: Survey, members: Sequence[Member], entries: Sequence[Entry], *, live: bool) -> Iterator[str]:
    present = [entry.basis for entry in entries if entry.basis]
    if not live and not survey.inventory.has_events and any(map(_may_be_stuck, members)):
        yield "The dump has no events, so faults of volumes, sandboxes and refused pods do not show."
    if present and live:
        yield "Policy files given to the controller cannot be seen from here; add them with --rules."
    elif present and not survey.library.good:
        yield "No policy was given; add --rules to see which rule would do what."
    if not live and any(each.pod and each.pod.controller(Job) and not each.job for _, each, _ in present):
        yield "Some pods' Jobs are not in the dump, and are taken to be active."
    asks = any(
        rule.match.superseded is not None for scope, _, _ in present[:100] for each in scope for rule in each.rules
    )
    if asks and any(each.job and each.job.controller(CronJob) and not each.cron_job for _, each, _ in present):
        yield "Some Jobs' CronJobs cannot be seen, and are taken to be unchanged."
    yield from dict.fromkeys(f"Endings are held: {scope.incomplete}." for scope, _, _ in present if scope.incomplete)
    yield from _outages(entries)


def _may_be_stuck(member: Member) -> bool:
    if isinstance(member, Pod):
        return member.status.phase == "Pending"
    return isinstance(member, Job) and not (member.decided or member.suspended or member.status.active)


def _outages(entries: Sequence[Entry]) -> Iterator[str]:
    defaults = Settings()
    breaker = Breaker(defaults.breaker_namespaces, defaults.breaker_window)
    for entry in entries:
        if entry.basis and not entry.subject.finished:
            breaker.update((), sightings(entry.subject.metadata.namespace, [entry.diagnosis]))
    ending = {entry.diagnosis.cause for entry in entries if entry.outlook.outcome is Outcome.END}
    for cause in sorted(ending.intersection(breaker.open_causes())):
        yield f"{cause} began in many namespaces at once, so by default the controller's breaker holds those endings."

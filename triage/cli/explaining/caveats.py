"""What an onlooker cannot know, and should say so."""

from collections.abc import Iterator, Sequence

from triage.actions.breaker import Breaker, sightings
from triage.cli.explaining.entries import Entry
from triage.cli.explaining.inventory import Inventory
from triage.cli.explaining.outlook import Outcome
from triage.cli.explaining.survey import Member, Survey
from triage.cli.explaining.unlabelled import needs_labels
from triage.controller.settings import Settings
from triage.diagnosis.model import Snapshot
from triage.objects import CronJob, Job, Pod
from triage.policy.library import Scope


def caveats(
    survey: Survey, members: Sequence[Member], entries: Sequence[Entry], *, live: bool, has_rules: bool
) -> Iterator[str]:
    present = [entry.basis for entry in entries if entry.basis]
    if not live and not members:
        yield _contents(survey.inventory)
    if not live and not survey.inventory.has_events and any(map(_may_be_stuck, members)):
        yield "The dump has no events, so faults of volumes, sandboxes and refused pods do not show."
    if present and live:
        remedy = " To see what they would do, add --rules with a copy, such as pod-triage's rules/default.yaml."
        yield "Policy files given to the controller cannot be seen from here." + ("" if has_rules else remedy)
    elif present and not survey.library.good:
        yield "No policy was given; add --rules to see which rule would do what."
    if any(snapshot.namespace_labels is None for _, snapshot, _ in present):
        yield from _left_out(survey, live=live)
    if not live and any(each.pod and each.pod.controller(Job) and not each.job for _, each, _ in present):
        yield "Some pods' Jobs are not in the dump, and are taken to be active."
    if any(_needs_its_cron_job(scope, snapshot) for scope, snapshot, _ in present):
        yield "Some Jobs' CronJobs cannot be seen, and are taken to be unchanged."
    yield from dict.fromkeys(f"Endings are held: {scope.incomplete}." for scope, _, _ in present if scope.incomplete)
    yield from _outages(entries)


def _contents(inventory: Inventory) -> str:
    held = (inventory.pods, inventory.jobs, inventory.cron_jobs, inventory.job_sets)
    names = sorted({namespace or "(none)" for objects in held for namespace, _ in objects})
    if not names:
        return f"The dump has no workloads.{' Give policy files with --rules, not -f.' if inventory.policies else ''}"
    more = f" and {len(names) - 10:,} more" if len(names) > 10 else ""
    return f"Nothing in the dump was selected. Its workloads' namespaces are: {', '.join(names[:10])}{more}."


def _left_out(survey: Survey, *, live: bool) -> Iterator[str]:
    remedy = "Ask for the right to read Namespaces" if live else "Dump pods,jobs,events,namespaces"
    for policy in filter(needs_labels, survey.library.policies(None)):
        yield f"Policy {policy.name} is left out where the namespace's labels cannot be seen. {remedy} to include it."


def _needs_its_cron_job(scope: Scope, snapshot: Snapshot) -> bool:
    unseen = snapshot.job and snapshot.job.controller(CronJob) and not snapshot.cron_job
    return bool(unseen) and any(rule.match.superseded is not None for policy in scope for rule in policy.rules)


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

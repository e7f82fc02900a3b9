"""What `explain` cannot know, and should say so."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from triage.explain.contents import Contents
from triage.explain.entries import Entry
from triage.explain.explainer import Explainer
from triage.explain.manifests import has_only_manifests, manifest_advice, manifests_in
from triage.explain.policy_caveats import policy_caveats
from triage.explain.targets import Member
from triage.objects import CronJob, Job, Pod
from triage.objects.owner import Replicated
from triage.plan import Outcome, Plan
from triage.plan.breaker import DEFAULT_SPREAD, DEFAULT_WINDOW, Breaker, sightings
from triage.plurals import listed
from triage.policy.library import Scope
from triage.workloads import KINDS, READ_OF_NODES, TYPED_KINDS
from triage.workloads.kind_names import group_kind


def caveats(
    explainer: Explainer,
    members: Sequence[Member],
    entries: Sequence[Entry],
    *,
    live: bool,
    has_rules: bool,
    named: bool,
) -> Iterator[str]:
    present = [entry.plans[0] for entry in entries if entry.plans]
    if not live:
        yield from _missing(explainer.inventory, members, named=named)
    if not live and not explainer.inventory.events and any(map(_may_be_stuck, members)):
        yield "The dump has no events, so faults of volumes, sandboxes and refused pods do not show."
    yield from policy_caveats(explainer, present, live=live, has_rules=has_rules)
    for plan in present:
        scope = explainer.scope(plan.snapshot)
        yield from _assumptions(plan, scope, live=live)
        if scope.incomplete:
            yield f"Endings are held: {scope.incomplete}."
    yield from _outages(present, explainer.now)


def _assumptions(plan: Plan, scope: Scope, *, live: bool) -> Iterator[str]:
    snapshot = plan.snapshot
    if plan.diagnosis.cause == "Unschedulable" and (why := snapshot.inventory.answer(READ_OF_NODES)):
        yield f"Whether a pod can ever fit a node is not known: {why}."
    if plan.depends_on_owners and snapshot.unseen:
        remedy = "with your rights, so the controller may know more" if live else "in the dump"
        yield f"A rule on ownerKinds may apply, but what owns a {snapshot.unseen.target.kind} cannot be seen {remedy}."
    if snapshot.assumed is None:
        return
    if snapshot.assumed is snapshot.job and not live:
        yield "Some pods' Jobs are not in the dump, and are taken to be active."
    if snapshot.assumed is snapshot.cron_job and any(rule.match.superseded is not None for rule in scope.rules):
        yield "Some Jobs' CronJobs cannot be seen, and are taken to be unchanged."
    if (group := snapshot.group) and snapshot.assumed is group and plan.match:
        yield f"Some Jobs' {group.KIND}s cannot be seen, and are taken to be active, with no owner or annotation."


def _missing(dump: Contents, members: Sequence[Member], *, named: bool) -> Iterator[str]:
    if manifests := manifests_in(dump):
        yield manifest_advice(manifests)
    if has_only_manifests(dump):
        return
    if not dump.all(Pod) and (dump.all(CronJob) or any(map(_has_pods, members))):
        yield "The dump has no pods, so their faults do not show. Dump pods,jobs,events with it."
    elif not members and not named:
        yield _contents(dump)
    if refused := _refused_and_missing(dump):
        yield (
            f"Pods were refused to {listed(refused, 5)}, which the dump lacks, so it does not show whether they still "
            "are. Dump replicasets,statefulsets,daemonsets too."
        )


def _has_pods(member: Member) -> bool:
    return (
        member.status.active > 0 if isinstance(member, Job) else isinstance(member, Replicated) and member.existing > 0
    )


def _refused_and_missing(dump: Contents) -> list[str]:
    events = (event for some in dump.events.values() for event in some if event.reason == "FailedCreate")
    refused = {(group_kind("", each.about.kind), (each.metadata.namespace, each.about.name)) for each in events}
    missing = (key for key in refused - dump.owners.keys() if key[0][1] in KINDS and KINDS[key[0][1]].replaces_pods)
    return sorted(f"{kind.lower()}/{name} in {namespace}" for (_, kind), (namespace, name) in missing)


def _contents(inventory: Contents) -> str:
    held = (inventory.all(kind.type) for kind in TYPED_KINDS)
    names = sorted({namespace or "(none)" for objects in held for namespace, _ in objects})
    if not names:
        return f"The dump has no workloads.{' Give policy files with --rules, not -f.' if inventory.policies else ''}"
    return f"Nothing in the dump was selected. Its workloads' namespaces are: {listed(names, 10)}."


def _may_be_stuck(member: Member) -> bool:
    if isinstance(member, Pod):
        return member.status.phase == "Pending"
    if isinstance(member, Replicated):
        return member.lacks_pods
    return isinstance(member, Job) and not (member.decided or member.suspended or member.status.active)


def _outages(plans: Sequence[Plan], now: datetime) -> Iterator[str]:
    breaker = Breaker(DEFAULT_SPREAD, DEFAULT_WINDOW, now)
    for plan in plans:
        if not plan.snapshot.subject.finished:
            breaker.update((), sightings(plan.snapshot.namespace, [plan]))
    ending = (plan.diagnosis for plan in plans if plan.outcome is Outcome.END)
    held = {each.cause for each in ending if breaker.holds_fault(each, now)}
    for cause in sorted(held.intersection(breaker.open_causes(now))):
        yield f"{cause} began in many namespaces at once, so by default the controller's breaker holds those endings."

"""Whether a gang can be ended. It is ended whole or not at all."""

from bisect import bisect
from collections.abc import Hashable, Set
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from triage.diagnosis.images import images_at_fault
from triage.objects import EPOCH
from triage.plan.model import Decline, Hold, Outcome, Plan
from triage.plan.own_steps import first_target
from triage.plan.protections import access_hold, already_decided, protection
from triage.plan.verdict import RECHECK_FOR, verified_verdict
from triage.policy.library import Scope
from triage.policy.match import fault_mismatch
from triage.policy.rule_order import RuleMatch, match_rules
from triage.workloads import Gang, Read, Snapshot, gang_members, is_active


class _Members(Struct, frozen=True):
    """What is known of a gang, whichever of its pods is at fault."""

    undecided: tuple[Snapshot, ...]
    objects: tuple[str, ...]  # the Jobs and bare pods among those
    reads: tuple[Read, ...]
    created: list[datetime]  # in order, of the members that belong by the gang's id
    newest: datetime  # the same for the last of them that is undecided
    ended_until: datetime | None  # an ending that has begun covers what was created until then
    succeeded: tuple[datetime, ...]


def with_members(plan: Plan, scope: Scope, protected: Set[str], now: datetime) -> Plan:
    """Complete the plan of a gang's ending, or decline or hold it for the sake of a member."""
    snapshot, pod, diagnosis, match, ending = plan.snapshot, plan.snapshot.pod, plan.diagnosis, plan.match, plan.ending
    if not (match and ending and ending.gang):
        return plan
    gang: Gang = ending.gang
    key: Hashable = (snapshot.namespace, gang)
    members = snapshot.inventory.derived(key, lambda: _members(snapshot, gang, None, now))
    # A finished pod stays around, and must not end a later run that reuses its gang's id.
    if pod and pod.finished and not snapshot.job:
        earlier = bisect(members.created, max(pod.last_change, pod.created))
        if earlier < len(members.created):
            until = members.created[earlier - 1] if earlier else EPOCH
            key = (snapshot.namespace, gang, until)
            members = snapshot.inventory.derived(key, lambda: _members(snapshot, gang, until, now))
    if members.reads:
        return replace(plan, reads=plan.reads + members.reads)
    has_patch = snapshot.operator_job and snapshot.operator_job.DEFINITION.end
    nothing_left = not (members.undecided or has_patch or first_target(snapshot, ending.effect))
    if nothing_left or (members.ended_until and snapshot.subject.created <= members.ended_until):
        return replace(plan, decline=Decline("the gang's end is already decided", Outcome.NONE))

    # Faults that fit the same rules meet the same obstacle, so a large gang is not gone through for each of its pods.
    fitting = tuple(index for index, rule in enumerate(scope.rules) if not fault_mismatch(rule, diagnosis))
    fault = (match.rule.id, match.mandatory, fitting, diagnosis.restarts, diagnosis.container, diagnosis.exit_code)
    images = images_at_fault(diagnosis, snapshot.pod_spec)
    obstacle = snapshot.inventory.derived((key, fault, images), lambda: _obstacle(members, match, scope, protected))
    if isinstance(obstacle, Decline):
        return replace(plan, decline=obstacle)
    gang = replace(gang, until=max(members.newest, snapshot.subject.created))
    ending = replace(ending, objects=ending.objects + members.objects, gang=gang, members=members.undecided)
    ending = replace(ending, succeeded=members.succeeded)
    return replace(plan, ending=ending, hold=plan.hold or obstacle)


def _members(snapshot: Snapshot, gang: Gang, until: datetime | None, now: datetime) -> _Members:
    members, reads = gang_members(snapshot.inventory, snapshot.namespace, gang, until)
    undecided = tuple(member for member in members if is_active(member) and not already_decided(member))
    # An ending that has begun is finished from the member that has its verdict, also for a while after that has ended.
    begun = (
        verdict.gang
        for member in members
        for verdict in filter(None, map(verified_verdict, filter(None, (member.pod, member.job))))
        if verdict.gang and (is_active(member) or now - verdict.time < RECHECK_FOR)
    )
    # A driver's executors are members however late they came, so they must not stretch this over a later run.
    newest = max((each.subject.created for each in undecided if not gang.is_of_driver(each.subject)), default=EPOCH)
    ended_until = max((each.until for each in begun if (each.kind, each.id) == (gang.kind, gang.id)), default=None)
    created = sorted(each.subject.created for each in members if not gang.is_of_driver(each.subject))
    objects = tuple(dict.fromkeys((each.job or each.subject).type_and_name for each in undecided))
    succeeded = tuple(each.pod.last_change for each in members if each.pod and each.pod.status.phase == "Succeeded")
    return _Members(undecided, objects, reads, created, newest, ended_until, succeeded)


def _obstacle(gang: _Members, match: RuleMatch, scope: Scope, protected: Set[str]) -> Decline | Hold | None:
    hold = None
    for member in gang.undecided:
        why = protection(member, match.rule.match.owner_kinds, protected)
        for other in match_rules(scope, member, match.diagnosis):
            if other.vetoes(match) and (other.mandatory or not match.mandatory):
                if other.uncertain:
                    hold = hold or access_hold(member, other)
                else:
                    why = f"rule {other.rule.id} skips it"
        if why:
            name = f"{member.subject.KIND.lower()} {member.subject.metadata.name}"
            return Decline(f"the gang's {name} is protected: {why}", tell_owner=True)
    return hold

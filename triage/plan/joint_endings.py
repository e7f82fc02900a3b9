"""Several pods or Jobs of one workload that have the same fault are ended one by one, and count as one ending."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from triage.diagnosis.episodes import Clocks
from triage.plan.model import Plan
from triage.plan.replaced_pods import is_always_replaced

# The kubelet's tries, which prove each pod's fault, are up to five minutes apart.
_JOINS_WITHIN = timedelta(minutes=10)


def ending_name(plan: Plan) -> str:
    """The same for the endings that can count as one."""
    workload = plan.snapshot.workload(plan.ending.gang if plan.ending else None)
    return f"{workload}/{plan.match.rule.id if plan.match else ''}/{plan.diagnosis.cause}/{plan.diagnosis.fix}"


def with_first_ending(plan: Plan, clocks: Clocks | None, now: datetime) -> Plan:
    """What was made after the first ending is a replacement, and counts anew."""
    snapshot, ending = plan.snapshot, plan.ending
    found = clocks.first_endings.get(ending_name(plan)) if clocks and clocks.first_endings else None
    if not (clocks and ending and found) or ending.gang or is_always_replaced(snapshot):
        return plan
    first, key = found
    if key == ending.key:  # that verdict has been withdrawn, or was about an earlier run of the Job
        return plan
    # An object's creation time is cut to whole seconds.
    made_by = min(snapshot.subject.created + timedelta(seconds=1), clocks.first_seen or now)
    return replace(plan, ending=replace(ending, part_of=first)) if made_by <= first >= now - _JOINS_WITHIN else plan

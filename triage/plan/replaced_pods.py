"""Keeps us out of a loop with an owner that replaces the pods or Jobs that we end.

The count is not ours to keep. It is in our Events on the owner, and once those have expired, in the dead pods.
"""

import re
from datetime import datetime

from msgspec.structs import replace

from triage.diagnosis.model import Diagnosis
from triage.objects import EPOCH, Event, Object, Pod
from triage.plan.model import Decline, Ending, Plan
from triage.plan.pod_failure_policy import is_ignored
from triage.plan.verdict import ALSO_ENDED_REASON, ENDED_REASON, verified_verdict
from triage.policy.model import Action
from triage.text import printable
from triage.workloads import Read, Snapshot, always_replaces, is_followed, is_schedule

MOST_REPLACED = 2
# The thing at fault may have a new name in each replacement, such as a Secret that is named after its pod.
MOST_REPLACED_FOR_A_CAUSE = 10


def with_replacement_limit(plan: Plan) -> Plan:
    snapshot, ending = plan.snapshot, plan.ending
    if plan.decline or not ending or ending.part_of or not (ended := _replaceable(snapshot, ending, plan.diagnosis)):
        return plan
    whole = snapshot.operator_job if ending.gang else None
    always = is_always_replaced(snapshot) and not whole
    reads = [Read.of(Event, snapshot.namespace, fields=f"involvedObject.uid={snapshot.top_owner.uid}")]
    if always:
        labels = f"pod-template-hash={snapshot.template_hash}" if snapshot.template_hash else ""
        reads.append(Read.of(Pod, snapshot.namespace, labels=labels, fields="status.phase=Failed"))
    # Another owner has replaced a pod only if it has made one since. Its first pods may all be at fault.
    run = whole if whole and any(map(is_schedule, snapshot.owners)) else snapshot.job if ended is snapshot.pod else None
    earliest = run.created if run else EPOCH
    endings = _endings(snapshot, plan.diagnosis)
    same_fix = [is_same for time, is_same in endings if always or earliest <= time <= ended.created]
    if sum(same_fix) >= MOST_REPLACED or len(same_fix) >= MOST_REPLACED_FOR_A_CAUSE:
        most, what = (MOST_REPLACED, "fault") if sum(same_fix) >= MOST_REPLACED else (len(same_fix), "cause")
        things = "pods" if isinstance(ended, Pod) else f"{ended.KIND}s"
        why = f"its {snapshot.top_owner.kind} has replaced {most} {things} that were ended for this {what}"
        return replace(plan, decline=Decline(why, tell_owner=True, final=True))
    return replace(plan, reads=plan.reads + snapshot.inventory.unanswered(*reads))


def is_always_replaced(snapshot: Snapshot) -> bool:
    """Whether the subject is a pod whose owner is known to replace it, so that there is no need to wait and see."""
    pod, job = snapshot.pod, snapshot.operator_job
    if snapshot.job or not (pod and pod.owner):
        return False
    return always_replaces(pod.owner) or bool(job and job.DEFINITION.replaces_pods)


def _replaceable(snapshot: Snapshot, ending: Ending, diagnosis: Diagnosis) -> Object | None:
    """What an owner could make again without end. A Job or JobSet that is using up its own limit cannot."""
    pod, job, group, whole = snapshot.pod, snapshot.job, snapshot.group, snapshot.operator_job
    patched = whole.metadata.uid if whole and whole.DEFINITION.end else None
    if ending.gang and snapshot.top_owner.uid in (ending.gang.driver or None, patched):
        return None  # the owner itself is ended
    if ending.gang and patched:
        return whole
    if job is None:
        return pod if pod and pod.owner else None
    if pod and ending.effect is Action.FAIL_POD and is_ignored(job, pod, diagnosis.category):
        return pod
    if group and group.state.may_restart and ending.effect is not Action.FAIL_JOB_SET:
        return job if group.state.uncounted_restarts >= MOST_REPLACED else None
    has_own_limit = is_followed(snapshot.pod_metadata) or (group and not group.owner)
    is_controlled = job.owner and job.owner.controller and not any(map(is_schedule, snapshot.owners))
    return (group or job) if is_controlled and not has_own_limit else None


def _endings(snapshot: Snapshot, diagnosis: Diagnosis) -> list[tuple[datetime, bool]]:
    """When the owner's pods were ended for this cause, and whether for the same fix, which names the thing at fault."""
    inventory, namespace, top = snapshot.inventory, snapshot.namespace, snapshot.top_owner
    head = re.compile(rf"{diagnosis.category} {re.escape(diagnosis.cause)}: (?:pod ([^\s,:]+)|no pod)")
    told = {
        (found[1], event.first, printable(diagnosis.fix) in event.text)
        for event in inventory.events.get((namespace, top.name), ())
        if event.reason in (ENDED_REASON, ALSO_ENDED_REASON) and event.about.uid == top.uid
        if (found := head.match(event.text))
    }
    dead = {
        (verdict.pod, verdict.time.replace(microsecond=0), verdict.fix == diagnosis.fix)
        for each in inventory.derived("ended pods", lambda: _with_verdicts(snapshot))
        if (each.metadata.namespace, each.owner) == (namespace, snapshot.subject.owner)
        if (verdict := verified_verdict(each)) and verdict.cause == diagnosis.cause
    }
    # A StatefulSet gives the replacement the same name, so of the Events each counts.
    names = {name for name, *_ in told}
    return [each[1:] for each in (*told, *(each for each in dead if each[0] not in names))]


def _with_verdicts(snapshot: Snapshot) -> list[Pod]:
    return [pod for pod in snapshot.inventory.all(Pod).values() if verified_verdict(pod)]

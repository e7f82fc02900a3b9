"""Keeps us out of a loop with an owner that replaces the pods that we end.

The count is not ours to keep. It is in our Events on the owner, and once those have expired, in the dead pods.
"""

import re
from datetime import datetime

from msgspec.structs import replace

from triage.diagnosis.model import Diagnosis
from triage.objects import Event, Pod
from triage.plan.model import Decline, Plan
from triage.plan.verdict import ENDED_REASON, verified_verdict
from triage.text import printable
from triage.workloads import KINDS, Read, Snapshot

MOST_REPLACED = 2


def with_replacement_limit(plan: Plan) -> Plan:
    """A Job is exempt, since each of its pods that we end uses up its own limit."""
    snapshot, pod = plan.snapshot, plan.snapshot.pod
    if plan.decline or snapshot.job or not (pod and pod.owner and pod.owner.controller):
        return plan
    always_replaces = pod.owner.kind in KINDS and KINDS[pod.owner.kind].replaces_pods
    reads = [Read.of(Event, snapshot.namespace, fields=f"involvedObject.uid={snapshot.top_owner.uid}")]
    if always_replaces:
        labels = f"pod-template-hash={snapshot.template_hash}" if snapshot.template_hash else ""
        reads.append(Read.of(Pod, snapshot.namespace, labels=labels, fields="status.phase=Failed"))
    # Another owner has replaced a pod only if it has made one since. Its first pods may all be at fault.
    ended = [time for time in _endings(snapshot, pod, plan.diagnosis) if always_replaces or time <= pod.created]
    if len(ended) >= MOST_REPLACED:
        why = f"its {snapshot.top_owner.kind} has replaced {MOST_REPLACED} pods that were ended for this fault"
        return replace(plan, decline=Decline(why, tell_owner=True, final=True))
    return replace(plan, reads=plan.reads + snapshot.inventory.unanswered(*reads))


def _endings(snapshot: Snapshot, pod: Pod, diagnosis: Diagnosis) -> list[datetime]:
    """When the owner's pods were ended for this fault. The fix names the thing at fault."""
    inventory, namespace, top = snapshot.inventory, snapshot.namespace, snapshot.top_owner
    head = re.compile(rf"{diagnosis.category} {re.escape(diagnosis.cause)}: pod ([^\s,:]+)")
    told = {
        (found[1], event.first)
        for event in inventory.events.get((namespace, top.name), ())
        if event.reason == ENDED_REASON and event.about.uid == top.uid and printable(diagnosis.fix) in event.text
        if (found := head.match(event.text))
    }
    dead = {
        (verdict.pod, verdict.time.replace(microsecond=0))
        for each in inventory.derived("ended pods", lambda: _with_verdicts(snapshot))
        if (each.metadata.namespace, each.owner) == (namespace, pod.owner) and (verdict := verified_verdict(each))
        if (verdict.cause, verdict.fix) == (diagnosis.cause, diagnosis.fix)
    }
    # A StatefulSet gives the replacement the same name, so of the Events each counts.
    names = {name for name, _ in told}
    return [time for _, time in told] + [time for name, time in dead if name not in names]


def _with_verdicts(snapshot: Snapshot) -> list[Pod]:
    return [pod for pod in snapshot.inventory.all(Pod).values() if verified_verdict(pod)]

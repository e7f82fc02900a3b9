"""Whether an ending is proven: the fault must be seen to go on after the rule's `after`. Silence proves nothing."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from triage.objects import Event, OwnerReference
from triage.plan.model import Decline, Outcome, Plan, Wait
from triage.policy.rule_order import RuleMatch
from triage.workloads import Read

# A failed try shows that the fault was there at that moment, and says less with every second that follows.
PROOF_LASTS = timedelta(seconds=15)
# How long an exit must stand on an unfinished pod: the status may yet show that it was evicted or timed out.
SETTLE = timedelta(seconds=3)


_NEXT_TRY = Wait("waiting for Kubernetes' next try")


def with_proof(plan: Plan, match: RuleMatch, now: datetime, unproven_before: datetime) -> Plan:
    """Add what the ending waits for, and what must be read to prove the fault."""
    snapshot, diagnosis, reads = plan.snapshot, plan.diagnosis, []
    wait = wait_for(match, now, unproven_before)
    # The scheduler has no steady retry to wait for, but a claim is something that we may look up.
    if diagnosis.cause == "MissingVolumeClaim" and not diagnosis.retried:
        reference = OwnerReference("v1", "PersistentVolumeClaim", diagnosis.subject)
        reads += [Read(reference, snapshot.namespace)] if diagnosis.subject else []
        claim = snapshot.inventory.find(snapshot.namespace, reference)
        if not plan.decline and (not diagnosis.subject or (claim and not claim.deleting)):
            plan = replace(plan, decline=Decline("the claim is not known to be missing any more", Outcome.NONE))
    # The pod's Events are listed if the watch may be hiding a later sign of progress. A failure with a fresh stamp
    # shows that the watch is current, and one with an old stamp does not. An unschedulable pod has no such failure.
    failure = diagnosis.failure
    late = failure and failure.seen and not failure.inferred and failure.seen - failure.last > PROOF_LASTS
    if late or diagnosis.cause == "Unschedulable":
        reads.append(Read.of(Event, snapshot.namespace, fields=f"involvedObject.uid={snapshot.subject.metadata.uid}"))
    # A verdict is tied to the Job's start time, and a Job that is failed without one can never finish.
    if wait is None and snapshot.job and snapshot.job.status.start_time is None:
        wait = Wait("the Job has no start time yet")
    return replace(plan, wait=wait, reads=plan.reads + snapshot.inventory.unanswered(*reads))


def wait_for(match: RuleMatch, now: datetime, unproven_before: datetime) -> Wait | None:
    """Return None if the ending is due and proven. Before it is due, the wait says what proof it will then lack.

    Failures up to `unproven_before` do not count: the controller was not watching yet, or had to hold the ending.
    """
    diagnosis, deadline = match.diagnosis, match.due_at
    if now < deadline:
        then = wait_for(match, deadline, unproven_before)
        return Wait(then.why if then else "", deadline)
    if diagnosis.progress:
        return Wait(diagnosis.progress, now + timedelta(minutes=1))
    if diagnosis.unsettled and now < diagnosis.since + SETTLE:
        return Wait("waiting for the pod's status to settle", diagnosis.since + SETTLE)
    at_once = deadline == diagnosis.since
    if diagnosis.restarted:
        # The kubelet restarts a container within a second, so a rule with no `after` must not depend on who is faster.
        watched = diagnosis.began > unproven_before - timedelta(seconds=1) and now - diagnosis.since <= PROOF_LASTS
        return None if at_once and watched else Wait("the container is running again")
    if not diagnosis.retried or (diagnosis.by_new_pod and at_once):
        return None
    failure = diagnosis.failure
    if failure is None or failure.seen is None or failure.seen <= unproven_before or now - failure.seen > PROOF_LASTS:
        return _NEXT_TRY
    # It happened no later than we heard of it, whatever a node's clock says.
    if min(failure.last, failure.seen) < deadline:
        return _NEXT_TRY
    return Wait("waiting for the outcome of Kubernetes' latest try", failure.seen) if now < failure.seen else None

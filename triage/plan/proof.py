"""Whether an ending is proven: the fault must be seen to go on after the rule's `after`. Silence proves nothing."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from triage.diagnosis.claims import MISSING_RESOURCE_CLAIM
from triage.diagnosis.inference import OUTCOME_WITHIN
from triage.diagnosis.model import Diagnosis
from triage.objects import Event, Node, OwnerReference, Pod
from triage.objects.evidence import Evidence, Topic
from triage.plan.model import Decline, Outcome, Plan, Wait
from triage.policy.library import Scope
from triage.policy.model import Action
from triage.policy.rule_order import RuleMatch
from triage.workloads import (
    READ_OF_NODES,
    RESOURCE_CLAIM,
    Read,
    Snapshot,
    look_up,
    much_later_pod,
    node_of,
    node_reads,
    replacement_reads,
    working_replacements,
)

# A failed try shows that the fault was there at that moment, and says less with every second that follows.
PROOF_LASTS = timedelta(seconds=15)
# How long an exit must stand on an unfinished pod: the status may yet show that it was evicted or timed out.
SETTLE = timedelta(seconds=3)
# The kubelet tries most things again within this time, so only a longer wait for proof is worth telling of.
UNPROVEN_AFTER = timedelta(seconds=20)
# A kubelet that cannot tear down a failed sandbox never tries another, and sends no more warnings.
SANDBOX_SILENCE = timedelta(minutes=5)
# The repair that lifts a hold may be seconds old, and a kubelet needs a moment to start each pod after it.
_SILENCE_AFTER_HOLD = timedelta(minutes=1)
# A kubelet sends 25 events about a pod before it throttles them. After more than these, its silence may be only that.
_FEW_EVENTS = 15
# Events expire after an hour, so a list may not show all that happened before this.
_EVENTS_LAST = timedelta(minutes=50)
# An autoscaler's Events are throttled, so it may have begun to add a node without a word since an older refusal.
_REFUSAL_PROVES_FOR = timedelta(minutes=1)

_NEXT_TRY = "waiting for Kubernetes' next try"
_OUTCOME = "waiting for the outcome of Kubernetes' latest try"


def with_proof(plan: Plan, match: RuleMatch, now: datetime, unproven_before: datetime) -> Plan:
    """Add what the ending waits for, and what must be read to prove the fault.

    Failures up to `unproven_before` do not count: the controller was not watching yet, or had to hold the ending.
    """
    snapshot, diagnosis, pod = plan.snapshot, plan.diagnosis, plan.snapshot.pod
    plan = replace(plan, wait=_wait_for(match, now, unproven_before))
    failure = diagnosis.failure
    # The pod's Events are listed if the watch may be hiding a later sign of progress. A failure with a fresh stamp
    # shows that the watch is current, and one with an old stamp does not. An unschedulable pod has no such failure.
    late = failure and failure.seen and not failure.inferred and failure.seen - failure.last > PROOF_LASTS
    is_rejected_for_good = pod and diagnosis.cause == "PodRejected" and not (diagnosis.retried or pod.finished)
    if late or diagnosis.cause == "Unschedulable" or is_rejected_for_good:
        plan = _reading(plan, read_of_events(snapshot))
    refused_at = diagnosis.refused_at if match.rule.match.can_ever_fit is False else None
    if refused_at and now - refused_at > _REFUSAL_PROVES_FOR and not plan.wait:
        plan = replace(plan, wait=Wait("waiting for the autoscaler to refuse the pod again"))
    if diagnosis.cause == MISSING_RESOURCE_CLAIM and not diagnosis.retried:
        plan = _with_resource_claim(plan)
    if diagnosis.cause == "MissingVolumeClaim" and not diagnosis.retried:
        plan = _with_claim(plan)
    if pod and pod.finished and not _is_fresh(snapshot.evidence.get((Topic.POD_FAILED, "")), now, unproven_before):
        plan = _with_replacement(plan, pod, now)
    if pod and failure and failure.reason == "FailedCreatePodSandBox" and plan.wait and now >= match.due_at:
        if match.rule.action is Action.RETRY:  # nothing of the pod has run, so no work is lost if it was about to
            return _reading(replace(plan, wait=_for_start_time(snapshot)), read_of_events(snapshot))
        failed_at = max(diagnosis.since, failure.seen or min(failure.last, now))
        proven_at = max(failed_at + SANDBOX_SILENCE, unproven_before + _SILENCE_AFTER_HOLD)
        plan = _with_silent_sandbox(plan, pod, proven_at, now, max(match.due_at, unproven_before))
    if diagnosis.may_be_stopped and now - diagnosis.began > _EVENTS_LAST and not plan.wait:
        plan = replace(plan, wait=Wait("the Events that could explain the exit have expired", unproven=True))
    return replace(plan, wait=plan.wait or _for_start_time(snapshot))


def may_rest_on_silence(plan: Plan) -> bool:
    """Whether its proof can be that nothing has happened, which a hold does not use up by itself."""
    failure, is_retry = plan.diagnosis.failure, plan.ending is not None and plan.ending.effect is Action.RETRY
    return failure is not None and failure.reason == "FailedCreatePodSandBox" and not is_retry


def _for_start_time(snapshot: Snapshot) -> Wait | None:
    """A verdict is tied to the Job's start time, and a Job that is failed without one can never finish."""
    return Wait("the Job has no start time yet") if snapshot.job and snapshot.job.status.start_time is None else None


def with_listed_nodes(plan: Plan, scope: Scope) -> Plan:
    """Where any rule asks for canEverFit, the nodes are listed before an ending. That rule may be a Skip before it."""
    if plan.diagnosis.cause != "Unschedulable" or not (plan.enforces and plan.ending):
        return plan
    is_asked = any(rule.match.can_ever_fit is not None for rule in scope.rules)
    return _reading(plan, READ_OF_NODES) if is_asked else plan


def read_of_events(snapshot: Snapshot) -> Read:
    return Read.of(Event, snapshot.namespace, fields=f"involvedObject.uid={snapshot.subject.metadata.uid}")


def _wait_for(match: RuleMatch, now: datetime, unproven_before: datetime) -> Wait | None:
    """Return None if the ending is due and proven. Before it is due, the wait says what proof it will then lack."""
    diagnosis, deadline = match.diagnosis, match.due_at
    if now < deadline:
        then = _wait_for(match, deadline, unproven_before)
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
    wait = _wait_for_failure(diagnosis, deadline, now, unproven_before)
    if wait is None or diagnosis.by_new_pod:  # a Job whose next pod does not fail lacks nothing
        return wait
    overdue = max(deadline, unproven_before) + UNPROVEN_AFTER
    return replace(wait, unproven=True) if now >= overdue else replace(wait, until=min(wait.until or overdue, overdue))


def _wait_for_failure(
    diagnosis: Diagnosis, deadline: datetime, now: datetime, unproven_before: datetime
) -> Wait | None:
    failure = diagnosis.failure
    if not (failure and failure.seen and _is_fresh(failure, now, unproven_before)):
        return Wait(_NEXT_TRY)
    # It happened no later than we heard of it, whatever a node's clock says.
    if min(failure.last, failure.seen) < deadline:
        return Wait(_NEXT_TRY)
    return Wait(_OUTCOME, failure.seen) if now < failure.seen else None


def _is_fresh(failure: Evidence | None, now: datetime, unproven_before: datetime) -> bool:
    return bool(failure and failure.seen and failure.seen > unproven_before and now - failure.seen <= PROOF_LASTS)


def _with_claim(plan: Plan) -> Plan:
    """The scheduler has no steady retry to wait for, but a claim is something that we may look up."""
    snapshot, name = plan.snapshot, plan.diagnosis.subject
    reference = OwnerReference("v1", "PersistentVolumeClaim", name)
    claim = snapshot.inventory.find(snapshot.namespace, reference)
    if not plan.decline and (not name or (claim and not claim.deleting)):
        plan = replace(plan, decline=Decline("the claim is not known to be missing any more", Outcome.NONE))
    return _reading(plan, Read(reference, snapshot.namespace)) if name else plan


def _with_resource_claim(plan: Plan) -> Plan:
    """As for a volume's claim. Where it may not be looked up, nothing proves that it is missing still."""
    snapshot = plan.snapshot
    found = look_up(plan.diagnosis.look_ups[0], snapshot.inventory)
    if isinstance(found, Read):
        return _reading(plan, found)
    is_dump = snapshot.inventory.answer(Read(RESOURCE_CLAIM, snapshot.namespace)) == ""
    if found.missing or is_dump or plan.wait:
        return plan
    return replace(plan, wait=Wait(f"the claim is not known to be missing: {found.why_unknown}", unproven=True))


def _with_replacement(plan: Plan, pod: Pod, now: datetime) -> Plan:
    """A failed pod stays around, and must not end a workload that has got past its failure."""
    if plan.decline:
        return plan
    replacements = working_replacements(plan.snapshot, pod.last_change)
    if working := next((each for each in replacements if _has_run(each, plan.diagnosis.container)), None):
        why = f"pod {working.metadata.name} has taken its place and has run"
        return replace(plan, decline=Decline(why, Outcome.NONE, final=True))
    if later := much_later_pod(plan.snapshot, pod.last_change):
        return replace(
            plan, decline=Decline(f"its Job has gone on, to pod {later.metadata.name}", Outcome.NONE, final=True)
        )
    return _reading(plan, *replacement_reads(plan.snapshot, now - pod.last_change))


def _has_run(pod: Pod, at_fault: str | None) -> bool:
    """Other containers that have finished, as init containers do, say nothing of the one at fault."""
    ran = (each.state.running or (each.has_started and at_fault in (None, each.name)) for each in pod.statuses)
    return pod.status.phase == "Succeeded" or any(ran)


def _with_silent_sandbox(plan: Plan, pod: Pod, proven_at: datetime, now: datetime, counts_from: datetime) -> Plan:
    """Here silence is proof, but only from a node that has been able to speak all the while."""
    wait, snapshot = plan.wait or Wait(""), plan.snapshot
    if now < proven_at:
        return replace(plan, wait=replace(wait, until=min(wait.until or proven_at, proven_at)))
    # A kubelet that announces its tries soon uses up the pod's events, and could then begin a pull without a word.
    # Only a new announcement shows that the try before it has failed.
    if retry := snapshot.evidence.get((Topic.SANDBOX_RETRY, "")):
        if not (retry.seen and _is_fresh(retry, now, counts_from)) or retry.last < counts_from:
            return plan
        if now < retry.seen + OUTCOME_WITHIN:
            return replace(plan, wait=replace(wait, why=_OUTCOME, until=retry.seen + OUTCOME_WITHIN))
    if reads := snapshot.inventory.unanswered(read_of_events(snapshot)) + node_reads(pod, snapshot.inventory):
        return _reading(replace(plan, wait=None), *reads)
    if not retry and sum(event.occurrences for event in snapshot.inventory.events_about(pod)) > _FEW_EVENTS:
        return plan
    node = node_of(pod, snapshot.inventory)
    if not isinstance(node, Node):
        return replace(plan, wait=Wait(f"the pod's node is not known to be Ready: {node}", unproven=True))
    ready = node.condition("Ready")
    if ready is None or now - (ready.last_transition_time or now) < SANDBOX_SILENCE:
        return replace(plan, wait=Wait("the pod's node has not been Ready for five minutes", unproven=True))
    return replace(plan, wait=None)


def _reading(plan: Plan, *reads: Read) -> Plan:
    return replace(plan, reads=plan.reads + plan.snapshot.inventory.unanswered(*reads))

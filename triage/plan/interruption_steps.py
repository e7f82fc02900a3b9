"""The steps of a Retry or a Suspend.

A write that stops pods is made only right after a last look, on the very version that this saw. After a crash before
it, the fault is judged afresh, and the interruption goes on only if that calls for the same. Once pods are being
stopped it is finished, whatever has become of the rule, so that no Job stays suspended by accident.
"""

from datetime import datetime, timedelta

from msgspec.structs import replace

from triage.commands import resume_command
from triage.diagnosis.causes import Category
from triage.objects import Job, Node, Pod
from triage.plan.interruptions import (
    ANNOTATIONS,
    RETRIES,
    Interruption,
    PastRetry,
    blamed_nodes,
    lately_finished,
    past_retries,
    retries_used,
    shares_retry,
    under_way,
)
from triage.plan.model import Retry
from triage.plan.steering import steered_template
from triage.plan.step_model import Remaining, Step, Write
from triage.plan.unfinished import is_overdue, steps_for_stopping
from triage.plan.verdict import Verdict
from triage.plan.withdrawal import is_untouched
from triage.plurals import listed
from triage.policy.model import Action, Rule
from triage.workloads import (
    Snapshot,
    Suspension,
    node_of,
    node_reads,
    queueing_of,
    read_of_pods_not_failed,
    whole_of,
)

_LARGEST_LIMIT = 2**31 - 1
_SOON, _LONGEST_BETWEEN_LOOKS = timedelta(seconds=1), timedelta(seconds=30)
_OWNER_ANSWERS_WITHIN = timedelta(minutes=1)
_GIVEN_UP_AFTER = timedelta(minutes=2)  # if it has stopped no pod by then


def first_retry_step(snapshot: Snapshot, verdict: Verdict, rule: Rule, retry: Retry, pod: Pod, job: Job) -> Step:
    uids = pod.metadata.uid, *retry.answered
    entry = PastRetry(uids, retry.nodes, verdict.time, retry.steering is not None, shares_retry(pod, job))
    number = retries_used(job) + (not entry.shared)
    away = f"node{'s' * (len(retry.nodes) > 1)} {listed(retry.nodes, 3)}"
    note = f"Retry {number} of {rule.retries}: the work runs again, away from {away}"
    state = _state(job, verdict, note, steering=retry.steering, retry=entry)
    verdict = state.verdict
    spec: dict[str, object] = {"suspend": True} if retry.steering else {}
    spec |= {"backoffLimit": min(job.spec.backoff_limit + retry.refund, _LARGEST_LIMIT)} if retry.refund else {}
    annotations = state.annotation | {RETRIES: str(number)}
    steps = [Step(snapshot, verdict, job, Write.MERGE, patch={"spec": spec}, annotations=annotations, begins=True)]
    if retry.steering is None and pod.active:
        steps = [] if state.has_begun_on(job) else steps
        # A Job replaces a deleted pod while that may still be running, but an expired one only once it has stopped.
        delete = None if pod.has_started else Step(snapshot, verdict, pod, Write.DELETE, begins=True)
        steps.append(Step(snapshot, verdict, pod, Write.DEADLINE, instead=delete, begins=True))
    return _with_state_first(snapshot, state, job, steps)


def first_suspend_step(snapshot: Snapshot, verdict: Verdict, suspension: Suspension) -> Step:
    job, (target, patch) = snapshot.job, suspension
    resume = resume_command(suspension.resource, target.metadata.name, snapshot.namespace, suspension.undo)
    note = "Suspended, to free its resources" + ". Its CronJob still counts it as running" * bool(snapshot.cron_job)
    state = _state(job, verdict, note, resume=resume)
    verdict = state.verdict
    if "status" in patch:  # a custom resource's status subresource ignores annotations
        annotate = Step(snapshot, verdict, target, annotations=state.annotation, optional=True)
        steps = [Step(snapshot, verdict, target, Write.MERGE, patch=patch, begins=True), annotate]
    else:
        steps = [Step(snapshot, verdict, target, Write.MERGE, patch=patch, annotations=state.annotation, begins=True)]
    if job:
        return _with_state_first(snapshot, state, job, steps)
    return replace(steps[0], then=[*steps[1:], _notice(snapshot, state)])


def remaining_interruption_steps(snapshot: Snapshot, verdict: Verdict, since: datetime, now: datetime) -> Remaining:
    job, state = snapshot.job, under_way(snapshot.job) or lately_finished(snapshot.job, now)
    if job is None or state is None or state.verdict != verdict:
        return Remaining()
    if snapshot.reads:
        return Remaining(reads=snapshot.reads)
    if not under_way(job):
        return Remaining([_notice(snapshot, state)])
    if verdict.action is Action.SUSPEND:
        return _rest_of_suspension(snapshot, job, state, since, now)
    if not state.has_begun_on(job):
        why = "the Job is left suspended, since nothing shows that it was suspended for the retry"
        return _give_up(snapshot, job, state, now, *[_unfinished(snapshot, state, why)] * job.spec.suspend)
    return (_rest_of_restart if state.steering else _rest_of_replacement)(snapshot, job, state, now)


def _state(job: Job | None, verdict: Verdict, note: str, **more: object) -> Interruption:
    """The one that is written on the Job, if that is for the same and has only been cut short."""
    state = replace(Interruption(verdict, note, retried=past_retries(job)), **more)
    if job is None:
        return state
    if (written := under_way(job)) and verdict.time - written.verdict.time < _GIVEN_UP_AFTER:
        is_unchanged = job.metadata.generation <= written.generation + written.has_begun_on(job)
        if is_unchanged and _gist(written) == _gist(state):
            return written
    return replace(state, generation=job.metadata.generation, backoff_limit=job.spec.backoff_limit)


def _gist(state: Interruption) -> tuple[object, ...]:
    return state.note, state.resume, state.steering, state.verdict.rule, state.verdict.cause, state.verdict.uid


def _with_state_first(snapshot: Snapshot, state: Interruption, job: Job, steps: list[Step]) -> Step:
    if under_way(job) == state:
        return replace(steps[0], then=steps[1:])
    return Step(snapshot, state.verdict, job, conditions=[state.condition(under_way=True)], then=steps, begins=True)


def _rest_of_restart(snapshot: Snapshot, job: Job, state: Interruption, now: datetime) -> Remaining:
    verdict, told = state.verdict, [_notice(snapshot, state)]
    if not state.begun:
        state = replace(state, begun=True)
        told.insert(0, Step(snapshot, verdict, job, conditions=[state.condition(under_way=True)], optional=True))
    close = _close(snapshot, job, state)
    if job.decided and job.spec.suspend and not job.successful:
        return Remaining(told, after=[_unfinished(snapshot, state, "the Job had already failed"), close])
    if job.decided or job.deleting or not job.spec.suspend:
        return Remaining(told, after=[close])
    # Our suspension was one change of the spec. Two more can be a resume and a suspension that someone means.
    if job.metadata.generation > state.generation + 2:
        why = "someone else has changed the Job meanwhile, so it is left suspended"
        return Remaining(told, after=[_unfinished(snapshot, state, why), close])
    if waiting := _until_suspended(snapshot, job, verdict, now):
        return replace(waiting, before=told)
    earlier, resume = blamed_nodes(job), {"suspend": False}
    template = {"template": steered_template(job, state.steering, earlier)} if state.steering else {}
    unsteered = Step(snapshot, verdict, job, Write.MERGE, patch={"spec": resume})
    why = f"the Job's node affinity may not be changed, so it may run on node {verdict.node} again"
    steered = replace(unsteered, patch={"spec": resume | template}, instead=unsteered, if_denied=why)
    return Remaining(told, after=[*_clear_start_time(snapshot, job, verdict), steered, close])


def _rest_of_replacement(snapshot: Snapshot, job: Job, state: Interruption, now: datetime) -> Remaining:
    verdict, inventory = state.verdict, snapshot.inventory
    if reads := inventory.unanswered(read_of_pods_not_failed(job)):
        return Remaining(reads=reads)
    pods = [pod for pod in inventory.pods_of(job) if pod.metadata.uid == verdict.uid and not pod.finished]
    if any(map(is_untouched, pods)):
        can_lower = job.metadata.generation == state.generation + 1 and job.failed <= state.backoff_limit
        patch = {"spec": {"backoffLimit": state.backoff_limit} if can_lower else {}}
        before = {ANNOTATIONS[Action.RETRY]: None, RETRIES: str(retries_used(job)) if state.retried else None}
        undo = Step(snapshot, verdict, job, Write.MERGE, patch=patch, annotations=before, optional=True)
        return _give_up(snapshot, job, state, now, undo)
    # Kubernetes stops an evicted pod by itself, and the others of a drain must be given back before they are gone.
    stopping = [] if verdict.category == Category.DISRUPTION else pods
    steps = _until_stopped(snapshot, verdict, stopping, now) or Remaining(after=[_close(snapshot, job, state)])
    return replace(steps, before=[_notice(snapshot, state)])


def _rest_of_suspension(snapshot: Snapshot, job: Job, state: Interruption, since: datetime, now: datetime) -> Remaining:
    verdict, whole = state.verdict, whole_of(snapshot) or job
    queueing = queueing_of(whole, snapshot.inventory)
    if queueing.reads:
        return Remaining(reads=queueing.reads)
    target, told, close = queueing.workload or whole, [_notice(snapshot, state)], _close(snapshot, job, state)
    if not state.has_begun_on(target):
        return _give_up(snapshot, job, state, now)
    is_resumed = not job.spec.suspend and (target is job or job.metadata.generation > state.generation)
    if job.decided and not job.successful:
        return Remaining(told, after=[_unfinished(snapshot, state, "the Job has failed, and cannot be resumed"), close])
    if job.decided or job.deleting or is_resumed:
        return Remaining(told, after=[close])
    if not job.spec.suspend:
        if now < since + _OWNER_ANSWERS_WITHIN:
            return Remaining(told, until=_next_look(verdict, now))
        why = f"{target.type_and_name} has been patched, and its controller has not suspended {job.type_and_name}"
        return Remaining(told, after=[_unfinished(snapshot, state, why), close])
    if waiting := _until_suspended(snapshot, job, verdict, now):
        return replace(waiting, before=told)
    return Remaining(told, after=[*(_clear_start_time(snapshot, job, verdict) if target is job else ()), close])


def _give_up(snapshot: Snapshot, job: Job, state: Interruption, now: datetime, *undo: Step) -> Remaining:
    if now < (until := state.verdict.time + _GIVEN_UP_AFTER) and not job.finished:
        return Remaining(until=until)
    return Remaining(after=[*undo, _close(snapshot, job, replace(state, void=True))])


def _until_suspended(snapshot: Snapshot, job: Job, verdict: Verdict, now: datetime) -> Remaining | None:
    """None once the Job controller has counted what had finished, and no pod of the Job can be running."""
    uncounted = job.status.uncounted_terminated_pods
    if not job.condition("Suspended") or uncounted.failed or uncounted.succeeded:
        return Remaining(until=_next_look(verdict, now))
    if reads := snapshot.inventory.unanswered(read_of_pods_not_failed(job)):
        return Remaining(reads=reads)
    return _until_stopped(snapshot, verdict, [pod for pod in snapshot.inventory.pods_of(job) if not pod.finished], now)


def _until_stopped(snapshot: Snapshot, verdict: Verdict, pods: list[Pod], now: datetime) -> Remaining | None:
    if not pods:
        return None
    steps = steps_for_stopping(snapshot, verdict, pods, now)
    if steps.reads or steps.members or not steps.unfinished:
        members = [[replace(first, more_to_come=True), *rest] for first, *rest in steps.members]
        return replace(steps, members=members, until=None if steps.reads else _next_look(verdict, now))
    # A kubelet that answers has heard of the deletion by now, and starts nothing of a pod that it cannot remove.
    if all(pod.deleting and not pod.has_started and is_overdue(pod, verdict, now) for pod in pods):
        if reads := tuple(read for pod in pods for read in node_reads(pod, snapshot.inventory)):
            return Remaining(reads=reads)
        nodes = [node_of(pod, snapshot.inventory) for pod in pods]
        if all(isinstance(node, Node) and node.condition("Ready") for node in nodes):
            return None
    return steps


def _clear_start_time(snapshot: Snapshot, job: Job, verdict: Verdict) -> list[Step]:
    """While it is set the template cannot be changed, and some releases of Kubernetes cannot resume the Job."""
    return [Step(snapshot, verdict, job, status={"startTime": None}, optional=True)] if job.status.start_time else []


def _close(snapshot: Snapshot, job: Job, state: Interruption) -> Step:
    done = (state.retry,) if state.retry and not state.void else ()
    closed = replace(state, retry=None, retried=state.retried + done)
    return Step(snapshot, state.verdict, job, conditions=[closed.condition(under_way=False)], closes=True)


def _notice(snapshot: Snapshot, state: Interruption) -> Step:
    write = Write.INTERRUPTION_NOTICE
    return Step(snapshot, state.verdict, snapshot.subject, write, note=state.note, resume=state.resume)


def _unfinished(snapshot: Snapshot, state: Interruption, why: str) -> Step:
    return Step(snapshot, state.verdict, snapshot.subject, Write.UNFINISHED_NOTICE, note=why)


def _next_look(verdict: Verdict, now: datetime) -> datetime:
    """No watch tells a Job's key that its pods have stopped."""
    return now + min(max(_SOON, (now - verdict.time) / 4), _LONGEST_BETWEEN_LOOKS)

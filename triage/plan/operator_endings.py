"""Ends an operator's job with its kind's patch. Its pods are left alone until the operator has failed it."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from triage.plan.model import Hold, Plan, Wait
from triage.plan.protections import operator_protection
from triage.plan.step_model import Remaining, Step, Write
from triage.plan.verdict import ANNOTATION, Verdict, written_verdict
from triage.workloads import Snapshot

_LOOK_AGAIN = timedelta(seconds=2)  # no watch tells us when the operator has answered
_OPERATOR_ANSWERS_WITHIN = timedelta(minutes=1)
_OPERATOR_LAGS = timedelta(seconds=10)


def end_patch(snapshot: Snapshot, verdict: Verdict) -> list[Step]:
    """Nothing if the job's kind has no patch, or the job is not to get it."""
    job = snapshot.operator_job
    if job is None or not (patch := job.DEFINITION.end) or job.decided or operator_protection(job):
        return []
    bare = Step(snapshot, verdict, job, Write.MERGE, patch=patch)
    if "status" in patch:  # a custom resource's status subresource ignores annotations
        return [bare]
    return [
        Step(snapshot, verdict, job, Write.MERGE, patch=patch, annotations={ANNOTATION: verdict.text}, instead=bare)
    ]


def wait_for_operator(snapshot: Snapshot, verdict: Verdict, since: datetime, now: datetime) -> Remaining | None:
    """None once the job has finished, or if there is nothing to wait for."""
    job = snapshot.operator_job
    if job and (steps := end_patch(snapshot, verdict)):
        if written_verdict(job) == verdict:  # the annotation came in the same write
            return Remaining(unfinished=f"{job.type_and_name} has not kept the patch that should end it")
        return Remaining(after=steps, until=now + min(max(_LOOK_AGAIN, now - since), _OPERATOR_ANSWERS_WITHIN))
    if job is None or job.finished or not job.is_ending:
        return None
    if now < since + _OPERATOR_ANSWERS_WITHIN:
        return Remaining(until=now + _LOOK_AGAIN)
    return Remaining(unfinished=f"the operator has not ended {job.type_and_name}, although it has been asked to")


def unreadable_job_hold(snapshot: Snapshot) -> Hold | None:
    """Its state or its annotations might spare the workload, and ending less than the whole job would not end it."""
    why = snapshot.why_no_operator_job
    return Hold("access", f"the pod belongs, or may belong, to an operator's job, and {why}", 60) if why else None


def after_operator_lag(plan: Plan, now: datetime) -> Plan:
    """The operator takes a moment to see that the job has succeeded, and to make all that the job owns."""
    job, ending = plan.snapshot.operator_job, plan.ending
    if not (job and ending and ending.gang) or plan.wait:
        return plan
    # Workers often exit with an error just after their leader has succeeded.
    reasons = dict.fromkeys(ending.succeeded, "a pod of the job has just succeeded")
    if not (job.DEFINITION.end or ending.gang.driver):  # the part through which it is ended may be yet to come
        reasons[plan.snapshot.subject.created] = "the operator may still be making the job's other parts"
    latest = max((time for time in reasons if abs(now - time) < _OPERATOR_LAGS), default=None)
    return replace(plan, wait=Wait(reasons[latest], latest + _OPERATOR_LAGS)) if latest else plan

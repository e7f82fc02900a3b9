"""Ends an operator's job with its kind's patch. Its pods are left alone until the operator has failed it."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from triage.plan.model import Hold, Plan, Wait
from triage.plan.protections import operator_protection
from triage.plan.step_model import Remaining, Step, Write
from triage.plan.verdict import ANNOTATION, Verdict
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
    if steps := end_patch(snapshot, verdict):
        return Remaining(after=steps, until=now + _LOOK_AGAIN)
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
    """Workers often exit with an error just after their leader has succeeded, before the operator has seen that."""
    pods = plan.ending.succeeded if plan.ending and plan.snapshot.operator_job and not plan.wait else ()
    if recent := [time for time in pods if abs(now - time) < _OPERATOR_LAGS]:
        return replace(plan, wait=Wait("a pod of the job has just succeeded", max(recent) + _OPERATOR_LAGS))
    return plan

"""Which of our conditions a pod or Job should have."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from triage.diagnosis.causes import Category
from triage.diagnosis.episodes import DIAGNOSED, describes, diagnosed_condition, recovered_condition
from triage.objects import Condition
from triage.plan.model import Plan
from triage.plan.protections import already_decided
from triage.plan.verdict import verified_verdict
from triage.plan.warnings import WARNED
from triage.workloads import Snapshot


def wanted_conditions(snapshot: Snapshot, plans: list[Plan], now: datetime) -> list[Condition]:
    """The Diagnosed condition, unless the present one will do. A recovery also takes back a warning."""
    diagnosed = _wanted_diagnosed(snapshot, plans, now)
    if diagnosed and diagnosed.status == "False" and snapshot.subject.condition(WARNED):
        return [diagnosed, replace(diagnosed, type=WARNED)]
    return [diagnosed] if diagnosed else []


def _wanted_diagnosed(snapshot: Snapshot, plans: list[Plan], now: datetime) -> Condition | None:
    subject = snapshot.subject
    if subject.deleting:  # a pod that is being deleted can look as if it had recovered
        plans = [plan for plan in plans if plan.diagnosis.category is Category.STALLED]
    if subject.finished or (subject.deleting and not plans) or (snapshot.orphaned and not subject.deleting):
        return None
    if not subject.deleting and already_decided(snapshot) and not _came_after_verdict(snapshot):
        return None
    present = subject.condition(DIAGNOSED)
    for plan in plans:
        if present and describes(present, plan.diagnosis):
            stored = present.last_transition_time
            # A clock that has started again must not be found running by the next controller.
            restarted = stored is None or plan.diagnosis.since - stored > timedelta(seconds=5)
            return diagnosed_condition(plan.diagnosis) if restarted else None
    # These categories, and a wait that cannot help, are written at once. The others only while a rule is timing them.
    always = (Category.CONFIG, Category.INFRASTRUCTURE, Category.STALLED)
    worth_writing = [p for p in plans if p.diagnosis.category in always or p.diagnosis.needs_change or p.due_at]
    if worth_writing:
        first = min(worth_writing, key=lambda plan: (not plan.enforces, plan.diagnosis.since))
        return diagnosed_condition(first.diagnosis)
    if present and plans:  # it has not recovered, but the condition names a fault that is over
        return diagnosed_condition(plans[0].diagnosis)
    return recovered_condition(now) if present else None


def _came_after_verdict(snapshot: Snapshot) -> bool:
    """A pod that a Job makes while its ending is held up needs a clock, since the verdict then rests on that pod."""
    job, pod = snapshot.job, snapshot.pod
    verdict = verified_verdict(job) if job and not job.decided else None
    return bool(verdict and pod and pod.created > verdict.time)

"""What a rule's action comes down to for one pod or Job."""

from collections.abc import Set

from triage.diagnosis.causes import Category
from triage.plan.model import Decline, Ending, Outcome
from triage.plan.pod_failure_policy import is_ignored
from triage.plan.protections import already_decided, protection
from triage.policy.model import Action
from triage.policy.rule_order import RuleMatch
from triage.workloads import Snapshot, gang_of, has_succeeded, whole_job, whole_of


def ending_for(snapshot: Snapshot, match: RuleMatch, protected_namespaces: Set[str]) -> Ending | Decline:
    """For a rule whose action ends something. A gang's members are yet to be found."""
    if already_decided(snapshot) or has_succeeded(snapshot):
        return Decline("its end is already decided", Outcome.NONE)
    if why := protection(snapshot, match.rule.match.owner_kinds, protected_namespaces):
        return Decline(why)
    pod, job, group, action = snapshot.pod, snapshot.job, snapshot.group, match.rule.action
    if action.interrupts:
        return Ending(action, snapshot.workload(), ((whole_of(snapshot) or snapshot.subject).type_and_name,))
    if action is Action.FAIL_GANG and (gang := gang_of(snapshot.subject, match.rule.gang_label)):
        return Ending(action, snapshot.workload(gang), gang=gang)
    whole = snapshot.operator_job
    if action is not Action.FAIL_POD and (gang := whole_job(snapshot)):
        return Ending(Action.FAIL_JOB, snapshot.workload(gang), (whole.type_and_name,) if whole else (), gang)
    # An operator's job that has no patch of its own fails with its group.
    if group and (action is Action.FAIL_JOB_SET or (whole and action is not Action.FAIL_POD)):
        return Ending(Action.FAIL_JOB_SET, snapshot.workload(), (group.type_and_name,))
    if action is not Action.FAIL_POD and job:
        return Ending(Action.FAIL_JOB, job.key, (job.type_and_name,))
    if pod is None:
        return Decline("there is no pod for FailPod to end", tell_owner=True)
    if not pod.active:
        return Decline("the pod has already ended", Outcome.NONE)
    if job and match.diagnosis.category is Category.CONFIG and is_ignored(job, pod, Category.CONFIG):
        return Decline("the Job's own Ignore rule would replace the pod again and again", tell_owner=True)
    return Ending(Action.FAIL_POD, pod.key, (pod.type_and_name,))

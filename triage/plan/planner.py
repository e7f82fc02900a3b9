"""The entry point: the plans for one pod or Job."""

from collections.abc import Set
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from triage.diagnosis.diagnose import diagnose
from triage.diagnosis.episodes import Clocks, with_clocks
from triage.diagnosis.model import Diagnosis
from triage.diagnosis.options import DEFAULT_OPTIONS, DiagnosisOptions
from triage.diagnosis.scheduling import scheduling_reads
from triage.objects import EPOCH
from triage.plan.gang_endings import with_members
from triage.plan.interruption_plans import Ways, is_retried, told_in_time, too_late_plans, with_retry_wait
from triage.plan.interruptions import is_being_interrupted
from triage.plan.joint_endings import with_first_ending
from triage.plan.model import Decline, Ending, Hold, Outcome, Plan, Wait
from triage.plan.narrowing import ending_for
from triage.plan.node_holds import with_node_hold
from triage.plan.operator_endings import after_operator_lag, unreadable_job_hold
from triage.plan.proof import read_of_events, with_listed_nodes, with_proof
from triage.plan.protections import access_hold
from triage.plan.relevance import failed_pod_expiry
from triage.plan.replaced_pods import with_replacement_limit
from triage.plan.stall_endings import with_stall_proof
from triage.plan.verdict import verified_verdict
from triage.plan.warnings import with_first_warning_only, with_warning
from triage.policy.library import Scope
from triage.policy.match import fault_mismatch
from triage.policy.model import Action
from triage.policy.rule_order import RuleMatch, could_override, match_rules
from triage.workloads import Snapshot, sibling_reads, success_reads, whole_job_reads

# For one pod. Each is tried against every rule, and a pod can have hundreds of containers.
MOST_DIAGNOSES = 16


def make_plans(
    snapshot: Snapshot,
    scope: Scope,
    protected_namespaces: Set[str],
    clocks: Clocks | None,
    now: datetime,
    options: DiagnosisOptions = DEFAULT_OPTIONS,
) -> list[Plan]:
    """For each diagnosis, the plan that decides and then one for each other rule that matches.

    Each plan stands on its own, so an ending that is declined or held never keeps another from being carried out.
    With no `clocks`, times are estimated from the objects.
    """
    is_answered = verified_verdict(snapshot.subject) or is_retried(snapshot)
    diagnoses = [] if is_answered else _bounded(diagnose(snapshot, now, options))
    planner = _Planner(snapshot, scope, protected_namespaces, clocks, now)
    if clocks and not (diagnoses or is_answered):
        return too_late_plans(snapshot, scope, protected_namespaces, now)
    timed = with_clocks(diagnoses, snapshot, clocks, now)
    return with_first_warning_only([plan for each in timed for plan in planner.plans(each)])


def first_to_end(plans: list[Plan]) -> Plan | None:
    """Of the endings that could begin now: for each diagnosis the one that was due first, and of those the widest."""
    firsts = {plan.diagnosis.episode: plan for plan in reversed(plans) if plan.is_due and plan.outcome is Outcome.END}
    widths = {plan.match.rule.action.width: plan for plan in firsts.values() if plan.match}
    return widths[max(widths)] if widths else None


def _bounded(diagnoses: list[Diagnosis]) -> list[Diagnosis]:
    """Of too many, the first of each cause and exit code are kept before any that repeats one."""
    if len(diagnoses) <= MOST_DIAGNOSES:
        return diagnoses
    firsts = {(each.cause, each.exit_code): each for each in reversed(diagnoses)}
    return sorted(diagnoses, key=lambda each: firsts[each.cause, each.exit_code] is not each)[:MOST_DIAGNOSES]


class _Planner(Struct, frozen=True):
    snapshot: Snapshot
    scope: Scope
    protected: Set[str]
    clocks: Clocks | None
    now: datetime

    def plans(self, diagnosis: Diagnosis) -> list[Plan]:
        snapshot, reads = self.snapshot, self.snapshot.reads + scheduling_reads(diagnosis, self.snapshot)
        rules = self.scope.rules
        if diagnosis.may_be_stopped:
            reads += snapshot.inventory.unanswered(read_of_events(snapshot))
        if any(rule.match.others_started is not None and not fault_mismatch(rule, diagnosis) for rule in rules):
            reads += sibling_reads(snapshot)
            # The Job's count lags by a second, so its one ready pod may be the very pod that has just exited.
            if snapshot.job and snapshot.job.status.ready == 1 and snapshot.pod and snapshot.pod.has_started:
                diagnosis = replace(diagnosis, unsettled=True)
        ways = Ways(snapshot, diagnosis, self.scope, self.clocks, self.now)
        matches = match_rules(self.scope, snapshot, diagnosis, ways.can_be_done)
        reads += ways.reads  # every plan needs them, since they say which rule decides
        acting = [each for each in matches if each.rule.action is not Action.SKIP]
        # A sidecar's fault is no diagnosis unless a rule names the container, or may once its owners are read.
        if diagnosis.auxiliary and not [each for each in acting if snapshot.reads or not each.uncertain]:
            return []
        bare = Plan(snapshot, diagnosis, reads=reads, depends_on_owners=any(each.uncertain for each in matches))
        certain = (each for each in matches if not each.uncertain and (each.enforced or each in acting))
        plans = told_in_time([self._plan(bare, each, matches, ways) for each in certain], self.now)
        first, *others = sorted(plans, key=_precedence) or [bare]
        return [replace(first, decides=True), *others]

    def _plan(self, bare: Plan, match: RuleMatch, matches: list[RuleMatch], ways: Ways) -> Plan:
        plan, snapshot, now = replace(bare, match=match), self.snapshot, self.now
        pod = snapshot.pod
        if match.rule.action is Action.SKIP:
            return replace(plan, outcome=Outcome.SKIP)
        if snapshot.orphaned:
            return replace(plan, decline=Decline("its owner is gone", Outcome.NONE))
        if pod and pod.finished and not snapshot.job and failed_pod_expiry(pod, now) <= max(now, match.due_at):
            return replace(plan, decline=Decline("the pod has already ended", Outcome.NONE))
        if is_being_interrupted(snapshot, match.rule.action):
            why = "its Job is being retried or suspended"
            return replace(plan, decline=Decline(why, Outcome.NONE), is_checked=False)
        if match.rule.action.interrupts and (plan := ways.checked(plan, match, self.protected)).decline:
            return plan
        if not match.rule.action.ends:
            wait = Wait("", match.due_at) if now < match.due_at else None
            return replace(plan, outcome=Outcome.REPORT if match.enforced else Outcome.AUDIT, wait=wait)

        plan = with_listed_nodes(self._with_ending(plan, match, matches), self.scope)
        plan = with_warning(ways.with_means(plan), self.clocks, now)
        match = plan.match or match
        started = self.clocks.started if self.clocks else EPOCH
        held_at = self.clocks.held_at if self.clocks and match.enforced else EPOCH
        plan = after_operator_lag(with_stall_proof(with_proof(plan, match, now, max(started, held_at))), now)
        plan = with_retry_wait(plan)
        if plan.decline:
            return replace(plan, outcome=plan.decline.outcome, ending=None, hold=None, warn_at=None)
        return replace(plan, outcome=Outcome.HELD if plan.hold else Outcome.END if match.enforced else Outcome.AUDIT)

    def _with_ending(self, plan: Plan, match: RuleMatch, matches: list[RuleMatch]) -> Plan:
        snapshot, scope = self.snapshot, self.scope
        ending = ending_for(snapshot, match, self.protected)
        if isinstance(ending, Decline):
            return replace(plan, decline=ending)
        sparing = (other for other in could_override(matches, match) if self._would_end_less(other, match, ending))
        hold = next((access_hold(snapshot, other) for other in sparing if snapshot.why_unseen), None)
        reads = plan.reads + success_reads(snapshot) + whole_job_reads(snapshot)
        plan = replace(plan, ending=ending, hold=hold or unreadable_job_hold(snapshot), reads=reads)
        plan = with_members(plan, scope, self.protected, self.now)
        if not ending.effect.interrupts:
            plan = with_replacement_limit(with_first_ending(plan, self.clocks, self.now))
        paused = scope.holds(mandatory=match.mandatory)
        plan = replace(plan, hold=Hold("policy", paused, 300)) if paused and match.enforced and not plan.hold else plan
        return with_node_hold(plan)

    def _would_end_less(self, other: RuleMatch, match: RuleMatch, ending: Ending) -> bool:
        """Whether the other rule, in place of this one, would end less, or later, or nothing."""
        return other.rule.action.width < ending.effect.width or other.due_at > max(self.now, match.due_at)


def _precedence(plan: Plan) -> tuple[object, ...]:
    """Enforced endings come first, and of those the ones that are carried out.

    Then come Report, Skip and Audit, and last the rules that are passed over.
    """
    if plan.match and plan.enforces:
        return False, bool(plan.decline), bool(plan.hold), plan.match.due_at, -plan.match.rule.action.width
    is_passed_over, is_enforced = (plan.match.passed_over, plan.match.enforced) if plan.match else (False, False)
    return True, is_passed_over, not is_enforced, plan.outcome is Outcome.SKIP

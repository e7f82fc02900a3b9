"""The plans of rules that ask for Retry or Suspend: whether that can be done, and what is told where it cannot."""

from collections.abc import Set
from datetime import datetime, timedelta

from msgspec.structs import replace

from triage.diagnosis.diagnose import diagnose
from triage.diagnosis.episodes import Clocks, Obstacle
from triage.diagnosis.model import Diagnosis
from triage.plan.interruptions import was_retried
from triage.plan.model import Decline, Outcome, Plan, Retry, Unread, Wait
from triage.plan.protections import already_decided, protection
from triage.plan.retries import retry_for
from triage.plan.suspending import suspension_for
from triage.plan.verdict import verified_verdict
from triage.policy.library import Scope
from triage.policy.model import Action, Mode, Rule
from triage.policy.rule_order import RuleMatch, match_rules
from triage.workloads import OperatorJob, Read, Snapshot, Suspension

# A failed pod stays around, and its owner is told that it was not retried only while that is news.
_NEWS_FOR = timedelta(minutes=1)


class Ways:
    """How each Retry and Suspend that matches one diagnosis would be done. One that is in doubt counts as possible."""

    def __init__(
        self, snapshot: Snapshot, diagnosis: Diagnosis, scope: Scope, clocks: Clocks | None, now: datetime
    ) -> None:
        self._snapshot, self._diagnosis = snapshot, diagnosis
        self._scope, self._clocks, self._now = scope, clocks, now
        self._found: dict[str, Retry | Suspension | Obstacle | Unread] = {}  # by the rule's id
        self._obstacles: dict[str, Obstacle] = {}

    @property
    def reads(self) -> tuple[Read, ...]:
        return tuple(read for each in self._found.values() if isinstance(each, Unread) for read in each.reads)

    def can_be_done(self, rule: Rule) -> bool:
        """True also where only a right is missing, since the rule then reports and no later one is tried."""
        snapshot = self._snapshot
        known = self._clocks.known_obstacle(snapshot, rule.id) if self._clocks else None
        found: Retry | Suspension | Obstacle | Unread
        if rule.action in self._scope.switched_off and rule.mode is Mode.ENFORCE:
            value = f"actions.{rule.action.lower()}"
            found = Obstacle(f"pod-triage lacks the right, which the chart's {value} grants", lacks_right=True)
        elif known and known.denied:
            found = known
        elif self._diagnosis.cause == "SidecarLingers":
            found = Obstacle("its work has succeeded, and would run again")
        elif rule.action is Action.RETRY:
            found = retry_for(snapshot, self._diagnosis, rule, self._now)
        else:
            found = suspension_for(snapshot)
        self._found[rule.id] = found
        obstacle = found if isinstance(found, Obstacle) else known if isinstance(found, Unread) else None
        if obstacle:
            self._obstacles[rule.id] = obstacle
        return obstacle is None or obstacle.lacks_right

    def checked(self, plan: Plan, match: RuleMatch, protected: Set[str]) -> Plan:
        """Decline the plan if its action cannot be done, or already has been."""
        snapshot, found, obstacle = self._snapshot, self._found[match.rule.id], self._obstacles.get(match.rule.id)
        plan = replace(plan, obstacle=obstacle, is_checked=not isinstance(found, Unread))
        if isinstance(found, Suspension) and isinstance(found.target, OperatorJob) and found.target.suspended:
            return replace(plan, decline=Decline(f"its {found.target.KIND} is suspended", Outcome.NONE))
        if obstacle is None:
            return plan
        is_left_alone = protection(snapshot, match.rule.match.owner_kinds, protected) or already_decided(snapshot)
        is_told = _is_news(snapshot, self._now) and not is_left_alone
        decline = Decline(obstacle.why, Outcome.REPORT if obstacle.lacks_right else Outcome.PROTECTED, is_told)
        return replace(plan, decline=decline, outcome=decline.outcome)

    def with_means(self, plan: Plan) -> Plan:
        found = self._found.get(plan.match.rule.id) if plan.match else None
        is_known = plan.ending and isinstance(found, Retry | Suspension)
        return replace(plan, ending=replace(plan.ending, means=found)) if plan.ending and is_known else plan


def with_retry_wait(plan: Plan) -> Plan:
    means = plan.ending.means if plan.ending else None
    return replace(plan, wait=means.wait) if isinstance(means, Retry) and means.wait and not plan.wait else plan


def is_retried(snapshot: Snapshot) -> bool:
    return snapshot.pod is not None and not snapshot.pod.active and was_retried(snapshot.pod, snapshot.job)


def told_in_time(plans: list[Plan], now: datetime) -> list[Plan]:
    """The owner hears why a rule cannot be followed when it is due, or when an ending comes in its place."""
    if not any(plan.obstacle for plan in plans):
        return plans
    endings = [plan.due_at for plan in plans if plan.outcome is Outcome.END and plan.due_at]

    def timed(plan: Plan) -> Plan:
        at = min(filter(None, (plan.due_at, *endings)))
        return replace(plan, wait=Wait("", at) if now < at else None)

    return [timed(plan) if plan.obstacle else plan for plan in plans]


def too_late_plans(snapshot: Snapshot, scope: Scope, protected: Set[str], now: datetime) -> list[Plan]:
    """A pod has no diagnosis once its Job has failed. If a rule would have saved the work, its owner is told."""
    pod, job = snapshot.pod, snapshot.job
    if not (pod and job and pod.status.phase == "Failed" and job.decided and not job.successful):
        return []
    if verified_verdict(job) or pod.deleting or snapshot.namespace in protected or not _is_news(snapshot, now):
        return []
    if not any(rule.action.interrupts for rule in scope.rules):
        return []
    obstacle = Obstacle("the Job has already failed")
    decline = Decline(obstacle.why, tell_owner=True)
    return [
        Plan(snapshot, diagnosis, match, decline.outcome, decline=decline, obstacle=obstacle)
        for diagnosis in diagnose(Snapshot(pod, snapshot.evidence), now)[:1]
        for match in match_rules(scope, snapshot, diagnosis, lambda _: True)
        if match.rule.action.interrupts and match.enforced and not match.uncertain
    ]


def _is_news(snapshot: Snapshot, now: datetime) -> bool:
    pod = snapshot.pod
    return not (pod and pod.finished) or now - pod.last_change <= _NEWS_FOR

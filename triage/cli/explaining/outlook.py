"""What the controller would do about one diagnosis, and when."""

from datetime import datetime
from enum import StrEnum

import msgspec
from msgspec.structs import replace

from triage.actions.protections import DEFAULT_NAMESPACES
from triage.actions.routes import NoRoute, route_for
from triage.controller.admission import failed_pod_expiry
from triage.diagnosis.model import Snapshot
from triage.objects import Job
from triage.objects.meta import EPOCH
from triage.policy.decide import Decision, Ruling
from triage.policy.model import Action, Mode
from triage.policy.readiness import wait_for


class Outcome(StrEnum):
    NONE = "none"  # no rule matches, or nothing is left to do
    SKIP = "skip"
    REPORT = "report"
    AUDIT = "audit"
    PROTECTED = "protected"
    HELD = "held"
    END = "end"
    ENDED = "ended"  # by a verdict
    FAILED = "failed"  # with no verdict


class AuditedEnding(msgspec.Struct, frozen=True, gc=False):
    """What an Audit rule would do, were it enforced."""

    action: Action
    effect: Action
    due_at: datetime


class Outlook(msgspec.Struct, frozen=True, gc=False):
    outcome: Outcome
    rule: str | None = None
    action: Action | None = None  # as the rule gives it
    mode: Mode | None = None
    effect: Action | None = None  # the ending that happens, narrowed to the owners that there are
    due_at: datetime | None = None  # when the rule's `after` runs out, whether or not anything follows
    note: str = ""  # why nothing is ended, or what the ending still waits for
    hint: str = ""
    audited: AuditedEnding | None = None  # the earliest, whichever rule decides

    @property
    def act_at(self) -> datetime | None:
        return self.due_at if self.outcome in (Outcome.END, Outcome.REPORT) else None


def outlook_of(snapshot: Snapshot, ruling: Ruling, now: datetime) -> Outlook:
    decision = ruling.deciding
    if decision is None:
        return Outlook(Outcome.NONE, note="no rule that can be seen from here matches")
    rule, audited = decision.rule, _audited(snapshot, ruling, now)
    plain = Outlook(Outcome.SKIP, rule.id, rule.action, rule.mode, hint=rule.hint, audited=audited)
    if rule.action is Action.SKIP:
        return plain
    plain = replace(plain, due_at=decision.act_at)
    if _too_late(snapshot, decision, now):
        return replace(plain, outcome=Outcome.NONE, note="the pod has already ended")
    if rule.action.ends:
        return _ending(plain, snapshot, decision, now)
    if decision.enforced:
        return replace(plain, outcome=Outcome.REPORT)
    return replace(plain, outcome=Outcome.AUDIT, note="the rule is in Audit mode")


def _too_late(snapshot: Snapshot, decision: Decision, now: datetime) -> bool:
    pod = snapshot.pod
    if pod is None or not pod.finished or pod.controller(Job):
        return False
    return failed_pod_expiry(pod, now) <= max(now, decision.act_at)


def _audited(snapshot: Snapshot, ruling: Ruling, now: datetime) -> AuditedEnding | None:
    endings = []
    for decision in ruling.reports:
        if decision.rule.action.ends and not _too_late(snapshot, decision, now):
            route = route_for(snapshot, decision, DEFAULT_NAMESPACES)
            if not isinstance(route, NoRoute):
                endings.append(AuditedEnding(decision.rule.action, route.action, decision.act_at))
    return min(endings, key=lambda each: (each.due_at, -each.action.width), default=None)


def _ending(plain: Outlook, snapshot: Snapshot, decision: Decision, now: datetime) -> Outlook:
    route = route_for(snapshot, decision, DEFAULT_NAMESPACES)
    if isinstance(route, NoRoute):
        return replace(plain, outcome=Outcome.NONE if route.result == "moot" else Outcome.PROTECTED, note=route.why)
    if not decision.enforced:
        return replace(plain, outcome=Outcome.AUDIT, note="the rule is in Audit mode")
    if decision.held:
        return replace(plain, outcome=Outcome.HELD, note=decision.held)
    wait = wait_for(decision, max(now, decision.act_at), EPOCH)
    return replace(plain, outcome=Outcome.END, effect=route.action, note=wait.why if wait else "")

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


class Outlook(msgspec.Struct, frozen=True, gc=False):
    outcome: Outcome
    rule: str | None = None
    action: Action | None = None  # as the rule gives it
    mode: Mode | None = None
    effect: Action | None = None  # the ending that happens, narrowed to the owners that there are
    due_at: datetime | None = None  # when the rule's `after` runs out, whether or not anything follows
    note: str = ""  # why nothing is ended, or what the ending still waits for
    hint: str = ""
    would_end: bool = False  # an Audit rule that would, were it enforced

    @property
    def act_at(self) -> datetime | None:
        return self.due_at if self.outcome in (Outcome.END, Outcome.REPORT) else None


def outlook_of(snapshot: Snapshot, ruling: Ruling, now: datetime) -> Outlook:
    decision = ruling.deciding
    if decision is None:
        return Outlook(Outcome.NONE, note="no rule matches")
    rule, pod = decision.rule, snapshot.pod
    plain = Outlook(Outcome.SKIP, rule.id, rule.action, rule.mode, hint=rule.hint)
    if rule.action is Action.SKIP:
        return plain
    plain = replace(plain, due_at=decision.act_at)
    if pod and pod.finished and not pod.controller(Job) and failed_pod_expiry(pod, now) <= max(now, decision.act_at):
        return replace(plain, outcome=Outcome.NONE, note="the pod has already ended")
    if rule.action.ends:
        return _ending(plain, snapshot, decision, now)
    if decision.enforced:
        return replace(plain, outcome=Outcome.REPORT)
    return replace(plain, outcome=Outcome.AUDIT, note="the rule is in Audit mode")


def _ending(plain: Outlook, snapshot: Snapshot, decision: Decision, now: datetime) -> Outlook:
    route = route_for(snapshot, decision, DEFAULT_NAMESPACES)
    if isinstance(route, NoRoute):
        return replace(plain, outcome=Outcome.NONE if route.result == "moot" else Outcome.PROTECTED, note=route.why)
    if not decision.enforced:
        return replace(plain, outcome=Outcome.AUDIT, note="the rule is in Audit mode", would_end=True)
    if decision.held:
        return replace(plain, outcome=Outcome.HELD, note=decision.held)
    wait = wait_for(decision, max(now, decision.act_at), EPOCH)
    return replace(plain, outcome=Outcome.END, effect=route.action, note=wait.why if wait else "")

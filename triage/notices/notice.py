"""A notice: one thing to tell about one workload."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from triage.diagnosis.episodes import GivenWarning
from triage.diagnosis.messages.excerpts import excerpt
from triage.notices.stuck_pods import fault_key
from triage.plan import Hold, Outcome, Plan, RuleMatch, Verdict, verdict_for
from triage.plan.node_faults import can_be_nodes_fault
from triage.plan.node_holds import NODE_HOLD
from triage.policy.model import Action
from triage.text import sentence
from triage.workloads import Gang, Snapshot, is_followed


class Result(StrEnum):
    ENDED = "ended"
    ALSO_ENDED = "also_ended"
    RETRIED = "retried"
    SUSPENDED = "suspended"
    REPORTED = "reported"
    AUDIT = "audit"
    DRY_RUN = "dry_run"
    WARNED = "warned"
    RECOVERED = "recovered"  # after a warning
    HELD = "held"
    UNFINISHED = "unfinished"
    WITHDRAWN = "withdrawn"
    PROTECTED = "protected"
    INVALID_ANNOTATION = "invalid_annotation"


_DONE = {Action.RETRY: Result.RETRIED, Action.SUSPEND: Result.SUSPENDED}


@dataclass(frozen=True, slots=True)
class Notice:
    name: str  # made from what it says, so that every replica and every restart gives one notice the same name
    result: Result
    snapshot: Snapshot
    verdict: Verdict | None  # the diagnosis and the rule, if the notice is about a rule
    note: str = ""
    would_end: bool = False  # it tells of an ending that Audit mode or a dry run leaves undone
    gang: Gang | None = None  # if the rule acts on one
    objects: tuple[str, ...] = ()  # what the rule ends, each as TYPE/NAME
    hold: str = ""  # the reason for which the ending is held
    not_before: datetime | None = None  # in a warning
    resume: str = ""  # the command that resumes a suspended workload

    @property
    def workload(self) -> str:
        return self.snapshot.workload(self.gang or (self.verdict.gang if self.verdict else None))

    @property
    def fault(self) -> str:
        return fault_key(self.workload, self.verdict.cause if self.verdict else "")

    @property
    def node_note(self) -> str:
        """That the pod's node is suspect, unless the note says so. An ending's Event holds only its verdict."""
        verdict = self.verdict
        if not (verdict and verdict.node) or self.hold == NODE_HOLD or self.result in (Result.ENDED, Result.ALSO_ENDED):
            return ""
        suspicion = self.snapshot.inventory.suspect_nodes.get(verdict.node)
        if not (suspicion and can_be_nodes_fault(verdict.category, verdict.cause, verdict.reason)):
            return ""
        return f"Node {suspicion.node} is suspect: {suspicion.others_failed}."

    @property
    def message(self) -> str:
        if self.verdict is None:
            return self.note
        resume = f"Once the fault is mended, resume it with `{self.resume}`." if self.resume else ""
        return " ".join(filter(None, (sentence(excerpt(self.note)), self.node_note, resume, self.verdict.message)))


def notice_of_plan(plan: Plan, hold: Hold | None, now: datetime, *, dry_run: bool) -> Notice | None:
    """What to tell of a plan that is due and does not end anything now. `hold` is what keeps it from doing so."""
    snapshot, match, ending = plan.snapshot, plan.match, plan.ending
    if match and ending and plan.wait and plan.is_unproven and not (hold or dry_run):
        note = f"{match.rule.action} is held until the fault is proven to be still there: {plan.wait.why}"
        name = notice_name(snapshot.workload(ending.gang), match.rule.id, "unproven")
        return _of_rule(name, Result.HELD, plan, match, note, now, hold="unproven")
    if match is None or not (plan.is_due or plan.is_unproven):
        return None
    rule, workload, would_end = match.rule, snapshot.workload(ending.gang if ending else None), False
    if plan.decline:
        result = Result.REPORTED if plan.decline.tell_owner else Result.PROTECTED
        note = f"Not {_DONE.get(rule.action, Result.ENDED)}: {plan.decline.why}"
    elif ending is None:
        result, note = Result.REPORTED if plan.outcome is Outcome.REPORT else Result.AUDIT, ""
    elif hold and hold.reason != "stale":
        result, note = Result.HELD, f"{rule.action} {'is' if match.enforced else 'would be'} held: {hold.why}"
    elif plan.is_due and (not match.enforced or (dry_run and plan.decides)):
        result, mode = (Result.DRY_RUN, "A dry run") if match.enforced else (Result.AUDIT, "Audit mode")
        note, would_end = f"{mode}: {rule.action} would happen now", True
        # Where only a part of the workload is ended, each thing at fault makes an ending of its own.
        workload += "" if ending.key == workload else f"/{plan.diagnosis.fix}"
    else:
        return None
    reason = hold.reason if hold and result is Result.HELD else ""
    # The note about a suspect node has a count, and each further failure there is no news.
    said = (rule.mode, rule.action) if would_end else (result, f"{rule.mode}/{reason}" if reason == NODE_HOLD else note)
    name = notice_name(workload, rule.id, plan.diagnosis.cause, *said)
    result = Result.DRY_RUN if dry_run and result is Result.REPORTED else result
    return _of_rule(name, result, plan, match, note, now, would_end=would_end, hold=reason)


def notice_of_warning(plan: Plan, match: RuleMatch, warning: GivenWarning, *, dry_run: bool) -> Notice:
    """It gives no span of time, which would be untrue by the time that it is read."""
    when = f"{warning.not_before.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
    note = f"{'A dry run: ' * dry_run}{warning.action} will happen unless it recovers, not before {when}"
    workload = plan.snapshot.workload(plan.ending.gang if plan.ending else None)
    name = notice_name(workload, warning.rule, warning.cause, Result.WARNED, "" if dry_run else when)
    result = Result.DRY_RUN if dry_run else Result.WARNED
    return _of_rule(name, result, plan, match, note, warning.given_at, not_before=warning.not_before)


def _of_rule(name: str, result: Result, plan: Plan, match: RuleMatch, note: str, now: datetime, **more: Any) -> Notice:
    verdict = verdict_for(plan.snapshot, match, match.rule.action, now)
    gang, objects = (plan.ending.gang, plan.ending.objects) if plan.ending else (None, ())
    return Notice(name, result, plan.snapshot, verdict, note, gang=gang, objects=objects, **more)


def notice_of_ending(snapshot: Snapshot, verdict: Verdict) -> Notice:
    """All that an ending takes after its first pod or Job share one more, which counts towards the limit on loops."""
    if verdict.part_of and snapshot.owners and not is_followed(snapshot.pod_metadata):
        name = notice_name(snapshot.top_owner.uid, verdict.part_of.isoformat(), Result.ALSO_ENDED)
        return Notice(name, Result.ALSO_ENDED, snapshot, verdict)
    return Notice(notice_name(snapshot.top_owner.uid, verdict.time.isoformat()), Result.ENDED, snapshot, verdict)


def notice_of_interruption(snapshot: Snapshot, verdict: Verdict, note: str, resume: str) -> Notice:
    name = notice_name(snapshot.workload(), verdict.time.isoformat())
    return Notice(name, _DONE[verdict.action], snapshot, verdict, note, resume=resume)


def notice_of_unfinished(snapshot: Snapshot, verdict: Verdict, why: str) -> Notice:
    name = notice_name(snapshot.workload(), verdict.time.isoformat(), Result.UNFINISHED)
    return Notice(name, Result.UNFINISHED, snapshot, verdict, f"{verdict.action} has not finished: {why}")


def notice_of_denial(snapshot: Snapshot, verdict: Verdict, error: str) -> Notice:
    """Each try at a first step has a new verdict, so the time is no part of the name."""
    name = notice_name(snapshot.workload(), verdict.rule, verdict.cause, Result.UNFINISHED)
    return Notice(name, Result.UNFINISHED, snapshot, verdict, f"{verdict.action} is denied by the cluster: {error}")


def notice_of_withdrawal(snapshot: Snapshot, verdict: Verdict) -> Notice:
    name = notice_name(snapshot.top_owner.uid, verdict.time.isoformat(), Result.WITHDRAWN)
    note = f"{verdict.action} is withdrawn: it was held up, and this fault or its rule has gone"
    return Notice(name, Result.WITHDRAWN, snapshot, verdict, note)


def notice_of_annotation(snapshot: Snapshot, problem: str) -> Notice:
    """Tells the owner that one of our annotations on the pod cannot be read."""
    return Notice(notice_name(snapshot.workload(), problem), Result.INVALID_ANNOTATION, snapshot, None, problem)


def notice_name(*parts: str) -> str:
    return "pod-triage." + hashlib.sha256("\n".join(parts).encode()).hexdigest()[:24]

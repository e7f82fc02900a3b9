"""Tells people what happened, or would have: an Event on the top owner, a log line and a count, once each."""

import hashlib
from datetime import datetime

import structlog

from triage.actions.gangs import Gang
from triage.actions.gate import Gate
from triage.actions.verdict import Verdict, verdict_for
from triage.diagnosis.model import Snapshot
from triage.kube.live import Live
from triage.objects import Job
from triage.policy.decide import Decision
from triage.recent import Recent
from triage.telemetry.metrics import Metrics
from triage.text import printable, sentence

_EVENT_REASONS = {"reported": "TriageReport", "audit": "TriageAudit", "held": "TriageHeld"}

log = structlog.get_logger()


class Reporter:
    """An Event's name is made from what it says, so a restart or a second replica finds it there and adds nothing."""

    def __init__(self, gate: Gate, live: Live, metrics: Metrics) -> None:
        self._gate, self._live, self._metrics = gate, live, metrics
        self._said: Recent[str, None] = Recent(8192)

    async def report(self, snapshot: Snapshot, decision: Decision, result: str, note: str, now: datetime) -> None:
        """Report a decision that ends nothing, once for each workload."""
        name = _event_name(_workload(snapshot), decision.rule.id, decision.diagnosis.cause, result, note)
        if name not in self._said:
            await self._report(name, snapshot, decision, result, note, now)

    def has_audited(self, snapshot: Snapshot, decision: Decision, gang: Gang | None) -> bool:
        return _audit_name(snapshot, decision, gang) in self._said

    async def audit(self, snapshot: Snapshot, decision: Decision, gang: Gang | None, now: datetime) -> bool:
        """Report an ending that Audit mode or a dry run leaves undone. False if we already knew of it."""
        if self.has_audited(snapshot, decision, gang):
            return False
        result, mode = ("dry_run", "A dry run") if decision.enforced else ("audit", "Audit mode")
        note = f"{mode}: {decision.rule.action} would happen now"
        if await self._report(_audit_name(snapshot, decision, gang), snapshot, decision, result, note, now):
            self._metrics.count(self._metrics.would_end, snapshot.namespace, decision.rule.id, decision.diagnosis.cause)
        return True

    async def _report(
        self, name: str, snapshot: Snapshot, decision: Decision, result: str, note: str, now: datetime
    ) -> bool:
        """False if an earlier controller has reported and counted it."""
        verdict = verdict_for(snapshot, decision, decision.rule.action, now)
        message = f"{sentence(printable(note, 300))} {verdict.message}".strip()
        if not await self._say(name, snapshot, _EVENT_REASONS.get(result), message, now):
            return False
        result = "dry_run" if self._gate.dry_run and result == "reported" else result
        self._metrics.count(self._metrics.actions, snapshot.namespace, verdict.rule, verdict.action, result)
        log.info(result.replace("_", " "), note=note, **_fields(snapshot, verdict))
        return True

    def count_ending(self, snapshot: Snapshot, verdict: Verdict, asked: str) -> None:
        """`asked` is the rule's own action, which the verdict may have narrowed."""
        self._metrics.count(self._metrics.actions, snapshot.namespace, verdict.rule, asked, "ended")
        self._metrics.count(self._metrics.ended, snapshot.namespace, verdict.category, verdict.cause)
        log.info("ended", **_fields(snapshot, verdict))

    async def announce(self, snapshot: Snapshot, verdict: Verdict, now: datetime) -> None:
        snapshot = await self._live.with_ancestors(snapshot)
        name = _event_name(snapshot.top_owner.uid, verdict.time.isoformat())
        if name not in self._said:
            await self._say(name, snapshot, "TriageEnded", verdict.message, now)

    async def complain(self, snapshot: Snapshot, problem: str, now: datetime) -> None:
        """Tell the owner that one of our annotations on the pod cannot be read."""
        name = _event_name(_workload(snapshot), problem)
        if name not in self._said and await self._say(name, snapshot, "TriageInvalidAnnotation", problem, now):
            log.warning(
                "invalid annotation", namespace=snapshot.namespace, name=snapshot.subject.metadata.name, error=problem
            )

    async def _say(self, name: str, snapshot: Snapshot, reason: str | None, message: str, now: datetime) -> bool:
        self._said[name] = None  # before the write, so that the workload's other pods do not send it too
        if reason is None or self._gate.dry_run:
            return True
        try:
            owner = (await self._live.with_ancestors(snapshot)).top_owner
            return await self._gate.create_event(name, snapshot.namespace, owner, reason, message, now)
        except BaseException:
            self._said.pop(name, None)
            raise


def _workload(snapshot: Snapshot) -> str:
    subject = snapshot.subject
    return subject.key if isinstance(subject, Job) or subject.owner is None else subject.key_of(subject.owner.uid)


def _audit_name(snapshot: Snapshot, decision: Decision, gang: Gang | None) -> str:
    workload = snapshot.subject.key_of(f"{gang.kind}/{gang.id}") if gang else _workload(snapshot)
    return _event_name(workload, decision.rule.id, decision.diagnosis.cause, decision.rule.mode, decision.rule.action)


def _event_name(*parts: str) -> str:
    return "pod-triage." + hashlib.sha256("\n".join(parts).encode()).hexdigest()[:24]


def _fields(snapshot: Snapshot, verdict: Verdict) -> dict[str, str | None]:
    owner = snapshot.top_owner
    return {
        "namespace": snapshot.namespace,
        "workload": f"{owner.kind}/{owner.name}",
        "pod": verdict.pod,
        "cause": verdict.cause,
        "evidence": verdict.evidence,
        "rule": verdict.rule,
        "action": verdict.action.value,
    }

"""Writes a notice as a log line and a count."""

import structlog

from triage.notices.notice import Notice, Result
from triage.plan import Verdict
from triage.telemetry.metrics import Metrics
from triage.workloads import Snapshot

log = structlog.get_logger()


class TelemetrySink:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics

    def send(self, notice: Notice) -> None:
        snapshot, verdict, metrics = notice.snapshot, notice.verdict, self._metrics
        if verdict is None:
            name = snapshot.subject.metadata.name
            log.warning("invalid annotation", namespace=snapshot.namespace, name=name, error=notice.note)
        elif notice.result not in (Result.ENDED, Result.ALSO_ENDED):  # an ending can have several, and counts once
            metrics.count(metrics.actions, snapshot.namespace, verdict.rule, verdict.action, notice.result)
            if notice.would_end:
                metrics.count(metrics.would_end, snapshot.namespace, verdict.rule, verdict.cause)
            log.info(notice.result.replace("_", " "), note=notice.note, **_fields(snapshot, verdict))

    def count_ending(self, snapshot: Snapshot, verdict: Verdict, asked: str) -> None:
        """`asked` is the rule's own action, which the verdict may have narrowed."""
        if verdict.part_of:
            log.info("also ended", **_fields(snapshot, verdict))
            return
        self._metrics.count(self._metrics.actions, snapshot.namespace, verdict.rule, asked, Result.ENDED)
        self._metrics.count(self._metrics.ended, snapshot.namespace, verdict.category, verdict.cause)
        log.info("ended", **_fields(snapshot, verdict))


def _fields(snapshot: Snapshot, verdict: Verdict) -> dict[str, str | None]:
    owner = snapshot.top_owner
    where = {"namespace": snapshot.namespace, "workload": f"{owner.kind}/{owner.name}", "pod": verdict.pod}
    why = {"cause": verdict.cause, "evidence": verdict.evidence, "rule": verdict.rule, "action": verdict.action.value}
    return where | why

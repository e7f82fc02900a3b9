"""`triage report -o json`. Keys may be added, but never renamed or removed."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import msgspec

from triage.cli.rendering.report_words import OUTCOMES
from triage.cli.rendering.suspect_nodes import node_fields
from triage.commands import explain_command
from triage.objects.record import RecordOutcome, RecordState
from triage.report.episodes import Episode, Unnamed
from triage.report.summary import Report
from triage.report.sums import Sums
from triage.report.timeline import Bucket

Fields = dict[str, object]


def report_json(report: Report, flags: Sequence[str]) -> bytes:
    """`flags` are those that lead `triage explain` to the same cluster."""
    timeline = report.timeline
    fields = {
        "namespace": report.namespace,
        "start": _time(report.period.start),
        "end": _time(report.period.end),
        "totals": _sums(report.totals),
        "byNamespace": _groups("namespace", report.by_namespace),
        "byCause": _groups("cause", report.by_cause),
        "byRule": _groups("rule", report.by_rule),
        "bucketSeconds": int(timeline.step.total_seconds()),
        "buckets": [_bucket(each) for each in timeline.buckets],
        "workloads": [_workload(each, flags) for each in report.episodes],
        "leftOut": [_left_out(each) for each in report.unnamed],
        "notes": report.notes,
    }
    return msgspec.json.format(msgspec.json.encode(fields))


def _groups(key: str, groups: dict[str, Sums]) -> list[Fields]:
    return [{key: name or None, **_sums(sums)} for name, sums in groups.items()]


def _sums(sums: Sums) -> Fields:
    return {
        "episodes": sums.episodes,
        "outcomes": _counts(sums.outcomes, OUTCOMES),
        "states": _counts(sums.states, RecordState),
        "wouldEndRecovered": sums.would_end_recovered,
        "wouldRetryRecovered": sums.recoveries[RecordOutcome.WOULD_RETRY],
        "wouldSuspendRecovered": sums.recoveries[RecordOutcome.WOULD_SUSPEND],
        "savedByRetry": sums.saved,
        "leftOut": sums.left_out,
        "stuckGpus": sums.stuck_gpus,
        **_hours(sums),
    }


def _bucket(bucket: Bucket) -> Fields:
    return {"start": _time(bucket.start), "outcomes": _counts(bucket.outcomes, OUTCOMES), **_hours(bucket)}


def _workload(episode: Episode, flags: Sequence[str]) -> Fields:
    spec, later = episode.spec, episode.recovered_after
    return {
        "namespace": episode.namespace or None,
        "workload": spec.workload or None,
        "record": episode.record,
        "labels": spec.labels,
        "category": spec.category or None,
        "cause": spec.cause or None,
        "reason": spec.reason or None,
        "evidence": spec.evidence or None,
        "fix": spec.fix or None,
        "pod": spec.pod or None,
        "container": spec.container or None,
        "exitCode": spec.exit_code,
        "outcome": spec.outcome,
        "time": _time(spec.time),
        "rule": spec.rule or None,
        "action": spec.action or None,
        "hint": spec.hint or None,
        "note": spec.note or None,
        "notBefore": spec.not_before and _time(spec.not_before),
        "resume": spec.resume or None,
        "state": spec.state or None,
        "since": _time(spec.since),
        "until": spec.until and _time(spec.until),
        "recoveredAfterSeconds": None if later is None else int(later.total_seconds()),
        "pods": spec.pods,
        "nodes": spec.nodes,
        "suspectNode": node_fields(spec.suspicion),
        "held": spec.held,
        **_hours(episode),
        "notices": [
            {"time": _time(each.time), "result": each.result, "rule": each.rule or None, "note": each.note or None}
            for each in spec.notices
        ],
        "explain": explain_command(episode.spec.workload, episode.namespace, flags),
    }


def _left_out(unnamed: Unnamed) -> Fields:
    return {
        "namespace": unnamed.namespace or None,
        "day": _time(unnamed.day),
        "cause": unnamed.cause or None,
        "rule": unnamed.rule or None,
        "outcome": unnamed.outcome or None,
        "episodes": unnamed.episodes,
        "recovered": unnamed.recovered,
        **_hours(unnamed),
    }


def _counts(counts: Counter[str], known: Iterable[str]) -> dict[str, int]:
    """Every known name is there, and those of a later release follow."""
    return {str(name): counts[name] for name in (*known, *sorted(counts))}


def _hours(held: Sums | Bucket | Episode | Unnamed) -> Fields:
    return {
        "estimatedGpuHours": round(held.gpu_seconds / 3600, 6),
        "estimatedCpuHours": round(held.cpu_seconds / 3600, 6),
    }


def _time(time: datetime) -> datetime:
    """msgspec writes this as 2026-01-31T12:00:00Z."""
    return time.astimezone(UTC).replace(microsecond=0)

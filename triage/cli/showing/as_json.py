"""`-o json`."""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache

import msgspec

from triage.cli.explaining.entries import Entry
from triage.cli.showing.logs import logs_command
from triage.diagnosis.evidence import LONGEST_MESSAGE
from triage.text import printable


def as_json(entries: Iterable[Entry], kubectl: str) -> bytes:
    return msgspec.json.format(msgspec.json.encode([_fields(entry, kubectl) for entry in entries]))


def _fields(entry: Entry, kubectl: str) -> dict[str, object]:
    subject, diagnosis, outlook = entry.subject, entry.diagnosis, entry.outlook
    gpus = entry.gpus
    fields: dict[str, object] = {
        "kind": subject.KIND,
        "namespace": subject.metadata.namespace,
        "name": subject.metadata.name,
        "container": diagnosis.container,
        "category": diagnosis.category,
        "cause": diagnosis.cause,
        "reason": diagnosis.reason,
        "message": diagnosis.message,
        "since": _stamp(diagnosis.since),
        "fix": diagnosis.fix,
        "rule": outlook.rule,
        "action": outlook.action,
        "actAt": _stamp(outlook.act_at),
        "outcome": outlook.outcome,
        "mode": outlook.mode,
        "effect": outlook.effect,
        "dueAt": _stamp(outlook.due_at),
        "endedAt": _stamp(entry.verdict.time if entry.verdict else None),
        "note": outlook.note or None,
        "hint": outlook.hint or None,
        "workload": entry.workload,
        "pod": entry.pod_name,
        "exitCode": diagnosis.exit_code,
        "gpus": int(gpus) if gpus == int(gpus) else gpus,
        "logs": logs_command(entry, kubectl),
    }
    return {key: _safe(each) if isinstance(each, str) else each for key, each in fields.items()}


@lru_cache(maxsize=1024)  # most values recur in entry after entry
def _safe(text: str) -> str:
    """`jq -r` would hand control characters on to the terminal."""
    return printable(text, LONGEST_MESSAGE)


@lru_cache(maxsize=1024)
def _stamp(time: datetime | None) -> str | None:
    return time.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z") if time else None

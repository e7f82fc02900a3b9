"""`-o json`."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import lru_cache

import msgspec

from triage.cli.rendering.suspect_nodes import node_fields
from triage.diagnosis.messages.excerpts import excerpt
from triage.explain.entries import ENDED, Entry
from triage.explain.logs_command import logs_command
from triage.explain.past_episodes import PastEpisode
from triage.explain.suspect_nodes import suspicion_of
from triage.explain.wording import passed_over
from triage.objects.evidence import LONGEST_MESSAGE
from triage.objects.times import timestamp
from triage.text import printable

_MOST_EARLIER = 10  # every pod's entry repeats them


def as_json(entries: Iterable[Entry], kubectl: str) -> bytes:
    return msgspec.json.format(msgspec.json.encode([_fields(entry, kubectl) for entry in entries]))


def _fields(entry: Entry, kubectl: str) -> dict[str, object]:
    subject, diagnosis = entry.subject, entry.diagnosis
    gpus = entry.gpus
    fields: dict[str, object] = {
        "kind": subject.KIND,
        "namespace": subject.metadata.namespace,
        "name": subject.metadata.name,
        "container": diagnosis.container,
        "category": diagnosis.category,
        "cause": diagnosis.cause,
        "reason": (diagnosis.reason or None) if entry.past else diagnosis.reason,
        "message": excerpt(diagnosis.message, LONGEST_MESSAGE),
        "since": _stamp(diagnosis.since),
        "fix": (diagnosis.fix or None) if entry.past else diagnosis.fix,
        "rule": entry.rule,
        "action": entry.action,
        "actAt": _stamp(entry.act_at),
        "outcome": entry.outcome,
        "mode": entry.mode,
        "effect": entry.effect,
        "dueAt": _stamp(entry.due_at),
        "warnAt": _stamp(entry.warn_at),
        "warnedAt": _stamp(entry.warned_at),
        "endedAt": _stamp(diagnosis.since if entry.outcome == ENDED else None),
        "note": entry.note or None,
        "hint": entry.hint or None,
        "passedOver": [_safe(each) for each in passed_over(entry)],
        "resume": entry.resume or None,
        "workload": entry.workload,
        "pod": entry.pod_name,
        "exitCode": diagnosis.exit_code,
        "canEverFit": diagnosis.can_ever_fit,
        "suspectNode": node_fields(suspicion_of(entry)),
        "gpus": int(gpus) if gpus == int(gpus) else gpus,
        "logs": logs_command(entry, kubectl),
        "gone": _past(entry.past) if entry.past else None,
        "earlier": [_past(each) for each in entry.earlier[:_MOST_EARLIER]],
    }
    return _all_safe(fields)


def _past(episode: PastEpisode) -> dict[str, object]:
    spec = episode.spec
    words = {"source": episode.source, "record": episode.record, "workload": spec.workload, "pod": spec.pod}
    words |= {"cause": spec.cause, "rule": spec.rule, "action": spec.action, "outcome": spec.outcome}
    words |= {"state": spec.state, "time": _stamp(spec.time) or ""}
    return _all_safe({key: each or None for key, each in words.items()})


def _all_safe(fields: Mapping[str, object]) -> dict[str, object]:
    return {key: _safe(each) if isinstance(each, str) else each for key, each in fields.items()}


@lru_cache(maxsize=1024)  # most values recur in entry after entry
def _safe(text: str) -> str:
    """`jq -r` would hand control characters on to the terminal."""
    return printable(text, LONGEST_MESSAGE)


@lru_cache(maxsize=1024)
def _stamp(time: datetime | None) -> str | None:
    return timestamp(time) if time else None

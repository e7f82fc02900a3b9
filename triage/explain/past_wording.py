"""Past episodes in words."""

from datetime import datetime

from triage.explain.past_episodes import FAILED_BY_ITSELF, KUBERNETES_EVENTS, OUR_EVENTS, PastEpisode
from triage.explain.wording import clock
from triage.objects.record import RecordOutcome, RecordState

_DONE: dict[str, str] = {
    RecordOutcome.WOULD_REPORT: "would have been reported",
    RecordOutcome.REPORTED: "reported",
    RecordOutcome.WARNED: "warned",
    RecordOutcome.HELD: "not ended",
    RecordOutcome.WOULD_END: "would have been ended",
    RecordOutcome.WOULD_RETRY: "would have been retried",
    RecordOutcome.WOULD_SUSPEND: "would have been suspended",
    RecordOutcome.RETRIED: "retried",
    RecordOutcome.SUSPENDED: "suspended",
    RecordOutcome.ENDED: "ended",
    RecordOutcome.WITHDRAWN: "ending withdrawn",
}
_SOURCES = {OUR_EVENTS: "pod-triage's Events", KUBERNETES_EVENTS: "Kubernetes' Events"}


def source_of(episode: PastEpisode) -> str:
    return _SOURCES.get(episode.source, f"triagerecord/{episode.record}")


def what_came_of(episode: PastEpisode, now: datetime) -> str:
    """A later release may write outcomes that this one does not know, which are given as they are."""
    spec, when = episode.spec, clock(episode.spec.time, now)
    if spec.outcome == FAILED_BY_ITSELF:
        return f"failed at {when}"
    if not spec.outcome:
        return f"last seen at {when}"
    ends = spec.outcome in (RecordOutcome.ENDED, RecordOutcome.WOULD_END) and spec.action
    words = _DONE.get(spec.outcome, spec.outcome) + (f" ({spec.action})" if ends else "")
    words += f" {'under' if spec.outcome == RecordOutcome.HELD else 'by'} rule {spec.rule}" if spec.rule else ""
    return f"{words} at {when}" + (", and it recovered" if spec.state == RecordState.RECOVERED else "")


def in_one_line(episode: PastEpisode, asked: str, now: datetime) -> str:
    """`asked` is the object that was asked about, such as cronjob/nightly."""
    spec = episode.spec
    at_fault = spec.subject.type_and_name if spec.subject else spec.workload
    where = f" in {at_fault}" if at_fault not in ("", asked) else ""
    return f"{spec.cause}{where}: {what_came_of(episode, now)}; from {source_of(episode)}"

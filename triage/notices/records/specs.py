"""What a notice puts into a record, and how two accounts of one episode become one."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from itertools import islice

from msgspec.structs import replace

from triage.notices.notice import Notice, Result
from triage.notices.stuck_pods import REPLACED_WITHIN
from triage.objects import EPOCH, OwnerReference
from triage.objects.node import Suspicion
from triage.objects.record import RecordOutcome, RecordSpec, RecordState, Told, would_do
from triage.plan import Verdict
from triage.text import printable, sentence
from triage.workloads import Snapshot

# Users choose every name and text in a record, so each has a limit.
MOST_NAMES, MOST_NOTICES, MOST_RESOURCES = 20, 8, 12
_LONGEST_NAME, _LONGEST_NOTE = 320, 400

_OUTCOMES = {
    Result.ENDED: RecordOutcome.ENDED,
    Result.ALSO_ENDED: RecordOutcome.ENDED,
    Result.RETRIED: RecordOutcome.RETRIED,
    Result.SUSPENDED: RecordOutcome.SUSPENDED,
    Result.REPORTED: RecordOutcome.REPORTED,
    Result.AUDIT: RecordOutcome.WOULD_REPORT,
    Result.WARNED: RecordOutcome.WARNED,
    Result.HELD: RecordOutcome.HELD,
    Result.UNFINISHED: RecordOutcome.HELD,  # it counts only where the first step is denied, and nothing was ended
    Result.WITHDRAWN: RecordOutcome.WITHDRAWN,
}
_STATE_FIELDS = ("state", "since", "until", "held", "held_seconds", "counted_at", "holding")
_RANKS: dict[str, int] = {outcome: rank for rank, outcome in enumerate(RecordOutcome)}
_RANKS[RecordOutcome.WITHDRAWN] = _RANKS[RecordOutcome.ENDED]
_RANKS[RecordOutcome.HELD] = _RANKS[RecordOutcome.WARNED]


def is_recorded(notice: Notice) -> bool:
    return notice.result in _OUTCOMES


def spec_of(notice: Notice, verdict: Verdict, workload_key: str, labels: dict[str, str], now: datetime) -> RecordSpec:
    """The account of an episode in which this is the only notice, without what its pods hold."""
    snapshot, outcome = notice.snapshot, would_do(verdict.action) if notice.would_end else _OUTCOMES[notice.result]
    time, note = now if outcome is RecordOutcome.WITHDRAWN else verdict.time, printable(notice.note, _LONGEST_NOTE)
    told = f"{sentence(note)} {notice.node_note}".lstrip() if notice.node_note else note
    workload = _name(_workload_name(snapshot))
    at_fault = [f"pod/{verdict.pod}"] if verdict.pod else []
    around = [snapshot.top_owner_name, *(each.type_and_name for each in snapshot.read_owners), *at_fault]
    return RecordSpec(
        workload=workload,
        workload_id=workload_key.partition("/")[2],
        objects=first_names(map(_name, [*around, snapshot.subject.type_and_name, *notice.objects]), but=workload),
        subject=_reference((snapshot.job or snapshot.subject).reference),
        owner=_reference(snapshot.top_owner),
        labels=labels,
        outcome=outcome,
        time=time,
        rule=verdict.rule,
        action=verdict.action,
        hint=verdict.hint,
        note="" if notice.would_end or notice.not_before else note,  # those say what will happen, which soon dates
        not_before=notice.not_before,
        resume=notice.resume,
        category=verdict.category,
        cause=verdict.cause,
        reason=verdict.reason,
        evidence=printable(verdict.evidence),
        fix=printable(verdict.fix),
        pod=verdict.pod or "",
        container=verdict.container or "",
        exit_code=verdict.exit_code,
        state=RecordState.STUCK,
        since=min(verdict.since or time, time),
        pods=len(at_fault),
        nodes=first_names(filter(None, [verdict.node])),
        notices=(Told(time, Result.ENDED if outcome is RecordOutcome.ENDED else notice.result, verdict.rule, told),),
    )


def continues(earlier: RecordSpec, since: datetime) -> bool:
    """Whether a fault that began then belongs to the earlier account's episode."""
    if not earlier.is_closed or earlier.until is None:
        return True
    return since <= earlier.until + (REPLACED_WITHIN if earlier.outcome == RecordOutcome.ENDED else timedelta(0))


def with_notices_of(spec: RecordSpec, other: RecordSpec) -> RecordSpec:
    """Add what was told in the other account. The state and the resources stay those of `spec`."""
    lead = _lead(spec, other)
    return replace(
        lead,
        objects=first_names((*spec.objects, spec.workload, *other.objects, other.workload), but=lead.workload),
        labels=spec.labels | other.labels,
        not_before=max(filter(None, (spec.not_before, other.not_before)), default=None),
        pods=max(spec.pods, other.pods),
        nodes=first_names(spec.nodes + other.nodes),
        suspicion=strongest((spec.suspicion, other.suspicion)),
        notices=history(spec.notices + other.notices),
        **{name: getattr(spec, name) for name in _STATE_FIELDS},
    )


def is_settled(spec: RecordSpec, other: RecordSpec) -> bool:
    """Whether the episode was closed after all that the other account tells, so that this does not open it again."""
    is_repeat = other.state == RecordState.CLEARED and all(map(spec.has_told, other.notices))
    return spec.is_closed and (is_repeat or all(each.time <= (spec.counted_at or EPOCH) for each in other.notices))


def merged(stored: RecordSpec, own: RecordSpec) -> RecordSpec:
    """One account from the stored one and this controller's, which knows the present unless it has been away."""
    if is_settled(stored, own):
        return with_notices_of(stored, own)
    before = stored.resource_seconds(stored.since, own.since)
    return replace(
        with_notices_of(own, stored),
        since=min(stored.since, own.since),
        held=most(stored.held, own.held),
        held_seconds=most(
            stored.resource_seconds(stored.since, own.counted_at or own.since), total(before, own.held_seconds)
        ),
    )


def history(notices: Iterable[Told]) -> tuple[Told, ...]:
    """The first notice of each result and rule, but the latest warning. A withdrawn ending gives way to a later one."""
    notices = sorted(notices, key=lambda each: each.time)
    withdrawn = max((each.time for each in notices if each.result == Result.WITHDRAWN), default=EPOCH)
    firsts: dict[tuple[str, str], Told] = {}
    for each in notices:
        if each.result == Result.WARNED:
            firsts.pop((each.result, each.rule), None)
        if each.time >= withdrawn or each.result not in (Result.ENDED, Result.WITHDRAWN):
            firsts.setdefault((each.result, each.rule), each)
    return tuple(firsts.values())[-MOST_NOTICES:]


def strongest(suspicions: Iterable[Suspicion | None]) -> Suspicion | None:
    return max(filter(None, suspicions), key=lambda each: each.workloads, default=None)


def first_names(names: Iterable[str], but: str = "") -> tuple[str, ...]:
    return tuple(islice((name for name in dict.fromkeys(names) if name != but), MOST_NAMES))


def total(*amounts: Mapping[str, float]) -> dict[str, float]:
    names = islice({name: None for each in amounts for name in each}, MOST_RESOURCES)
    sums = {name: round(sum(each.get(name, 0) for each in amounts), 6) for name in names}
    return {name: amount for name, amount in sums.items() if amount > 0}


def most(first: Mapping[str, float], second: Mapping[str, float]) -> dict[str, float]:
    return total({name: max(first.get(name, 0), second.get(name, 0)) for name in {**first, **second}})


def _lead(first: RecordSpec, second: RecordSpec) -> RecordSpec:
    """The one whose outcome counts. Of equal ones it is the earlier, and of two that undo each other the later."""
    earlier, later = sorted((first, second), key=lambda each: each.time)
    ranks = [_RANKS.get(each.outcome, len(_RANKS)) for each in (earlier, later)]
    return later if ranks[1] >= ranks[0] and later.outcome != earlier.outcome else earlier


def _workload_name(snapshot: Snapshot) -> str:
    """Under an owner that is no job, people know the workload by the top owner, such as its Deployment."""
    unit = snapshot.operator_job or snapshot.group or snapshot.job
    return unit.type_and_name if unit else snapshot.top_owner_name


def _reference(owner: OwnerReference) -> OwnerReference:
    return OwnerReference(_name(owner.api_version), _name(owner.kind), _name(owner.name), _name(owner.uid))


def _name(text: str) -> str:
    """Nothing limits the text in an owner reference."""
    return printable(text, _LONGEST_NAME)

"""What is still known of a workload that has been deleted."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from triage.diagnosis.causes import Category
from triage.diagnosis.messages import Classification
from triage.diagnosis.model import diagnosis_of
from triage.explain.contents import Contents
from triage.explain.entries import ENDED, FAILED, GONE, Entry
from triage.explain.event_episodes import events_by_uid, shown_episode, told_episodes
from triage.explain.past_episodes import FAILED_BY_ITSELF, PastEpisode, recorded_episodes
from triage.explain.targets import Target
from triage.objects import Event, Meta, OwnerReference
from triage.objects.owner import Owner, for_kind
from triage.objects.record import Record, RecordOutcome, RecordState
from triage.policy.model import Action, Mode

# An Event and the record of one notice are not written in the same moment.
_SLACK = timedelta(minutes=1)
_OUTCOMES: dict[str, str] = {RecordOutcome.ENDED: ENDED, FAILED_BY_ITSELF: FAILED}


@dataclass(frozen=True, slots=True)
class Gone:
    subject: Owner  # it has only the identity of the last object of this name
    latest: PastEpisode | None  # None if the last object of this name showed no fault
    earlier: Sequence[PastEpisode]  # the newest first

    @property
    def entries(self) -> list[Entry]:
        return [_entry(self.subject, self.latest, self.earlier)] if self.latest else []


def gone_workloads(target: Target, namespace: str | None, contents: Contents) -> list[Gone]:
    """For a named target that is not there: one for each namespace in which something is known of it."""
    namespaces = [namespace] if namespace else sorted({where for where, _ in (*contents.all(Record), *contents.events)})
    about = OwnerReference(target.kind.api_version, target.kind.kind, target.name)
    return [gone for each in namespaces if (gone := _gone(about, each, contents))]


def _gone(about: OwnerReference, namespace: str, contents: Contents) -> Gone | None:
    """A record counts before our Events of the same episode, and those before Kubernetes' Events."""
    recorded, objects = recorded_episodes(about, namespace, contents), events_by_uid(about, namespace, contents)
    told = told_episodes(about, namespace, contents)
    episodes = recorded + [each for each in told if not any(_is_same(record, each) for record in recorded)]
    is_last_clean = False
    for events in objects.values():
        is_known = any(_is_during(each, events) for each in episodes)
        shown = None if is_known else shown_episode(about, events, contents)
        is_last_clean = not (is_known or shown) and all(each.spec.time <= events[0].first for each in episodes)
        episodes += filter(None, [shown])
    if not episodes:
        return None
    episodes.sort(key=lambda each: each.order, reverse=True)
    uid = next(reversed(objects)) if is_last_clean else episodes[0].uid
    subject = for_kind(Owner, about.api_version, about.kind)(Meta(about.name, namespace, uid))
    return Gone(subject, None, episodes) if is_last_clean else Gone(subject, episodes[0], episodes[1:])


def _is_same(recorded: PastEpisode, told: PastEpisode) -> bool:
    spec, time = recorded.spec, told.spec.time
    is_within = spec.since - _SLACK <= time and (spec.until is None or time <= max(spec.time, spec.until) + _SLACK)
    is_of_pod = bool(spec.pod) and spec.pod == told.spec.pod
    return recorded.may_be_of(told.uid) and spec.cause == told.spec.cause and (is_within or is_of_pod)


def _is_during(episode: PastEpisode, events: Sequence[Event]) -> bool:
    """Whether it may be about the object that has these Events."""
    if episode.uid and events[0].about.uid:
        return episode.uid == events[0].about.uid
    return min(each.first for each in events) <= episode.spec.time


def _entry(subject: Owner, episode: PastEpisode, earlier: Sequence[PastEpisode]) -> Entry:
    spec, outcome = episode.spec, _OUTCOMES.get(episode.spec.outcome, GONE)
    if spec.state == RecordState.RECOVERED:  # one of its pods was ended, and the next one worked
        outcome = GONE
    category = Category(spec.category) if spec.category in list(Category) else Category.UNKNOWN
    message = spec.evidence.removeprefix(f"exit code {spec.exit_code}").removeprefix(": ")
    details = {"container": spec.container or None, "exit_code": spec.exit_code}
    since = spec.time if outcome == ENDED else spec.since
    diagnosis = diagnosis_of(Classification(category, spec.cause, spec.fix), spec.reason, message, since, **details)
    action = Action(spec.action) if spec.action in list(Action) else None
    is_audit = spec.outcome.startswith("Would")
    return Entry(
        subject,
        spec.owner.type_and_name if spec.owner else spec.workload,
        diagnosis,
        outcome,
        pod_name=spec.pod or None,
        rule=spec.rule or None,
        action=action,
        mode=Mode.AUDIT if is_audit else Mode.ENFORCE if outcome == ENDED else None,
        effect=action if outcome == ENDED else None,
        note=spec.note,
        hint=spec.hint,
        past=episode,
        earlier=earlier,
    )

"""The episodes that Events show of an object that is gone: by our own, or else by Kubernetes'."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from triage.diagnosis.causes import Category
from triage.diagnosis.model import Diagnosis
from triage.explain.contents import Contents
from triage.explain.finished_workloads import FIXES, fault_in_events
from triage.explain.notice_events import told_by
from triage.explain.past_episodes import FAILED_BY_ITSELF, KUBERNETES_EVENTS, OUR_EVENTS, PastEpisode
from triage.objects import Event, Job, OwnerReference, Pod
from triage.objects.record import RecordOutcome, RecordSpec
from triage.workloads import KINDS

# How Kubernetes' controllers say what they made.
_MADE = re.compile(r"(?:Created (pod):|Created (job)|Scaled up (replica) set) (\S+)")
_MADE_KINDS = {"pod": Pod.KIND, "job": Job.KIND, "replica": "ReplicaSet"}
_DEEPEST = 2  # from a CronJob or Deployment to its pods
_MAKE_NO_JOBS = {Pod.KIND, Job.KIND, "Deployment", *(kind.name for kind in KINDS.values() if kind.replaces_pods)}


def events_by_uid(about: OwnerReference, namespace: str, contents: Contents) -> dict[str, list[Event]]:
    """Those of each object that has had this kind and name, in the order of time, as are the objects."""
    found: dict[str, list[Event]] = defaultdict(list)
    for event in sorted(contents.events.get((namespace, about.name), ()), key=lambda event: event.last):
        if event.about.kind.lower() == about.kind.lower():
            found[event.about.uid].append(event)
    return dict(sorted(found.items(), key=lambda item: item[1][-1].last))


def told_episodes(about: OwnerReference, namespace: str, contents: Contents) -> list[PastEpisode]:
    """By our Events. Those are on the top owner, so that of a pod or a CronJob's run is found by the pod's name."""
    own = events_by_uid(about, namespace, contents)
    pods = {name: uid for uid, events in own.items() for kind, name in _made(events) if kind == Pod.KIND}
    episodes: dict[tuple[str, str, str], PastEpisode] = {}
    for event, spec in _told_in(namespace, contents):
        if (event.about.kind.lower(), event.about.name) == (about.kind.lower(), about.name):
            uid = event.about.uid
        elif spec.pod in pods:
            uid = pods[spec.pod]
        elif _is_named_after(spec.pod, about, event):
            uid = ""
        else:
            continue
        earlier = episodes.get(key := (event.about.uid, spec.pod, spec.cause))
        ended = earlier and earlier.spec.outcome == RecordOutcome.ENDED
        if not ended or spec.outcome in (RecordOutcome.ENDED, RecordOutcome.WITHDRAWN):
            since = earlier.spec.since if earlier else spec.since
            episodes[key] = PastEpisode(replace(spec, since=since), OUR_EVENTS, uid)
    return list(episodes.values())


def shown_episode(about: OwnerReference, events: Sequence[Event], contents: Contents) -> PastEpisode | None:
    """By Kubernetes' Events about one object: what its last pod was stuck on, or else why it failed."""
    namespace, uid = events[0].metadata.namespace, events[0].about.uid
    spec = RecordSpec(workload=about.type_and_name)
    if failure := next((each for each in reversed(events) if each.reason in FIXES), None):
        spec = replace(spec, outcome=FAILED_BY_ITSELF, note=f"{failure.reason}: {failure.text}", time=failure.last)
    pod, last = _last_made(about, events, contents)
    if fault := fault_in_events(last, namespace):
        spec = replace(_with_fault(spec, fault), pod=pod, time=max(spec.time, last[-1].last))
    elif failure:
        words = {"reason": failure.reason, "evidence": failure.text, "fix": FIXES[failure.reason]}
        spec = replace(spec, category=Category.UNKNOWN, cause=failure.reason, since=failure.last, **words)
    else:
        return None
    return PastEpisode(spec, KUBERNETES_EVENTS, uid)


def _with_fault(spec: RecordSpec, fault: Diagnosis) -> RecordSpec:
    words = {"reason": fault.reason, "evidence": fault.message, "fix": fault.fix, "container": fault.container or ""}
    return replace(spec, category=fault.category, cause=fault.cause, since=fault.since, **words)


def _last_made(about: OwnerReference, events: Sequence[Event], contents: Contents) -> tuple[str, Sequence[Event]]:
    """The name of the last pod under the object, and its Events. Without one, those of the lowest owner."""
    namespace, kind, name = events[0].metadata.namespace, about.kind, about.name
    for _ in range(_DEEPEST):
        if any(each.reason == "Completed" for each in events):
            return "", ()
        if not (made := list(_made(events))):
            break
        kind, name = made[-1]
        events = next(reversed(events_by_uid(OwnerReference(kind=kind, name=name), namespace, contents).values()), [])
    return name if kind == Pod.KIND else "", events


def _made(events: Iterable[Event]) -> Iterator[tuple[str, str]]:
    for event in events:
        if found := _MADE.match(event.text):
            yield _MADE_KINDS[found[1] or found[2] or found[3]], found[4]


def _told_in(namespace: str, contents: Contents) -> list[tuple[Event, RecordSpec]]:
    def read() -> list[tuple[Event, RecordSpec]]:
        events = (event for (where, _), some in contents.events.items() if where == namespace for event in some)
        return sorted(((each, spec) for each in events if (spec := told_by(each))), key=lambda pair: pair[1].time)

    return contents.derived((told_by, namespace), read)


def _is_named_after(pod: str, about: OwnerReference, event: Event) -> bool:
    """A CronJob or JobSet names its Jobs after itself, and a Job its pods, with an index if it has any."""
    if about.kind == Pod.KIND:
        return pod == about.name
    owner = event.about
    is_its_run = about.kind == Job.KIND and owner.kind not in _MAKE_NO_JOBS and about.name.startswith(f"{owner.name}-")
    return is_its_run and bool(re.fullmatch(rf"{re.escape(about.name)}-(\d+-)?[a-z0-9]{{5}}", pod))

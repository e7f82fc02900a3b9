"""An episode that a record or an Event tells of, and the records of one object."""

from collections import defaultdict
from datetime import datetime, timedelta

from msgspec import Struct

from triage.explain.contents import Contents
from triage.objects import OwnerReference
from triage.objects.record import Record, RecordOutcome, RecordSpec
from triage.plan import Verdict
from triage.policy.model import Action
from triage.workloads.kind_names import group_kind

# Where an episode is known from.
RECORD, OUR_EVENTS, KUBERNETES_EVENTS = "record", "triageEvents", "kubernetesEvents"
FAILED_BY_ITSELF = "Failed"  # in place of a record's outcome, if Kubernetes' own Events show a failure


class PastEpisode(Struct, frozen=True):
    """One that is known from Events has as much of a record's spec as they give."""

    spec: RecordSpec
    source: str
    uid: str = ""  # of the object that was asked about, if it is known
    record: str = ""  # the TriageRecord's name

    @property
    def order(self) -> tuple[datetime, bool]:
        return self.spec.time, self.spec.outcome == RecordOutcome.ENDED

    def has_verdict(self, verdict: Verdict) -> bool:
        """A record may lack the fractions of a second that a verdict has."""
        spec = self.spec
        is_same = abs(verdict.time - spec.time) <= timedelta(seconds=1) or spec.pod == verdict.pod
        outcome = RecordOutcome.SUSPENDED if verdict.action is Action.SUSPEND else RecordOutcome.ENDED
        return is_same and (spec.outcome, spec.cause) == (outcome, verdict.cause)

    def may_be_of(self, uid: str) -> bool:
        return not (uid and self.uid) or uid == self.uid


def recorded_episodes(about: OwnerReference, namespace: str, contents: Contents) -> list[PastEpisode]:
    """Those of every object that has had this kind and name, the oldest first."""
    episodes = []
    for record in contents.derived(Record, lambda: _by_name(contents)).get((namespace, about.type_and_name), ()):
        spec = record.spec
        named = [each for each in (spec.subject, spec.owner) if each and each.type_and_name == about.type_and_name]
        if not named or any(_may_share_group(each, about) for each in named):
            episodes.append(PastEpisode(spec, RECORD, named[0].uid if named else "", record.metadata.name))
    return sorted(episodes, key=lambda each: each.order)


def names_in(spec: RecordSpec) -> set[str]:
    """Each as kubectl takes it, such as job/train."""
    references = (each.type_and_name for each in (spec.subject, spec.owner) if each)
    return {spec.workload, *spec.objects, *references, f"pod/{spec.pod}" if spec.pod else ""} - {""}


def _by_name(contents: Contents) -> dict[tuple[str, str], list[Record]]:
    index = defaultdict(list)
    for (namespace, _), record in contents.all(Record).items():
        for name in names_in(record.spec):
            index[namespace, name].append(record)
    return index


def _may_share_group(one: OwnerReference, other: OwnerReference) -> bool:
    """Volcano also has a kind called Job."""
    groups = {group_kind(each.api_version, each.kind)[0] for each in (one, other) if each.api_version}
    return len(groups) < 2

"""The policies and settings that a controller has published, read back from its TriageScopes."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import lru_cache

from triage.diagnosis.options import DiagnosisOptions
from triage.durations import LONGEST
from triage.explain.contents import Contents
from triage.objects.published_scope import PublishedScope, ScopeSpec
from triage.policy.library import Scope
from triage.policy.model import Action, Loaded, Policy, Problem
from triage.policy.reading import read_text
from triage.workloads import WorkloadKind


@dataclass(frozen=True, slots=True)
class ControllerScope:
    """What is in force in one namespace."""

    name: str
    spec: ScopeSpec
    policies: tuple[Policy, ...]
    kinds: tuple[WorkloadKind, ...]
    errors: tuple[Problem, ...]  # the first of each policy or kind that this release cannot read
    others: tuple[str, ...]  # the TriageScopes of further controllers that watch the namespace

    @property
    def is_complete(self) -> bool:
        return not (self.errors or self.spec.left_out)

    @property
    def options(self) -> DiagnosisOptions:
        seconds = min(max(self.spec.stalled_after_seconds, 0), LONGEST.total_seconds())
        return DiagnosisOptions(timedelta(seconds=seconds), self.spec.fixed_nodes)

    def with_holds(self, scope: Scope) -> Scope:
        """Add the holds that the policies do not show. A pause that they show ends if a file stands in for it."""
        pauses = {policy.namespace is None for policy in self.policies if policy.paused}
        return replace(
            scope,
            paused=scope.paused or ("" if True in pauses else self.spec.paused),
            paused_by_team=scope.paused_by_team or ("" if False in pauses else self.spec.paused_by_team),
            incomplete=scope.incomplete or self.spec.incomplete,
            switched_off=frozenset(each for each in Action if each in self.spec.switched_off),
        )


def controller_scopes(contents: Contents, now: datetime) -> dict[str, ControllerScope]:
    """By namespace, those that have not expired. Of several controllers, the one that wrote last counts."""
    current = defaultdict(list)
    for (namespace, _), each in contents.all(PublishedScope).items():
        if now < each.spec.expires:
            current[namespace].append(each)
    return {namespace: _read(some) for namespace, some in current.items()}


def last_renewals(contents: Contents) -> dict[str, datetime]:
    """By namespace, when a controller last wrote there."""
    scopes = sorted(contents.all(PublishedScope).values(), key=lambda each: each.spec.renewed)
    return {each.metadata.namespace: each.spec.renewed for each in scopes}


def _read(current: list[PublishedScope]) -> ControllerScope:
    *others, latest = sorted(current, key=lambda each: (each.spec.renewed, each.metadata.name))
    loaded = [_loaded(text) for text in (*latest.spec.policies, *latest.spec.workload_kinds)]
    policies = (policy for each in loaded for policy in each.policies)
    return ControllerScope(
        latest.metadata.name,
        latest.spec,
        tuple(policy for policy in policies if policy.namespace in (None, latest.metadata.namespace)),
        tuple(kind for each in loaded for kind in each.kinds),
        tuple(each.errors[0] for each in loaded if each.errors),
        tuple(each.metadata.name for each in others),
    )


@lru_cache(maxsize=1024)  # every namespace has the same copies of the cluster's policies
def _loaded(text: str) -> Loaded:
    return read_text(text, PublishedScope.KIND, or_kinds=True)

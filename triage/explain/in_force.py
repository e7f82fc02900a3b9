"""What to plan with in each namespace: what the controller has published there, as changed by the user's flags."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from triage.diagnosis.options import DiagnosisOptions
from triage.explain.contents import Contents
from triage.explain.controller_scopes import ControllerScope
from triage.explain.policies import without_label_selectors
from triage.plan import DEFAULT_NAMESPACES
from triage.policy.library import Library, Scope
from triage.policy.model import Loaded
from triage.policy.reading.documents import describe
from triage.workloads import NO_KINDS, WorkloadKinds


@dataclass(frozen=True, slots=True)
class Flags:
    """What the command line gives. Each goes before what the controller has published."""

    files: Sequence[Loaded] = ()
    kinds: WorkloadKinds = NO_KINDS
    options: Mapping[str, Any] = field(default_factory=dict)  # those fields of DiagnosisOptions that were given
    now: datetime | None = None

    def kinds_with(self, published: Mapping[str, ControllerScope]) -> WorkloadKinds:
        kinds = {(kind.api_version, kind.kind): kind for scope in published.values() for kind in scope.kinds}
        return self.kinds.beside(kinds.values())


class Published:
    """The namespaces for which a controller has published what it applies."""

    def __init__(self, scopes: Mapping[str, ControllerScope], flags: Flags, contents: Contents) -> None:
        self.scopes, self._flags, self._contents = scopes, flags, contents
        self._files = {describe(policy): policy.source for loaded in flags.files for policy in loaded.policies}

    def options(self, namespace: str) -> DiagnosisOptions:
        return self.scopes[namespace].options._replace(**self._flags.options)

    def protected(self, namespace: str) -> Set[str]:
        if namespace not in self.scopes:
            return DEFAULT_NAMESPACES
        return {namespace} if self.scopes[namespace].spec.protected else set()

    def scope(self, namespace: str, labels: Mapping[str, str] | None) -> Scope:
        """A file stands in for the policy of its name, and the resources that can be read for any that are lacking."""
        published = self.scopes[namespace]
        resources = {} if published.is_complete else self._contents.policies
        sources = {source: loaded for source, loaded in resources.items() if not loaded.errors}
        sources |= {describe(policy): Loaded(describe(policy), (policy,)) for policy in published.policies}
        replaced = sorted(sources.keys() & self._files)
        self._contents.gaps += (f"{self._files[source]} stands in for {source}." for source in replaced)
        library = Library([*self._flags.files, *(each for source, each in sources.items() if source not in replaced)])
        usable = without_label_selectors(library) if labels is None else library
        return published.with_holds(usable.scope(namespace, labels))

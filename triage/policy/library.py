"""All the policies in force, and those that apply to one namespace."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from triage.policy.model import Action, Loaded, Policy, Rule

# Every rule of a namespace is tried for each of its faults, and all teams share one controller.
MOST_RULES_PER_NAMESPACE = 1000


@dataclass(frozen=True, slots=True)
class Scope:
    """The policies for one namespace, in the order in which they are tried."""

    ordinary: tuple[Policy, ...] = ()
    mandatory: tuple[Policy, ...] = ()
    paused: str = ""  # why every ending is held
    incomplete: str = ""  # why a Skip may be missing, which holds all but mandatory endings
    paused_by_team: str = ""  # which also cannot hold a mandatory ending
    switched_off: frozenset[Action] = frozenset()  # a rule that asks for one of these only reports

    def __iter__(self) -> Iterator[Policy]:
        return iter(self.ordinary + self.mandatory)

    def holds(self, *, mandatory: bool) -> str:
        """Why an ending by a rule of this kind is held, if it is."""
        return self.paused if mandatory else self.paused or self.paused_by_team or self.incomplete

    @property
    def rules(self) -> Iterator[Rule]:
        return (rule for policy in self for rule in policy.rules)


class Library:
    """Policies by source. A source that turns invalid keeps its last good version."""

    def __init__(self, sources: Iterable[Loaded] = ()) -> None:
        self.good: dict[str, Loaded] = {}
        self.invalid: dict[str, Loaded] = {}
        self.switched_off: frozenset[Action] = frozenset()
        self._index: dict[str | None, list[Policy]] | None = None
        self._rules: dict[str | None, int] = {}  # by namespace
        for loaded in sources:
            self.put(loaded)

    def put(self, loaded: Loaded) -> None:
        if loaded.errors:
            self.invalid[loaded.source] = loaded
        else:
            self.remove(loaded.source)
            self.good[loaded.source] = loaded
            self._count(loaded, 1)

    def remove(self, source: str) -> None:
        if loaded := self.good.pop(source, None):
            self._count(loaded, -1)
        self.invalid.pop(source, None)
        self._index = None

    def policies(self, namespace: str | None) -> list[Policy]:
        """A namespace's own, or with None the cluster's, by name."""
        if self._index is None:
            self._index = {}
            everything = (policy for loaded in self.good.values() for policy in loaded.policies)
            for policy in sorted(everything, key=lambda policy: (policy.name, policy.source)):
                self._index.setdefault(policy.namespace, []).append(policy)
        return self._index.get(namespace, [])

    def overfull(self, namespace: str) -> str:
        """Why the namespace's own policies are set aside, if they are."""
        count = self._rules.get(namespace, 0)
        if count <= MOST_RULES_PER_NAMESPACE:
            return ""
        return f"namespace {namespace} has {count} rules, and the limit is {MOST_RULES_PER_NAMESPACE}"

    def scope(self, namespace: str, labels: Mapping[str, str] | None) -> Scope:
        """`labels` are the namespace's, or None where they cannot be read."""
        incomplete, paused = self.overfull(namespace), ""
        applying = [] if incomplete else list(self.policies(namespace))
        for policy in self.policies(None):
            selected = _selects(policy, namespace, labels)
            if selected:
                applying.append(policy)
            elif selected is None:
                incomplete = f"policy {policy.name} selects by namespace labels, which cannot be read"
                paused = incomplete if policy.mandatory else paused
        for source, loaded in self.invalid.items():
            if source not in self.good and (loaded.scope is None or namespace in loaded.scope):
                incomplete = f"{source} is invalid and has no earlier version"
        pauses = {policy.namespace: f"policy {policy.name} is paused" for policy in applying if policy.paused}
        return Scope(
            ordinary=tuple(policy for policy in applying if not policy.mandatory),
            mandatory=tuple(policy for policy in applying if policy.mandatory),
            paused=pauses.get(None, paused),
            paused_by_team=pauses.get(namespace, ""),
            incomplete=incomplete,
            switched_off=self.switched_off,
        )

    def _count(self, loaded: Loaded, sign: int) -> None:
        for policy in loaded.policies:
            if count := self._rules.pop(policy.namespace, 0) + sign * (len(policy.rules) or 1):
                self._rules[policy.namespace] = count


def _selects(policy: Policy, namespace: str, labels: Mapping[str, str] | None) -> bool | None:
    """None means that there is no telling."""
    selector, name_label = policy.namespace_selector, "kubernetes.io/metadata.name"
    if selector is None:
        return True
    if labels is None and any(requirement.key != name_label for requirement in selector.requirements):
        return None
    return selector.matches({**(labels or {}), name_label: namespace})

"""Which objects the user asks about, written as for kubectl."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from triage.objects import CronJob, Job, Object, Pod
from triage.policy.model import Requirement, Selector
from triage.policy.reading.problems import closest
from triage.text import quoted
from triage.workloads import TYPED_KINDS, Inventory, JobGroup

Named = Pod | Job | CronJob | JobGroup  # what a user can ask about

TYPES = {kind.name.lower(): kind.type for kind in TYPED_KINDS}
_SHORT = {kind.short_name: kind.name.lower() for kind in TYPED_KINDS if kind.short_name}
_KEY = r"[A-Za-z0-9][-\w./]*"
_EQUALITY = re.compile(rf"({_KEY})\s*(==?|!=)\s*([-\w.]*)")
_SET = re.compile(rf"({_KEY})\s+(in|notin)\s*\(([-\w.,\s]*)\)")
_PRESENCE = re.compile(rf"(!?)\s*({_KEY})")


@dataclass(frozen=True, slots=True)
class Target:
    kind: type[Object]
    name: str = ""  # empty for all of the kind

    def among(self, inventory: Inventory, namespace: str | None) -> list[Named]:
        found = (obj for (where, _), obj in inventory.all(self.kind).items() if namespace in (None, where))
        return [obj for obj in found if isinstance(obj, Named) and self.name in ("", obj.metadata.name)]


@dataclass(frozen=True, slots=True)
class Selection:
    """All that the command line selects. With no targets, that is every pod, Job and group of Jobs."""

    targets: Sequence[Target]
    namespace: str | None  # None for all
    selector: str = ""  # as it was written
    labels: Selector | None = None

    @property
    def named(self) -> bool:
        return any(target.name for target in self.targets)

    def among(self, inventory: Inventory) -> list[Named]:
        targets = self.targets or [Target(kind) for kind in TYPES.values() if kind is not CronJob]
        found = [each for target in targets for each in target.among(inventory, self.namespace)]
        return [each for each in found if self.labels is None or self.labels.matches(_labels(each))]


def _labels(obj: Named) -> dict[str, str]:
    """A Job is also known by the labels of its pods, which it may be unable to make."""
    return (obj.template.metadata.labels if isinstance(obj, Job) else {}) | obj.metadata.labels


def parse_targets(words: Sequence[str]) -> list[Target]:
    """Read `job/a pod/b`, `job a b` or `jobs`. Raise ValueError, in words for the user."""
    if not any("/" in word for word in words):
        pairs = [(words[0], name) for name in words[1:]]
        if not pairs:
            return [Target(_kind(each, alone=True)) for word in words for each in word.split(",")]
    else:
        pairs = [(word.partition("/")[0], word.partition("/")[2]) for word in words]
    if not all(name and "/" not in name for _, name in pairs):
        raise ValueError("write TYPE/NAME or TYPE NAME, such as job/train, and give the namespace with -n")
    return list(dict.fromkeys(Target(_kind(word, alone=False), name) for word, name in pairs))


def _kind(word: str, *, alone: bool) -> type[Object]:
    bare, _, suffix = word.lower().partition(".")
    if kind := TYPES.get(_SHORT.get(bare, bare.removesuffix("s"))):
        group, _, version = kind.API_VERSION.rpartition("/")
        if suffix in ("", group, f"{version}.{group}"):
            return kind
    if not suffix and (meant := closest(bare, TYPES)):
        raise ValueError(f'unknown type {quoted(word)}; did you mean "{meant}"?')
    advice = "a name needs its type, as in job/NAME" if alone else "select other workloads' pods with -l"
    raise ValueError(f"unknown type {quoted(word)}; the types are {', '.join(TYPES)}, and {advice}")


def parse_selector(text: str) -> Selector:
    """Read the value of `-l`. Raise ValueError, in words for the user."""
    return Selector(tuple(_requirement(part.strip()) for part in re.split(r",(?![^(]*\))", text)))


def _requirement(text: str) -> Requirement:
    if found := _EQUALITY.fullmatch(text) or _SET.fullmatch(text):
        values = frozenset(value.strip() for value in found[3].split(","))
        return Requirement(found[1], "NotIn" if found[2] in ("!=", "notin") else "In", values)
    if found := _PRESENCE.fullmatch(text):
        return Requirement(found[2], "DoesNotExist" if found[1] else "Exists")
    raise ValueError(f"{quoted(text)} is not like team=ml, team!=ml, 'team in (ml,etl)', team or '!team'")

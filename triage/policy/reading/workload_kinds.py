"""The format of a WorkloadKind, which tells how an operator's job is found and ended, and the kinds that we ship."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from triage.policy.model import API_VERSION, Loaded
from triage.policy.reading.copies import copy_of
from triage.policy.reading.fields import Choice, Constraint, Field, FixedMap, Flag, Ignored, ListOf, Place, Text
from triage.policy.reading.labels import DNS_LABEL, LABEL_KEY
from triage.policy.reading.problems import Problems
from triage.policy.reading.rules import KIND
from triage.policy.reading.yaml_files import read_documents
from triage.text import escaped
from triage.workloads import KINDS, ApiKind, Finished, WorkloadKind
from triage.yaml.nodes import Entries, Items, Node, child, is_null, text_at
from triage.yaml.scalars import Unquoted

WORKLOAD_KIND = "WorkloadKind"
SHIPPED = {
    each.name.removesuffix(".yaml"): Path(str(each))
    for each in sorted(files("triage.workloads").joinpath("shipped_kinds").iterdir(), key=str)
}

_VERSION = "v[0-9]+[a-z0-9]*"
_GROUP = r"[a-z0-9][-a-z0-9]*(\.[a-z0-9][-a-z0-9]*)"
# Kubernetes' own groups. Some operators also have a group under k8s.io, such as Spark's.
_BUILT_IN_GROUP = re.compile(
    r"(admissionregistration|apiextensions|apiregistration|apiserver|authentication|authorization|certificates"
    r"|coordination|discovery|events|networking|node|resource|scheduling|storage)\.k8s\.io$"
)
_WORD = Text(63, "^[A-Za-z0-9][-A-Za-z0-9_./]*$", "one word, such as Failed")


class _Json(Field[dict[str, Any]]):
    """A mapping of any content, read as kubectl would."""

    def convert(self, node: Node, place: Place) -> dict[str, Any]:
        if not isinstance(node, Entries):
            raise ValueError('expected a mapping of "key: value"')
        value: dict[str, Any] = self._value(node)
        if not self._sets_something(value):
            raise ValueError("sets no field, so every job would seem to have it already")
        return value

    def _value(self, node: Node) -> Any:
        if isinstance(node, Entries):
            return {key: self._value(item) for key, item in node.values.items()}
        if isinstance(node, Items):
            return [self._value(item) for item in node.items]
        value = None if is_null(node) else Unquoted(node.text).meaning if node.plain else node.text
        if isinstance(value, int | float) and not (abs(value) < 2**63 and math.isfinite(value)):
            raise ValueError(f"{node.text[:40]} is too large a number")
        return value

    def _sets_something(self, value: Any) -> bool:
        return any(map(self._sets_something, value.values())) if isinstance(value, dict) else value is not None


def _has_both_parts(patch: Node) -> Iterator[int]:
    if child(patch, "spec") and child(patch, "status"):
        yield patch.line


def _is_incomplete(finished: Node) -> Iterator[int]:
    if bool(child(finished, "field")) != bool(child(finished, "values")):
        yield finished.line


def _is_built_in(node: Node) -> Iterator[int]:
    """The chart derives rights from these, so no kind may reach Secrets, RBAC or the like."""
    version, kind, resource = (text_at(node, key) or "" for key in ("apiVersion", "kind", "resource"))
    group = version.rpartition("/")[0]
    is_custom = "." in group and not _BUILT_IN_GROUP.search(group)
    known = (KINDS[kind].api_version, KINDS[kind].plural) if kind in KINDS else None
    if version and kind and resource and not is_custom and known != (version, resource):
        yield node.line


def _is_known(node: Node) -> Iterator[int]:
    kind = KINDS.get(text_at(node, "kind") or "")
    if kind and kind.api_version == text_at(node, "apiVersion"):
        yield node.line


_API_KIND: dict[str, Field[Any]] = {
    "apiVersion": Text(317, f"^({_GROUP}*/)?{_VERSION}$", "an apiVersion, such as ray.io/v1"),
    "kind": KIND,
    "resource": Text(DNS_LABEL.longest, DNS_LABEL.pattern, "a resource's plural name, such as rayjobs"),
}
_CUSTOM = Constraint("give a custom resource's apiVersion, kind and resource", _is_built_in)
_PATCH = FixedMap(
    {"spec": _Json(), "status": _Json()},
    dict[str, Any],
    may_be_empty=False,
    constraints=[Constraint("give spec or status, since one write cannot change both", _has_both_parts)],
    advice={"metadata": "a patch may change only the spec or the status"},
)
_FINISHED = FixedMap(
    {
        "conditions": ListOf(_WORD),
        "field": Text(253, r"^status(\.[A-Za-z0-9_-]+)+$", "a path in the status, such as status.phase"),
        "values": ListOf(_WORD),
    },
    Finished,
    may_be_empty=False,
    constraints=[Constraint("field and values go together", _is_incomplete)],
)
_SPEC = FixedMap(
    {
        **_API_KIND,
        "via": ListOf(FixedMap(_API_KIND, ApiKind, required=[*_API_KIND], constraints=[_CUSTOM]), 4),
        "roleLabel": LABEL_KEY,
        "replacesPods": Flag(),
        "end": _PATCH,
        "suspend": _PATCH,
        "suspendIf": _PATCH,
        "finished": _FINISHED,
    },
    WorkloadKind,
    required=[*_API_KIND, "finished"],
    constraints=[_CUSTOM, Constraint("this kind is built in, and cannot be defined again", _is_known)],
)
_DOCUMENT = FixedMap(
    {
        "apiVersion": Choice("apiVersion", [API_VERSION]),
        "kind": Choice("kind", [WORKLOAD_KIND], lambda _: f"this file may hold only {WORKLOAD_KIND}s"),
        "metadata": Ignored(),
        "spec": _SPEC,
    },
    lambda spec, **_: spec,
    required=["apiVersion", "kind", "spec"],
    nullable=["metadata"],
    advice=dict.fromkeys(_SPEC.keys, "it belongs inside spec"),
)


def kinds_in(documents: Sequence[Node], problems: Problems) -> Loaded:
    kinds: dict[tuple[str, str], WorkloadKind] = {}
    for document in documents:
        read = _DOCUMENT.read(document, Place(problems))
        kind = read and replace(read, copy=copy_of(document, {}))
        if kind and kinds.setdefault((kind.api_version, kind.kind), kind) is not kind:
            problems.add(document.line, f"{kind.kind} of {kind.api_version} is defined twice")
    if problems:
        return Loaded(problems.source, errors=problems.in_order())
    return Loaded(problems.source, kinds=tuple(kinds.values()))


def read_kinds(path: Path) -> Loaded:
    """Bad input never raises."""
    problems = Problems(escaped(str(path)))
    return kinds_in(read_documents(path, problems, WORKLOAD_KIND), problems)

"""The fields of the two kinds of policy."""

from typing import Any

from triage.policy.model import API_VERSION, Match, Mode, Policy, Rule
from triage.policy.reading.fields import Choice, Field, FixedMap, Flag, Ignored
from triage.policy.reading.labels import DNS_LABEL, NAME, SELECTOR
from triage.policy.reading.rules import MODE, RULES
from triage.text import printable

NAMESPACED = "TriagePolicy"
CLUSTER = "ClusterTriagePolicy"
LISTS = ("List", f"{NAMESPACED}List", f"{CLUSTER}List")

_SPEC: dict[str, Field[Any]] = {"mode": MODE, "paused": Flag(), "rules": RULES}
_CLUSTER_SPEC: dict[str, Field[Any]] = {"namespaceSelector": SELECTOR, "mandatory": Flag()}
_UNUSED_METADATA = (
    "annotations",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "labels",
    "managedFields",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
)


def _policy(metadata: dict[str, Any], spec: dict[str, Any], line: int, **_: object) -> Policy:
    name = metadata["name"]
    defaults = {"policy": name, "match": Match(), "mode": spec.pop("mode", Mode.ENFORCE)}
    rules = [Rule(**defaults | rule | {"hint": printable(rule.get("hint", ""))}) for rule in spec.pop("rules", ())]
    return Policy(name, metadata.get("namespace"), tuple(rules), line=line, **spec)


def _document(kind: str) -> FixedMap[Policy]:
    names: dict[str, Field[Any]] = {"name": NAME, "namespace": DNS_LABEL} if kind == NAMESPACED else {"name": NAME}
    settings = _SPEC if kind == NAMESPACED else _SPEC | _CLUSTER_SPEC
    misplaced = dict.fromkeys(_CLUSTER_SPEC, f"only a {CLUSTER} has it")
    spec = FixedMap(settings, dict[str, Any], nullable=["rules"], advice=misplaced)
    metadata = FixedMap(
        names | dict.fromkeys(_UNUSED_METADATA, Ignored()),
        dict[str, Any],
        required=["name"],
        nullable=_UNUSED_METADATA,
        advice={"namespace": f"a {CLUSTER} has none, so use spec.namespaceSelector or a {NAMESPACED}"},
    )
    return FixedMap(
        {
            "apiVersion": Choice("apiVersion", [API_VERSION]),
            "kind": Choice("kind", [kind]),
            "metadata": metadata,
            "spec": spec,
            "status": Ignored(),
        },
        _policy,
        required=["apiVersion", "kind", "metadata", "spec"],
        nullable=["status"],
        with_line=True,
        advice=dict.fromkeys(spec.keys, "it belongs inside spec") | dict.fromkeys(names, "it belongs inside metadata"),
    )


# Whether a TriagePolicy must name its namespace depends on where its file is, so documents.py checks that.
POLICIES = {kind: _document(kind) for kind in (NAMESPACED, CLUSTER)}

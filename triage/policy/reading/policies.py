"""The fields of the two kinds of policy."""

from typing import Any

from triage.policy.model import API_VERSION, Action, Match, Mode, Policy, Rule
from triage.policy.reading.fields import Choice, FixedMap, Flag, Ignored, Key
from triage.policy.reading.labels import DNS_LABEL, NAME, SELECTOR
from triage.policy.reading.rules import MODE, RULES
from triage.text import printable

NAMESPACED = "TriagePolicy"
CLUSTER = "ClusterTriagePolicy"
LISTS = ("List", f"{NAMESPACED}List", f"{CLUSTER}List")

DESCRIPTIONS = {
    NAMESPACED: "Rules that say when to end stuck or failed workloads in one namespace.",
    CLUSTER: "Rules that say when to end stuck or failed workloads in all namespaces, or in those selected.",
}

_SPEC = {
    "mode": Key(
        MODE,
        "Enforce acts. Audit only reports what it would do. A rule may set its own mode.",
        default=Mode.ENFORCE.value,
    ),
    "paused": Key(Flag(), "Holds every ending in the policy's scope, whichever policy asks for it."),
    "rules": Key(RULES, "The rules, in order. For each diagnosis the first that matches decides.", may_be_null=True),
}
_CLUSTER_SPEC = {
    "namespaceSelector": Key(SELECTOR, "A label selector on the namespaces that the policy is for. Left out: all."),
    "mandatory": Key(
        Flag(),
        "Evaluate the policy beside the others, with no opting out: the earlier ending wins, and its Skip vetoes.",
    ),
}
_UNUSED = Key(Ignored(), "Not read by pod-triage.", may_be_null=True)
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


def _values(values: dict[str, Any], line: int) -> dict[str, Any]:
    return values


def _rule(values: dict[str, Any], policy: str, mode: str) -> Rule:
    return Rule(
        policy=policy,
        name=values["name"],
        match=values.get("match", Match()),
        action=Action(values["action"]),
        mode=Mode(values.get("mode", mode)),
        after=values.get("after"),
        hint=printable(values.get("hint", "")),
        gang_label=values.get("gangLabel"),
        line=values["line"],
    )


def _policy(values: dict[str, Any], line: int) -> Policy:
    name, spec = values["metadata"]["name"], values["spec"]
    return Policy(
        name=name,
        namespace=values["metadata"].get("namespace"),
        rules=tuple(_rule(rule, name, spec.get("mode", Mode.ENFORCE)) for rule in spec.get("rules", ())),
        namespace_selector=spec.get("namespaceSelector"),
        mandatory=spec.get("mandatory", False),
        paused=spec.get("paused", False),
        line=line,
    )


def _document(kind: str) -> FixedMap[Policy]:
    names = {"name": Key(NAME, "The policy's name. Policies are evaluated in order of name.", required=True)}
    if kind == NAMESPACED:
        names["namespace"] = Key(DNS_LABEL, "The namespace. A file under namespaces/<name>/ may leave it out.")
        spec = FixedMap(_SPEC, _values, advice=dict.fromkeys(_CLUSTER_SPEC, f"only a {CLUSTER} has it"))
    else:
        spec = FixedMap(_SPEC | _CLUSTER_SPEC, _values)
    metadata = FixedMap(
        names | dict.fromkeys(_UNUSED_METADATA, _UNUSED),
        _values,
        advice={"namespace": f"a {CLUSTER} has none, so use spec.namespaceSelector or a {NAMESPACED}"},
    )
    return FixedMap(
        {
            "apiVersion": Key(Choice("apiVersion", [API_VERSION]), "The version of this format.", required=True),
            "kind": Key(Choice("kind", [kind]), DESCRIPTIONS[kind], required=True),
            "metadata": Key(metadata, "The policy's identity.", required=True),
            "spec": Key(spec, "The policy's rules and settings.", required=True),
            "status": _UNUSED,
        },
        _policy,
        advice=dict.fromkeys(spec.keys, "it belongs inside spec") | dict.fromkeys(names, "it belongs inside metadata"),
    )


# Whether a TriagePolicy must name its namespace depends on where its file is, so documents.py checks that.
POLICIES = {kind: _document(kind) for kind in (NAMESPACED, CLUSTER)}

"""The fields of a rule and of its match."""

from collections.abc import Iterator
from typing import Any

from triage.diagnosis.causes import CATEGORY_OF, Category
from triage.policy.model import Action, ExitCodes, Match, Mode
from triage.policy.reading.exit_codes import ExitCodeRange
from triage.policy.reading.fields import Choice, Constraint, Count, Duration, FixedMap, Flag, Key, ListOf, Text
from triage.policy.reading.labels import DNS_LABEL, LABEL_KEY, NAME, RESOURCE_NAME, SELECTOR
from triage.policy.reading.limits import MAX_HINT, MAX_RULES
from triage.policy.reading.problems import closest, suggest
from triage.policy.reading.regexes import Expression
from triage.yaml.nodes import Entries, Items, Node, child, text_at

FAULT_FIELDS = ("categories", "causes", "reasons", "message", "exitCodes")
ENDINGS = [action.value for action in Action if action.ends]


def _category_advice(word: str) -> str:
    return "that is a cause, so put it under causes" if word in CATEGORY_OF else suggest(word, Category)


def _cause_advice(word: str) -> str:
    by_reason = "to match Kubernetes' own reason, as for the category Unknown, use reasons"
    if word in list(Category):
        return "that is a category, so put it under categories"
    meant = closest(word, CATEGORY_OF)
    return f'did you mean "{meant}"? Or, {by_reason}' if meant else f"{by_reason}; or {suggest(word, CATEGORY_OF)}"


MODE = Choice("mode", list(Mode))
ACTION = Choice("action", list(Action))
CATEGORY = Choice("category", list(Category), _category_advice)
CAUSE = Choice("cause", list(CATEGORY_OF), _cause_advice)
REASON = Text(128, "^[A-Za-z0-9][-A-Za-z0-9_./:]*$", "a reason: give one word, such as FailedMount")
KIND = Text(63, "^[A-Z][A-Za-z0-9]*$", "a kind: give one capitalised word, such as Job or CronJob")

_EXIT_CODES = FixedMap(
    {
        "operator": Key(
            Choice("operator", ("In", "NotIn")), "Whether the code must be among the values or not.", required=True
        ),
        "values": Key(ListOf(ExitCodeRange()), 'Exit codes and ranges, such as 42 and "64-78".', required=True),
    },
    lambda values, _: ExitCodes(values["values"], negated=values["operator"] == "NotIn"),
)


def _match(values: dict[str, Any], line: int) -> Match:
    return Match(
        categories=frozenset(map(Category, values.get("categories", ()))),
        causes=frozenset(values.get("causes", ())),
        reasons=frozenset(values.get("reasons", ())),
        message=values.get("message"),
        exit_codes=values.get("exitCodes"),
        containers=frozenset(values.get("containers", ())),
        selector=values.get("selector"),
        owner_kinds=frozenset(values.get("ownerKinds", ())),
        requests=frozenset(values.get("requests", ())),
        min_failures=values.get("minFailures"),
        others_started=values.get("othersStarted"),
        superseded=values.get("superseded"),
    )


_MATCH = FixedMap(
    {
        "categories": Key(ListOf(CATEGORY), "The diagnosis is in one of these categories."),
        "causes": Key(ListOf(CAUSE), "The diagnosis has one of these causes. For the category Unknown, use reasons."),
        "reasons": Key(ListOf(REASON), "Kubernetes' own reason is one of these, such as FailedMount."),
        "message": Key(
            Expression(), "An RE2 expression found in Kubernetes' message or the container's termination message."
        ),
        "exitCodes": Key(_EXIT_CODES, "The container's exit code. 0 never matches."),
        "containers": Key(
            ListOf(DNS_LABEL), "The container at fault has one of these names. A sidecar's exit counts only if named."
        ),
        "selector": Key(SELECTOR, "A label selector on the pod."),
        "ownerKinds": Key(
            ListOf(KIND),
            "One of these kinds is in the pod's owner chain. Pods of a Deployment, StatefulSet or DaemonSet are "
            "ended only if that kind is named here.",
        ),
        "requests": Key(ListOf(RESOURCE_NAME), "The pod requests one of these resources, such as nvidia.com/gpu."),
        "minFailures": Key(Count(), "The container's restarts plus the Job's failed pods are at least this many."),
        "othersStarted": Key(Flag(), "Whether another pod of the same Job is ready or has succeeded."),
        "superseded": Key(Flag(), "Whether the owning CronJob's pod template has changed since this Job was made."),
    },
    _match,
    may_be_empty=False,
    advice=dict.fromkeys(("action", "after", "mode", "hint", "gangLabel"), "it belongs beside match, not inside it"),
)


def _names_no_fault(rule: Node) -> Iterator[int]:
    if not isinstance(rule, Entries) or text_at(rule, "action") not in ENDINGS:
        return
    match = rule.values.get("match")
    if match is None:
        yield rule.line
    elif isinstance(match, Entries) and match.values and match.values.keys() <= _MATCH.keys.keys() - {*FAULT_FIELDS}:
        yield rule.key_lines["match"]  # An empty or misspelt match has its own error.


def _unused_gang_label(rule: Node) -> Iterator[int]:
    label = child(rule, "gangLabel")
    if label and text_at(rule, "action") in set(Action) - {Action.FAIL_GANG}:
        yield label.line


def _repeated_names(rules: Node) -> Iterator[int]:
    seen: set[str] = set()
    for rule in rules.items if isinstance(rules, Items) else ():
        if name := text_at(rule, "name"):
            if name in seen:
                yield rule.line
            seen.add(name)


ENDING_NAMES_A_FAULT = Constraint(
    f"a rule that ends something must match on at least one of {', '.join(FAULT_FIELDS)}", _names_no_fault
)
GANG_LABEL_NEEDS_FAIL_GANG = Constraint("gangLabel is only for the action FailGang", _unused_gang_label)
NAMES_ARE_UNIQUE = Constraint(
    "a rule has the same name as an earlier one; names must be unique in a policy", _repeated_names
)

_RULE = FixedMap(
    {
        "name": Key(NAME, "Unique in the policy. It appears in Events, verdicts and metrics.", required=True),
        "match": Key(
            _MATCH,
            "Which diagnoses the rule is for. Fields are ANDed and list entries ORed. Only Skip and Report may "
            "leave it out, and then match everything.",
        ),
        "action": Key(
            ACTION,
            "Skip does nothing and tries no later rule. Report gives an Event, a log line and a metric. FailPod ends "
            "the pod, FailJob its Job, FailJobSet its JobSet with no restart, and FailGang every member of its gang.",
            required=True,
        ),
        "after": Key(
            Duration(),
            "Act no sooner than this long into an unbroken episode of the fault, such as 90s, 5m or 1h30m. Left out, "
            "it is 0 for ContainerFailure, Disruption and InvalidImageName, and 5m otherwise.",
        ),
        "mode": Key(MODE, "This rule's own mode, in place of the policy's."),
        "hint": Key(
            Text(MAX_HINT, may_be_empty=True),
            "Advice for the workload's owner, added to the verdict.",
            may_be_null=True,
        ),
        "gangLabel": Key(LABEL_KEY, "For FailGang only: the key of the pod label whose value names the gang."),
    },
    # policies.py builds the Rule, which also needs its policy's name and mode.
    lambda values, line: values | {"line": line},
    constraints=[ENDING_NAMES_A_FAULT, GANG_LABEL_NEEDS_FAIL_GANG],
    advice=dict.fromkeys(_MATCH.keys, "it belongs inside match"),
)

RULES = ListOf(_RULE, longest=MAX_RULES, may_be_empty=True, constraints=[NAMES_ARE_UNIQUE])

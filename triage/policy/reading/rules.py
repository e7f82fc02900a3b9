"""The fields of a rule and of its match."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from triage.diagnosis.causes import CATEGORY_OF, Category
from triage.durations import parse_duration
from triage.policy.model import Action, ExitCodes, Match, Mode
from triage.policy.reading.exit_codes import ExitCodeRange
from triage.policy.reading.fields import Choice, Constraint, Count, Duration, FixedMap, Flag, ListOf, Text
from triage.policy.reading.labels import DNS_LABEL, LABEL_KEY, NAME, PRIORITY_CLASS, RESOURCE_NAME, SELECTOR
from triage.policy.reading.limits import MAX_HINT, MAX_RULES
from triage.policy.reading.problems import closest, suggest
from triage.policy.reading.quantities import AMOUNTS
from triage.policy.reading.regexes import Expression, ExpressionList
from triage.yaml.nodes import Entries, Items, Node, child, text_at

FAULT_FIELDS = ("categories", "causes", "reasons", "message", "exitCodes", "canEverFit")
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
REASON = Text(128, "^[A-Za-z0-9][-A-Za-z0-9_./:]*$", "a reason: give one word, such as FailedMount")
KIND = Text(63, "^[A-Z][A-Za-z0-9]*$", "a kind: give one capitalised word, such as Job or CronJob")

_EXIT_CODES = FixedMap(
    {"operator": Choice("operator", ("In", "NotIn")), "values": ListOf(ExitCodeRange())},
    lambda operator, values: ExitCodes(values, negated=operator == "NotIn"),
    required=["operator", "values"],
)


def _match(**given: Any) -> Match:
    given |= {name: frozenset(value) for name, value in given.items() if isinstance(value, tuple)}
    given["min_requests"] = tuple(sorted(given.get("min_requests", {}).items()))
    return Match(**given)


_MATCH = FixedMap(
    {
        "categories": ListOf(Choice("category", list(Category), _category_advice)),
        "causes": ListOf(Choice("cause", list(CATEGORY_OF), _cause_advice)),
        "reasons": ListOf(REASON),
        "message": Expression(),
        "exitCodes": _EXIT_CODES,
        "containers": ListOf(DNS_LABEL),
        "images": ExpressionList("image"),
        "selector": SELECTOR,
        "ownerKinds": ListOf(KIND),
        "requests": ListOf(RESOURCE_NAME),
        "minRequests": AMOUNTS,
        "priorityClasses": ListOf(PRIORITY_CLASS),
        "minFailures": Count(),
        "othersStarted": Flag(),
        "superseded": Flag(),
        "canEverFit": Flag(),
    },
    _match,
    may_be_empty=False,
    advice=dict.fromkeys(
        ("action", "after", "warnAfter", "mode", "hint", "gangLabel", "retries"),
        "it belongs beside match, not inside it",
    ),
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


def _unused_retries(rule: Node) -> Iterator[int]:
    retries = child(rule, "retries")
    if retries and text_at(rule, "action") in set(Action) - {Action.RETRY}:
        yield retries.line


def _warning_without_wait(rule: Node) -> Iterator[int]:
    warning = child(rule, "warnAfter")
    if warning and (text_at(rule, "action") in set(Action) - {*ENDINGS} or not child(rule, "after")):
        yield warning.line


def _late_warning(rule: Node) -> Iterator[int]:
    with suppress(ValueError):  # A missing or mistaken duration has its own error.
        warn_after, after = (parse_duration(text_at(rule, key) or "") for key in ("warnAfter", "after"))
        if warn_after >= after and (warning := child(rule, "warnAfter")):
            yield warning.line


def _repeated_names(rules: Node) -> Iterator[int]:
    seen: set[str] = set()
    for rule in rules.items if isinstance(rules, Items) else ():
        if name := text_at(rule, "name"):
            if name in seen:
                yield rule.line
            seen.add(name)


ENDING_NAMES_A_FAULT = Constraint(
    f"a rule that retries, suspends or ends something must match on at least one of {', '.join(FAULT_FIELDS)}",
    _names_no_fault,
)
GANG_LABEL_NEEDS_FAIL_GANG = Constraint("gangLabel is only for the action FailGang", _unused_gang_label)
RETRIES_NEED_RETRY = Constraint("retries is only for the action Retry", _unused_retries)
WARNING_NEEDS_A_WAIT = Constraint(
    "warnAfter is only for a rule that retries, suspends or ends something and has an after", _warning_without_wait
)
WARNING_COMES_FIRST = Constraint(
    "warnAfter must be shorter than after: both count from when the fault began", _late_warning
)
NAMES_ARE_UNIQUE = Constraint(
    "a rule has the same name as an earlier one; names must be unique in a policy", _repeated_names
)

_RULE = FixedMap(
    {
        "name": NAME,
        "match": _MATCH,
        "action": Choice("action", list(Action)),
        "after": Duration(),
        "warnAfter": Duration(),
        "mode": MODE,
        "hint": Text(MAX_HINT, may_be_empty=True),
        "gangLabel": LABEL_KEY,
        "retries": Count(digits=2),
    },
    dict[str, Any],  # policies.py builds the Rule, which also needs its policy's name and mode.
    required=["name", "action"],
    nullable=["hint"],
    with_line=True,
    constraints=[
        ENDING_NAMES_A_FAULT,
        GANG_LABEL_NEEDS_FAIL_GANG,
        RETRIES_NEED_RETRY,
        WARNING_NEEDS_A_WAIT,
        WARNING_COMES_FIRST,
    ],
    advice=dict.fromkeys(_MATCH.keys, "it belongs inside match"),
)

RULES = ListOf(_RULE, longest=MAX_RULES, may_be_empty=True, constraints=[NAMES_ARE_UNIQUE])

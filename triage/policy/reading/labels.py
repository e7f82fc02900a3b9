"""Kubernetes' names, labels and label selectors, as fields."""

from collections.abc import Iterator, Mapping, Sequence

from triage.policy.model import Requirement, Selector
from triage.policy.reading.fields import Choice, Constraint, FixedMap, ListOf, MapOf, Text
from triage.policy.reading.limits import MAX_NAME
from triage.yaml.nodes import Items, Node, child, text_at

_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"{_LABEL}(\.{_LABEL})*"
_WORD = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_ENDS = "starting and ending with a letter or digit"

DNS_LABEL = Text(MAX_NAME, f"^{_LABEL}$", f'a valid name: use lower-case letters, digits and "-", {_ENDS}')
NAME = Text(MAX_NAME, f"^{_SUBDOMAIN}$", f'a valid name: use lower-case letters, digits, "-" and ".", {_ENDS}')
PRIORITY_CLASS = Text(253, NAME.pattern, NAME.meaning)
LABEL_KEY = Text(317, f"^({_SUBDOMAIN}/)?{_WORD}$", "a label key, such as team or app.kubernetes.io/name")
RESOURCE_NAME = Text(317, LABEL_KEY.pattern, "a resource name, such as memory or nvidia.com/gpu")
_LABEL_VALUE = Text(
    MAX_NAME, f"^({_WORD})?$", f'a label value: use letters, digits, "-", "_" and ".", {_ENDS}', may_be_empty=True
)


def _values_contradict_operator(node: Node) -> Iterator[int]:
    operator, values = text_at(node, "operator"), child(node, "values")
    given = isinstance(values, Items) and bool(values.items)
    if (operator in ("In", "NotIn") and not given) or (operator in ("Exists", "DoesNotExist") and given):
        yield (values or node).line


VALUES_FIT_OPERATOR = Constraint(
    "In and NotIn need a list of values; Exists and DoesNotExist take none", _values_contradict_operator
)
_REQUIREMENT = FixedMap(
    {
        "key": LABEL_KEY,
        "operator": Choice("operator", ("In", "NotIn", "Exists", "DoesNotExist")),
        "values": ListOf(_LABEL_VALUE, may_be_empty=True),
    },
    lambda key, operator, values=(): Requirement(key, operator, frozenset(values)),
    required=["key", "operator"],
    nullable=["values"],
    constraints=[VALUES_FIT_OPERATOR],
)


def _selector(match_labels: Mapping[str, str] = {}, match_expressions: Sequence[Requirement] = ()) -> Selector:
    labels = [Requirement(key, "In", frozenset({value})) for key, value in sorted(match_labels.items())]
    return Selector((*labels, *match_expressions))


SELECTOR = FixedMap(
    {"matchLabels": MapOf(LABEL_KEY, _LABEL_VALUE), "matchExpressions": ListOf(_REQUIREMENT)},
    _selector,
    may_be_empty=False,
)

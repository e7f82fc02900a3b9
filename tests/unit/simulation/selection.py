"""Label selectors and field selectors."""

import re

_TERM = re.compile(r"(?:[^,(]|\([^)]*\))+")
_LABEL = re.compile(r"(!?)([\w./-]+)(?:\s*(!=|==|=| in | notin )\s*\(?([^)]*)\)?)?")
_FIELD = re.compile(r"([\w.]+)(!=|==|=)(.*)")


def selects(obj, labels="", fields=""):
    own = obj["metadata"].get("labels", {})
    if labels and not all(_has_label(own, term.strip()) for term in _TERM.findall(labels)):
        return False
    return not fields or all(_has_field(obj, term) for term in fields.split(","))


def _has_label(labels, term):
    negated, key, operator, values = _LABEL.fullmatch(term).groups()
    if operator is None:
        return (key in labels) != bool(negated)
    listed = labels.get(key) in [value.strip() for value in values.split(",")]
    return listed != (operator in ("!=", " notin "))


def _has_field(obj, term):
    path, operator, wanted = _FIELD.fullmatch(term).groups()
    for key in path.split("."):
        obj = obj.get(key, "") if obj else ""
    return (str(obj) == wanted) != (operator == "!=")

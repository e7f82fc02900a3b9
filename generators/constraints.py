"""The reader's constraints across several fields, written again for the API server and for editors."""

from dataclasses import dataclass
from typing import Any

from triage.policy.reading import labels, rules
from triage.policy.reading.fields import Constraint


@dataclass(frozen=True)
class Translation:
    cel: str | None  # This is None if only the controller can check it, which then says so in the status.
    json_schema: dict[str, Any] | None = None  # This is None if JSON Schema cannot express the constraint.


# Generating fails if a policy has a constraint that is missing here.
TRANSLATIONS: dict[Constraint, Translation] = {
    labels.VALUES_FIT_OPERATOR: Translation(
        "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
        {
            "if": {"properties": {"operator": {"enum": ["In", "NotIn"]}}},
            "then": {"required": ["values"], "properties": {"values": {"type": "array", "minItems": 1}}},
            "else": {"properties": {"values": {"maxItems": 0}}},
        },
    ),
    rules.ENDING_NAMES_A_FAULT: Translation(
        "self.action in ['Skip', 'Report'] || has(self.match) && "
        f"({' || '.join(f'has(self.match.{name})' for name in rules.FAULT_FIELDS)})",
        {
            "if": {"required": ["action"], "properties": {"action": {"enum": rules.ENDINGS}}},
            "then": {
                "required": ["match"],
                "properties": {"match": {"anyOf": [{"required": [name]} for name in rules.FAULT_FIELDS]}},
            },
        },
    ),
    rules.GANG_LABEL_NEEDS_FAIL_GANG: Translation(
        "!has(self.gangLabel) || self.action == 'FailGang'",
        {"if": {"required": ["gangLabel"]}, "then": {"properties": {"action": {"const": "FailGang"}}}},
    ),
    rules.RETRIES_NEED_RETRY: Translation(
        "!has(self.retries) || self.action == 'Retry'",
        {"if": {"required": ["retries"]}, "then": {"properties": {"action": {"const": "Retry"}}}},
    ),
    rules.WARNING_NEEDS_A_WAIT: Translation(
        "!has(self.warnAfter) || has(self.after) && !(self.action in ['Skip', 'Report'])",
        {
            "if": {"required": ["warnAfter"]},
            "then": {"required": ["after"], "properties": {"action": {"enum": rules.ENDINGS}}},
        },
    ),
    rules.WARNING_COMES_FIRST: Translation(None),  # CEL's durations have no days.
    rules.NAMES_ARE_UNIQUE: Translation("self.all(a, self.exists_one(b, a.name == b.name))"),
}

"""Describes the reader's fields as schemas, so that a schema accepts what the reader accepts."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Any

from generators.constraints import TRANSLATIONS
from generators.field_descriptions import DEFAULTS, DESCRIPTIONS, IGNORED
from triage import durations
from triage.policy.reading import exit_codes, fields, limits, quantities, regexes
from triage.policy.reading.fields import Constraint, Field, FixedMap

Schema = dict[str, Any]


class Dialect(Enum):
    JSON_SCHEMA = auto()
    CRD = auto()  # A CRD takes Kubernetes' structural subset of OpenAPI 3, with rules in CEL.


def schema_of(field: Field[Any], dialect: Dialect, name: str = "") -> Schema:
    """Describe the field called `name`. Raise TypeError for a type of field that is missing here."""
    match field:
        case fields.Text():
            schema = {"type": "string", "maxLength": field.longest} | _unless(field.may_be_empty, minLength=1)
            return schema | _unless(not field.pattern, pattern=field.pattern)
        case regexes.Expression():
            return schema_of(regexes.EXPRESSION_TEXT, dialect)
        case regexes.ExpressionList():
            return schema_of(field.entries, dialect, name)
        case quantities.Quantity():
            return _quantity(dialect)
        case fields.Choice():
            return {"type": "string", "enum": [str(choice) for choice in field.choices]}
        case fields.Flag():
            return {"type": "boolean"}
        case fields.Count():
            return _integer_or_string(dialect, *field.bounds, field.pattern)
        case fields.Duration():
            return _integer_or_string(dialect, 0, 0, durations.PATTERN)
        case exit_codes.ExitCodeRange():
            return _integer_or_string(dialect, 0, exit_codes.HIGHEST, exit_codes.PATTERN)
        case fields.Ignored():
            return {}
        case fields.ListOf():
            schema = {"type": "array", "maxItems": field.longest} | _unless(field.may_be_empty, minItems=1)
            return _constrained(schema | {"items": schema_of(field.item, dialect, name)}, field.constraints, dialect)
        case fields.MapOf():
            schema = {"type": "object", "minProperties": 1, "maxProperties": limits.MAX_ENTRIES}
            schema |= _unless(dialect is Dialect.CRD, propertyNames=schema_of(field.key, dialect))
            return schema | {"additionalProperties": _keeping_null(schema_of(field.value, dialect, name), dialect)}
        case fields.FixedMap():
            schema = {"type": "object"} | _unless(not field.required, required=list(field.required))
            schema |= _unless(field.may_be_empty, minProperties=1)
            schema |= _unless(dialect is Dialect.CRD, additionalProperties=False)
            schema["properties"] = {key: _property(field, name, key, dialect) for key in field.keys}
            return _constrained(schema, field.constraints, dialect)
    raise TypeError(f"{type(field).__name__} has no schema")


def _unless(condition: bool, **keywords: object) -> Schema:
    return {} if condition else keywords


def _integer_or_string(dialect: Dialect, minimum: int, maximum: int, pattern: str) -> Schema:
    kind: Schema = {"x-kubernetes-int-or-string": True} if dialect is Dialect.CRD else {"type": ["integer", "string"]}
    return kind | {"minimum": minimum, "maximum": maximum, "pattern": pattern}


def _quantity(dialect: Dialect) -> Schema:
    """A CRD's only union, int-or-string, refuses 0.5. A field with no type takes it, and the other checks hold."""
    as_text = {"maxLength": quantities.LONGEST, "pattern": quantities.PATTERN}
    if dialect is Dialect.CRD:
        return {"x-kubernetes-preserve-unknown-fields": True, "minimum": 0, "exclusiveMinimum": True} | as_text
    return {"type": ["number", "string"], "exclusiveMinimum": 0} | as_text


def _constrained(schema: Schema, constraints: Sequence[Constraint], dialect: Dialect) -> Schema:
    if dialect is Dialect.CRD:
        rules = [{"rule": cel, "message": each.message} for each in constraints if (cel := TRANSLATIONS[each].cel)]
        return schema | {"x-kubernetes-validations": rules} if rules else schema
    schemas = [found for each in constraints if (found := TRANSLATIONS[each].json_schema)]
    return schema | {"allOf": schemas} if schemas else schema


def _property(parent: FixedMap[Any], parent_name: str, key: str, dialect: Dialect) -> Schema:
    field = parent.keys[key]
    description = IGNORED if isinstance(field, fields.Ignored) else DESCRIPTIONS[parent_name][key]
    schema = {"description": description} | schema_of(field, dialect, key)
    if (parent_name, key) in DEFAULTS:
        schema["default"] = DEFAULTS[parent_name, key]
    if key in parent.nullable and dialect is Dialect.JSON_SCHEMA and "type" in schema:
        return schema | {"type": [schema["type"], "null"]}
    return schema if key in parent.required or key in parent.nullable else _keeping_null(schema, dialect)


def _keeping_null(schema: Schema, dialect: Dialect) -> Schema:
    """Make the API server keep a null for the reader to refuse. It would drop the field, which widens a match."""
    return schema | {"nullable": True} if dialect is Dialect.CRD else schema

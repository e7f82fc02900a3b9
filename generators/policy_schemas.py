"""Makes the JSON Schema and the CRDs of policies from the fields that the reader uses."""

import json
from pathlib import Path

from generators.crds import NOTICE, crd_file, definition, field
from generators.field_descriptions import KINDS
from generators.field_schemas import Dialect, Schema, schema_of
from triage.policy.reading.labels import NAME
from triage.policy.reading.policies import CLUSTER, LISTS, NAMESPACED, POLICIES
from triage.yaml.nodes import MAX_DOCUMENTS

_PLURALS = {NAMESPACED: "triagepolicies", CLUSTER: "clustertriagepolicies"}
_READY = '.status.conditions[?(@.type=="Ready")]'


def schema_files() -> dict[Path, str]:
    """Return each file's content, by its path in the repository."""
    files = {Path("schemas/policy.schema.json"): json.dumps(json_schema(), indent=2) + "\n"}
    for kind in _PLURALS:
        files |= crd_file(crd(kind))
    return files


def json_schema() -> Schema:
    """Return the schema for one document of a policy file."""
    items = {"type": "object", "required": ["kind"], "properties": {"kind": {"enum": [*POLICIES]}}}
    policy_list = {
        "required": ["items"],
        "additionalProperties": False,
        "properties": {
            "apiVersion": {},
            "kind": {},
            "metadata": {},
            "items": {"type": "array", "maxItems": MAX_DOCUMENTS, "items": items | {"allOf": [{"$ref": "#"}]}},
        },
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$comment": NOTICE,
        "title": "pod-triage policy",
        "type": ["object", "null"],  # An empty document is allowed.
        "required": ["kind"],
        "properties": {"kind": {"description": "The kind of policy, or a List of them.", "enum": [*POLICIES, *LISTS]}},
        # Choosing by kind gives an editor better errors than oneOf does.
        "allOf": [*(_if_kind([kind], kind) for kind in POLICIES), _if_kind([*LISTS], "List")],
        "definitions": {kind: schema_of(fields, Dialect.JSON_SCHEMA, kind) for kind, fields in POLICIES.items()}
        | {"List": policy_list},
    }


def _if_kind(kinds: list[str], name: str) -> Schema:
    return {
        "if": {"type": "object", "required": ["kind"], "properties": {"kind": {"enum": kinds}}},
        "then": {"$ref": f"#/definitions/{name}"},
    }


def crd(kind: str) -> Schema:
    """Return the CustomResourceDefinition of a kind of policy."""
    schema = {
        "description": KINDS[kind],
        "type": "object",
        "required": ["spec"],
        "properties": {
            "apiVersion": field("string", "The version of this format."),
            "kind": field("string", "The kind of policy."),
            # The API server describes metadata itself, and lets a CRD do no more than narrow the name.
            "metadata": {"type": "object", "properties": {"name": {"type": "string", "maxLength": NAME.longest}}},
            "spec": schema_of(POLICIES[kind], Dialect.CRD, kind)["properties"]["spec"],
            "status": _status(),
        },
    }
    columns = [
        {"name": "Mode", "type": "string", "jsonPath": ".spec.mode"},
        {"name": "Rules", "type": "integer", "jsonPath": ".status.rules"},
        {"name": "Ready", "type": "string", "jsonPath": f"{_READY}.status"},
        {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        {"name": "Message", "type": "string", "jsonPath": f"{_READY}.message", "priority": 1},
    ]
    scope = "Namespaced" if kind == NAMESPACED else "Cluster"
    return definition(
        kind, _PLURALS[kind], scope, schema, subresources={"status": {}}, additionalPrinterColumns=columns
    )


def _status() -> Schema:
    condition = {
        "type": field("string", "The condition's name, such as Ready.", maxLength=316),
        "status": field("string", "Whether the condition holds.", enum=["True", "False", "Unknown"]),
        "reason": field("string", "Why, in one word.", maxLength=1024),
        "message": field("string", "Why, in full: for an invalid policy, its errors.", maxLength=32768),
        "lastTransitionTime": field("string", "When the status last changed.", format="date-time"),
        "observedGeneration": field("integer", "The generation that this is about.", format="int64", minimum=0),
    }
    conditions = field(
        "array",
        "Ready is True if this version of the policy is valid and in force.",
        maxItems=8,
        items={"type": "object", "required": ["type", "status"], "properties": condition},
    )
    return field(
        "object",
        "What the controller made of the policy.",
        properties={
            "observedGeneration": field("integer", "The generation last read.", format="int64", minimum=0),
            "rules": field("integer", "The number of rules in force.", minimum=0),
            "conditions": conditions | {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
        },
    )

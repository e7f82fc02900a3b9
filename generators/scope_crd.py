"""Makes the CRD of TriageScope from the type that the controller writes."""

from pathlib import Path

from msgspec import inspect, structs

from generators.crds import crd_file, definition, field
from generators.record_crd import schema_of
from triage.kube.resources import SCOPES
from triage.objects.node import Suspicion
from triage.objects.published_scope import ScopeSpec

_TIME = {"format": "date-time"}
_TEXTS = {"items": {"type": "string"}}
# Generating fails if a field is missing here.
_FIELDS = {
    "renewed": field("string", "When the controller last wrote this.", **_TIME),
    "expires": field("string", "When it stops counting. It is renewed only while the namespace has a fault.", **_TIME),
    "policies": field("array", "The policies that apply here, each as YAML with no namespaceSelector.", **_TEXTS),
    "leftOut": field("integer", "How many more apply, for which there was no room."),
    "paused": field("string", "Why every ending is held, if it is."),
    "pausedByTeam": field("string", "Why the namespace's own pause holds all but mandatory endings, if it does."),
    "incomplete": field("string", "Why a Skip may be missing, which holds all but mandatory endings."),
    "protected": field("boolean", "Whether nothing is ever ended in this namespace."),
    "switchedOff": field("array", "The actions that the controller may not take. Their rules only report.", **_TEXTS),
    "workloadKinds": field("array", "The enabled kinds of operators' jobs, each as YAML.", **_TEXTS),
    "stalledAfterSeconds": field("number", "The controller's --stalled-after."),
    "fixedNodes": field("boolean", "The controller's --fixed-nodes."),
    "suspectNodes": field(
        "array",
        "The suspect nodes on which this namespace's pods have failed.",
        items=schema_of(inspect.type_info(Suspicion)),
    ),
}


def scope_files() -> dict[Path, str]:
    properties = {each.encode_name: _FIELDS[each.encode_name] for each in structs.fields(ScopeSpec)}
    schema = field(
        "object",
        "The policies and settings that pod-triage applies in this namespace, for `triage explain`. Only the "
        "controller writes it, and it never reads it.",
        required=["spec"],
        properties={
            "apiVersion": field("string", "The version of this format."),
            "kind": field("string", "TriageScope."),
            "metadata": {"type": "object"},
            "spec": field("object", "What is in force.", properties=properties),
        },
    )
    columns = [
        {"name": "Paused", "type": "string", "jsonPath": ".spec.paused"},
        {"name": "Protected", "type": "boolean", "jsonPath": ".spec.protected"},
        {"name": "Renewed", "type": "date", "jsonPath": ".spec.renewed"},
    ]
    return crd_file(definition(SCOPES.kind, SCOPES.plural, "Namespaced", schema, additionalPrinterColumns=columns))

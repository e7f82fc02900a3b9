"""Makes the CRD of TriageRecord from the type that the controller writes."""

from pathlib import Path

from msgspec import inspect

from generators.crds import crd_file, definition, field
from generators.field_schemas import Schema
from triage.kube.resources import RECORDS
from triage.objects import OwnerReference
from triage.objects.node import Suspicion
from triage.objects.record import LeftOut, RecordOutcome, RecordSpec, RecordState, Told

# Generating fails if a field is missing here.
_DESCRIPTIONS: dict[type, dict[str, str]] = {
    RecordSpec: {
        "workload": "What its user submitted, as kubectl takes it, such as job/train. Of a gang, the member at fault.",
        "workloadId": "The workload's UID, or its gang's name.",
        "objects": "Up to 20 other objects that this is about: owners, pods at fault and a gang's members.",
        "subject": "The Job at fault, or else the pod.",
        "owner": "The top owner, such as a CronJob.",
        "labels": "The routing labels, copied from the workload or its namespace.",
        "outcome": f"The most that a rule did, or would have done: {', '.join(RecordOutcome)}.",
        "time": "When it came to that outcome. In a LeftOut record, the start of its day in UTC.",
        "rule": "The rule of that outcome, as POLICY/RULE.",
        "action": "That rule's action. For an ending it is narrowed to the owners that there are.",
        "hint": "That rule's advice for the owner.",
        "note": "Why the workload was held, or only reported.",
        "notBefore": "The time that a warning gave for the ending.",
        "resume": "If the workload was suspended, the command that resumes it.",
        "category": "The diagnosis' category.",
        "cause": "The diagnosis' cause.",
        "reason": "Kubernetes' own reason.",
        "evidence": "Kubernetes' message, or the container's termination message.",
        "fix": "What the owner can do about it.",
        "pod": "The pod at fault, if there was one.",
        "container": "The container at fault, if there was one.",
        "exitCode": "That container's exit code.",
        "state": f"What has become of the fault: {', '.join(RecordState)}.",
        "since": "When the episode began.",
        "until": "When the fault was last there. It is absent while the state is Stuck.",
        "pods": "The most pods that had the fault at one time.",
        "nodes": "Up to 20 of their nodes.",
        "suspicion": "One of those nodes that was suspect, if the fault can be that node's.",
        "held": "The most that those pods requested on nodes at one time, in cores, bytes or devices.",
        "heldSeconds": "What they held until countedAt, times seconds. It is an estimate.",
        "countedAt": "When the resources were last counted.",
        "holding": "What they have held since countedAt.",
        "notices": "What the owner was told, oldest first.",
        "leftOut": "In a LeftOut record: the sums of that day's episodes for which the namespace had no room.",
    },
    OwnerReference: {
        "apiVersion": "Its API group and version.",
        "kind": "Its kind.",
        "name": "Its name.",
        "uid": "Its UID.",
        "controller": "Whether it controls what it owns.",
    },
    Suspicion: {
        "node": "The node's name.",
        "cause": "The commonest cause of the failures on it.",
        "workloads": "How many workloads failed on it, in all namespaces.",
    },
    Told: {
        "time": "When it was told.",
        "result": "What was told, such as warned, ended or recovered.",
        "rule": "The rule, as POLICY/RULE.",
        "note": "More about it, in words.",
    },
    LeftOut: {
        "cause": "Their cause. It is absent from the sum of those that did not fit in this list either.",
        "rule": "Their rule, which is absent in the same way.",
        "outcome": "Their outcome.",
        "count": "How many episodes there were.",
        "recovered": "How many of them recovered.",
        "resourceSeconds": "An estimate of what those that are no longer stuck held, times seconds.",
    },
}
_SCALARS: dict[type, Schema] = {
    inspect.StrType: {"type": "string"},
    inspect.IntType: {"type": "integer"},
    inspect.FloatType: {"type": "number"},
    inspect.BoolType: {"type": "boolean"},
    inspect.DateTimeType: {"type": "string", "format": "date-time"},
}
_COLUMNS = ("workload", "cause", "outcome", "state", "rule")
_WIDE_COLUMNS = ("pod", "fix")


def record_files() -> dict[Path, str]:
    schema = field(
        "object",
        "What pod-triage did about one workload in one episode of a fault, or would have done. It outlasts the "
        "workload, and only the controller writes it.",
        required=["spec"],
        properties={
            "apiVersion": field("string", "The version of this format."),
            "kind": field("string", "TriageRecord."),
            "metadata": {"type": "object"},
            "spec": {"description": "The workload, its fault and the outcome."}
            | schema_of(inspect.type_info(RecordSpec)),
        },
    )
    columns = [
        *map(_column, _COLUMNS),
        {"name": "Age", "type": "date", "jsonPath": ".spec.time"},
        *(_column(name) | {"priority": 1} for name in _WIDE_COLUMNS),
    ]
    return crd_file(definition(RECORDS.kind, RECORDS.plural, "Namespaced", schema, additionalPrinterColumns=columns))


def _column(name: str) -> Schema:
    return {"name": name.title(), "type": "string", "jsonPath": f".spec.{name}"}


def schema_of(info: inspect.Type) -> Schema:
    match info:
        case inspect.StructType():
            described = _DESCRIPTIONS[info.cls]
            fields = {each.encode_name: schema_of(each.type) for each in info.fields}
            properties = {name: {"description": described[name]} | schema for name, schema in fields.items()}
            return {"type": "object", "properties": properties}
        case inspect.UnionType():  # the other member is None, which is written by leaving the field out
            return schema_of(info.types[0])
        case inspect.VarTupleType():
            return {"type": "array", "items": schema_of(info.item_type)}
        case inspect.DictType():
            return {"type": "object", "additionalProperties": schema_of(info.value_type)}
    return _SCALARS[type(info)]

"""Decodes one object from a dump or a cluster as the type of its kind, and adds it to the contents."""

import re
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from triage import objects
from triage.explain.contents import Contents
from triage.kube import resources
from triage.kube.nesting import decode_deep
from triage.objects import Event, Object, OwnerReference, decode
from triage.objects.owner import OtherOwner, Owner, Replicated, for_kind
from triage.policy.model import API_VERSION
from triage.policy.reading import read_resource
from triage.policy.reading.policies import POLICIES
from triage.policy.reading.rules import KIND
from triage.text import quoted
from triage.workloads import KINDS, QUEUE_KINDS, TYPED_KINDS, WorkloadKinds
from triage.workloads.kind_names import group_kind

T = TypeVar("T", bound=Object)

_WORKLOADS = [kind.type for kind in TYPED_KINDS]
# A kind is decoded as its class if `triage.objects` exports one, or a resource in `triage.kube.resources` names one.
_CLASSES = [*vars(objects).values(), *(getattr(each, "type", None) for each in vars(resources).values()), *_WORKLOADS]
_TYPES: dict[tuple[str, str], type[Object]] = {
    group_kind(each.API_VERSION, each.KIND): each
    for each in _CLASSES
    if isinstance(each, type) and issubclass(each, Object) and each.KIND
} | {("events.k8s.io", "Event"): Event}
_BY_KIND = {kind: type_ for (_, kind), type_ in _TYPES.items()}
_SPELLINGS = {kind.lower(): kind for kind in (*_BY_KIND, *KINDS)}
_NAMESPACE = re.compile("[-a-z0-9]*")
_REPLICATED = {("apps", "Deployment")}
_REPLICATED |= {group_kind(kind.api_version, kind.name) for kind in KINDS.values() if kind.replaces_pods}


class NoObjectError(ValueError):
    """The value is not meant to be a Kubernetes object."""


class _Status(msgspec.Struct):
    status: Any = None


def store(raw: msgspec.Raw, api_version: str, kind: str, contents: Contents) -> None:
    """Raise ValueError if it cannot be read."""
    if not kind:
        raise NoObjectError("it is not a Kubernetes object, since it has no kind")
    spelling = _SPELLINGS.get(kind.lower())
    if spelling not in (None, kind) or not re.fullmatch(KIND.pattern, kind):
        raise (ValueError if spelling else NoObjectError)(f"{quoted(kind)} is not how a kind is spelt")
    if kind == "Status":
        raise ValueError(f"it is an error from the API server: {decode(raw, dict[str, Any]).get('message')}")
    if kind == "Table":
        raise ValueError("it holds columns, not objects")
    if kind in POLICIES:
        loaded = read_resource({"apiVersion": API_VERSION, "kind": kind} | decode_deep(raw, dict[str, Any]))
        contents.policies[loaded.source] = loaded
        return
    type_ = _TYPES.get((api_version.rpartition("/")[0], kind)) if api_version else _BY_KIND.get(kind)
    reference = OwnerReference(api_version, kind)
    type_ = type_ or contents.workload_kinds.type_of(reference) or QUEUE_KINDS.type_of(reference)
    typed = _decoded(raw, type_) if type_ else None
    obj = (
        typed
        if typed and type_ in (Event, *_WORKLOADS)
        else _owner(raw, api_version or _version_of(type_), kind, contents)
    )
    metadata = obj.metadata
    if not _NAMESPACE.fullmatch(metadata.namespace):
        raise ValueError(f"{quoted(metadata.namespace)} is not a valid namespace")
    if type_ not in (None, Event) and not metadata.name:
        raise ValueError("it has no name")
    if not isinstance(obj, Owner) or (metadata.name and contents.add_owner(obj)):
        contents.add(typed or Object(metadata), kind)
    was_in_cluster = metadata.uid or metadata.resource_version or metadata.creation_timestamp
    if type_ is not Event and metadata.name and not was_in_cluster and not _has_status(raw):
        contents.without_status[id(obj)] = obj
    if type_ is None and "." in api_version and metadata.namespace:
        contents.custom_resources.append((reference, bytes(raw)))


def enable_kinds(kinds: WorkloadKinds, contents: Contents) -> None:
    """Read the operators' jobs of these kinds that were stored before the kinds were known."""
    contents.workload_kinds = kinds
    for kind, raw in contents.custom_resources:
        if type_ := kinds.type_of(kind):
            with suppress(ValueError):
                contents.add(_decoded(msgspec.Raw(raw), type_))
    contents.custom_resources.clear()


def _version_of(type_: type[Object] | None) -> str:
    return type_.API_VERSION if type_ else ""


def _owner(raw: msgspec.Raw, api_version: str, kind: str, contents: Contents) -> Owner:
    """An odd field in one of these must not lose the object, whose metadata the owner chains need."""
    other = for_kind(OtherOwner, api_version, kind)
    if group_kind(api_version, kind) not in _REPLICATED:
        return _decoded(raw, other)
    try:
        return _decoded(raw, for_kind(Replicated, api_version, kind))
    except ValueError as error:
        owner = _decoded(raw, other)
        contents.gaps.append(f"Whether {owner.type_and_name} lacks pods cannot be read: {error}.")
        return owner


def _decoded(raw: msgspec.Raw, type_: type[T]) -> T:
    try:
        return decode_deep(raw, type_)
    except ValueError:
        with suppress(ValueError, RecursionError):  # Tools that pass dumps on may write 1 as 1.0 or "1".
            return msgspec.json.decode(raw, type=type_, strict=False)
        raise


def _has_status(raw: msgspec.Raw) -> bool:
    """`kubectl create --dry-run` writes a status that is empty, or has only zeros."""
    status = decode_deep(raw, _Status).status
    return any(status.values()) if isinstance(status, dict) else bool(status)

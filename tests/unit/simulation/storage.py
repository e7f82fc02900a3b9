"""The cluster's objects, with the API server's rules for changing them, and the history that watches read."""

import uuid
from dataclasses import dataclass

import msgspec

from tests.unit.simulation.clock import stamp
from tests.unit.simulation.kinds import BUILT_IN, Kind
from tests.unit.simulation.patches import patched
from tests.unit.simulation.selection import selects

_SET_BY_SERVER = ("name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp")


class RefusalError(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Change:
    kind: Kind
    before: dict | None
    after: dict | None
    version: int

    @property
    def object(self):
        return self.after or self.before


class Storage:
    """A stored object is replaced and never edited, so callers must not edit what they are given either.

    A kind may be given by its name. Where two groups share a name, that means the one installed first.
    """

    def __init__(self, random):
        self.history = []
        self.listeners = []
        self.compacted = 0  # a watch cannot start before this version
        self._random = random
        self._objects = {kind: {} for kind in BUILT_IN}
        self._named = {kind.name: kind for kind in BUILT_IN}

    @property
    def kinds(self):
        return list(self._objects)

    @property
    def version(self):
        return len(self.history)

    def install(self, *kinds):
        for kind in kinds:
            self._objects.setdefault(kind, {})
            self._named.setdefault(kind.name, kind)

    def compact(self):
        self.compacted = self.version

    def kind(self, kind):
        return self._named[kind] if isinstance(kind, str) else kind

    def kind_of(self, obj):
        """The kind of an object or an owner reference, or None if it is not installed."""
        wanted = (obj["apiVersion"], obj["kind"])
        return next((kind for kind in self._objects if (kind.api_version, kind.name) == wanted), None)

    def find(self, kind, namespace, name):
        kind = self.kind(kind)
        return self._objects[kind].get((namespace if kind.namespaced else "", name))

    def get(self, kind, namespace, name):
        if (obj := self.find(kind, namespace, name)) is None:
            raise RefusalError(404, f'{self.kind(kind).plural} "{name}" not found')
        return obj

    def current(self, obj):
        """The latest version of this very object, or None if it is gone."""
        found = self.find(*self.address(obj))
        return found if found and found["metadata"]["uid"] == obj["metadata"]["uid"] else None

    def address(self, obj):
        return self.kind_of(obj), obj["metadata"].get("namespace", ""), obj["metadata"]["name"]

    def list(self, kind, namespace="", labels="", fields=""):
        kind = self.kind(kind)
        namespace = namespace if kind.namespaced else ""
        objects = (obj for key, obj in sorted(self._objects[kind].items()) if namespace in ("", key[0]))
        return [obj for obj in objects if selects(obj, labels, fields)]

    def create(self, obj, namespace=""):
        obj, kind = _copy(obj), self.kind_of(obj)
        if kind is None:
            raise RefusalError(404, f"the kind {obj['kind']} is not installed")
        metadata = obj["metadata"]
        if "name" not in metadata:
            suffix = self._random.choices("bcdfghjklmnpqrstvwxz2456789", k=5)
            metadata["name"] = metadata["generateName"] + "".join(suffix)
        if kind.namespaced:
            self.get("Namespace", "", metadata.setdefault("namespace", namespace))
        if self.find(*self.address(obj)):
            raise RefusalError(409, f'{kind.plural} "{metadata["name"]}" already exists')
        uid = uuid.UUID(int=self._random.getrandbits(128), version=4)
        metadata |= {"uid": str(uid), "creationTimestamp": stamp(), "generation": 1}
        return self._commit(kind, None, _with_defaults(obj))

    def restore(self, obj):
        """Store an object that was saved from a real cluster, with its UID and its times."""
        return self._commit(self.kind_of(obj), None, _copy(obj))

    def patch(self, kind, namespace, name, patch, *, status=False, strategic=False):
        old = self.get(kind, namespace, name)
        if strategic and self.kind(kind).custom:
            raise RefusalError(415, "the body of the request was in an unknown format")
        return self._update(old, patched(old, _copy(patch), strategic=strategic), status)

    def replace(self, kind, namespace, name, obj, *, status=False):
        return self._update(self.get(kind, namespace, name), _copy(obj), status)

    def delete(self, kind, namespace, name, *, grace=None, preconditions=None):
        """A finalizer, or a kubelet that has yet to stop the pod, leaves the object marked as being deleted."""
        kind, old = self.kind(kind), self.get(kind, namespace, name)
        for key, value in (preconditions or {}).items():
            if old["metadata"][key] != value:
                raise RefusalError(409, f"Precondition failed: {key} in precondition: {value}")
        on_node = kind.name == "Pod" and old["spec"].get("nodeName") and not is_finished(old)
        if grace is None and on_node:
            grace = old["spec"].get("terminationGracePeriodSeconds", 30)
        marks = {
            "deletionTimestamp": old["metadata"].get("deletionTimestamp") or stamp(grace if on_node else 0),
            "deletionGracePeriodSeconds": grace if on_node else 0,
        }
        return self._commit(kind, old, old | {"metadata": old["metadata"] | marks})

    def _update(self, old, new, status):
        kind, before, asked = self.kind_of(old), old["metadata"], new["metadata"]
        if asked.get("resourceVersion", before["resourceVersion"]) != before["resourceVersion"]:
            raise RefusalError(
                409, f'Operation cannot be fulfilled on {kind.plural} "{before["name"]}": it has changed'
            )
        if asked.get("uid", before["uid"]) != before["uid"]:
            raise RefusalError(422, f'{kind.name} "{before["name"]}" is invalid: metadata.uid: field is immutable')
        metadata = asked | {key: before[key] for key in _SET_BY_SERVER if key in before}
        body, state = (old, new) if status else (new, old)
        new = {key: value for key, value in body.items() if key != "status"}
        new |= {"status": state["status"]} if "status" in state else {}
        if new.get("spec") != old.get("spec"):
            metadata["generation"] += 1
        return self._commit(kind, old, new | {"metadata": before if status and kind.custom else metadata})

    def _commit(self, kind, old, new):
        if new == old:
            return old
        metadata = new["metadata"] | {"resourceVersion": str(self.version + 1)}
        new, key = new | {"metadata": metadata}, (metadata.get("namespace", ""), metadata["name"])
        if metadata.get("deletionGracePeriodSeconds") == 0 and not metadata.get("finalizers"):
            del self._objects[kind][key]
            change = Change(kind, new, None, self.version + 1)
        else:
            self._objects[kind][key] = new
            change = Change(kind, old, new, self.version + 1)
        self.history.append(change)
        for listener in list(self.listeners):
            listener(change)
        return new


def is_finished(pod):
    return pod["status"].get("phase") in ("Succeeded", "Failed")


def is_deleting(obj):
    return "deletionTimestamp" in obj["metadata"]


def _with_defaults(obj):
    if obj["kind"] == "Pod":
        return obj | {"status": obj.get("status", {"phase": "Pending"})}
    if (obj["apiVersion"], obj["kind"]) == ("batch/v1", "Job"):
        counts = {} if "parallelism" in obj["spec"] else {"parallelism": 1, "completions": 1}
        return obj | {"spec": {"backoffLimit": 6} | counts | obj["spec"], "status": obj.get("status", {})}
    return obj


def _copy(value):
    return msgspec.json.decode(msgspec.json.encode(value))

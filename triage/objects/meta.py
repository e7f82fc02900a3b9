"""What all objects share, and decoding."""

from datetime import datetime
from typing import Any, ClassVar, TypeVar

import msgspec

from triage.objects.times import EPOCH as EPOCH
from triage.objects.times import BoundedTimes, with_readable_year
from triage.objects.times import Time as Time

T = TypeVar("T")


class Wire(BoundedTimes, msgspec.Struct, rename="camel", frozen=True, gc=False, omit_defaults=True):
    """Decoded JSON is a tree, so the garbage collector need not track it."""


class OwnerReference(Wire, frozen=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def id(self) -> str:
        """It tells the owner from all others in its namespace, also in an edited dump that lacks UIDs."""
        return self.uid or f"{self.kind}/{self.name}"

    @property
    def type_and_name(self) -> str:
        return f"{self.kind.lower()}/{self.name}"

    def is_a(self, kind: type["Object"]) -> bool:
        """Compare the group too: Volcano also has a kind called Job."""
        return self.kind == kind.KIND and self.group == kind.API_VERSION.rpartition("/")[0]


class Meta(Wire, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    deletion_grace_period_seconds: int | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()
    finalizers: tuple[str, ...] = ()


class Condition(Wire, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: Time | None = None


class Object(Wire, frozen=True):
    """Any object, of which only the metadata is read."""

    API_VERSION: ClassVar[str] = ""
    KIND: ClassVar[str] = ""

    metadata: Meta = Meta()

    @property
    def key(self) -> str:
        return self.key_of(self.metadata.uid or f"{self.KIND}/{self.metadata.name}")  # an edited dump may lack UIDs

    def key_of(self, uid: str) -> str:
        """The key of an object that this one refers to. A reference can never reach into another namespace."""
        return f"{self.metadata.namespace}/{uid}"

    @property
    def type_and_name(self) -> str:
        """As kubectl takes it, such as job/train."""
        return f"{self.KIND.lower()}/{self.metadata.name}"

    @property
    def created(self) -> datetime:
        return self.metadata.creation_timestamp or EPOCH

    @property
    def deleting(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    @property
    def owner(self) -> OwnerReference | None:
        """The controlling owner, or else the first."""
        for owner in (owners := self.metadata.owner_references):
            if owner.controller:
                return owner
        return owners[0] if owners else None

    def controller(self, kind: type["Object"]) -> OwnerReference | None:
        """The controlling owner, if it is of this kind. An owner that only collects garbage does not count."""
        for owner in self.metadata.owner_references:
            if owner.controller and owner.is_a(kind):
                return owner
        return None

    @property
    def reference(self) -> OwnerReference:
        return OwnerReference(self.API_VERSION, self.KIND, self.metadata.name, self.metadata.uid)

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return ()

    def condition(self, type_: str, status: str = "True") -> Condition | None:
        for condition in self.conditions:
            if condition.type == type_ and condition.status == status:
                return condition
        return None


def decode(data: bytes | msgspec.Raw, type_: type[T]) -> T:
    """Decode JSON, taking null as absent. Raise ValueError for anything else that does not fit."""
    try:
        return msgspec.json.decode(data, type=type_)
    except msgspec.ValidationError:
        return convert(msgspec.json.decode(data), type_)


def convert(value: Any, type_: type[T]) -> T:
    """As `decode`, from plain values."""
    return msgspec.json.decode(msgspec.json.encode(_readable(value)), type=type_)


def _readable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _readable(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_readable(item) for item in value if item is not None]
    return with_readable_year(value) if isinstance(value, str) else value

"""Operators' jobs, such as a RayJob. Each kind is data, and only the kinds that the cluster has enabled are known."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from msgspec import defstruct

from triage.objects import Job, Object, OwnerReference


@dataclass(frozen=True, slots=True)
class ApiKind:
    api_version: str
    kind: str
    resource: str

    def is_kind_of(self, reference: OwnerReference) -> bool:
        """The version counts too, since a patch is right only for the version that it was written for."""
        return (reference.api_version, reference.kind) == (self.api_version, self.kind)


@dataclass(frozen=True, slots=True)
class Finished:
    """A job has finished if one of the conditions is True, or the field has one of the values."""

    conditions: tuple[str, ...] = ()
    field: str = ""
    values: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class WorkloadKind(ApiKind):
    finished: Finished
    via: tuple[ApiKind, ...] = ()  # the owners that can lie between it and its pods, beside a Job
    role_label: str = ""
    replaces_pods: bool = False
    end: Mapping[str, Any] | None = None  # a merge patch; without one, the job is ended through what it owns
    suspend: Mapping[str, Any] | None = None
    suspend_if: Mapping[str, Any] | None = None  # the values without which a job must not get that patch
    copy: str = field(default="", compare=False, repr=False)  # its definition as YAML

    def passes_through(self, reference: OwnerReference) -> bool:
        return reference.is_a(Job) or any(each.is_kind_of(reference) for each in self.via)


class OperatorJob(Object, frozen=True):
    """Each enabled kind has its own subclass."""

    DEFINITION: ClassVar[WorkloadKind]

    spec: Any = None
    status: Any = None

    @property
    def finished(self) -> bool:
        finished, conditions = self.DEFINITION.finished, self._value_at("status.conditions")
        listed = conditions if isinstance(conditions, list) else []
        wanted = [{"type": type_, "status": "True"} for type_ in finished.conditions]
        has_value = bool(finished.field) and _as_text(self._value_at(finished.field)) in finished.values
        return has_value or any(_contains(each, condition) for each in listed for condition in wanted)

    @property
    def is_ending(self) -> bool:
        """Whether it already has the patch that ends it."""
        return self._has(self.DEFINITION.end)

    @property
    def suspended(self) -> bool:
        return self._has(self.DEFINITION.suspend) and not self.is_ending

    @property
    def can_be_suspended(self) -> bool:
        return self.DEFINITION.suspend_if is None or self._has(self.DEFINITION.suspend_if)

    @property
    def decided(self) -> bool:
        return self.finished or self.is_ending

    def _has(self, patch: Mapping[str, Any] | None) -> bool:
        return bool(patch) and _contains({"spec": self.spec, "status": self.status}, patch)

    def _value_at(self, path: str) -> Any:
        value: Any = {"status": self.status}
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value


class WorkloadKinds:
    """The enabled kinds. Of two definitions of one kind, the later counts."""

    def __init__(self, kinds: Iterable[WorkloadKind] = ()) -> None:
        self._types = {(kind.api_version, kind.kind): _subclass_for(kind) for kind in kinds}
        self.all = [type_.DEFINITION for type_ in self._types.values()]

    def type_of(self, reference: OwnerReference) -> type[OperatorJob] | None:
        return self._types.get((reference.api_version, reference.kind))

    def beside(self, others: Iterable[WorkloadKind]) -> "WorkloadKinds":
        """These kinds, which keep their classes, and those of the others that they do not define."""
        both = WorkloadKinds(others)
        both._types |= self._types
        both.all = [type_.DEFINITION for type_ in both._types.values()]
        return both

    def nearest(self, controllers: Sequence[OwnerReference]) -> OwnerReference | None:
        """The first job of an enabled kind in a chain, unless something that the kind does not make lies below it."""
        for index, reference in enumerate(controllers if self._types else ()):
            if type_ := self.type_of(reference):
                return reference if all(map(type_.DEFINITION.passes_through, controllers[:index])) else None
        return None

    def could_lie_above(self, controllers: Sequence[OwnerReference]) -> bool:
        return any(all(map(kind.passes_through, controllers)) for kind in self.all)


NO_KINDS = WorkloadKinds()


def _subclass_for(kind: WorkloadKind) -> type[OperatorJob]:
    constants = {"API_VERSION": kind.api_version, "KIND": kind.kind, "DEFINITION": kind}
    subclass: Any = defstruct(kind.kind, [], bases=(OperatorJob,), namespace=constants, frozen=True)
    return subclass  # type: ignore[no-any-return]


def _as_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _contains(value: Any, patch: Any) -> bool:
    """Whether the merge patch would leave the value as it is."""
    if not isinstance(patch, Mapping):
        return bool(value == patch)
    fields = value if isinstance(value, dict) else {}
    return all(_contains(fields.get(key), item) for key, item in patch.items())

"""Which object is patched to suspend a workload, and how its owner resumes it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from triage.objects import Job, Object
from triage.workloads.kinds import KINDS, is_schedule
from triage.workloads.operator_jobs import OperatorJob
from triage.workloads.snapshot import Snapshot

_SUSPEND = {"spec": {"suspend": True}}


class Suspension(NamedTuple):
    target: Object
    patch: Mapping[str, Any]

    @property
    def resource(self) -> str:
        """As kubectl takes it. A custom resource has its group, since operators reuse names such as jobs."""
        target = self.target
        plural = target.DEFINITION.resource if isinstance(target, OperatorJob) else KINDS[target.KIND].plural
        return "job" if isinstance(target, Job) else f"{plural}.{target.API_VERSION.rpartition('/')[0]}"

    @property
    def undo(self) -> dict[str, Any]:
        """The patch that resumes it, for as long as the target is not yet suspended."""
        target = self.target
        present = {"spec": target.spec, "status": target.status} if isinstance(target, OperatorJob) else {}
        undo: dict[str, Any] = _undoing(self.patch, present)
        return undo


def whole_of(snapshot: Snapshot) -> Object | None:
    """What its user submitted, if that can outlast its pods."""
    return snapshot.operator_job or snapshot.group or snapshot.job


def suspension_of(whole: Object) -> Suspension | None:
    patch = whole.DEFINITION.suspend if isinstance(whole, OperatorJob) else _SUSPEND
    return Suspension(whole, patch) if patch else None


def manager_of(whole: Object) -> str:
    """The kind of a controller above it, which may put back any field that we change. A schedule never does."""
    owner = whole.owner
    return owner.kind if owner and owner.controller and not is_schedule(owner) else ""


def _undoing(patch: Any, present: Any) -> Any:
    if isinstance(patch, Mapping):
        fields = present if isinstance(present, dict) else {}
        return {key: _undoing(item, fields.get(key)) for key, item in patch.items()}
    return not patch if isinstance(patch, bool) else present

"""What has been read from a dump or a cluster."""

from triage.objects import Object, OwnerReference
from triage.objects.owner import Owner
from triage.policy.model import Loaded
from triage.workloads import NO_KINDS, Inventory, Read, WorkloadKinds, name_of
from triage.workloads.inventory import Name
from triage.workloads.kind_names import GroupKind, group_kind


class Contents(Inventory):
    """An inventory with the policies that came with it. This class stands for a dump, where nothing is left to read."""

    UNREAD = "is not in the dump"  # what to say of an owner that only references show
    GONE = "is gone, or was left out of the dump"  # what to say of a workload that only records or Events show
    NONE_SEEN = "none is in the dump"  # what to say of the pods that an owner wants

    def __init__(self, workload_kinds: WorkloadKinds = NO_KINDS) -> None:
        super().__init__(workload_kinds)
        self.policies: dict[str, Loaded] = {}  # by source
        self.gaps: list[str] = []  # what could not be seen or read, in words for the user
        self.owners: dict[tuple[GroupKind, Name], Owner] = {}  # all but pods, Jobs, CronJobs and groups of Jobs
        self.without_status: dict[int, Object] = {}  # by id: objects that show no sign of having been in a cluster
        # Custom resources as they were read, since a TriageScope later in a dump may enable their kinds.
        self.custom_resources: list[tuple[OwnerReference, bytes]] = []
        self.why_no_records = self.why_no_scopes = ""  # in words for the user, if the cluster's cannot be read
        self.forbidden: set[tuple[GroupKind, str]] = set()  # the named owners that the user may not read

    def answer(self, read: Read) -> str | None:
        return f"{read.target.kind} {read.target.name} is not in the dump" if read.target.name else ""

    def add_owner(self, owner: Owner) -> bool:
        """Keep it unless a newer version is already there, and return whether it was kept."""
        key = group_kind(owner.API_VERSION, owner.KIND), name_of(owner)
        if key in self.owners and _age(self.owners[key]) > _age(owner):
            return False
        self._derived.clear()
        self.owners[key] = owner
        return True

    def is_manifest(self, obj: Object) -> bool:
        return id(obj) in self.without_status and not any(self.events_about(obj))


def _age(obj: Object) -> tuple[object, ...]:
    return obj.created, len(obj.metadata.resource_version), obj.metadata.resource_version

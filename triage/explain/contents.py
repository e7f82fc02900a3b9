"""What has been read from a dump or a cluster."""

from triage.policy.model import Loaded
from triage.workloads import NO_KINDS, Inventory, Read, WorkloadKinds


class Contents(Inventory):
    """An inventory with the policies that came with it. This class stands for a dump, where nothing is left to read."""

    def __init__(self, workload_kinds: WorkloadKinds = NO_KINDS) -> None:
        super().__init__(workload_kinds)
        self.policies: dict[str, Loaded] = {}  # by source
        self.gaps: list[str] = []  # what could not be seen or read, in words for the user

    def answer(self, read: Read) -> str | None:
        return f"{read.target.kind} {read.target.name} is not in the dump" if read.target.name else ""

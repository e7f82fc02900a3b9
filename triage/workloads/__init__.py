"""What a pod belongs to. This is the only package that knows particular kinds of owners and gangs."""

from triage.workloads.engines import engine_counting_failures, is_followed
from triage.workloads.gangs import Gang, gang_of, is_placeholder
from triage.workloads.inventory import Inventory, Read, latest_evidence, name_of
from triage.workloads.job_groups import JobGroup
from triage.workloads.job_pods import (
    has_succeeded,
    index_of,
    others_started,
    read_of_pods,
    read_of_pods_not_failed,
    sibling_reads,
    success_reads,
)
from triage.workloads.kinds import KINDS, TYPED_KINDS, kind_of
from triage.workloads.members import gang_members, is_active
from triage.workloads.nodes import node_of, node_reads
from triage.workloads.replacements import (
    failed_replacements,
    much_later_pod,
    replaced_within,
    replacement_reads,
    will_be_replaced,
    working_replacements,
)
from triage.workloads.snapshot import Snapshot, snapshot_of

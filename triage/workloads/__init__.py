"""What a pod belongs to. This is the only package that knows particular kinds of owners and gangs."""

from triage.workloads.claims import (
    READ_OF_STORAGE_CLASSES,
    RESOURCE_CLAIM,
    STORAGE_CLASS,
    latest_found,
    look_up,
    missing_class_in,
    resource_claim_look_ups,
    volume_look_ups,
)
from triage.workloads.compact_nodes import CompactNode, compact_node
from triage.workloads.engines import engine_counting_failures, is_followed, shows_labels
from triage.workloads.gangs import OWNER, Gang, gang_of, is_placeholder
from triage.workloads.inventory import ONLY_OWNERS, Inventory, Read, WatchedNodes, latest_evidence, name_of
from triage.workloads.job_groups import JobGroup
from triage.workloads.job_pods import (
    has_succeeded,
    index_of,
    is_uncounted,
    read_of_pods,
    read_of_pods_not_failed,
    success_reads,
)
from triage.workloads.kinds import KINDS, TYPED_KINDS, always_replaces, is_schedule, kind_of
from triage.workloads.kueue import STOPPED_REASON, annotations_to_release_quota, is_requeue
from triage.workloads.look_ups import Found, LookUp
from triage.workloads.members import gang_members, is_active
from triage.workloads.node_index import Groups, NodeIndex, Ranking
from triage.workloads.nodes import READ_OF_NODES, all_nodes, all_nodes_reads, node_of, node_reads, reads_of_nodes_under
from triage.workloads.operator_jobs import NO_KINDS, ApiKind, Finished, OperatorJob, WorkloadKind, WorkloadKinds
from triage.workloads.queued_workloads import QUEUE_KINDS, queueing_of
from triage.workloads.replacements import (
    failed_replacements,
    much_later_pod,
    replaced_within,
    replacement_reads,
    will_be_replaced,
    working_replacements,
)
from triage.workloads.roles import Role, is_started, role_of
from triage.workloads.siblings import others_started, sibling_reads
from triage.workloads.snapshot import Snapshot, snapshot_of, whole_reads
from triage.workloads.suspensions import Suspension, manager_of, suspension_of, whole_of
from triage.workloads.whole_jobs import whole_job, whole_job_reads

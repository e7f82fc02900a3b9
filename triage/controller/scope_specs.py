"""What a namespace's TriageScope holds."""

from collections.abc import Sequence

from triage.controller.settings import Settings
from triage.objects.node import Suspicion
from triage.objects.published_scope import ScopeSpec
from triage.policy.library import Scope
from triage.text import printable

# For the policies of one namespace. Each namespace has its own copy of the cluster's, and all of them lie in etcd.
MOST_POLICY_BYTES = 64 * 1024
_MOST_SUSPECT_NODES = 100


def scope_spec(scope: Scope, settings: Settings, suspicions: Sequence[Suspicion], *, protected: bool) -> ScopeSpec:
    """The cluster's policies get their room first, since a team can read its own resources but not those."""
    copies, room, policies = [], MOST_POLICY_BYTES, sorted(scope, key=lambda policy: policy.namespace is not None)
    for policy in policies:
        if (size := len(policy.copy.encode())) <= room:
            copies.append(policy.copy)
            room -= size
    return ScopeSpec(
        policies=tuple(copies),
        left_out=len(policies) - len(copies),
        paused=printable(scope.paused),
        paused_by_team=printable(scope.paused_by_team),
        incomplete=printable(scope.incomplete),
        protected=protected,
        switched_off=tuple(sorted(scope.switched_off)),
        workload_kinds=tuple(kind.copy for kind in settings.workload_kinds.all),
        stalled_after_seconds=settings.diagnosis_options.stalled_after.total_seconds(),
        fixed_nodes=settings.diagnosis_options.fixed_nodes,
        suspect_nodes=tuple(suspicions[:_MOST_SUSPECT_NODES]),
    )

"""A pod that fails on a suspect node is not blamed on its owner."""

from msgspec.structs import replace

from triage.plan.model import Hold, Plan
from triage.plan.node_faults import suspicion_behind
from triage.policy.model import Action

NODE_HOLD = "node"
# The pod is woken when its node stops being suspect, so asking again is only a safeguard.
_ASK_AGAIN_SECONDS = 300


def with_node_hold(plan: Plan) -> Plan:
    """Hold every action that stops pods but Retry, which takes the work away from the node."""
    if plan.hold or plan.decline or not (plan.match and plan.ending) or plan.match.rule.action is Action.RETRY:
        return plan
    if (suspicion := suspicion_behind(plan.snapshot, plan.diagnosis)) is None:
        return plan
    why = f"this looks like the fault of node {suspicion.node}, which is suspect: {suspicion.others_failed}"
    return replace(plan, hold=Hold(NODE_HOLD, why, _ASK_AGAIN_SECONDS))


def is_retry_from_suspect_node(plan: Plan) -> bool:
    pod, is_retry = plan.snapshot.pod, plan.match is not None and plan.match.rule.action is Action.RETRY
    return is_retry and pod is not None and pod.spec.node_name in plan.snapshot.inventory.suspect_nodes

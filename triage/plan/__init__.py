"""Decides what happens to a pod or Job. It is pure, and `run`, Audit, `explain` and `test` all use it."""

from triage.plan.conditions import wanted_conditions
from triage.plan.interruptions import lately_finished, under_way, verdict_to_finish
from triage.plan.joint_endings import ending_name
from triage.plan.model import Hold, Outcome, Plan, RuleMatch
from triage.plan.own_steps import first_target
from triage.plan.planner import first_to_end, make_plans
from triage.plan.proof import PROOF_LASTS, may_rest_on_silence
from triage.plan.protections import DEFAULT_NAMESPACES
from triage.plan.relevance import failed_pod_expiry, job_needs_attention, looks_healthy, next_change, next_stall
from triage.plan.step_model import Step, Write
from triage.plan.steps import first_step, is_held_up, remaining_steps
from triage.plan.unfinished import FIRST_CHECK, is_stopping
from triage.plan.verdict import (
    ALSO_ENDED_REASON,
    ENDED_REASON,
    RECHECK_FOR,
    Verdict,
    verdict_for,
    verified_verdict,
    written_verdict,
)

"""Why each rule does or does not decide for one diagnosis."""

from collections.abc import Sequence

from triage.plan import Outcome, Plan
from triage.policy.annotations import SKIP, SKIP_RULE, abort_rules, opted_out
from triage.policy.library import Scope
from triage.policy.match import could_match_above, mismatch
from triage.policy.model import Rule


def rule_trace(scope: Scope, plans: Sequence[Plan]) -> list[tuple[Rule, str]]:
    """Each rule in the order in which they are tried, with its result. `plans` are those of one diagnosis."""
    snapshot = plans[0].snapshot
    own = [SKIP_RULE] if opted_out(snapshot) else []
    rules = (*own, *abort_rules(snapshot.pod_metadata.annotations).rules, *scope.rules)
    return [(rule, _result(rule, plans)) for rule in rules]


def _result(rule: Rule, plans: Sequence[Plan]) -> str:
    snapshot, diagnosis, deciding = plans[0].snapshot, plans[0].diagnosis, plans[0].match
    if deciding and deciding.rule is rule:
        return f"decides, since {SKIP} is set" if rule is SKIP_RULE else "decides"
    if why := mismatch(rule, diagnosis, snapshot):
        unsure = f", but {snapshot.why_unseen}" if could_match_above(rule, diagnosis, snapshot) else ""
        return f"does not match on {why}{unsure}"
    own = next((plan for plan in plans if plan.match and plan.match.rule is rule), None)
    if own and own.obstacle:
        return f"matches, but {rule.action} cannot be done: {own.obstacle.why}"
    if own and not own.enforces and own.outcome is not Outcome.SKIP:
        return "matches, and only reports"
    return f"matches, but {deciding.rule.id} decides" if deciding else "matches, but an Audit Skip comes before it"

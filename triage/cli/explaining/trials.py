"""How each rule fared against one diagnosis."""

from triage.diagnosis.model import Snapshot
from triage.policy.annotations import SKIP, SKIP_RULE, abort_rules, opted_out
from triage.policy.decide import Ruling
from triage.policy.library import Scope
from triage.policy.match import mismatch
from triage.policy.model import Rule


def trials(scope: Scope, snapshot: Snapshot, ruling: Ruling) -> list[tuple[Rule, str]]:
    """Each rule in the order in which they are tried, with why it does or does not decide."""
    rules = [SKIP_RULE] if opted_out(snapshot) else []
    rules += abort_rules(snapshot.pod_metadata.annotations).rules
    rules += [rule for policy in scope for rule in policy.rules]
    return [(rule, _result(rule, snapshot, ruling)) for rule in rules]


def _result(rule: Rule, snapshot: Snapshot, ruling: Ruling) -> str:
    deciding = ruling.deciding
    if deciding and deciding.rule is rule:
        return f"decides, since {SKIP} is set" if rule is SKIP_RULE else "decides"
    if why := mismatch(rule, ruling.diagnosis, snapshot):
        return f"does not match on {why}"
    if any(each.rule is rule for each in ruling.reports):
        return "matches, and only reports"
    return f"matches, but {deciding.rule.id} decides" if deciding else "matches, but an Audit Skip comes before it"

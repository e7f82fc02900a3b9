"""Which rules match one diagnosis, in the order in which policies and annotations are tried."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial

from msgspec import Struct

from triage.diagnosis.model import Diagnosis
from triage.objects import EPOCH
from triage.policy.annotations import SKIP_RULE, abort_rules_for, opted_out
from triage.policy.library import Scope
from triage.policy.match import could_match_above, mismatch
from triage.policy.model import Action, Mode, Rule
from triage.workloads import Snapshot


class RuleMatch(Struct, frozen=True):
    diagnosis: Diagnosis
    rule: Rule
    mandatory: bool = False
    uncertain: bool = False  # it matches only if an owner that cannot be seen is of a kind that it names
    not_before: datetime = EPOCH  # what a warning has said, or would say
    passed_over: bool = False  # its Retry or Suspend cannot be done, so the next rule decides

    @property
    def counts_from(self) -> datetime:
        """The start of the episode that the rule is about."""
        return (None if self.rule.match.can_ever_fit is None else self.diagnosis.fit_since) or self.diagnosis.since

    @property
    def due_at(self) -> datetime:
        """When the rule's `after` runs out, or else the later time of its warning."""
        after = self.diagnosis.default_after if self.rule.after is None else self.rule.after
        return max(self.counts_from + after, self.not_before)

    @property
    def enforced(self) -> bool:
        return self.rule.mode is Mode.ENFORCE

    def vetoes(self, other: "RuleMatch") -> bool:
        """Whether it is a Skip that counts against the other. One in Audit mode counts only against an audit."""
        return self.rule.action is Action.SKIP and (self.enforced or not other.enforced)


def match_rules(
    scope: Scope, snapshot: Snapshot, diagnosis: Diagnosis, can_be_done: Callable[[Rule], bool] = lambda _: False
) -> list[RuleMatch]:
    """The matches among the annotations and ordinary policies, and then those of each mandatory policy.

    A mandatory Skip takes the place of them all. `can_be_done` is asked of each Retry and Suspend that matches.
    Without it they are all passed over, which gives every rule that could come to decide.
    """
    matching = partial(_matching, snapshot=snapshot, diagnosis=diagnosis, can_be_done=can_be_done)
    if opted_out(snapshot):
        found = [RuleMatch(diagnosis, SKIP_RULE)]
    else:
        own = abort_rules_for(diagnosis.container, snapshot.pod_metadata.annotations)
        found = list(matching([own, *(policy.rules for policy in scope.ordinary)], mandatory=False))
    for policy in scope.mandatory:
        found += matching([policy.rules], mandatory=True)
    skips = [each for each in found if each.mandatory and each.rule.action is Action.SKIP and not each.uncertain]
    if enforced := [each for each in skips if each.enforced]:
        return enforced[:1]
    return [each for each in found if each in skips or not any(skip.vetoes(each) for skip in skips)]


def could_override(matches: list[RuleMatch], match: RuleMatch) -> Iterator[RuleMatch]:
    """The uncertain ones among `matches` that would take the place of `match`, were they to match."""
    before, policy = True, match.rule.policy
    for other in matches:
        before = before and other is not match
        same_order = other.mandatory == match.mandatory and (other.rule.policy == policy or not match.mandatory)
        comes_first = before and same_order and (other.enforced or not match.enforced)
        if other.uncertain and (comes_first or (other.mandatory and other.vetoes(match))):
            yield other


def _matching(
    policies: Iterable[Iterable[Rule]],
    snapshot: Snapshot,
    diagnosis: Diagnosis,
    can_be_done: Callable[[Rule], bool],
    mandatory: bool,
) -> Iterator[RuleMatch]:
    """The first enforced rule that matches, after the Audit, uncertain and passed-over ones that come before it.

    Of one policy's Audit rules only the first counts, and after an Audit Skip none does, so that the audit shows
    what enforcing would do.
    """
    skipped = False
    for rules in policies:
        audited = skipped
        for rule in rules:
            if audited and rule.mode is Mode.AUDIT:
                continue
            if not mismatch(rule, diagnosis, snapshot):
                passed_over = rule.action.interrupts and not can_be_done(rule)
                yield RuleMatch(diagnosis, rule, mandatory, passed_over=passed_over)
                if passed_over:
                    continue
                if rule.mode is Mode.ENFORCE:
                    return
                audited, skipped = True, rule.action is Action.SKIP
            elif snapshot.unseen and could_match_above(rule, diagnosis, snapshot):
                yield RuleMatch(diagnosis, rule, mandatory, uncertain=True)

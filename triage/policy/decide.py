"""The entry point: what the policies ask for one diagnosis."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from triage.diagnosis.model import Diagnosis, Snapshot
from triage.policy.annotations import SKIP_RULE, abort_rules, opted_out
from triage.policy.library import Scope
from triage.policy.match import may_count_itself, mismatch
from triage.policy.model import Action, Mode, Rule


@dataclass(frozen=True, slots=True)
class Decision:
    diagnosis: Diagnosis
    rule: Rule
    mandatory: bool = False
    held: str = ""  # why the policies themselves hold this ending back

    @property
    def act_at(self) -> datetime:
        """Not before this."""
        after = self.diagnosis.default_after if self.rule.after is None else self.rule.after
        return self.diagnosis.since + after

    @property
    def enforced(self) -> bool:
        return self.rule.mode is Mode.ENFORCE


@dataclass(frozen=True, slots=True)
class Ruling:
    """All that follows from one diagnosis."""

    diagnosis: Diagnosis
    ending: Decision | None = None
    reports: tuple[Decision, ...] = ()  # Report rules, and what Audit rules would do
    skip: Decision | None = None

    @property
    def deciding(self) -> Decision | None:
        """The one decision to show for the diagnosis."""
        enforced = next((each for each in self.reports if each.enforced), None)
        return self.ending or enforced or self.skip or next(iter(self.reports), None)

    @property
    def counts(self) -> bool:
        """A sidecar's fault is no diagnosis unless a rule names the container."""
        return not self.diagnosis.auxiliary or bool(self.ending or self.reports)


def decide(scope: Scope, snapshot: Snapshot, diagnosis: Diagnosis) -> Ruling:
    if may_count_itself((rule for policy in scope for rule in policy.rules), diagnosis, snapshot):
        diagnosis = replace(diagnosis, unsettled=True)
    if opted_out(snapshot):
        matched = [Decision(diagnosis, SKIP_RULE)]
    else:
        own = abort_rules(snapshot.pod_metadata.annotations).rules
        rules = _matching([own, *(policy.rules for policy in scope.ordinary)], snapshot, diagnosis)
        held = scope.paused or scope.paused_by_team or scope.incomplete
        matched = [Decision(diagnosis, rule, held=held) for rule in rules]
    for policy in scope.mandatory:
        for rule in _matching([policy.rules], snapshot, diagnosis):
            decision = Decision(diagnosis, rule, mandatory=True, held=scope.paused)
            if rule.action is Action.SKIP and decision.enforced:
                return Ruling(diagnosis, skip=decision)
            matched.append(decision)

    endings = [each for each in matched if each.enforced and each.rule.action.ends]
    return Ruling(
        diagnosis,
        ending=min(endings, key=lambda each: (bool(each.held), each.act_at, -each.rule.action.width), default=None),
        reports=tuple(each for each in matched if each not in endings and each.rule.action is not Action.SKIP),
        skip=next((each for each in matched if each.enforced and each.rule.action is Action.SKIP), None),
    )


def _matching(policies: Iterable[Iterable[Rule]], snapshot: Snapshot, diagnosis: Diagnosis) -> list[Rule]:
    """The first enforced rule that matches, after the Audit rules that would have come before it.

    Of one policy's Audit rules only the first counts, and after an Audit Skip none does, so that the audit shows
    what enforcing would do.
    """
    found: list[Rule] = []
    skipped = False
    for rules in policies:
        audited = skipped
        for rule in rules:
            if (audited and rule.mode is Mode.AUDIT) or mismatch(rule, diagnosis, snapshot):
                continue
            found.append(rule)
            if rule.mode is Mode.ENFORCE:
                return found
            audited, skipped = True, rule.action is Action.SKIP
    return found

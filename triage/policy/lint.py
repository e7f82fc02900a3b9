"""Warns of rules that are valid, but are unlikely to do what their author meant."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from datetime import timedelta
from functools import cache

from triage.diagnosis.causes import CATEGORY_OF, CAUSES, KILLS, Category
from triage.durations import format_duration
from triage.plurals import listed
from triage.policy.misspellings import OUR_WORDS, misspellings
from triage.policy.model import ExitCodes, Match, Mode, Policy, Problem, Requirement, Rule, Selector

# Kubernetes' first few retries come within a minute, and often a Secret applied just after its Job does too.
SHORT_AFTER = timedelta(minutes=1)

_ALL_CAUSES = frozenset({*CATEGORY_OF, Category.UNKNOWN.value})  # here "Unknown" stands for all of that category
_RETRIED_CAUSES = {*CAUSES[Category.CONFIG], *CAUSES[Category.INFRASTRUCTURE]} - {"InvalidImageName", "BadCommand"}
_RETRIED_REASONS = {
    "CreateContainerConfigError",
    "CreateContainerError",
    "ErrImagePull",
    "FailedAttachVolume",
    "FailedCreate",
    "FailedCreatePodSandBox",
    "FailedMount",
    "ImagePullBackOff",
}
_WAITING_REASONS = {"SchedulingGated", "Unschedulable"}
_STALLS_BY_REASON = {
    "Pulling": ("SlowPull",),
    "PodInitializing": ("SlowInit",),
    "Terminating": ("StuckTerminating",),
    "NodeNotReady": ("NodeUnreachable",),
    "ContainersNotReady": ("NeverReady", "SidecarLingers"),
    "ReadinessGatesNotReady": ("NeverReady",),
}
# Faults that come before the container runs have no exit code. These three may come later.
_MAY_HAVE_EXIT_CODE = {"InvalidContainerConfig", "InvalidVolume", "RuntimeFailure"}
_WITHOUT_EXIT_CODE = {*_RETRIED_CAUSES, "InvalidImageName", *CAUSES[Category.WAITING], *CAUSES[Category.STALLED]}
_WITHOUT_EXIT_CODE -= _MAY_HAVE_EXIT_CODE


def lint(policies: Iterable[Policy]) -> list[Problem]:
    """Return the warnings for policies that are in force together, given in any order."""
    by_namespace: dict[str | None, list[Policy]] = defaultdict(list)
    for policy in policies:
        by_namespace[policy.namespace].append(policy)
    warnings: list[Problem] = []
    # A namespace's rule that overrides the cluster's is what namespaces' rules are for, so the two are not compared.
    for group in by_namespace.values():
        group.sort(key=lambda policy: policy.name)
        for index, policy in enumerate(group):
            before = [rule for other in group[:index] if _always_precedes(other, policy) for rule in other.rules]
            warnings += _policy_warnings(policy, before)
    return sorted(warnings, key=lambda warning: (warning.source, warning.line))


def _always_precedes(earlier: Policy, later: Policy) -> bool:
    """A mandatory policy is evaluated beside the others, so it neither precedes nor follows them."""
    ordered = not (earlier.mandatory or later.mandatory)
    return ordered and _selector_covers(earlier.namespace_selector, later.namespace_selector)


def _policy_warnings(policy: Policy, before: Sequence[Rule]) -> Iterator[Problem]:
    if key := _contradicted_label(policy.namespace_selector):
        message = f'policy "{policy.name}" can never match: its namespaceSelector contradicts itself on "{key}"'
        yield Problem(policy.source, policy.line, message)
    deciding = [(rule, _taken_causes(rule)) for rule in before if _always_decides(rule)]
    for rule in policy.rules:
        if reason := _never_matches(rule.match):
            messages = [f"can never match: {reason}"]
        else:
            messages = [*_dead_entries(rule.match), *_unnamed_stalls(rule), *_shadowed(rule, deciding), *_risks(rule)]
        yield from (Problem(policy.source, rule.line, f'rule "{rule.name}" {message}') for message in messages)
        if _always_decides(rule):
            deciding.append((rule, _taken_causes(rule)))


def _always_decides(rule: Rule) -> bool:
    """A Retry or Suspend that cannot be done leaves the diagnosis to the next rule."""
    return rule.mode is Mode.ENFORCE and not rule.action.interrupts


def _possible_causes(match: Match) -> frozenset[str]:
    causes = match.causes or _ALL_CAUSES
    if not match.categories:
        return causes
    return frozenset(cause for cause in causes if CATEGORY_OF.get(cause, Category.UNKNOWN) in match.categories)


def _reachable_causes(rule: Rule) -> frozenset[str]:
    match, causes = rule.match, _possible_causes(rule.match)
    reaches_stalls = match.categories or match.causes or not rule.action.ends
    return causes if reaches_stalls else causes - set(CAUSES[Category.STALLED])


def _taken_causes(rule: Rule) -> frozenset[str]:
    """The causes of which the rule keeps a diagnosis from the rules after it."""
    causes = _reachable_causes(rule)
    return causes | KILLS if "ExitCode" in causes else causes


def _never_matches(match: Match) -> str:
    causes = _possible_causes(match)
    if not causes:
        return "none of its causes is in its categories, and both must hold"
    if match.exit_codes and not _codes(match.exit_codes):
        return "its exitCodes leave no code but 0, which never matches"
    if match.exit_codes and causes <= _WITHOUT_EXIT_CODE:
        return "it asks for exitCodes, but its causes come before a container runs"
    if match.can_ever_fit is not None and "Unschedulable" not in causes:
        return "it asks for canEverFit, which only the cause Unschedulable has"
    if key := _contradicted_label(match.selector):
        return f'its selector contradicts itself on "{key}"'
    return ""


def _dead_entries(match: Match) -> Iterator[str]:
    if outside := match.causes - _possible_causes(match):
        yield f"can never match {_listed(outside)}: not in its categories, and both must hold"
    if ours := match.reasons & OUR_WORDS:
        yield f"can never match the reason {_listed(ours)}: Kubernetes gives no such reason; use causes or categories"
    yield from misspellings(match)
    if match.message and match.message.pattern.endswith("\n"):
        yield 'has a message that ends in a line break, so it is unlikely to match; write "|-" or ">-"'
    if match.message and match.message.pattern.startswith(("\u201c", "\u2018")):
        yield "has a message in typographic quotes, which count as part of it; use straight quotes"


def _unnamed_stalls(rule: Rule) -> Iterator[str]:
    for reason in sorted(rule.match.reasons & _STALLS_BY_REASON.keys()) if rule.action.ends else ():
        if _reachable_causes(rule).isdisjoint(causes := _STALLS_BY_REASON[reason]):
            yield (
                f'can never match the reason "{reason}": only a rule that names Stalled or one of its causes can end '
                f"a stalled pod; add {' or '.join(causes)} under causes"
            )


def _shadowed(rule: Rule, deciding: Sequence[tuple[Rule, frozenset[str]]]) -> Iterator[str]:
    """Say so if earlier rules, alone or between them, take every diagnosis that `rule` could match."""
    left = _reachable_causes(rule)
    exits = not left.isdisjoint(CAUSES[Category.CONTAINER])
    shadows = []
    for earlier, causes in deciding:
        if not left.isdisjoint(causes) and _covers_apart_from_causes(earlier.match, rule.match):
            left -= causes
            shadows.append(earlier)
    if left:
        return
    names = ", ".join(f'"{other.name if other.policy == rule.policy else other.id}"' for other in shadows)
    message = f"is shadowed by {names}: the first matching rule decides, even while its after still runs"
    if exits and rule.match.containers and not all(other.match.containers for other in shadows):
        message += " (only a sidecar's exit can reach this rule)"
    yield message


def _covers_apart_from_causes(wide: Match, narrow: Match) -> bool:
    return (
        _set_covers(wide.reasons, narrow.reasons)
        and _set_covers(wide.containers, narrow.containers)
        and _set_covers(wide.owner_kinds, narrow.owner_kinds)
        and _set_covers(wide.requests, narrow.requests)
        and wide.others_started in (None, narrow.others_started)
        and wide.can_ever_fit in (None, narrow.can_ever_fit)
        and wide.superseded in (None, narrow.superseded)
        and (wide.min_failures or 0) <= (narrow.min_failures or 0)
        and (wide.message is None or (narrow.message is not None and wide.message.pattern == narrow.message.pattern))
        and (wide.exit_codes is None or _codes(narrow.exit_codes) <= _codes(wide.exit_codes))
        and _selector_covers(wide.selector, narrow.selector)
    )


def _set_covers(wide: Set[str], narrow: Set[str]) -> bool:
    return not wide or (bool(narrow) and narrow <= wide)


@cache
def _codes(exit_codes: ExitCodes | None) -> frozenset[int]:
    """Return the codes that match. A rule with no exitCodes also matches 0, which stands for having no code."""
    return frozenset(code for code in range(256) if exit_codes is None or exit_codes.matches(code))


def _selector_covers(wide: Selector | None, narrow: Selector | None) -> bool:
    given = narrow.requirements if narrow else ()
    return wide is None or all(any(_implies(have, need) for have in given) for need in wide.requirements)


def _implies(have: Requirement, need: Requirement) -> bool:
    if have.key != need.key:
        return False
    match have.operator, need.operator:
        case "In", "In":
            return have.values <= need.values
        case "In", "NotIn":
            return have.values.isdisjoint(need.values)
        case "NotIn", "NotIn":
            return have.values >= need.values
        case ("In" | "Exists", "Exists") | ("DoesNotExist", "NotIn" | "DoesNotExist"):
            return True
    return False


def _contradicted_label(selector: Selector | None) -> str | None:
    """Return a label that can neither be absent nor have any value."""
    by_key: dict[str, list[Requirement]] = defaultdict(list)
    for requirement in selector.requirements if selector else ():
        by_key[requirement.key].append(requirement)
    for key, requirements in by_key.items():
        values = {value for requirement in requirements for value in requirement.values} | {"(any other)"}
        candidates = [{}, *({key: value} for value in values)]
        if not any(Selector(tuple(requirements)).matches(labels) for labels in candidates):
            return key
    return None


def _risks(rule: Rule) -> Iterator[str]:
    match = rule.match
    if not rule.action.ends:
        return
    named = _possible_causes(match) if match.categories or match.causes else frozenset()
    retried = named & _RETRIED_CAUSES or match.reasons & _RETRIED_REASONS
    if retried and rule.after is not None and rule.after < SHORT_AFTER and not (match.superseded or match.exit_codes):
        yield (
            f"waits only {format_duration(rule.after)} for a fault that Kubernetes retries ({_listed(retried)}), "
            f"so it may end a pod that was about to recover; allow at least {format_duration(SHORT_AFTER)}"
        )
    waiting = named & set(CAUSES[Category.WAITING]) or match.reasons & _WAITING_REASONS
    if match.can_ever_fit is not None:
        waiting = frozenset({"Unschedulable"} if match.can_ever_fit else ())
    if waiting:
        yield f"ends workloads that are only Waiting for room or a turn ({_listed(waiting)}), with nothing wrong"
    if Category.UNKNOWN in named:
        yield "ends workloads on an Unknown error, which may be harmless or clear by itself"
    if not (named or match.reasons or match.exit_codes) and match.message and match.message.search(""):
        yield "ends workloads on any diagnosis, Waiting and Unknown ones too; add categories or causes"


def _listed(words: Set[str]) -> str:
    return listed(sorted(words), 3)

"""Warns of rules that are valid, but are unlikely to do what their author meant."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from datetime import timedelta
from functools import cache

from triage.diagnosis.causes import CATEGORY_OF, CAUSES, KILLS, Category
from triage.durations import format_duration
from triage.objects.quantity import format_quantity, is_at_least
from triage.plurals import listed
from triage.policy.misspellings import OUR_WORDS, misspellings
from triage.policy.model import Action, ExitCodes, Match, Mode, Policy, Problem, Requirement, Rule, Selector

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
# These follow a pod to any node, or come before it has one.
_CAUSES_ON_ANY_NODE = {*CAUSES[Category.CONFIG], *CAUSES[Category.WAITING], "AdmissionUnavailable"}
_REASONS_ON_ANY_NODE = {*_WAITING_REASONS, "FailedCreate", "InvalidImageName", "CreateContainerConfigError"}
_COUNTED_IN_BYTES = ("memory", "ephemeral-storage", "hugepages-")
_FEW_BYTES = 1e6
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
            messages = [*_dead_entries(rule.match), *_missing_units(rule.match), *_unnamed_stalls(rule)]
            messages += [*_shadowed(rule, deciding), *_risks(rule)]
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
    messages = [match.message.pattern] if match.message else []
    for noun, patterns in (("a message", messages), ("an image", match.images.patterns if match.images else ())):
        if any(each.endswith("\n") for each in patterns):
            yield f'has {noun} that ends in a line break, so it is unlikely to match; write "|-" or ">-"'
        if any(each.startswith(("\u201c", "\u2018")) for each in patterns):
            yield f"has {noun} in typographic quotes, which count as part of it; use straight quotes"


def _missing_units(match: Match) -> Iterator[str]:
    for name, amount in match.min_requests:
        if name.startswith(_COUNTED_IN_BYTES) and amount < _FEW_BYTES:
            yield (
                f"asks for only {format_quantity(amount)} bytes of {name}, which nearly any request meets; "
                "give a unit such as Mi or Gi"
            )


def _unnamed_stalls(rule: Rule) -> Iterator[str]:
    for reason in sorted(rule.match.reasons & _STALLS_BY_REASON.keys()) if rule.action.ends else ():
        if _reachable_causes(rule).isdisjoint(causes := _STALLS_BY_REASON[reason]):
            yield (
                f'can never match the reason "{reason}": only a rule that names Stalled or one of its causes can '
                f"{rule.action.verb} a stalled pod; add {' or '.join(causes)} under causes"
            )


def _shadowed(rule: Rule, deciding: Sequence[tuple[Rule, frozenset[str]]]) -> Iterator[str]:
    """Say so if earlier rules, alone or between them, take every diagnosis that `rule` could match."""
    left = _reachable_causes(rule)
    exits = not left.isdisjoint(CAUSES[Category.CONTAINER])
    shadows = []
    for earlier, causes in deciding:
        if not left.isdisjoint(causes) and _covers_apart_from_causes(earlier, rule):
            left -= causes
            shadows.append(earlier)
    if left:
        return
    names = ", ".join(f'"{other.name if other.policy == rule.policy else other.id}"' for other in shadows)
    message = f"is shadowed by {names}: the first matching rule decides, even while its after still runs"
    if exits and rule.match.containers and not all(other.match.containers for other in shadows):
        message += " (only a sidecar's exit can reach this rule)"
    yield message


def _covers_apart_from_causes(earlier: Rule, later: Rule) -> bool:
    wide, narrow = earlier.match, later.match
    requested = dict(narrow.min_requests)
    return (
        _set_covers(wide.reasons, narrow.reasons)
        and _set_covers(wide.containers, narrow.containers)
        and _set_covers(wide.owner_kinds, narrow.owner_kinds)
        and (_set_covers(wide.requests, narrow.requests) or not wide.requests.isdisjoint(requested))
        and all(is_at_least(requested.get(name, 0), minimum) for name, minimum in wide.min_requests)
        and _set_covers(wide.priority_classes, narrow.priority_classes)
        and _images_cover(earlier, later)
        and wide.others_started in (None, narrow.others_started)
        and wide.can_ever_fit in (None, narrow.can_ever_fit)
        and wide.superseded in (None, narrow.superseded)
        and (wide.min_failures or 0) <= (narrow.min_failures or 0)
        and (wide.message is None or (narrow.message is not None and wide.message.pattern == narrow.message.pattern))
        and (wide.exit_codes is None or _codes(narrow.exit_codes) <= _codes(wide.exit_codes))
        and _selector_covers(wide.selector, narrow.selector)
    )


def _images_cover(earlier: Rule, later: Rule) -> bool:
    """Where several images could be at fault, a rule that stops pods needs all to match, and any other only one."""
    wide, narrow = earlier.match.images, later.match.images
    if wide is None or narrow is None:
        return wide is None
    return narrow.patterns <= wide.patterns and (later.action.ends or not earlier.action.ends)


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
    match, is_retry = rule.match, rule.action is Action.RETRY
    if not rule.action.ends:
        return
    if is_retry and _is_the_same_on_any_node(match):
        yield (
            "is unlikely to help: Retry moves work to another node, and these faults are in the workload's own "
            "configuration or come before a pod has a node"
        )
        return
    does = "retries" if is_retry else f"{rule.action.verb}s"
    named = _possible_causes(match) if match.categories or match.causes else frozenset()
    retried = named & _RETRIED_CAUSES or match.reasons & _RETRIED_REASONS
    exempt = is_retry or match.superseded or match.exit_codes
    if retried and rule.after is not None and rule.after < SHORT_AFTER and not exempt:
        yield (
            f"waits only {format_duration(rule.after)} for a fault that Kubernetes retries ({_listed(retried)}), "
            f"so it may {rule.action.verb} a pod that was about to recover; "
            f"allow at least {format_duration(SHORT_AFTER)}"
        )
    waiting = named & set(CAUSES[Category.WAITING]) or match.reasons & _WAITING_REASONS
    if match.can_ever_fit is not None:
        waiting = frozenset({"Unschedulable"} if match.can_ever_fit else ())
    if waiting and not is_retry:  # A pod with no node is never retried.
        yield f"{does} workloads that are only Waiting for room or a turn ({_listed(waiting)}), with nothing wrong"
    if Category.UNKNOWN in named:
        yield f"{does} workloads on an Unknown error, which may be harmless or clear by itself"
    if not (named or match.reasons or match.exit_codes) and match.message and match.message.search(""):
        harmless = "Unknown" if is_retry else "Waiting and Unknown"
        yield f"{does} workloads on any diagnosis, {harmless} ones too; add categories or causes"


def _is_the_same_on_any_node(match: Match) -> bool:
    by_reason = bool(match.reasons) and match.reasons <= _REASONS_ON_ANY_NODE
    return by_reason or match.can_ever_fit is not None or _possible_causes(match) <= _CAUSES_ON_ANY_NODE


def _listed(words: Set[str]) -> str:
    return listed(sorted(words), 3)

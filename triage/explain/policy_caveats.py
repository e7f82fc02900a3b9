"""What `explain` cannot know of the policies that are in force, and should say so."""

from collections.abc import Iterator, Sequence

from triage.explain.controller_scopes import ControllerScope, last_renewals
from triage.explain.explainer import Explainer
from triage.explain.policies import needs_labels
from triage.explain.wording import clock
from triage.objects.times import timestamp
from triage.plan import Plan
from triage.plurals import count, listed


def policy_caveats(explainer: Explainer, plans: Sequence[Plan], *, live: bool, has_rules: bool) -> Iterator[str]:
    published = explainer.published.scopes
    namespaces = {plan.snapshot.namespace for plan in plans}
    for namespace in sorted(namespaces & published.keys()):
        yield from _gaps_in(published[namespace], namespace)
    if unpublished := sorted(namespaces - published.keys()):
        yield from _expired(explainer, unpublished, live=live)
        where = f" for namespace {listed(unpublished, 5)}" if published else ""
        if live:
            remedy = " To see what they would do, add --rules with a copy, such as pod-triage's rules/default.yaml."
            yield from filter(None, [explainer.inventory.why_no_scopes])
            yield f"Policy files given to the controller cannot be seen from here{where}." + (
                "" if has_rules else remedy
            )
        elif not explainer.library.good:
            yield f"No policy was given{where}; add --rules to see which rule would do what."
    if unlabelled := {plan.snapshot.namespace for plan in plans if plan.snapshot.namespace_labels is None}:
        # The controller has already tried the selectors of the policies that it published.
        are_resolved = all(each in published and published[each].is_complete for each in unlabelled)
        remedy = "Ask for the right to read Namespaces" if live else "Dump pods,jobs,events,namespaces"
        for policy in filter(needs_labels, explainer.library.policies(None)):
            if not (are_resolved and policy.source in explainer.inventory.policies):
                words = f"Policy {policy.name} is left out where the namespace's labels cannot be seen."
                yield f"{words} {remedy} to include it."


def _gaps_in(scope: ControllerScope, namespace: str) -> Iterator[str]:
    if scope.errors:
        yield (
            f"This version of triage cannot read {len(scope.errors):,} of the controller's policies and kinds "
            f"({scope.errors[0].message}), so other rules may apply. Use the controller's version."
        )
    if scope.spec.left_out:
        yield (
            f"The controller had no room to publish {count(scope.spec.left_out, 'policy', 'policies')} for namespace "
            f"{namespace}, so other rules may apply, unless those are resources that were read."
        )
    if scope.others:
        yield (
            f"Several controllers watch namespace {namespace}. This shows what {scope.name} does, and not "
            f"{listed(scope.others, 3)}."
        )


def _expired(explainer: Explainer, namespaces: Sequence[str], *, live: bool) -> Iterator[str]:
    renewals = last_renewals(explainer.inventory)
    if not (expired := [each for each in namespaces if each in renewals]):
        return
    last = max(renewals[each] for each in expired)
    words = (
        f"The controller last published its policies for namespace {listed(expired, 5)} at "
        f"{clock(last, explainer.now)}, so they are not used."
    )
    if live:
        yield f"{words} It may be stopped, uninstalled or in a dry run."
    else:
        yield f"{words} If the dump is that old, give --now, such as {timestamp(last)}."

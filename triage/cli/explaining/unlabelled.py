"""The policies for a namespace whose labels an onlooker lacks. The controller has them, so that is no hold."""

from triage.policy.library import Library
from triage.policy.model import Loaded, Policy


def needs_labels(policy: Policy) -> bool:
    """Whether the namespace's name is not enough to tell if the policy applies."""
    selector = policy.namespace_selector
    return selector is not None and any(each.key != "kubernetes.io/metadata.name" for each in selector.requirements)


def without_label_selectors(library: Library) -> Library:
    good = (
        Loaded(source, tuple(policy for policy in loaded.policies if not needs_labels(policy)))
        for source, loaded in library.good.items()
    )
    return Library([*good, *library.invalid.values()])

"""The policies of a dump or a cluster together with those of `--rules`."""

from collections.abc import Sequence

from triage.explain.contents import Contents
from triage.policy.library import Library
from triage.policy.model import Loaded, Policy
from triage.policy.reading.documents import describe


def library_of(files: Sequence[Loaded], inventory: Contents) -> Library:
    """A file stands in for the resource of its name, so that an edit can be tried out."""
    given = {describe(policy): policy.source for loaded in files for policy in loaded.policies}
    library, remarks = Library(files), inventory.gaps
    for source, loaded in inventory.policies.items():
        if source in given:
            remarks.append(f"{given[source]} stands in for {source}.")
            continue
        library.put(loaded)
        if loaded.errors:
            error = loaded.errors[0].message
            remarks.append(f"{source} is invalid ({error}). A controller may still be using its last good version.")
    return library


def needs_labels(policy: Policy) -> bool:
    """Whether the namespace's name is not enough to tell if the policy applies."""
    selector = policy.namespace_selector
    return selector is not None and any(each.key != "kubernetes.io/metadata.name" for each in selector.requirements)


def without_label_selectors(library: Library) -> Library:
    """The policies to use when `explain` cannot read a namespace's labels. Those that select by them are left out.

    The controller can read the labels, so this is no reason to show endings as held.
    """
    good = (
        Loaded(source, tuple(policy for policy in loaded.policies if not needs_labels(policy)))
        for source, loaded in library.good.items()
    )
    return Library([*good, *library.invalid.values()])

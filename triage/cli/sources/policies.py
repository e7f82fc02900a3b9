"""The policies of a dump or a cluster together with those of `--rules`."""

from collections.abc import Sequence

from triage.cli.explaining.inventory import Inventory
from triage.policy.library import Library
from triage.policy.model import Loaded
from triage.policy.reading.documents import describe


def library_of(files: Sequence[Loaded], inventory: Inventory) -> tuple[Library, list[str]]:
    """A file stands in for the resource of its name, so that an edit can be tried out. Also return remarks."""
    given = {describe(policy): policy.source for loaded in files for policy in loaded.policies}
    library, remarks = Library(files), []
    for source, loaded in inventory.policies.items():
        if source in given:
            remarks.append(f"{given[source]} stands in for {source}.")
            continue
        library.put(loaded)
        if loaded.errors:
            error = loaded.errors[0].message
            remarks.append(f"{source} is invalid ({error}). A controller may still be using its last good version.")
    return library, remarks

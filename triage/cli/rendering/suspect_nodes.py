"""What `explain` says of a suspect node."""

from collections.abc import Iterator, Sequence

from triage.cli.rendering.rows import row
from triage.explain.entries import Entry
from triage.explain.suspect_nodes import suspicion_of
from triage.objects.node import Suspicion
from triage.plurals import count
from triage.text import printable

_MOST_NODES = 3


def node_rows(entries: Sequence[Entry]) -> Iterator[str]:
    found = {each.node: (each, entry) for entry in entries if (each := suspicion_of(entry))}
    for node, (suspicion, entry) in sorted(found.items())[:_MOST_NODES]:
        yield row("Node", f"{node} {'is' if entry.plans else 'was'} suspect: {suspicion.others_failed}")
    if len(found) > _MOST_NODES:
        yield row("", f"and {count(len(found) - _MOST_NODES, 'more suspect node')}")


def node_fields(suspicion: Suspicion | None) -> dict[str, object] | None:
    """The value of the JSON key `suspectNode`."""
    if suspicion is None:
        return None
    return {"name": printable(suspicion.node), "cause": printable(suspicion.cause), "otherWorkloads": suspicion.others}

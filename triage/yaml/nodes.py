"""YAML or JSON as a tree that knows its lines.

A scalar keeps the text that was written, and the field that reads it decides its type. So a namespace called `no` is
never a boolean, and a label `1.10` never loses its zero.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from triage.yaml.errors import UnreadableError

# These limits on one file or resource keep one team's enormous policy from delaying the other teams.
MAX_BYTES = 256 * 1024  # The text is measured as UTF-8.
MAX_FILE_BYTES = 4 * MAX_BYTES + 4  # The same text takes up to this much as UTF-32.
MAX_DOCUMENTS = 200
MAX_DEPTH = 20  # A policy in a List, with kubectl's managedFields, needs about half of this.
MAX_NODES = 10_000  # Keys and values count, and an alias counts as all that it stands for.

NULLS = frozenset({"", "~", "null", "Null", "NULL"})
TOO_LARGE = f"larger than the limit of {MAX_BYTES // 1024} KiB"
TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
TOO_MANY_NODES = f"more than the limit of {MAX_NODES:,} keys and values"


@dataclass(slots=True)
class Scalar:
    line: int
    text: str
    plain: bool  # It was written without quotes, so it may stand for null, a boolean or a number.


@dataclass(slots=True)
class Items:
    line: int
    items: list["Node"] = field(default_factory=list)


@dataclass(slots=True)
class Entries:
    line: int
    values: dict[str, "Node"] = field(default_factory=dict)
    key_lines: dict[str, int] = field(default_factory=dict)
    repeated: set[str] = field(default_factory=set)  # These keys were given twice, and `values` has the first.


Node = Scalar | Items | Entries


def is_null(node: Node) -> bool:
    return isinstance(node, Scalar) and node.plain and node.text in NULLS


def child(node: Node | None, *keys: str) -> Node | None:
    """Follow `keys` down through mappings. Return None if one is missing or was given twice."""
    for key in keys:
        node = node.values.get(key) if isinstance(node, Entries) and key not in node.repeated else None
    return node


def text_at(node: Node | None, *keys: str) -> str | None:
    """Return the text under `keys`, if there is any."""
    found = child(node, *keys)
    return found.text if isinstance(found, Scalar) and not is_null(found) else None


def from_json(data: object) -> Node:
    """Convert decoded JSON, under the same limits as a file. Every line is 0. Raises UnreadableError."""
    nodes = size = 0

    def convert(value: object, depth: int) -> Node:
        nonlocal nodes, size
        nodes += 1
        if nodes > MAX_NODES:
            raise UnreadableError(0, TOO_MANY_NODES)
        if isinstance(value, Mapping | list | tuple) and depth > MAX_DEPTH:
            raise UnreadableError(0, TOO_DEEP)
        if isinstance(value, Mapping):
            entries = Entries(0)
            for key, item in value.items():
                convert(key, depth + 1)
                entries.values[str(key)] = convert(item, depth + 1)
                entries.key_lines[str(key)] = 0
            return entries
        if isinstance(value, list | tuple):
            return Items(0, [convert(item, depth + 1) for item in value])
        text = "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
        size += len(text.encode(errors="replace"))
        if size > MAX_BYTES:
            raise UnreadableError(0, TOO_LARGE)
        return Scalar(0, text, plain=not isinstance(value, str))

    return convert(data, 1)

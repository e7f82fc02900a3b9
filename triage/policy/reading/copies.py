"""Writes a valid policy or kind as short YAML that reads back as the same, whichever fields it has."""

import re
from collections.abc import Collection

from triage.yaml.nodes import Entries, Items, Node, child, is_null, text_at

# These cover every spelling of a boolean or a number, which quotes would turn into text.
_STAYS_PLAIN = re.compile(r"[-+]?[\w.][-+\w.]*", re.ASCII)


def copy_of(document: Node, metadata: dict[str, str], without: Collection[str] = ()) -> str:
    """`metadata` replaces the document's own, and `without` names fields of the spec. Comments are lost."""
    spec = child(document, "spec")
    fields = (
        {key: value for key, value in spec.values.items() if key not in without} if isinstance(spec, Entries) else {}
    )
    names = ", ".join(f"{key}: {_quoted(value)}" for key, value in metadata.items())
    header = "".join(f"{key}: {text_at(document, key)}\n" for key in ("apiVersion", "kind"))
    return f"{header}metadata: {{{names}}}\nspec: {_flow(Entries(0, fields))}\n"


def _flow(node: Node) -> str:
    if isinstance(node, Entries):
        fields = (f"{_key(key)}: {_flow(value)}" for key, value in node.values.items())
        return f"{{{', '.join(fields)}}}"
    if isinstance(node, Items):
        return f"[{', '.join(map(_flow, node.items))}]"
    if is_null(node):
        return "null"
    return node.text if node.plain and _STAYS_PLAIN.fullmatch(node.text) else _quoted(node.text)


def _key(text: str) -> str:
    return text if text.isascii() and text.isalpha() and text.lower() != "null" else _quoted(text)


def _quoted(text: str) -> str:
    text = text.replace("\\", "\\\\").replace('"', '\\"')
    if not text.isprintable():
        text = "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in text)
    return f'"{text}"'

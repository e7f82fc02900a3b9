"""Parses YAML or JSON text into nodes, and stops as soon as a limit is passed."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from triage.text import quoted
from triage.yaml import nodes
from triage.yaml.decoding import decode
from triage.yaml.errors import UnreadableError
from triage.yaml.nodes import Entries, Items, Node, Scalar, is_null

# These are control characters, and characters that end a line for some parsers and editors but not for others.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
# Pasting from a web page can put these spaces in the indentation or after a key, where YAML needs an ordinary one.
_ODD_SPACE = re.compile("^[ -]*(?:[A-Za-z]+: *)?([\xa0\u2000-\u200b\u202f\u3000])", re.MULTILINE)
_TAG = "tag:yaml.org,2002:"
_HARMLESS_TAGS = {None, *(_TAG + name for name in ("str", "int", "bool", "seq", "map", "merge"))}

Report = Callable[[int, str], None]  # It is given the line and the message of each error.


@dataclass(frozen=True, slots=True)
class Parsed:
    documents: tuple[Node, ...]  # Empty documents are left out.
    complete: bool  # This is false if an error stopped the parser, so that there may have been more documents.


def parse(content: bytes | str, report: Report) -> Parsed:
    """Return the documents in `content`, and report whatever is wrong with it as YAML."""
    from triage.yaml import events, syntax_1_2  # PyYAML is slow to import, and not every command reads YAML.

    documents: list[Node] = []
    try:
        for document in events.documents(_cleaned(content), syntax_1_2.Loader, _TreeBuilder(report).document):
            if is_null(document):
                continue
            if len(documents) == nodes.MAX_DOCUMENTS:
                raise UnreadableError(document.line, f"more than the limit of {nodes.MAX_DOCUMENTS} documents")
            documents.append(document)
    except UnreadableError as error:
        report(error.line, error.message)
        return Parsed(tuple(documents), complete=False)
    return Parsed(tuple(documents), complete=True)


def _cleaned(content: bytes | str) -> bytes:
    """Return UTF-8 with one kind of line end. Raise UnreadableError if it is too large or has misleading characters."""
    if len(content) > nodes.MAX_FILE_BYTES:
        raise UnreadableError(1, nodes.TOO_LARGE)
    text = decode(content) if isinstance(content, bytes) else content
    if len(text.encode(errors="replace")) > nodes.MAX_BYTES:
        raise UnreadableError(1, nodes.TOO_LARGE)
    text = re.sub(r"\r\r\n|\r\n?", "\n", text)
    text = re.sub("(?m)^\ufeff+", "", text)  # Joining files leaves byte order marks in the middle.
    if found := _FORBIDDEN.search(text):
        message = f"the invisible character U+{ord(found[0]):04X} is not allowed"
        raise UnreadableError(text.count("\n", 0, found.start()) + 1, message)
    if found := _ODD_SPACE.search(text):
        message = f"the special space U+{ord(found[1]):04X} is not a space to YAML; use an ordinary one"
        raise UnreadableError(text.count("\n", 0, found.start()) + 1, message)
    return text.encode()


class _TreeBuilder:
    """Builds nodes from parser events. An alias shares its anchor's node, but all of it counts towards the limits."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._anchors: dict[str, tuple[Node, int, int]] = {}  # Each anchor has its node, size and height.
        self._size = self._deepest = 0

    def document(self, next_event: Callable[[], Any]) -> Node:
        self._next = next_event
        self._anchors.clear()
        return self._node(next_event(), 0)

    def _node(self, event: Any, depth: int) -> Node:
        """Build the node that starts with `event`, inside `depth` collections."""
        line, kind = event.start_mark.line + 1, _kind(event)
        if kind == "Alias":
            return self._alias(event.anchor, line, depth)
        if event.tag not in _HARMLESS_TAGS:
            raise UnreadableError(line, f'the tag {quoted(event.tag)} is not allowed; quote text that starts with "!"')
        self._anchors.pop(event.anchor, None)
        size_before, deepest_before, self._deepest = self._size, self._deepest, depth
        self._count(line, 1, depth if kind == "Scalar" else depth + 1)
        node: Node
        if kind == "Scalar":
            plain = not event.style and event.tag != _TAG + "str"
            node = Scalar(line, _join_surrogates(event.value, line), plain)
        elif kind == "SequenceStart":
            node = Items(line, list(self._until("SequenceEnd", depth + 1)))
        else:
            node = self._mapping(line, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = node, self._size - size_before, self._deepest - depth
        self._deepest = max(self._deepest, deepest_before)
        return node

    def _alias(self, name: str, line: int, depth: int) -> Node:
        if name not in self._anchors:
            message = f'the alias {quoted(name)} has no finished anchor before it; quote text that starts with "*"'
            raise UnreadableError(line, message)
        node, size, height = self._anchors[name]
        if self._size + size > nodes.MAX_NODES:
            raise UnreadableError(line, f"aliases expand to {nodes.TOO_MANY_NODES}")
        self._count(line, size, depth + height)
        return node

    def _count(self, line: int, size: int, depth: int) -> None:
        self._size += size
        self._deepest = max(self._deepest, depth)
        if self._size > nodes.MAX_NODES:
            raise UnreadableError(line, nodes.TOO_MANY_NODES)
        if depth > nodes.MAX_DEPTH:
            raise UnreadableError(line, nodes.TOO_DEEP)

    def _until(self, end: str, depth: int) -> Iterator[Node]:
        while _kind(event := self._next()) != end:
            yield self._node(event, depth)

    def _mapping(self, line: int, depth: int) -> Entries:
        entries = Entries(line)
        written: dict[str, int] = {}
        children = self._until("MappingEnd", depth)
        for key in children:
            value = next(children)
            if not isinstance(key, Scalar):
                raise UnreadableError(key.line, 'a key must be plain text; is this a "{{ template }}" left unfilled?')
            if key.text in written:
                entries.repeated.add(key.text)
                advice = '; is a "---" missing between two documents?' if depth == 1 and key.text == "kind" else ""
                first = written[key.text]
                self._report(key.line, f"duplicate key {quoted(key.text)}, first given on line {first}{advice}")
                continue
            if key.plain and key.text == "<<":
                self._merge(entries, value, key.line)
            else:
                # A missing value gets its key's line, because the parser may give it the line of what follows.
                entries.values[key.text] = Scalar(key.line, "", plain=True) if is_null(value) else value
                entries.key_lines[key.text] = key.line
            written[key.text] = key.line
        return entries

    def _merge(self, entries: Entries, value: Node, line: int) -> None:
        earlier = set(entries.values)
        for source in value.items if isinstance(value, Items) else [value]:
            if not isinstance(source, Entries):
                raise UnreadableError(line, '"<<" takes a mapping or a list of mappings, such as "<<: *defaults"')
            entries.repeated |= source.repeated
            for key, item in source.values.items():
                if key in earlier:  # YAML keeps the earlier value here, but kubectl keeps the merged one.
                    entries.repeated.add(key)
                    self._report(line, f'{quoted(key)} is given before a "<<" that also sets it; put "<<" first')
                elif key not in entries.values:
                    entries.values[key] = item
                    entries.key_lines[key] = source.key_lines[key]


def _kind(event: object) -> str:
    return type(event).__name__.removesuffix("Event")


def _join_surrogates(text: str, line: int) -> str:
    """Join the surrogate pairs with which JSON escapes an emoji."""
    if text.isascii():
        return text
    try:
        return text.encode("utf-16", errors="surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise UnreadableError(line, "a \\u escape gives half of a character") from None

"""Parses YAML or JSON text into nodes, giving up as soon as a limit is passed."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from triage.policy.reading.decoding import decode
from triage.policy.reading.limits import MAX_BYTES, MAX_DEPTH, MAX_DOCUMENTS, MAX_NODES
from triage.policy.reading.nodes import TOO_DEEP, TOO_LARGE, TOO_MANY_NODES, Entries, Items, Node, Scalar, is_null
from triage.policy.reading.problems import Problems, UnreadableError, quoted

# Control characters, and those that end a line for some parsers and editors but not for others.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
# Spaces that come with pasting from a web page, where YAML needs a real one: in the indentation or after a key.
_ODD_SPACE = re.compile("^[ -]*(?:[A-Za-z]+: *)?([\xa0\u2000-\u200b\u202f\u3000])", re.MULTILINE)
# Lines that explain a syntax error better than the parser does.
_LEFTOVERS = {
    "^<{7} ": "this is an unresolved merge conflict",
    "^```": "remove this Markdown code fence",
    "^ *(//|/\\*)": 'comments start with "#", and JSON has none',
}
_TAG = "tag:yaml.org,2002:"
_HARMLESS_TAGS = {None, *(_TAG + name for name in ("str", "int", "bool", "seq", "map", "merge"))}


@dataclass(frozen=True, slots=True)
class Parsed:
    documents: tuple[Node, ...]  # without the empty ones
    complete: bool  # False if an error stopped the parser, so that there may have been more


def parse(content: bytes | str, problems: Problems) -> Parsed:
    """Return the documents in `content`, and add whatever is wrong with it as YAML to `problems`."""
    documents: list[Node] = []
    try:
        text = _cleaned(decode(content) if isinstance(content, bytes) else content)
        for document in _Composer(_events(text), problems).documents():
            documents.append(document)
    except UnreadableError as error:
        problems.add(error.line, error.message)
        return Parsed(tuple(documents), complete=False)
    return Parsed(tuple(documents), complete=True)


def _cleaned(text: str) -> str:
    if len(text) > MAX_BYTES or len(text.encode(errors="replace")) > MAX_BYTES:
        raise UnreadableError(1, TOO_LARGE)
    text = re.sub(r"\r\r\n|\r\n?", "\n", text)
    text = re.sub("(?m)^\ufeff+", "", text)  # joining files leaves byte order marks in the middle too
    if found := _FORBIDDEN.search(text):
        message = f"the invisible character U+{ord(found[0]):04X} is not allowed"
        raise UnreadableError(text.count("\n", 0, found.start()) + 1, message)
    if found := _ODD_SPACE.search(text):
        message = f"the special space U+{ord(found[1]):04X} is not a space to YAML; use an ordinary one"
        raise UnreadableError(text.count("\n", 0, found.start()) + 1, message)
    if "\t" in text and _is_json(text):
        return text.replace("\t", " ")  # in JSON a raw tab can only be white space
    return text


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _events(text: str) -> Iterator[Any]:
    # Imported here because it takes 50 ms, which those who read no YAML need not spend.
    from ruamel.yaml import YAML
    from ruamel.yaml.error import MarkedYAMLError, YAMLError

    line = 1
    try:
        for event in YAML(typ="safe", pure=True).parse(text):
            line = event.start_mark.line + 1
            yield event
    except MarkedYAMLError as error:
        raise _syntax_error(error, text) from None
    except (YAMLError, ValueError, OverflowError, AssertionError) as error:  # a wild escape or %YAML version
        raise UnreadableError(line, f"invalid YAML: {error}") from None


def _syntax_error(error: Any, text: str) -> UnreadableError:
    lines = text.split("\n")
    index = min((error.problem_mark or error.context_mark).line, len(lines) - 1)
    problem = str(error.problem)
    if "'\\t'" in problem or lines[index].lstrip(" ").startswith("\t"):
        return UnreadableError(index + 1, "a tab is not allowed here in YAML; use spaces")
    for pattern, cause in _LEFTOVERS.items():
        if found := re.search(pattern, text, re.MULTILINE):
            return UnreadableError(text.count("\n", 0, found.start()) + 1, f"invalid YAML: {cause}")
    message = f"invalid YAML: {problem}"
    if error.context and error.context_mark and error.context_mark.line != index:
        message += f" ({error.context} that starts on line {error.context_mark.line + 1})"
    if "escape" in problem:
        message += "; put text with backslashes in single quotes"
    elif "mapping values are not allowed" in problem:
        message += '; check the indentation, and put text that contains ": " in quotes'
    return UnreadableError(index + 1, message)


@dataclass(frozen=True, slots=True)
class _Anchored:
    node: Node
    size: int
    height: int


class _Composer:
    """Builds nodes from parser events. An alias shares its anchor's node, but is charged for all of it."""

    def __init__(self, events: Iterator[Any], problems: Problems) -> None:
        self._events = events
        self._problems = problems
        self._anchors: dict[str, _Anchored] = {}
        self._size = 0
        self._deepest = 0

    def documents(self) -> Iterator[Node]:
        count = 0
        for event in self._events:
            if _kind(event) != "DocumentStart":
                continue
            self._anchors.clear()
            document = self._node(next(self._events), 0)
            if is_null(document):
                continue
            count += 1
            if count > MAX_DOCUMENTS:
                raise UnreadableError(document.line, f"more than the limit of {MAX_DOCUMENTS} documents")
            yield document

    def _node(self, event: Any, depth: int) -> Node:
        """Build the node that starts with `event`, inside `depth` collections."""
        line, kind = event.start_mark.line + 1, _kind(event)
        if kind == "Alias":
            return self._alias(event.anchor, line, depth)
        if event.tag not in _HARMLESS_TAGS:
            raise UnreadableError(line, f'the tag {quoted(event.tag)} is not allowed; quote text that starts with "!"')
        self._anchors.pop(event.anchor, None)
        size_before, deepest_before, self._deepest = self._size, self._deepest, depth
        self._charge(line, 1, depth if kind == "Scalar" else depth + 1)
        node: Node
        if kind == "Scalar":
            node = Scalar(line, _joined(event.value, line), plain=not event.style and event.tag != _TAG + "str")
        elif kind == "SequenceStart":
            node = Items(line, list(self._until("SequenceEnd", depth + 1)))
        else:
            node = self._mapping(line, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(node, self._size - size_before, self._deepest - depth)
        self._deepest = max(self._deepest, deepest_before)
        return node

    def _alias(self, name: str, line: int, depth: int) -> Node:
        anchored = self._anchors.get(name)
        if anchored is None:
            message = f'the alias {quoted(name)} has no finished anchor before it; quote text that starts with "*"'
            raise UnreadableError(line, message)
        if self._size + anchored.size > MAX_NODES:
            raise UnreadableError(line, f"aliases expand to {TOO_MANY_NODES}")
        self._charge(line, anchored.size, depth + anchored.height)
        return anchored.node

    def _charge(self, line: int, size: int, depth: int) -> None:
        self._size += size
        self._deepest = max(self._deepest, depth)
        if self._size > MAX_NODES:
            raise UnreadableError(line, TOO_MANY_NODES)
        if depth > MAX_DEPTH:
            raise UnreadableError(line, TOO_DEEP)

    def _until(self, end: str, depth: int) -> Iterator[Node]:
        while _kind(event := next(self._events)) != end:
            yield self._node(event, depth)

    def _mapping(self, line: int, depth: int) -> Entries:
        entries = Entries(line)
        written: dict[str, int] = {}
        nodes = self._until("MappingEnd", depth)
        for key in nodes:
            value = next(nodes)
            if not isinstance(key, Scalar):
                raise UnreadableError(key.line, 'a key must be plain text; is this a "{{ template }}" left unfilled?')
            if key.text in written:
                entries.repeated.add(key.text)
                advice = '; is a "---" missing between two documents?' if depth == 1 and key.text == "kind" else ""
                first = written[key.text]
                self._problems.add(key.line, f"duplicate key {quoted(key.text)}, first given on line {first}{advice}")
                continue
            if key.plain and key.text == "<<":
                self._merge(entries, value, key.line)
            else:
                # The parser places a missing value at whatever comes next.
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
                if key in earlier:  # YAML keeps the earlier value here, and kubectl the merged one
                    entries.repeated.add(key)
                    self._problems.add(line, f'{quoted(key)} is given before a "<<" that also sets it; put "<<" first')
                elif key not in entries.values:
                    entries.values[key] = item
                    entries.key_lines[key] = source.key_lines[key]


def _kind(event: object) -> str:
    return type(event).__name__.removesuffix("Event")


def _joined(text: str, line: int) -> str:
    """Join the surrogate pairs with which JSON escapes an emoji."""
    if text.isascii():
        return text
    try:
        return text.encode("utf-16", errors="surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise UnreadableError(line, "a \\u escape gives half of a character") from None

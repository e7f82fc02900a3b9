"""Reads a YAML dump as JSON values.

libyaml parses, and the values are built straight from its events. PyYAML's own loaders first build a tree of the
whole file, which takes several times the time and memory, and would read a label `1.10` or `no` as something else.
"""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from triage.policy.reading.problems import UnreadableError

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_BOOLEANS = dict.fromkeys(("true", "True", "TRUE"), True) | dict.fromkeys(("false", "False", "FALSE"), False)
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,17})")
_TEXT_KEYS = frozenset({"name", "namespace", "uid", "resourceVersion", "status", "message", "note", "nodeName"})
_TEXT_MAPS = frozenset({"labels", "annotations", "matchLabels"})
_SIGNS = {
    rb"^```": "remove the Markdown code fence",
    rb"^ *\t": "indent with spaces, not tabs",
    rb"^ *(//|/\*)": 'comments start with "#", and JSON has none',
    rb"\xc2\xa0": "replace the no-break spaces with ordinary ones",
}
_DEEPEST = 100
_MOST_ALIASED = 2_000_000  # values that aliases stand for


def yaml_values(data: bytes) -> Iterator[Any]:
    """Yield each document that is not empty. Raises UnreadableError."""
    builder = _Builder(re.sub(b"\n\xef\xbb\xbf", b"\n", data))  # joining files leaves byte order marks in the middle
    try:
        while not isinstance(event := builder.next(), yaml.StreamEndEvent):
            if isinstance(event, yaml.DocumentStartEvent) and (value := builder.value(builder.next())) is not None:
                yield value
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UnreadableError(line, f"invalid YAML: {error.problem}; {_advice(data, line)}") from None
    except yaml.YAMLError as error:
        line = data.count(b"\n", 0, getattr(error, "position", 0)) + 1
        raise UnreadableError(line, f"invalid YAML: {getattr(error, 'reason', error)}") from None


def _advice(data: bytes, line: int) -> str:
    near = b"\n".join(data.split(b"\n", line)[max(0, line - 3) : line])
    for sign, advice in _SIGNS.items():
        if re.search(sign, near, re.MULTILINE):
            return advice
    return "a dump is what `kubectl get pods,jobs,events -o yaml` prints"


class _Builder:
    def __init__(self, data: bytes) -> None:
        self.next: Any = _LOADER(data).get_event
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._count = self._aliased = 0

    def value(self, event: Any, key: str = "", depth: int = 0, as_text: bool = False) -> Any:
        kind, before = type(event), self._count
        self._count += 1
        value: Any
        if kind is yaml.ScalarEvent:
            value = event.value if event.style else _plain(event.value, as_text or key in _TEXT_KEYS)
        elif kind is yaml.AliasEvent:
            return self._alias(event)
        elif depth > _DEEPEST:
            raise _error(event, f"it is nested deeper than {_DEEPEST} levels")
        elif kind is yaml.SequenceStartEvent:
            value = []
            while type(item := self.next()) is not yaml.SequenceEndEvent:
                value.append(self.value(item, "", depth + 1))
        else:
            value = self._mapping(depth + 1, key in _TEXT_MAPS)
        if event.anchor:
            self._anchors[event.anchor] = value, self._count - before
        return value

    def _mapping(self, depth: int, as_text: bool) -> dict[str, Any]:
        values: dict[str, Any] = {}
        while type(event := self.next()) is not yaml.MappingEndEvent:
            if type(event) is not yaml.ScalarEvent:
                raise _error(event, "a key must be plain text")
            key = event.value
            if key in values:
                raise _error(event, f'the key "{key}" is given twice; put a line "---" between dumps that are joined')
            values[key] = self.value(self.next(), key, depth, as_text)
        if (merged := values.pop("<<", None)) is not None:
            for source in merged if isinstance(merged, list) else [merged]:
                values = (source if isinstance(source, dict) else {}) | values
        return values

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _error(event, f'the alias "{event.anchor}" has no anchor before it')
        value, size = self._anchors[event.anchor]
        self._count += size
        self._aliased += size
        if self._aliased > _MOST_ALIASED:
            raise _error(event, f"aliases expand to more than {_MOST_ALIASED:,} values")
        return value


def _plain(text: str, as_text: bool) -> object:
    if text in _NULLS:
        return None
    if as_text:
        return text
    return int(text) if _INTEGER.fullmatch(text) else _BOOLEANS.get(text, text)


def _error(event: Any, why: str) -> UnreadableError:
    return UnreadableError(event.start_mark.line + 1, f"invalid YAML: {why}")

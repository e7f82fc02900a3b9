"""Converts a YAML dump to JSON.

libyaml parses, and the values are built straight from its events. PyYAML's own loaders first build a tree of the
whole file, which takes several times the time and memory, and would read a label `1.10` or `no` as something else.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Callable
from io import BytesIO
from typing import Any

import msgspec
import yaml

from triage.yaml import events
from triage.yaml.errors import UnreadableError
from triage.yaml.nodes import NULLS

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_ENCODER = msgspec.json.Encoder()
_BOOLEANS = dict.fromkeys(("true", "True", "TRUE"), True) | dict.fromkeys(("false", "False", "FALSE"), False)
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,17})")
# Kubernetes has text under these keys and in these mappings, even where it looks like a number or a boolean.
_TEXT_KEYS = frozenset({"name", "namespace", "uid", "resourceVersion", "status", "message", "note", "nodeName"})
_TEXT_MAPS = frozenset({"labels", "annotations", "matchLabels"})
_ADVICE = "a dump is what `kubectl get pods,jobs,events -o yaml` prints"
_DEEPEST = 100
_MOST_ALIASED = 2_000_000  # All aliases together may stand for this many values.
_MOST_ALIASED_MIB = 64  # They may also stand for no more JSON than this, since one value can be long.


def yaml_as_json(data: bytes) -> list[msgspec.Raw]:
    """Return each document of some UTF-8 that is not empty. Raises UnreadableError."""
    values = events.documents(data, lambda data: _LOADER(_WithoutMarks(data)), _Builder().document, _ADVICE)
    return [_encoded(value) for value in values if value is not None]


class _WithoutMarks(BytesIO):
    """Leaves out the byte order marks that joining files puts at the start of a line, without copying the whole."""

    def read(self, size: int | None = -1) -> bytes:
        starts_line = self.tell() > 0  # Each piece ends with its line.
        piece = super().read(size) + self.readline()
        return (piece.removeprefix(BOM_UTF8) if starts_line else piece).replace(b"\n" + BOM_UTF8, b"\n")


class _Builder:
    def __init__(self) -> None:
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._count = self._aliased = self._aliased_bytes = 0

    def document(self, next_event: Callable[[], Any]) -> Any:
        self._next = next_event
        return self._value(next_event())

    def _value(self, event: Any, key: str = "", depth: int = 0, as_text: bool = False) -> Any:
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
            # A List's objects become JSON one by one. As Python's values, they would take several times the memory.
            value, holds_objects = [], depth == 0 or key == "items"
            while type(item := self._next()) is not yaml.SequenceEndEvent:
                built = self._value(item, "", depth + 1)
                value.append(_encoded(built) if holds_objects and not event.anchor else built)
        else:
            value = self._mapping(depth + 1, key in _TEXT_MAPS)
        if event.anchor:
            self._anchors[event.anchor] = value, self._count - before
        return value

    def _mapping(self, depth: int, as_text: bool) -> dict[str, Any]:
        values: dict[str, Any] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            if type(event) is not yaml.ScalarEvent:
                raise _error(event, "a key must be plain text")
            key = event.value
            if key in values:
                raise _error(event, f'the key "{key}" is given twice; put a line "---" between dumps that are joined')
            values[key] = self._value(self._next(), key, depth, as_text)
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
        self._aliased_bytes += len(_encoded(value))
        if self._aliased_bytes > _MOST_ALIASED_MIB * 2**20:
            raise _error(event, f"aliases expand to more than {_MOST_ALIASED_MIB} MiB")
        return value


def _encoded(value: object) -> msgspec.Raw:
    buffer = bytearray()
    _ENCODER.encode_into(value, buffer)  # Where memory runs out, this raises MemoryError and `encode` crashes.
    return msgspec.Raw(buffer)


def _plain(text: str, as_text: bool) -> object:
    if text in NULLS:
        return None
    if as_text:
        return text
    return int(text) if _INTEGER.fullmatch(text) else _BOOLEANS.get(text, text)


def _error(event: Any, why: str) -> UnreadableError:
    return UnreadableError(event.start_mark.line + 1, f"invalid YAML: {why}")

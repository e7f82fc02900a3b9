"""Reads and writes a file that is shared with kubectl, as Python's plain values.

PyYAML's own loaders would change scalars such as `12:30`, merge in another order, and quote secrets in their errors.
"""

import re
from base64 import b64decode
from collections.abc import Callable
from typing import Any

import yaml

from triage.text import quoted
from triage.yaml import events
from triage.yaml.decoding import decode
from triage.yaml.errors import UnreadableError
from triage.yaml.nodes import NULLS
from triage.yaml.scalars import Unquoted

# kubectl's parser is a port of libyaml, so the two agree on the syntax.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_TAG = "tag:yaml.org,2002:"
_TYPED_TAGS = {_TAG + name for name in ("null", "bool", "int", "float", "merge")}
_KNOWN_TAGS = {None, "!", *_TYPED_TAGS, *(_TAG + name for name in ("str", "binary", "timestamp", "seq", "map"))}
# kubectl takes `y`, `n` and `1e3` for booleans and numbers, so PyYAML's own choice of what to quote is not enough.
_NEEDS_NO_QUOTES = re.compile(r"[A-Za-z/][-\w./:@+=]+")


def read_values(data: bytes) -> list[Any]:
    """Return each document that is not empty. A scalar is None, text, or Unquoted.

    Raises UnreadableError, which quotes no value, since it may be secret.
    """
    documents = events.documents(decode(data).encode(), _LOADER, _Builder().document)
    return [each for each in documents if each is not None]


def as_yaml(value: object) -> bytes:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True).encode()


class _Builder:
    def __init__(self) -> None:
        self._anchors: dict[str, Any] = {}

    def document(self, next_event: Callable[[], Any]) -> Any:
        self._next = next_event
        return self._value(next_event(), "")

    def _value(self, event: Any, key: str) -> Any:
        """Build the value that starts with `event`. Errors name it by `key`."""
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _error(event, key, 'is an alias with no anchor before it; quote text that starts with "*"')
            return self._anchors[event.anchor]
        if event.tag not in _KNOWN_TAGS:
            raise _error(event, key, 'has an unknown tag; quote text that starts with "!"')
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event, key)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(item := self._next(), yaml.SequenceEndEvent):
                value.append(self._value(item, key))
        else:
            value = self._mapping(key)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _mapping(self, outer_key: str) -> dict[str | None, Any]:
        """To kubectl the later of two keys wins, even if a "<<" brings it. In a list after "<<" the first wins."""
        values: dict[str | None, Any] = {}
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            if not isinstance(key := self._value(event, outer_key), str | None):
                raise _error(event, outer_key, "has a key that is not plain text")
            value = self._value(self._next(), key or "")
            if isinstance(key, Unquoted) and key == "<<":
                for source in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise _error(event, key, "takes a mapping or a list of mappings")
                    values |= source
            else:
                values[key] = value
        return values


def _scalar(event: Any, key: str) -> str | None:
    if event.tag == _TAG + "binary":
        try:
            return b64decode(event.value).decode()
        except ValueError:
            raise _error(event, key, "is not text in base64") from None
    if event.tag in _TYPED_TAGS or not (event.tag or event.style):
        return None if event.value in NULLS else Unquoted(event.value)
    return str(event.value)


def _error(event: Any, key: str, why: str) -> UnreadableError:
    return UnreadableError(event.start_mark.line + 1, f"invalid YAML: {quoted(key) if key else 'the document'} {why}")


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar(_TAG + "str", text, None if _NEEDS_NO_QUOTES.fullmatch(text) else '"')

    def represent_unquoted(self, text: Unquoted) -> yaml.ScalarNode:
        """PyYAML leaves out the quotes if the tag is the one that it would guess."""
        tag = self.resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
        return self.represent_scalar(tag, str(text))


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(Unquoted, _Dumper.represent_unquoted)

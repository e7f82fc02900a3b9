"""Reads and writes a file that is shared with kubectl, as Python's plain values."""

import re
from typing import Any

import yaml

from triage.yaml import events
from triage.yaml.decoding import decode

# kubectl's parser is a port of libyaml, so the two agree on the syntax.
_SAFE_LOADER: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# kubectl takes `y`, `n` and `1e3` for booleans and numbers, so PyYAML's own choice of what to quote is not enough.
_NEEDS_NO_QUOTES = re.compile(r"[A-Za-z/][-\w./:@+=]+")


class _Loader(_SAFE_LOADER):  # type: ignore[misc]
    """A time stays text, as it does for kubectl."""


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = None if _NEEDS_NO_QUOTES.fullmatch(text) else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.construct_yaml_str)
_Dumper.add_representer(str, _Dumper.represent_text)


def read_values(data: bytes) -> list[Any]:
    """Return each document that is not empty. Raises UnreadableError, which quotes no line, since it may be secret."""
    data = decode(data).encode()
    with events.explaining_errors(data):
        return [each for each in yaml.load_all(data, _Loader) if each is not None]


def as_yaml(value: object) -> bytes:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True).encode()

"""Decodes what the server sends, however deeply it is nested.

The API server accepts 10,000 levels, and the decoder gives up near 1,000 even in a field that it only skips.
"""

import re
from typing import TypeVar

import msgspec

from triage.objects import decode

T = TypeVar("T")

_DEEPEST = 100  # far below any field that we read
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|([\[{])|([\]}])', re.DOTALL)


def decode_deep(data: bytes | msgspec.Raw, type_: type[T]) -> T:
    try:
        return decode(data, type_)
    except RecursionError:
        return decode(_pruned(bytes(data)), type_)


def _pruned(data: bytes) -> bytes:
    """The same JSON with null for whatever lies too deep."""
    kept, start, depth = [], 0, 0
    for token in _TOKEN.finditer(data):
        if token[1]:
            depth += 1
            if depth == _DEEPEST:
                kept += [data[start : token.start()], b"null"]
                start = len(data)
        elif token[2]:
            if depth == _DEEPEST:
                start = token.end()
            depth -= 1
    return b"".join([*kept, data[start:]])

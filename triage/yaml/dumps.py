"""Splits a dump into JSON documents, whether it was saved as JSON or as YAML."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from msgspec import Raw

from triage.yaml.errors import UnreadableError

_JSON_START = re.compile(rb'\s*(\{\s*["}]|\[\s*[{\]])')
# These are the UTF-8 of all that Unicode counts as a space, and of a byte order mark.
_BETWEEN = re.compile(
    rb"(?:[\s\x1c-\x1f]|\xc2[\x85\xa0]|\xe1\x9a\x80|\xe2\x80[\x80-\x8a\xa8\xa9\xaf]|\xe2\x81\x9f|\xe3\x80\x80"
    rb"|\xef\xbb\xbf)*+"
)


def split_dump(data: bytes, decode_json: Callable[[bytes, type[Raw]], Raw]) -> list[Raw]:
    """Split UTF-8, or raise UnreadableError. `decode_json` raises ValueError unless it gets one JSON document."""
    if _JSON_START.match(data):
        with suppress(ValueError):
            return [decode_json(data, Raw)]
        try:
            return list(_concatenated(data))
        except RecursionError:
            raise UnreadableError(1, "invalid JSON: it is nested too deeply") from None
        except json.JSONDecodeError as error:
            if not re.search(rb"(?m)^---\s", data):  # JSON documents that are joined by "---" are YAML.
                cut = _BETWEEN.fullmatch(data, error.pos) or error.msg.startswith("Unterminated")
                why = "it stops in the middle, so it may have been cut off" if cut else error.msg
                raise UnreadableError(error.lineno, f"invalid JSON: {why}") from None
    from triage.yaml.json_values import yaml_as_json  # PyYAML is slow to import, and JSON does not need it.

    return yaml_as_json(data)


def _concatenated(data: bytes) -> Iterator[Raw]:
    """Find where each document ends. No value is kept, and the documents share the memory of `data`."""
    # JSON's syntax is all ASCII. As Latin-1 the text takes one byte for each of `data`, and has the same positions.
    text = data.decode("latin-1")

    def refuse(word: str) -> None:
        raise json.JSONDecodeError(f"{word} is not a number", text, text.find(word, end))

    # Integers stay text, since Python refuses to convert one with thousands of digits.
    decoder, end = json.JSONDecoder(parse_int=str, parse_constant=refuse, object_pairs_hook=lambda pairs: None), 0
    while (gap := _BETWEEN.match(data, end)) and gap.end() < len(data):
        _, end = decoder.raw_decode(text, gap.end())
        yield Raw(memoryview(data)[gap.end() : end])

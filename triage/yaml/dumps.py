"""Splits a dump into JSON documents, whether it was saved as JSON or as YAML."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from msgspec import Raw

from triage.yaml.errors import UnreadableError

_JSON_START = re.compile(rb'\s*(\{\s*["}]|\[\s*[{\]])')
_BETWEEN = re.compile("[\\s\ufeff]*")


def split_dump(data: bytes, decode_json: Callable[[bytes, type[Raw]], Raw]) -> list[Raw]:
    """Split UTF-8, or raise UnreadableError. `decode_json` raises ValueError unless it gets one JSON document."""
    if _JSON_START.match(data):
        with suppress(ValueError):
            return [decode_json(data, Raw)]
        try:
            return list(_concatenated(data.decode()))
        except RecursionError:
            raise UnreadableError(1, "invalid JSON: it is nested too deeply") from None
        except json.JSONDecodeError as error:
            if not re.search(rb"(?m)^---\s", data):  # JSON documents that are joined by "---" are YAML.
                cut = not error.doc[error.pos :].strip() or error.msg.startswith("Unterminated")
                why = "it stops in the middle, so it may have been cut off" if cut else error.msg
                raise UnreadableError(error.lineno, f"invalid JSON: {why}") from None
    from triage.yaml.json_values import yaml_as_json  # PyYAML is slow to import, and JSON does not need it.

    return yaml_as_json(data)


def _concatenated(text: str) -> Iterator[Raw]:
    def refuse(word: str) -> None:
        raise json.JSONDecodeError(f"{word} is not a number", text, text.find(word, end))

    decoder, end = json.JSONDecoder(parse_constant=refuse), 0
    while (gap := _BETWEEN.match(text, end)) and gap.end() < len(text):
        _, end = decoder.raw_decode(text, gap.end())
        yield Raw(text[gap.end() : end].encode())

"""Splits the bytes of a dump into JSON documents, whatever encoding and format they were saved in."""

import json
import re
from collections.abc import Iterator

import msgspec

from triage.kube.nesting import decode_deep
from triage.policy.reading.problems import UnreadableError

_JSON_START = re.compile(rb'\s*(\{\s*["}]|\[\s*[{\]])')
_BETWEEN = re.compile("[\\s\ufeff]*")


def documents(data: bytes) -> list[msgspec.Raw]:
    """Split UTF-8. Raise UnreadableError for what is neither JSON nor YAML."""
    if not _JSON_START.match(data):
        return _from_yaml(data)
    try:
        return [decode_deep(data, msgspec.Raw)]
    except ValueError:
        pass
    try:
        return list(_concatenated(data.decode()))
    except RecursionError:
        raise UnreadableError(1, "invalid JSON: it is nested too deeply") from None
    except json.JSONDecodeError as error:
        if re.search(rb"(?m)^---\s", data):  # JSON is YAML too, and may be joined as such
            return _from_yaml(data)
        cut = not error.doc[error.pos :].strip() or error.msg.startswith("Unterminated")
        why = "it stops in the middle, so it may have been cut off" if cut else error.msg
        raise UnreadableError(error.lineno, f"invalid JSON: {why}") from None


def as_utf8(data: bytes) -> bytes:
    """Raise UnreadableError for what is not text."""
    encoding = json.detect_encoding(data)  # by the same signs as YAML
    if encoding == "utf-8" and data.isascii():
        return data
    try:
        return data.decode(encoding).lstrip("\ufeff").encode()
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, errors="replace").count("\n") + 1
        packed = data.startswith((b"\x1f\x8b", b"PK\x03\x04"))
        why = f"byte 0x{data[error.start]:02x} is not valid {encoding.upper()}; save the file as UTF-8"
        raise UnreadableError(line, "it is compressed; unpack it first" if packed else why) from None


def _concatenated(text: str) -> Iterator[msgspec.Raw]:
    def refuse(word: str) -> None:
        raise json.JSONDecodeError(f"{word} is not a number", text, text.find(word, end))

    decoder, end = json.JSONDecoder(parse_constant=refuse), 0
    while (gap := _BETWEEN.match(text, end)) and gap.end() < len(text):
        _, end = decoder.raw_decode(text, gap.end())
        yield msgspec.Raw(text[gap.end() : end].encode())


def _from_yaml(data: bytes) -> list[msgspec.Raw]:
    from triage.cli.sources.yaml_values import yaml_values  # a JSON dump need not pay for the import

    return [msgspec.Raw(msgspec.json.encode(value)) for value in yaml_values(data)]

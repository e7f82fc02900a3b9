"""Turns the bytes that editors and shells save into text."""

import json

from triage.yaml.errors import UnreadableError


def decode(data: bytes) -> str:
    """Decode UTF-8, UTF-16 or UTF-32, which YAML tells apart as JSON does. Raise UnreadableError for anything else."""
    try:
        return data.decode(json.detect_encoding(data)).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, errors="replace").count("\n") + 1
        why = f"byte 0x{error.object[error.start]:02x} is not valid {error.encoding.upper()}; save the file as UTF-8"
        compressed = data.startswith((b"\x1f\x8b", b"PK\x03\x04"))
        raise UnreadableError(line, "it is compressed; unpack it first" if compressed else why) from None


def as_utf8(data: bytes) -> bytes:
    """Return the same text as UTF-8. ASCII is returned as it is, so that a large dump is not copied."""
    return data if json.detect_encoding(data) == "utf-8" and data.isascii() else decode(data).encode()

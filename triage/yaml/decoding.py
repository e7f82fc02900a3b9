"""Turns the bytes that editors and shells save into text."""

import codecs
import json
from collections.abc import Iterator
from io import BytesIO
from typing import IO

from triage.yaml.errors import UnreadableError

# One emoji makes Python keep every character of a text in four bytes, so a large file is never one text.
_PIECE_BYTES = 2**16


def decode(data: bytes) -> str:
    """Decode UTF-8, UTF-16 or UTF-32, which YAML tells apart as JSON does. Raise UnreadableError for anything else."""
    return read_as_utf8(BytesIO(data)).decode()


def read_as_utf8(file: IO[bytes]) -> bytes:
    """Return what `decode` would, as UTF-8. It takes no more memory than the result, whatever the characters."""
    start, result = file.read(_PIECE_BYTES), BytesIO()
    try:
        for text in codecs.iterdecode(_pieces(start, file), json.detect_encoding(start)):
            result.write((text if result.tell() else text.lstrip("\ufeff")).encode())
    except UnicodeDecodeError as error:
        last_piece = error.object[: error.start].decode(error.encoding, errors="replace")
        line = result.getvalue().count(b"\n") + last_piece.count("\n") + 1
        why = f"byte 0x{error.object[error.start]:02x} is not valid {error.encoding.upper()}; save the file as UTF-8"
        compressed = start.startswith((b"\x1f\x8b", b"PK\x03\x04"))
        raise UnreadableError(line, "it is compressed; unpack it first" if compressed else why) from None
    return result.getvalue()


def _pieces(piece: bytes, file: IO[bytes]) -> Iterator[bytes]:
    while piece:
        yield piece
        piece = file.read(_PIECE_BYTES)

"""Turns the bytes that editors and shells save into text."""

import codecs

from triage.policy.reading.limits import MAX_FILE_BYTES
from triage.policy.reading.nodes import TOO_LARGE
from triage.policy.reading.problems import UnreadableError


def decode(data: bytes) -> str:
    """Decode UTF-8, UTF-16 or UTF-32. Any other encoding would be a guess, so it raises UnreadableError."""
    if len(data) > MAX_FILE_BYTES:
        raise UnreadableError(1, TOO_LARGE)
    encoding = _encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, errors="replace").count("\n") + 1
        message = f"byte 0x{data[error.start]:02x} is not valid {encoding.upper()}; save the file as UTF-8"
        raise UnreadableError(line, message) from None


def _encoding(data: bytes) -> str:
    """Tell the encoding as YAML 1.2 does: by the byte order mark, or else by the zeros in the first character."""
    if data.startswith((codecs.BOM_UTF32_BE, b"\0\0\0")):
        return "utf-32-be"
    if data.startswith(codecs.BOM_UTF32_LE) or data[1:4] == b"\0\0\0":
        return "utf-32-le"
    if data.startswith((codecs.BOM_UTF16_BE, b"\0")):
        return "utf-16-be"
    if data.startswith(codecs.BOM_UTF16_LE) or data[1:2] == b"\0":
        return "utf-16-le"
    return "utf-8"

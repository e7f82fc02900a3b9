"""Makes other people's text safe to show in a terminal, a log, an Event or an annotation."""

import re

_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")


def printable(text: str, limit: int = 1000) -> str:
    """Return `text` as one line of at most `limit` UTF-8 bytes, with no control or direction characters."""
    text = text[: limit * 4]
    if not text.isprintable():
        text = "".join(char if char.isprintable() else " " for char in _ESCAPE_SEQUENCE.sub("", text))
    text = " ".join(text.split())
    encoded = text.encode()
    return text if len(encoded) <= limit else encoded[: limit - 3].decode(errors="ignore") + "..."


def sentence(text: str) -> str:
    """Return `text` with a closing full stop, so that another sentence can follow it."""
    return text if not text or text.endswith((".", "!", "?")) else f"{text}."

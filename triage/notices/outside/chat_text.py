"""Keeps users' text from being read as a mention, a link or markup by a chat tool.

One text must serve Slack, Markdown, email and pagers. They do not all decode HTML entities or backslashes, so the
characters that have a meaning are replaced or separated, and not escaped.
"""

import re

from triage.text import printable

# Slack and Google Chat put mentions and masked links in angle brackets. A backtick would close a code span.
_LOOK_ALIKES = str.maketrans(
    {
        "<": "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}",
        ">": "\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}",
        "`": "'",
    }
)
# These begin a mention, a Markdown link's target, and an entity such as &#64;. An image's digest stays fit to copy.
_TO_SEPARATE = re.compile(r"@(?!sha256:[0-9a-f]{64})|\](?=[(:\[])|&(?=#|\w+;)")
_MARKUP = re.compile(r"[*_~\[\\|#$]|://|www\.|^\W", re.IGNORECASE)


def inert(text: str) -> str:
    """Return one bounded line that can mention nobody and mask no link."""
    return _TO_SEPARATE.sub("\\g<0>\N{ZERO WIDTH SPACE}", printable(text).translate(_LOOK_ALIKES))


def code(text: str) -> str:
    """Return the text as a code span that it cannot close."""
    return f"`{line}`" if (line := inert(text)) else ""


def prose(text: str) -> str:
    """Return the text as it is, or as a code span if some of it could be taken for markup."""
    line = inert(text)
    return f"`{line}`" if _MARKUP.search(line) else line

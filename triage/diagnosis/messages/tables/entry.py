"""One row of a table."""

from typing import NamedTuple

UNKNOWN = ""  # as a cause: Unknown, under Kubernetes' own reason


class Entry(NamedTuple):
    """The first entry that fits wins, but a ConfigIssue's pattern is tried only after every other entry.

    `pattern` is searched for, ignoring case, in the message with its names masked. `{}` stands for any name, and
    `{word}` for one that the fix may use; `{name}` and `{key}` also make the subject, so capture only what stays the
    same between retries. A word with punctuation inside counts as a name unless `masking` lists it as prose. Bound
    every gap (`.{0,200}`), to keep the search linear.
    """

    cause: str
    pattern: str = ""  # empty fits any message
    fix: str = ""  # If this is empty, the cause's usual fix is used. `fixes.render` lists the fields.
    reasons: tuple[str, ...] = ()  # patterns, one of which the reason must match in full; empty fits any reason
    named: str = ""  # a captured name must match this in full
    vague: bool = False
    fallback: bool = False  # tried last of all, even after the ConfigIssues

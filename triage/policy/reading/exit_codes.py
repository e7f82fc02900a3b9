"""Exit codes and ranges of them, as rules and annotations write them."""

import re

from triage.policy.model import ExitCodes
from triage.policy.reading.fields import Field, Place, scalar
from triage.policy.reading.limits import MAX_ENTRIES
from triage.text import quoted
from triage.yaml.nodes import Node

HIGHEST = 255
_CODE = "(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
PATTERN = f"^ *{_CODE}( *- *{_CODE})? *$"


class ExitCodeRange(Field[tuple[int, int]]):
    def convert(self, node: Node, place: Place) -> tuple[int, int]:
        return parse_range(scalar(node, "an exit code or a range").text)


def parse_exit_codes(text: str) -> ExitCodes:
    """Read a list such as "42,64-78". Raise ValueError, in words for the user, if any part of it is wrong."""
    parts = text.split(",", MAX_ENTRIES)
    if len(parts) > MAX_ENTRIES:
        raise ValueError(f"more than the limit of {MAX_ENTRIES} exit codes and ranges")
    if not all(part.strip() for part in parts):
        raise ValueError(f'{quoted(text)} lacks an exit code: give numbers and ranges, such as "42,64-78"')
    return ExitCodes(tuple(parse_range(part.strip()) for part in parts))


def parse_range(text: str) -> tuple[int, int]:
    """Read "42" or "64-78" as its two ends."""
    found = re.fullmatch(PATTERN, text)
    if not found:
        if re.fullmatch("0[0-9]+", text):
            raise ValueError(f"{quoted(text)} could be read as octal: leave out the leading zero")
        raise ValueError(f"{quoted(text)} is not an exit code from 0 to {HIGHEST}, or a range such as 64-78")
    low, high = int(found[1]), int(found[3] or found[1])
    if low > high:
        raise ValueError(f"the range {quoted(text)} runs backwards: write {high}-{low}")
    return low, high

"""Durations as Kubernetes users write them: `90s`, `5m`, `1h30m`."""

import re
from datetime import timedelta

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_PART = r"([0-9]{1,9}(?:\.[0-9]{1,9})?)(ms|[dhms])"
PATTERN = f"^(0|({_PART}){{1,5}})$"
LONGEST = timedelta(days=365)


def parse_duration(text: str) -> timedelta:
    """Raise ValueError, in words for the user, unless every number but a lone 0 has a unit."""
    if not re.fullmatch(PATTERN, text):
        raise ValueError(f"{text!r} is not a duration: give a number and its unit, such as 90s, 5m or 1h30m")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))
    if seconds > LONGEST.total_seconds():
        raise ValueError(f"{text!r} is longer than the limit of {LONGEST.days}d")
    return timedelta(seconds=seconds)


def format_duration(duration: timedelta) -> str:
    """Write whole seconds in the form that `parse_duration` reads."""
    left, text = max(0, int(duration.total_seconds())), ""
    for unit in "dhms":
        count, left = divmod(left, int(_UNITS[unit]))
        text += f"{count}{unit}" if count else ""
    return text or "0s"

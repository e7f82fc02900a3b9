"""Collects the errors of one source, and suggests corrections for misspelt words."""

from collections.abc import Iterable
from difflib import get_close_matches

from triage.policy.model import Problem
from triage.policy.reading.limits import MAX_ERRORS
from triage.text import printable


class Problems:
    """The errors found so far in one file or resource."""

    def __init__(self, source: str) -> None:
        self.source = source
        self._found: list[Problem] = []

    def __len__(self) -> int:
        return len(self._found)

    @property
    def full(self) -> bool:
        """Whether the limit on errors is reached, so that any more would be dropped."""
        return len(self._found) >= MAX_ERRORS

    def add(self, line: int, message: str) -> None:
        if not self.full:
            self._found.append(Problem(self.source, line, printable(message)))

    def in_order(self) -> tuple[Problem, ...]:
        found = sorted(dict.fromkeys(self._found), key=lambda problem: problem.line)
        if self.full:
            found.append(Problem(self.source, 0, f"stopped after {MAX_ERRORS} errors"))
        return tuple(found)


def closest(word: str, known: Iterable[str]) -> str | None:
    """Return the known word that `word` is probably a misspelling of."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    matches = get_close_matches(word[:100].lower(), by_lower, n=1, cutoff=0.7)
    return by_lower[matches[0]] if matches else None


def suggest(word: str, known: Iterable[str]) -> str:
    """Return advice that names the closest known word, or all of them if none is close."""
    known = list(known)
    meant = closest(word, known)
    return f'did you mean "{meant}"?' if meant else f"choose from {', '.join(known)}"

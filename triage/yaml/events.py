"""Runs a PyYAML parser over each document of a file, and turns its syntax errors into advice."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import yaml

from triage.yaml.errors import UnreadableError

T = TypeVar("T")

# A line like one of these explains a syntax error shortly after it better than the parser does.
_MISTAKEN_LINES = {
    rb"<{7} ": "this is an unresolved merge conflict",
    rb"```": "remove this Markdown code fence",
    rb"\s*(//|/\*)": 'comments start with "#", and JSON has none',
    rb"[ -]*(\w+: *)?\xc2\xa0": "replace the no-break spaces with ordinary ones",
}
_LINES_SEARCHED = 30


def documents(data: bytes, loader: Any, build: Callable[[Callable[[], Any]], T], advice: str = "") -> Iterator[T]:
    """Yield what `build` makes of each document in some UTF-8. It is given a function that returns the next event.

    Raises UnreadableError, which ends with `advice` if nothing more exact can be said.
    """
    with explaining_errors(data, advice):
        next_event = loader(data).get_event
        while not isinstance(event := next_event(), yaml.StreamEndEvent):
            if isinstance(event, yaml.DocumentStartEvent):
                yield build(next_event)


@contextmanager
def explaining_errors(data: bytes, advice: str = "") -> Iterator[None]:
    """Turn PyYAML's errors about `data` into UnreadableError."""
    try:
        yield
    except yaml.MarkedYAMLError as error:
        line, cause = _explained(error, data, advice)
        raise UnreadableError(line, f"invalid YAML: {cause}") from None
    except yaml.reader.ReaderError as error:
        raise UnreadableError(data.count(b"\n", 0, error.position) + 1, f"invalid YAML: {error.reason}") from None


def _explained(error: yaml.MarkedYAMLError, data: bytes, advice: str) -> tuple[int, str]:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    problem = str(error.problem)
    lines = data.split(b"\n", line)[:line]
    for number in range(len(lines), max(0, len(lines) - _LINES_SEARCHED), -1):
        for pattern, cause in _MISTAKEN_LINES.items():
            if re.match(pattern, lines[number - 1]):
                return number, cause if number == line else f"{cause} (line {line}: {problem})"
    # Tabs are allowed between brackets, which the parser calls a flow collection.
    if "'\\t'" in problem or (re.match(rb" *\t", lines[-1]) and "flow" not in str(error.context)):
        return line, "a tab is not allowed here; use spaces, not tabs"
    if "escape" in problem:
        advice = "put text with backslashes in single quotes"
    elif "mapping values are not allowed" in problem:
        advice = 'check the indentation, and put text that contains ": " in quotes'
    if error.context and error.context_mark and error.context_mark.line + 1 != line:
        problem += f" ({error.context} that starts on line {error.context_mark.line + 1})"
    return line, f"{problem}; {advice}" if advice else problem

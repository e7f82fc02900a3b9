"""Typed fields, each of which reads a node. The schemas are generated from the same fields."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache
from typing import Any, Generic, TypeVar

from triage import durations
from triage.policy.reading.limits import MAX_ENTRIES
from triage.policy.reading.problems import Problems, suggest
from triage.text import escaped, quoted
from triage.yaml.nodes import Entries, Items, Node, Scalar, is_null

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Place:
    """The path of the field being read, and where its errors go."""

    problems: Problems
    path: str = ""
    spent: Counter[str] = field(default_factory=Counter)  # These totals count towards limits on the whole file.

    def key(self, key: str) -> "Place":
        name = escaped(key[:80])
        return Place(self.problems, f"{self.path}.{name}" if self.path else name, self.spent)

    def index(self, index: int) -> "Place":
        return Place(self.problems, f"{self.path}[{index}]", self.spent)

    def error(self, line: int, message: str) -> None:
        self.problems.add(line, f"{self.path}: {message}" if self.path else message)


class Field(ABC, Generic[T]):
    def read(self, node: Node, place: Place) -> T | None:
        """Return the value, or report every error in it and return None."""
        if place.problems.full:
            return None
        before = len(place.problems)
        try:
            if is_null(node):
                raise ValueError("has no value; give one, or remove it")
            value = self.convert(node, place)
        except ValueError as error:
            place.error(node.line, str(error))
            return None
        return value if len(place.problems) == before else None

    @abstractmethod
    def convert(self, node: Node, place: Place) -> T | None:
        """Read a node that is not null. Raise ValueError, or report to `place`, if it is wrong."""


def scalar(node: Node, wanted: str) -> Scalar:
    """Return `node`, or raise ValueError if it is a list or a mapping."""
    if not isinstance(node, Scalar):
        raise ValueError(f"expected {wanted}, not {_described(node)}")
    return node


def _described(node: Node) -> str:
    return quoted(node.text) if isinstance(node, Scalar) else "a list" if isinstance(node, Items) else "a mapping"


@dataclass(frozen=True)
class Text(Field[str]):
    longest: int
    pattern: str = ""
    meaning: str = "text"  # This says in words what the pattern asks for.
    may_be_empty: bool = False

    def convert(self, node: Node, place: Place) -> str:
        text = scalar(node, "text").text
        if not text and not self.may_be_empty:
            raise ValueError("is empty; give a value, or remove it")
        if len(text) > self.longest:
            raise ValueError(f"is longer than the limit of {self.longest} characters")
        if self.pattern and not re.fullmatch(self.pattern, text):
            raise ValueError(f"{quoted(text)} is not {self.meaning}")
        return text


@dataclass(frozen=True)
class Choice(Field[str]):
    """One of some words. Where they are members of an enum, the member is returned."""

    noun: str
    choices: Sequence[str]
    advice: Callable[[str], str] | None = None  # It gives the advice for a wrong word, in place of "did you mean".

    def convert(self, node: Node, place: Place) -> str:
        text = scalar(node, f"one {self.noun}").text
        if text not in self.choices:
            advice = self.advice(text) if self.advice else suggest(text, self.choices)
            raise ValueError(f"unknown {self.noun} {quoted(text)}; {advice}")
        return self.choices[self.choices.index(text)]


class Flag(Field[bool]):
    """`true` or `false`, or one of the older spellings that kubectl takes for them."""

    def convert(self, node: Node, place: Place) -> bool:
        value = scalar(node, "true or false")
        word = value.text.lower()
        if word not in ("true", "yes", "on", "y", "false", "no", "off", "n"):
            raise ValueError(f"expected true or false, not {quoted(value.text)}")
        if not value.plain:
            raise ValueError(f"expected true or false without quotes, not the text {quoted(value.text)}")
        return word in ("true", "yes", "on", "y")


@dataclass(frozen=True)
class Count(Field[int]):
    """A whole number, quoted or not. A leading zero is refused, because kubectl would read it as octal."""

    digits: int = 6
    may_be_zero: bool = False

    @property
    def pattern(self) -> str:
        return f"^({'0|' if self.may_be_zero else ''}[1-9][0-9]{{0,{self.digits - 1}}})$"

    @property
    def bounds(self) -> tuple[int, int]:
        return 0 if self.may_be_zero else 1, 10**self.digits - 1

    def convert(self, node: Node, place: Place) -> int:
        text = scalar(node, "a number").text
        if not re.fullmatch(self.pattern, text):
            low, high = self.bounds
            raise ValueError(f"{quoted(text)} is not a whole number from {low} to {high} with no leading zero")
        return int(text)


class Duration(Field[timedelta]):
    def convert(self, node: Node, place: Place) -> timedelta:
        text = scalar(node, "a duration such as 5m").text
        if text != "0" and re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9})?", text):
            raise ValueError(f"{text} has no unit; write {text}s for seconds or {text}m for minutes")
        if not re.fullmatch(durations.PATTERN, text):
            raise ValueError(f"{quoted(text)} is not a duration; write it like 90s, 5m or 1h30m")
        return durations.parse_duration(text)


class Ignored(Field[object]):
    """A field that accepts any value, such as what the API server adds to an object."""

    def convert(self, node: Node, place: Place) -> object:
        return node


@dataclass(frozen=True)
class Constraint:
    """A condition across several values. `generators/constraints.py` has its CEL and its JSON Schema."""

    message: str
    broken_at: Callable[[Node], Iterable[int]]  # It returns the lines at fault. The node may have other errors too.


def _enforce(constraints: Sequence[Constraint], node: Node, place: Place) -> None:
    for constraint in constraints:
        for line in constraint.broken_at(node):
            place.error(line, constraint.message)


_EMPTY = "is empty, which could mean everything or nothing; fill it in, or remove it"


@dataclass(frozen=True)
class ListOf(Field[tuple[T, ...]]):
    item: Field[T]
    longest: int = MAX_ENTRIES
    may_be_empty: bool = False
    constraints: Sequence[Constraint] = ()

    def convert(self, node: Node, place: Place) -> tuple[T, ...]:
        if not isinstance(node, Items):
            advice = "put it in [brackets]" if isinstance(node, Scalar) else 'start each entry with "- "'
            raise ValueError(f"expected a list, not {_described(node)}; {advice}")
        if not node.items and not self.may_be_empty:
            raise ValueError(_EMPTY)
        if len(node.items) > self.longest:
            raise ValueError(f"has {len(node.items)} entries, more than the limit of {self.longest}")
        values = [self.item.read(item, place.index(index)) for index, item in enumerate(node.items)]
        _enforce(self.constraints, node, place)
        return tuple(value for value in values if value is not None)


@dataclass(frozen=True)
class MapOf(Field[dict[str, T]]):
    """A mapping whose keys the user chooses. It may not be empty."""

    key: Text
    value: Field[T]

    def convert(self, node: Node, place: Place) -> dict[str, T]:
        if not isinstance(node, Entries):
            raise ValueError(f'expected a mapping of "key: value", not {_described(node)}')
        if not node.values:
            raise ValueError(_EMPTY)
        if len(node.values) > MAX_ENTRIES:
            raise ValueError(f"has {len(node.values)} entries, more than the limit of {MAX_ENTRIES}")
        values = {}
        for key, item in node.values.items():
            self.key.read(Scalar(node.key_lines[key], key, plain=False), place)
            if (value := self.value.read(item, place.key(key))) is not None:
                values[key] = value
        return values


@dataclass(frozen=True)
class FixedMap(Field[T]):
    """A mapping with fixed keys. If it has no errors, `build` gets the given values as arguments in snake_case."""

    keys: Mapping[str, Field[Any]]
    build: Callable[..., T]
    required: Sequence[str] = ()
    nullable: Sequence[str] = ()  # For these keys a null means the same as leaving the key out.
    with_line: bool = False  # If this is set, `build` also gets the mapping's `line`.
    may_be_empty: bool = True
    constraints: Sequence[Constraint] = ()
    advice: Mapping[str, str] = field(default_factory=dict)  # This is the advice for keys that belong elsewhere.

    def convert(self, node: Node, place: Place) -> T | None:
        if not isinstance(node, Entries):
            raise ValueError(f"expected a mapping with fields such as {next(iter(self.keys))}, not {_described(node)}")
        if not node.values and not self.may_be_empty:
            raise ValueError(_EMPTY)
        before = len(place.problems)
        values: dict[str, Any] = {"line": node.line} if self.with_line else {}
        advised: list[str] = []
        for name, item in node.values.items():
            if place.problems.full:
                return None
            if name not in self.keys:
                advised.append(self.advice.get(name) or suggest(name, self.keys))
                place.error(node.key_lines[name], f"unknown field {quoted(name)}; {advised[-1]}")
            elif not (name in self.nullable and is_null(item)):
                values[_snake_case(name)] = self.keys[name].read(item, place.key(name))
        for name in self.required:
            if name not in node.values and f'did you mean "{name}"?' not in advised:
                place.error(node.line, f'the field "{name}" is missing')
        if not advised:  # A misspelt key would seem to break the constraints as well.
            _enforce(self.constraints, node, place)
        return self.build(**values) if len(place.problems) == before and not place.problems.full else None


@cache
def _snake_case(name: str) -> str:
    return re.sub("([A-Z])", r"_\1", name).lower()

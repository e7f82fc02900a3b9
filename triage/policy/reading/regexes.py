"""The fields that hold RE2 expressions."""

from dataclasses import dataclass
from typing import cast

from triage.policy.model import Expressions, Regex
from triage.policy.reading.fields import Field, ListOf, Place, Text
from triage.policy.reading.limits import MAX_REGEX, MAX_REGEX_MEMORY, MAX_REGEX_WORK
from triage.text import quoted
from triage.yaml.nodes import Node

ANYTHING = ".*"
EXPRESSION_TEXT = Text(MAX_REGEX)
_WORK = "RE2 instructions"
_UNICODE_CLASS_WORK = 500  # A class such as \pL is slow to parse even if it compiles to few instructions.
_LIST_ENTRY_WORK = 100  # Even the shortest expression takes time to compile, and a file can list thousands.
_OUT_OF_MEMORY_WORK = 20_000  # About this many instructions fit in MAX_REGEX_MEMORY.


@dataclass(frozen=True)
class Expression(Field[Regex]):
    noun: str = "message"  # This is what the expression is searched in.
    least_work: int = 0

    def convert(self, node: Node, place: Place) -> Regex:
        pattern = EXPRESSION_TEXT.convert(node, place)
        if not pattern.strip():
            raise ValueError("is only white space; give an expression, or remove it")
        _count_work(place, self.least_work)
        regex = _compiled(pattern, place)
        # A stray "|" or "*" lets an expression match the empty text at the start or end of anything.
        if pattern != ANYTHING and all(regex.search(text) for text in ("", "\x01", "Some other message.")):
            raise ValueError(f'{quoted(pattern)} matches every {self.noun}; if you mean that, write "{ANYTHING}"')
        return regex


class ExpressionList(Field[Expressions]):
    def __init__(self, noun: str) -> None:
        self.entries = ListOf(Expression(noun, _LIST_ENTRY_WORK))

    def convert(self, node: Node, place: Place) -> Expressions | None:
        if (entries := self.entries.read(node, place)) is None:
            return None
        patterns = sorted({each.pattern for each in entries})
        for pattern in patterns:
            if pattern.rfind("\\Q") > pattern.rfind("\\E"):  # It would quote the entries after it too.
                raise ValueError(f"{quoted(pattern)} needs a \\E after its \\Q")
        either = "|".join(f"(?:{each})" for each in patterns)
        return Expressions(frozenset(patterns), _compiled(either, place) if patterns[1:] else entries[0])


def _compiled(pattern: str, place: Place) -> Regex:
    try:
        import re2  # This native library is imported late, because most policies have no expression.
    except ImportError as error:
        # As an error of the policy it is reported like any other, and only that policy's scope is affected.
        raise ValueError(
            f"cannot be used, because this installation cannot load the library google-re2 ({error}); "
            "install it and libstdc++ where triage runs"
        ) from None

    _count_work(place, pattern.lower().count("\\p") * _UNICODE_CLASS_WORK)
    options = re2.Options()
    options.max_mem = MAX_REGEX_MEMORY
    options.log_errors = False
    options.never_capture = True
    try:
        regex = re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        if "too large" in reason:
            place.spent[_WORK] += _OUT_OF_MEMORY_WORK
        if any(part in pattern for part in ("(?=", "(?!", "(?<=", "(?<!", "\\1")):
            reason += " (RE2 has no look-around and no back-references)"
        raise ValueError(f"{quoted(pattern)} is not a valid RE2 expression: {reason}") from None
    _count_work(place, regex.programsize)
    return cast(Regex, regex)


def _count_work(place: Place, work: int) -> None:
    place.spent[_WORK] += work
    if place.spent[_WORK] > MAX_REGEX_WORK:
        raise ValueError(
            f"the expressions up to here pass the limit of {MAX_REGEX_WORK:,} {_WORK} in all; "
            "use fewer counted repeats and Unicode classes"
        )

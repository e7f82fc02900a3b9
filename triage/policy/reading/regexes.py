"""The field that holds an RE2 expression."""

from typing import cast

from triage.policy.model import Regex
from triage.policy.reading.fields import Field, Place, Text
from triage.policy.reading.limits import MAX_REGEX, MAX_REGEX_MEMORY, MAX_REGEX_WORK
from triage.text import quoted
from triage.yaml.nodes import Node

ANY_MESSAGE = ".*"
EXPRESSION_TEXT = Text(MAX_REGEX)
_WORK = "RE2 instructions"
_UNICODE_CLASS_WORK = 500  # A class such as \pL is slow to parse even if it compiles to few instructions.
_OUT_OF_MEMORY_WORK = 20_000  # About this many instructions fit in MAX_REGEX_MEMORY.


class Expression(Field[Regex]):
    def convert(self, node: Node, place: Place) -> Regex:
        pattern = EXPRESSION_TEXT.convert(node, place)
        if not pattern.strip():
            raise ValueError("is only white space; give an expression, or remove it")
        regex = _compiled(pattern, place)
        # A stray "|" or "*" lets an expression match the empty text at the start or end of anything.
        if pattern != ANY_MESSAGE and all(regex.search(text) for text in ("", "\x01", "Some other message.")):
            raise ValueError(f'{quoted(pattern)} matches every message; if you mean that, write "{ANY_MESSAGE}"')
        return regex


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

"""Extends PyYAML's parser, which knows YAML 1.1, to the syntax that YAML 1.2 adds.

Its parser in Python is used because libyaml cannot be extended, and refuses the way JSON escapes an emoji.
"""

import re
from typing import Any

import yaml

_ANCHOR_NAME = re.compile(r"[^ \t\n\0,\[\]{}]+")
_EXTRA_TAG_MARK = re.compile(r"!![-\w]*!")
_TEXT_SINCE_1_2 = re.compile(r"\?|:[,\[\]{}]")
_SPACES = re.compile(r"[ \t]+")
_TABS_AROUND_JSON = re.compile(r"[ \t]+[\[{\n\0]")
_DIRECTIVE_NAME = re.compile(r"[-\w:.]+", re.ASCII)


class Loader(yaml.BaseLoader):
    """Each method overrides PyYAML's. `flow_level` counts the open brackets, and `buffer` holds the whole text."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._in_plain_text = False
        self._last_token: object = None
        self._brackets: dict[int, str] = {}  # This is the bracket that opened each `flow_level`.

    def fetch_more_tokens(self) -> None:
        try:
            super().fetch_more_tokens()
        except (ValueError, OverflowError):  # PyYAML does not check the number in an escape such as \UFFFFFFFF.
            raise self._error("a number is out of range") from None
        self._last_token = self.tokens[-1]

    def fetch_flow_collection_start(self, token_class: Any) -> None:
        self._brackets[self.flow_level + 1] = self.peek()
        super().fetch_flow_collection_start(token_class)

    def scan_directive_name(self, start_mark: Any) -> str:
        """Allow ":" and "." in the name of a directive. Those that are unknown are ignored."""
        return self._take(_DIRECTIVE_NAME)

    def scan_to_next_token(self) -> None:
        """Skip tabs between brackets and around the outermost ones, as JSON allows."""
        super().scan_to_next_token()
        while self.peek() == "\t" and (self.flow_level or (self.indent < 0 and self._sees(_TABS_AROUND_JSON))):
            self._take(_SPACES)
            super().scan_to_next_token()

    def scan_anchor(self, token_class: Any) -> Any:
        """Allow any name that has no space, comma or bracket, such as `&gpu.rules`."""
        start = self.get_mark()
        self.forward()
        return token_class(self._take(_ANCHOR_NAME), start, self.get_mark())

    def scan_tag(self) -> Any:
        """Read `!!!str` as `!!str`. This is not YAML, but policies that have it must still load."""
        if self._sees(_EXTRA_TAG_MARK):
            self.forward()
        return super().scan_tag()

    def scan_plain(self) -> Any:
        """Keep the "?" and the last ":" of `{message: colou?r:}` in the text, by having `peek` hide them."""
        self._in_plain_text = True
        token = super().scan_plain()
        self._in_plain_text = False
        return token

    def peek(self, index: int = 0) -> str:
        char: str = self.buffer[self.pointer + index]
        return "x" if char in "?:" and self._in_plain_text and self._sees(_TEXT_SINCE_1_2, index) else char

    def check_value(self) -> bool:
        """Between brackets a ":" needs no space after it, as in `{"a":1}`, except where it starts a value."""
        if not self.flow_level or self.peek(1) in " \t\n\0":
            return super().check_value()
        if self._brackets[self.flow_level] == "[":
            return isinstance(self._last_token, yaml.ScalarToken)
        return not isinstance(self._last_token, yaml.ValueToken)

    def check_plain(self) -> bool:
        """Let text start with a ":" that `check_value` has turned down, as in `[::1]`."""
        return self.peek() == ":" or super().check_plain()

    def fetch_value(self) -> None:
        """Allow an empty key between braces."""
        if isinstance(self._last_token, yaml.FlowMappingStartToken | yaml.FlowEntryToken):
            self.tokens.append(yaml.KeyToken(self.get_mark(), self.get_mark()))
        super().fetch_value()

    def parse_block_mapping_key(self) -> Any:
        """Allow an empty key at the start of a line."""
        if not self.check_token(yaml.ValueToken):
            return super().parse_block_mapping_key()  # type: ignore[no-untyped-call]
        self.state = self.parse_block_mapping_value
        return self.process_empty_scalar(self.tokens[0].start_mark)

    def parse_document_end(self) -> Any:
        """Let the next document start without "---" on a line after "..."."""
        event: Any = super().parse_document_end()
        if event.explicit and self.check_token() and self.tokens[0].start_mark.line > event.end_mark.line:
            self.state = self.parse_implicit_document_start
        return event

    def _sees(self, pattern: re.Pattern[str], index: int = 0) -> re.Match[str] | None:
        return pattern.match(self.buffer, self.pointer + index)

    def _take(self, pattern: re.Pattern[str]) -> str:
        if not (found := self._sees(pattern)):
            raise self._error(f"expected a name, but found {self.peek()!r}")
        self.forward(len(found[0]))
        return found[0]

    def _error(self, problem: str) -> Exception:
        return yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())

"""Builds HTML in which all text is escaped, unless it is the result of building."""

from collections.abc import Iterable
from html import escape
from typing import TypeAlias


class Markup(str):
    """HTML that is safe as it is. Joining or formatting it gives a plain `str`, which would be escaped again."""


Content: TypeAlias = "str | Iterable[Content] | None"


def tag(name: str, /, *content: Content, **attributes: object) -> Markup:
    """An element. `class_` is written as class, and `aria_label` as aria-label. An attribute of None is left out."""
    return Markup(f"{start_tag(name, **attributes)}{_html(content)}</{name}>")


def start_tag(name: str, /, **attributes: object) -> Markup:
    """All there is of an element such as `meta`."""
    pairs = ((key.rstrip("_").replace("_", "-"), value) for key, value in attributes.items() if value is not None)
    written = "".join(f' {key}="{escape(str(value))}"' for key, value in pairs)
    return Markup(f"<{name}{written}>")


def _html(content: Content) -> str:
    if isinstance(content, str):
        return content if isinstance(content, Markup) else escape(content)
    return "".join(map(_html, content or ()))

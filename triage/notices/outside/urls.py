"""Checks the destinations' URLs. They hold secrets, so no error here repeats any part of one."""

import codecs
import re
from pathlib import Path
from urllib.parse import urlsplit

_ALERTS_PATH = "/api/v2/alerts"
_LARGEST_FILE = 16_384  # bytes


class UrlError(Exception):
    """Its text is safe to show."""


def alerts_url(base: str) -> str:
    """Return the URL at which the Alertmanager that `base` names takes alerts."""
    if problem := _problem(base):
        raise UrlError(f"the URL {problem}")
    if "?" in base or "#" in base:
        raise UrlError("the URL has a ? or a #; give Alertmanager's base URL, and percent-encode a password")
    return base.rstrip("/").removesuffix(_ALERTS_PATH) + _ALERTS_PATH


def url_in_file(path: Path) -> str:
    """The errors leave out the path too, since a user may have given the URL in its place."""
    try:
        if not path.is_file():
            raise UrlError("there is no such file; give the path of a regular file that holds the URL")
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise UrlError(f"the file cannot be read: {error.strerror}") from None
    if len(content) > _LARGEST_FILE:
        raise UrlError("the file is too large to be one URL")
    # Windows PowerShell writes UTF-16.
    encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    url = content.decode(encoding, errors="replace").strip()
    if problem := _problem(url):
        raise UrlError(f"the file's text {problem}")
    return url


def _problem(url: str) -> str:
    if not url:
        return "is empty"
    if not url.lower().startswith(("http://", "https://")):
        return "does not begin with http:// or https://"
    if not re.fullmatch(r"[!-~]+", url):
        return "has a space, a second line or a character that is not ASCII"
    try:
        parts = urlsplit(url)
        is_valid = parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    return "" if is_valid else "has no valid host and port"

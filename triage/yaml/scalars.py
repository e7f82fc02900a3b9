"""What a scalar without quotes is to kubectl, whose rules are neither YAML 1.1's nor YAML 1.2's."""

import re

_BOOLEANS = {
    spelling: value
    for value, words in ((True, ("y", "yes", "on", "true")), (False, ("n", "no", "off", "false")))
    for word in words
    for spelling in (word, word.title(), word.upper())
}
_OCTAL = re.compile(r"[-+]?0[0-7]+")
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]*|0x[0-9a-f]+|0o[0-7]+|0b[01]+)", re.IGNORECASE)
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)(e[-+]?[0-9]+)?", re.IGNORECASE)


class Unquoted(str):
    """The text as it was written. The field that reads it decides whether it stands for a boolean or a number."""

    __slots__ = ()

    @property
    def meaning(self) -> bool | int | float | str:
        digits = self if self.startswith("_") else self.replace("_", "")
        if _OCTAL.fullmatch(digits):
            return int(digits, 8)
        if _INTEGER.fullmatch(digits):
            return int(digits, 0)
        return float(digits) if _FLOAT.fullmatch(digits) else _BOOLEANS.get(self, str(self))

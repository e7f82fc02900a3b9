"""The field that holds an amount of a resource."""

import re

from triage.objects.quantity import parse_quantity
from triage.policy.reading.fields import Field, MapOf, Place, scalar
from triage.policy.reading.labels import RESOURCE_NAME
from triage.text import quoted
from triage.yaml.nodes import Node

# Kubernetes' quantities above 0. A leading zero is refused, because kubectl would read the number as octal.
_NUMBER = r"[1-9][0-9]*(\.[0-9]*)?|0?\.0*[1-9][0-9]*"
PATTERN = rf"^({_NUMBER})([numkMGTPE]|[KMGTPE]i|[eE][-+]?[0-9]{{1,2}})?$"
LONGEST = 32


class Quantity(Field[float]):
    def convert(self, node: Node, place: Place) -> float:
        text = scalar(node, "a quantity such as 8 or 64Gi").text
        if len(text) > LONGEST or not re.fullmatch(PATTERN, text):
            raise ValueError(f"{quoted(text)} {_mistake(text[: LONGEST + 1])}")
        return parse_quantity(text)


AMOUNTS = MapOf(RESOURCE_NAME, Quantity())


def _mistake(text: str) -> str:
    if re.fullmatch(r"0[0-9]+", text) and int(text):
        return "could be read as octal: leave out the leading zero"
    if re.fullmatch(r"(-[0-9.]+|0[0.]*)[A-Za-z]*", text):
        return "is not above 0; give a larger quantity, or remove it"
    if found := re.fullmatch(rf"(?P<number>{_NUMBER}) ?(?P<prefix>[KMGT])i?B?", text, re.IGNORECASE):
        return f'is not a quantity; did you mean "{found["number"]}{found["prefix"].upper()}i"?'
    return "is not a quantity; write it like 8, 0.5, 500m or 64Gi"

"""Finds and reads files of test cases."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from triage.diagnosis.causes import CATEGORY_OF, Category
from triage.explain.cases.model import NOTHING, Case, Given, Suite
from triage.plan import Outcome
from triage.policy.model import Action
from triage.policy.reading.fields import (
    Choice,
    Constraint,
    Count,
    Duration,
    Field,
    FixedMap,
    Flag,
    ListOf,
    MapOf,
    Place,
    Text,
)
from triage.policy.reading.labels import DNS_LABEL, LABEL_KEY, PRIORITY_CLASS, RESOURCE_NAME
from triage.policy.reading.limits import MAX_NAME
from triage.policy.reading.problems import Problems
from triage.policy.reading.quantities import AMOUNTS
from triage.policy.reading.rules import KIND, REASON
from triage.policy.reading.yaml_files import read_documents
from triage.yaml.nodes import Entries, Node, text_at

_FILE_NAME = re.compile(r"[^.#~].*[._]test\.ya?ml", re.IGNORECASE)
_MOST_CASES = 1000
_PATH = Text(4096, r"[^\x00]*", "a path")
_LABELS = MapOf(LABEL_KEY, Text(MAX_NAME, may_be_empty=True))
_NUMBER = Count(may_be_zero=True)


class _Requests(Field[dict[str, float]]):
    """Amounts by resource, or a list of resources, which stands for 1 of each."""

    def convert(self, node: Node, place: Place) -> dict[str, float]:
        if isinstance(node, Entries):
            return AMOUNTS.convert(node, place)
        return dict.fromkeys(ListOf(RESOURCE_NAME).convert(node, place), 1)


def _names_no_fault(given: Node) -> Iterator[int]:
    if isinstance(given, Entries) and not given.values.keys() & {"cause", "exitCode", "dump"}:
        yield given.line


def _mixes_forms(given: Node) -> Iterator[int]:
    if isinstance(given, Entries):
        stray = given.values.keys() - {"dump", "object", "cause"} if "dump" in given.values else {"object"}
        yield from (line for key, line in given.key_lines.items() if key in stray)


_GIVEN = FixedMap(
    {
        "cause": Choice("cause", [*CATEGORY_OF, Category.UNKNOWN]),
        "exitCode": Count(digits=3),
        "reason": REASON,
        "message": Text(4096),
        "container": DNS_LABEL,
        "containerType": Choice("container type", ("main", "init", "sidecar")),
        "restartPolicy": Choice("restart policy", ("Never", "OnFailure", "Always")),
        "restarts": _NUMBER,
        "failedPods": _NUMBER,
        "othersStarted": Flag(),
        "superseded": Flag(),
        "canEverFit": Flag(),
        "owners": ListOf(KIND, may_be_empty=True),
        "retries": Count(digits=2, may_be_zero=True),
        "requests": _Requests(),
        "image": Text(1024),
        "priorityClass": PRIORITY_CLASS,
        "labels": _LABELS,
        "annotations": MapOf(LABEL_KEY, Text(4096, may_be_empty=True)),
        "namespace": DNS_LABEL,
        "namespaceLabels": _LABELS,
        "dump": _PATH,
        "object": Text(320),
    },
    Given,
    constraints=[
        Constraint("give a cause, an exitCode or a dump", _names_no_fault),
        Constraint("object needs a dump, and a dump takes only object and cause beside it", _mixes_forms),
    ],
    advice={
        "after": "it belongs beside given, not inside it",
        "ownerKinds": 'did you mean "owners"?',
        "minRequests": 'did you mean "requests"?',
    },
)
_EXPECT = FixedMap(
    {
        "rule": Text(200),
        "action": Choice("action", [*Action, NOTHING]),
        "effect": Choice("effect", [*(each for each in Action if each.ends), NOTHING]),
        "outcome": Choice("outcome", list(Outcome)),
        "cause": Text(MAX_NAME),
    },
    dict[str, str],
    required=["action"],
)
_CASE = FixedMap(
    {"name": Text(200), "given": _GIVEN, "after": Duration(), "expect": _EXPECT},
    Case,
    required=["name", "given", "expect"],
    with_line=True,
    advice=dict.fromkeys(_GIVEN.keys, "it belongs inside given")
    | dict.fromkeys(("rule", "action"), "it belongs inside expect"),
)
_SUITE = FixedMap(
    {"tests": ListOf(_CASE, _MOST_CASES), "rules": ListOf(_PATH), "namespace": DNS_LABEL}, Suite, required=["tests"]
)


def find_case_files(path: Path) -> Iterator[Path]:
    """Yield the *.test.yaml files in a folder, or `path` itself if it is not a folder. Raises OSError."""
    if not path.is_dir():
        yield path
        return
    for folder, folders, names in os.walk(path, onerror=_raise):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(folder, name) for name in sorted(names) if _FILE_NAME.fullmatch(name))


def _raise(error: OSError) -> None:
    raise error


def read_suites(path: Path, problems: Problems) -> list[Suite]:
    """Return a suite for each document in the file, or none if anything is added to `problems`."""
    suites = []
    for document in read_documents(path, problems, "test cases"):
        if (text_at(document, "kind") or "").endswith("TriagePolicy"):
            problems.add(document.line, "this is a policy; test cases go in a file of their own, named *.test.yaml")
        elif suite := _SUITE.read(document, Place(problems)):
            suites.append(suite)
    return [] if problems else suites

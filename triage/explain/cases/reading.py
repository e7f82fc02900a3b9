"""Finds and reads files of test cases."""

import os
import re
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from triage.diagnosis.causes import CATEGORY_OF, Category
from triage.explain.cases.model import NOTHING, Case, Given, Suite
from triage.plan.model import Outcome
from triage.policy.model import Action
from triage.policy.reading.fields import (
    Choice,
    Constraint,
    Count,
    Duration,
    FixedMap,
    Flag,
    Key,
    ListOf,
    MapOf,
    Place,
    Text,
)
from triage.policy.reading.labels import DNS_LABEL, LABEL_KEY, RESOURCE_NAME
from triage.policy.reading.limits import MAX_NAME
from triage.policy.reading.problems import Problems
from triage.policy.reading.rules import KIND, REASON
from triage.yaml.nodes import MAX_FILE_BYTES, Entries, Node, text_at
from triage.yaml.parsing import parse

_FILE_NAME = re.compile(r"[^.#~].*[._]test\.ya?ml", re.IGNORECASE)
_MOST_CASES = 1000
_PATH = Text(4096, r"[^\x00]*", "a path")
_CAUSE = Choice("cause", [*CATEGORY_OF, Category.UNKNOWN])
_LABELS = MapOf(LABEL_KEY, Text(MAX_NAME, may_be_empty=True))
_NUMBER = Count(may_be_zero=True)


def _names_no_fault(given: Node) -> Iterator[int]:
    if isinstance(given, Entries) and not given.values.keys() & {"cause", "exitCode", "dump"}:
        yield given.line


def _mixes_forms(given: Node) -> Iterator[int]:
    if isinstance(given, Entries):
        stray = given.values.keys() - {"dump", "object", "cause"} if "dump" in given.values else {"object"}
        yield from (line for key, line in given.key_lines.items() if key in stray)


def _given(values: dict[str, Any], line: int) -> Given:
    return Given(**{re.sub("[A-Z]", lambda found: f"_{found[0].lower()}", key): each for key, each in values.items()})


_GIVEN = FixedMap(
    {
        "cause": Key(_CAUSE, "The fault."),
        "exitCode": Key(Count(digits=3), "The container's exit code."),
        "reason": Key(REASON, "Kubernetes' own reason."),
        "message": Key(Text(4096), "Kubernetes' message, or the container's termination message."),
        "container": Key(DNS_LABEL, "The container at fault."),
        "containerType": Key(Choice("container type", ("main", "init", "sidecar")), "What kind of container it is."),
        "restartPolicy": Key(Choice("restart policy", ("Never", "OnFailure", "Always")), "The pod's."),
        "restarts": Key(_NUMBER, "The container's restarts."),
        "failedPods": Key(_NUMBER, "The Job's failed pods."),
        "othersStarted": Key(Flag(), "Whether another pod of the Job is ready."),
        "superseded": Key(Flag(), "Whether the CronJob's pod template has changed."),
        "owners": Key(ListOf(KIND, may_be_empty=True), "The kinds that own the pod, nearest first."),
        "requests": Key(ListOf(RESOURCE_NAME), "The resources that the pod requests."),
        "labels": Key(_LABELS, "The pod's labels."),
        "annotations": Key(MapOf(LABEL_KEY, Text(4096, may_be_empty=True)), "The pod's annotations."),
        "namespace": Key(DNS_LABEL, "The pod's namespace."),
        "namespaceLabels": Key(_LABELS, "The namespace's labels."),
        "dump": Key(_PATH, "A file of `kubectl get` output, in place of the fields above."),
        "object": Key(Text(320), "The workload in the dump, as TYPE/NAME."),
    },
    _given,
    constraints=[
        Constraint("give a cause, an exitCode or a dump", _names_no_fault),
        Constraint("object needs a dump, and a dump takes only object and cause beside it", _mixes_forms),
    ],
    advice={"after": "it belongs beside given, not inside it", "ownerKinds": 'did you mean "owners"?'},
)
_EXPECT = FixedMap(
    {
        "rule": Key(Text(200), "The rule that decides, as <policy>/<rule>, or None."),
        "action": Key(Choice("action", [*Action, NOTHING]), "What has been done by then, or None.", required=True),
        "effect": Key(Choice("effect", [*(each for each in Action if each.ends), NOTHING]), "The narrowed ending."),
        "outcome": Key(Choice("outcome", list(Outcome)), "What the rule comes to in the end."),
        "cause": Key(Text(MAX_NAME), "The diagnosis' cause, or None."),
    },
    lambda values, _: values,
)
_CASE = FixedMap(
    {
        "name": Key(Text(200), "What the case shows.", required=True),
        "given": Key(_GIVEN, "The fault.", required=True),
        "after": Key(Duration(), "How long the fault has lasted."),
        "expect": Key(_EXPECT, "What the policies make of it.", required=True),
    },
    lambda values, line: Case(
        values["name"], line, values["given"], values.get("after", timedelta(0)), values["expect"]
    ),
    advice=dict.fromkeys(_GIVEN.keys, "it belongs inside given")
    | dict.fromkeys(("rule", "action"), "it belongs inside expect"),
)
_SUITE = FixedMap(
    {
        "tests": Key(ListOf(_CASE, _MOST_CASES), "The cases.", required=True),
        "rules": Key(ListOf(_PATH), "The policy files and folders under test."),
        "namespace": Key(DNS_LABEL, "The namespace of the cases that name none."),
    },
    lambda values, _: Suite(values["tests"], values.get("rules", ()), values.get("namespace", "")),
)


def find_case_files(path: Path) -> Iterator[Path]:
    """A folder is searched for *.test.yaml. Anything else is taken for a file of cases. Raises OSError."""
    if not path.is_dir():
        yield path
        return
    for folder, folders, names in os.walk(path, onerror=_raise):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(folder, name) for name in sorted(names) if _FILE_NAME.fullmatch(name))


def _raise(error: OSError) -> None:
    raise error


def read_suites(path: Path, problems: Problems) -> list[Suite]:
    """One for each document in the file, or none if anything is added to `problems`."""
    try:
        with path.open("rb") as file:
            parsed = parse(file.read(MAX_FILE_BYTES + 1), problems)
    except OSError as error:
        problems.add(0, f"cannot be read: {error.strerror}")
        return []
    if not parsed.documents and not problems:
        problems.add(0, "has no test cases")
    suites = []
    for document in parsed.documents:
        if (text_at(document, "kind") or "").endswith("TriagePolicy"):
            problems.add(document.line, "this is a policy; test cases go in a file of their own, named *.test.yaml")
        elif suite := _SUITE.read(document, Place(problems)):
            suites.append(suite)
    return [] if problems else suites

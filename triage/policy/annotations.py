"""The rules that a pod carries in its annotations."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from triage.policy.model import Action, Match, Rule
from triage.policy.reading.exit_codes import parse_exit_codes
from triage.text import printable
from triage.workloads import Snapshot

SKIP = "podtriage.io/skip"
ABORT = "podtriage.io/abort-on-exit-codes"
ABORT_CONTAINER = "abort-on-exit-codes.podtriage.io/"

SKIP_RULE = Rule("annotation", "skip", Match(), Action.SKIP)
# A pod has room for thousands of annotations, and reading them all would hold up every other namespace's work.
_MOST_CHECKED = 32


@dataclass(frozen=True, slots=True)
class Annotated:
    rules: tuple[Rule, ...] = ()
    errors: tuple[str, ...] = ()


def opted_out(snapshot: Snapshot) -> bool:
    """Whether the pod, or an owner that the user can annotate after the fact, asks to be left alone."""
    places = [snapshot.pod_metadata, *(owner.metadata for owner in snapshot.read_owners)]
    # Any value but "false" opts out: a "yes" or a "True" must not get a pod ended.
    return any(place.annotations.get(SKIP, "false").strip().lower() != "false" for place in places)


def abort_rules_for(container: str | None, annotations: Mapping[str, str]) -> tuple[Rule, ...]:
    """Only the rules that can match a fault of this container."""
    keys = (ABORT, f"{ABORT_CONTAINER}{container or ''}")
    return abort_rules({key: annotations[key] for key in keys if key in annotations}).rules


def abort_problem(annotations: Mapping[str, str]) -> str:
    """One sentence on the abort annotations that cannot be read, or nothing if there are none."""
    errors = abort_rules(dict(islice(_abort_annotations(annotations), _MOST_CHECKED))).errors
    return f"{errors[0]} (and others; `triage explain` lists them)" if len(errors) > 1 else "".join(errors)


def abort_rules(annotations: Mapping[str, str]) -> Annotated:
    rules, errors = [], []
    for key, value in sorted(_abort_annotations(annotations)):
        containers = frozenset() if key == ABORT else frozenset({key.removeprefix(ABORT_CONTAINER)})
        try:
            match = Match(exit_codes=parse_exit_codes(value), containers=containers)
        except ValueError as error:
            errors.append(printable(f"annotation {key} is ignored: {error}", 400))
        else:
            rules.append(Rule("annotation", "abort-on-exit-codes", match, Action.FAIL_JOB))
    return Annotated(tuple(rules), tuple(errors))


def _abort_annotations(annotations: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    return ((key, value) for key, value in annotations.items() if key == ABORT or key.startswith(ABORT_CONTAINER))

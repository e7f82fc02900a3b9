"""The rules that a pod carries in its annotations."""

from collections.abc import Mapping
from dataclasses import dataclass

from triage.policy.model import Action, Match, Rule
from triage.policy.reading.exit_codes import parse_exit_codes
from triage.text import printable
from triage.workloads import Snapshot

SKIP = "podtriage.io/skip"
ABORT = "podtriage.io/abort-on-exit-codes"
ABORT_CONTAINER = "abort-on-exit-codes.podtriage.io/"

SKIP_RULE = Rule("annotation", "skip", Match(), Action.SKIP)


@dataclass(frozen=True, slots=True)
class Annotated:
    rules: tuple[Rule, ...] = ()
    errors: tuple[str, ...] = ()


def opted_out(snapshot: Snapshot) -> bool:
    """Whether the pod, or an owner that the user can annotate after the fact, asks to be left alone."""
    owners = (snapshot.job, snapshot.cron_job, snapshot.group)
    places = [snapshot.pod_metadata, *(owner.metadata for owner in owners if owner)]
    # Any value but "false" opts out: a "yes" or a "True" must not get a pod ended.
    return any(place.annotations.get(SKIP, "false").strip().lower() != "false" for place in places)


def abort_rules(annotations: Mapping[str, str]) -> Annotated:
    rules, errors = [], []
    for key, value in sorted(annotations.items()):
        if key != ABORT and not key.startswith(ABORT_CONTAINER):
            continue
        containers = frozenset() if key == ABORT else frozenset({key.removeprefix(ABORT_CONTAINER)})
        try:
            match = Match(exit_codes=parse_exit_codes(value), containers=containers)
        except ValueError as error:
            errors.append(printable(f"annotation {key} is ignored: {error}", 400))
        else:
            rules.append(Rule("annotation", "abort-on-exit-codes", match, Action.FAIL_JOB))
    return Annotated(tuple(rules), tuple(errors))

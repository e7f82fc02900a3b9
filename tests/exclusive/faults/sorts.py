"""The sorts of workload in the soak, and the rules for them. A workload's name begins with its sort."""

from collections.abc import Callable
from typing import NamedTuple

from testcluster import workloads as w
from tests.e2e.faults.checks import RULES, TYPO
from tests.e2e.faults.scenes import FATAL, exits_beside_a_helper

SOAK_RULES = [
    {"match": {"causes": [TYPO], "ownerKinds": ["Deployment"]}, "action": "FailPod"},
    *RULES,
    {"match": FATAL, "action": "FailJob"},
    {"match": {"causes": ["ExitCode"]}, "action": "FailJob", "after": "3s"},
    {"match": {"causes": ["MissingKey", "ErrImageNeverPull"]}, "action": "FailJob", "after": "1s"},
    {"match": {"causes": ["MissingSecret", "SandboxFailed"]}, "action": "FailJob", "after": "60s"},
]
# It denies a deadline to the pods that request a resource, and only the sort `denied` does.
QUOTA = {
    "apiVersion": "v1",
    "kind": "ResourceQuota",
    "metadata": {"name": "full"},
    "spec": {"hard": {"pods": "0"}, "scopes": ["Terminating", "NotBestEffort"]},
}


class Sort(NamedTuple):
    weight: int
    make: Callable  # from the name
    cause: str | None  # what must end it. With none it must complete.


def _huge(name):
    spec = w.invalid_image()
    spec["containers"][0]["env"] = [{"name": "BALLAST", "value": "x" * 1_500_000}]
    return w.job(name, spec)


def _full_of_annotations(name):
    metadata = {"name": name, "annotations": {"ballast": "x" * (256 * 1024 - 50)}}
    return w.job(name, w.invalid_image()) | {"metadata": metadata}


def _denied_a_deadline(name):
    spec = exits_beside_a_helper()
    spec["containers"][0]["resources"] = {"requests": {"cpu": "1m"}}
    return w.job(name, spec)


def _fails_once(name):
    unreadable = {"podtriage.io/abort-on-exit-codes": f"not {name}"}
    return w.job(name, w.fails_once(name, then="sleep 10"), annotations=unreadable)


SORTS = {
    "typo": Sort(8, lambda name: w.job(name, w.invalid_image()), TYPO),
    "bare": Sort(4, lambda name: w.pod(name, w.invalid_image()), TYPO),
    "key": Sort(3, lambda name: w.job(name, w.missing_key()), "MissingKey"),
    "never": Sort(1, lambda name: w.job(name, w.with_missing_pull_secret(w.never_pull())), "ErrImageNeverPull"),
    "fatal": Sort(2, lambda name: w.job(name, exits_beside_a_helper()), "ExitCode"),
    "denied": Sort(1, _denied_a_deadline, "ExitCode"),
    "full": Sort(1, _full_of_annotations, TYPO),
    "recovering": Sort(6, lambda name: w.job(name, w.missing_secret(name)), None),
    "once": Sort(2, _fails_once, None),
    "healthy": Sort(4, lambda name: w.job(name, w.succeeds()), None),
    # A wave begins with one of each of these.
    "huge": Sort(0, _huge, TYPO),
    "failing": Sort(0, lambda name: w.job(name, w.exits(1), backoffLimit=100), "ExitCode"),
}


def cause_for(name):
    sort = SORTS.get(name.partition("-")[0])
    return sort.cause if sort else None

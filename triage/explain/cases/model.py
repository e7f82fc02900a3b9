"""A file of test cases, once read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta

NOTHING = "None"  # A case writes this word to expect no rule or no action.


@dataclass(frozen=True, slots=True)
class Given:
    """A fault and the workload that has it. With `dump`, only `object` and `cause` are used."""

    cause: str = ""
    reason: str = ""
    message: str = ""
    exit_code: int | None = None
    container: str = "main"
    container_type: str = "main"
    restart_policy: str = ""
    restarts: int = 0
    failed_pods: int | None = None
    others_started: bool = False
    superseded: bool = False
    can_ever_fit: bool | None = None
    owners: tuple[str, ...] | None = None
    retries: int = 0  # This is how many the workload has already used.
    requests: Mapping[str, float] = field(default_factory=dict)
    image: str = ""
    priority_class: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    namespace: str = ""
    namespace_labels: Mapping[str, str] = field(default_factory=dict)
    dump: str = ""
    object: str = ""

    @property
    def fault(self) -> str:
        """The cause to build objects for. A case may leave it out if it gives an exit code."""
        return self.cause or "ExitCode"


@dataclass(frozen=True, slots=True)
class Case:
    name: str
    line: int
    given: Given
    expect: Mapping[str, str]
    after: timedelta = timedelta(0)


@dataclass(frozen=True, slots=True)
class Suite:
    tests: tuple[Case, ...]
    rules: tuple[str, ...] = ()  # These paths are relative to the file. With none, its whole folder is read.
    namespace: str = ""


class CaseError(Exception):
    """A case cannot be set up as it is written."""

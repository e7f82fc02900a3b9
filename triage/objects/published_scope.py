"""TriageScopes: the policies and settings that a controller applies in one namespace, published for `explain`.

An `explain` of one release reads what a controller of another wrote: add fields with defaults, and never rename one.
"""

from typing import ClassVar

from triage.objects.meta import EPOCH, Object, Time, Wire
from triage.objects.node import Suspicion


class ScopeSpec(Wire, frozen=True, omit_defaults=False):
    """It is written as a merge patch, so a field that returns to its default must be written too."""

    renewed: Time = EPOCH
    expires: Time = EPOCH

    policies: tuple[str, ...] = ()  # each as YAML
    left_out: int = 0  # the policies for which there was no room
    paused: str = ""
    paused_by_team: str = ""
    incomplete: str = ""

    protected: bool = False
    switched_off: tuple[str, ...] = ()  # actions
    workload_kinds: tuple[str, ...] = ()  # each as YAML
    stalled_after_seconds: float = 600
    fixed_nodes: bool = False

    suspect_nodes: tuple[Suspicion, ...] = ()  # those on which the namespace's pods have failed


class PublishedScope(Object, frozen=True):
    API_VERSION: ClassVar[str] = "podtriage.io/v1alpha1"
    KIND: ClassVar[str] = "TriageScope"

    spec: ScopeSpec = ScopeSpec()

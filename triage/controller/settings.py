"""What `triage run` can be told, and the defaults."""

from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from triage.diagnosis.options import DEFAULT_OPTIONS, DiagnosisOptions
from triage.notices.outside.options import NoticeOptions
from triage.plan.breaker import DEFAULT_SPREAD, DEFAULT_WINDOW
from triage.plan.quarantine import DEFAULT_DURATION, DEFAULT_MAX_PERCENT
from triage.policy.model import Action
from triage.workloads import NO_KINDS, WorkloadKinds


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    rules: tuple[Path, ...] = ()
    workload_kinds: WorkloadKinds = NO_KINDS
    diagnosis_options: DiagnosisOptions = DEFAULT_OPTIONS
    namespaces: tuple[str, ...] = ()  # none means all
    namespaced: bool = False
    policy_resources: bool = True
    dry_run: bool = False
    retry: bool = True
    suspend: bool = True
    protected_namespaces: tuple[str, ...] | None = None  # None means kube-system and our own
    listen: tuple[str, int] = ("127.0.0.1", 8080)
    kubeconfig: str | None = None
    context: str | None = None

    record_retention: timedelta = timedelta(days=14)  # two of the weeks that a report covers by default
    notice_options: NoticeOptions = field(default_factory=NoticeOptions)

    quarantine_nodes: bool = False
    quarantine_duration: timedelta = DEFAULT_DURATION
    quarantine_max_percent: int = DEFAULT_MAX_PERCENT

    leader_elect: bool = False
    lease_name: str = "pod-triage"
    lease_namespace: str | None = None
    lease_duration: timedelta = timedelta(seconds=15)

    # Enough for a busy team's typos, and slow enough that a person can pause a rule that has gone wrong.
    namespace_budget: int = 60
    cluster_budget: int = 300
    breaker_namespaces: int = DEFAULT_SPREAD
    breaker_window: timedelta = DEFAULT_WINDOW
    requests_per_second: float = 50  # what one of Kubernetes' own controllers is allowed, roughly
    watch_timeout: timedelta = timedelta(seconds=60)

    @property
    def switched_off(self) -> frozenset[Action]:
        return frozenset(each for each, on in ((Action.RETRY, self.retry), (Action.SUSPEND, self.suspend)) if not on)

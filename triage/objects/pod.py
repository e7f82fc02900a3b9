"""Pods."""

from datetime import datetime
from typing import ClassVar

from triage.objects.meta import Condition, Object, Time, Wire
from triage.objects.placement import Affinity, Toleration
from triage.objects.quantity import parse_quantity
from triage.objects.volume_claim import VolumeClaimSpec


class Named(Wire, frozen=True):
    name: str = ""


class Resources(Wire, frozen=True):
    requests: dict[str, str | float] | None = None
    limits: dict[str, str | float] | None = None

    def amounts(self) -> dict[str, float]:
        """A limit with no request is a request. The API server fills that in for pods, but not for templates."""
        return {name: parse_quantity(value) for name, value in ((self.limits or {}) | (self.requests or {})).items()}


class Hook(Wire, frozen=True):
    """Only whether a container has one matters."""


class Lifecycle(Wire, frozen=True):
    post_start: Hook | None = None


class Probe(Wire, frozen=True):
    failure_threshold: int = 3


class ExitCodeSet(Wire, frozen=True):
    operator: str = "In"
    values: tuple[int, ...] = ()


class RestartRule(Wire, frozen=True):
    exit_codes: ExitCodeSet = ExitCodeSet()

    def matches(self, exit_code: int) -> bool:
        return (exit_code in self.exit_codes.values) == (self.exit_codes.operator == "In")


class Container(Wire, frozen=True):
    name: str = ""
    image: str = ""
    image_pull_policy: str = "IfNotPresent"
    restart_policy: str = ""
    restart_policy_rules: tuple[RestartRule, ...] = ()
    liveness_probe: Probe | None = None
    startup_probe: Probe | None = None
    lifecycle: Lifecycle = Lifecycle()
    resources: Resources = Resources()


class ImageSource(Wire, frozen=True):
    reference: str = ""


class ClaimSource(Wire, frozen=True):
    claim_name: str = ""


class ClaimTemplate(Wire, frozen=True):
    spec: VolumeClaimSpec = VolumeClaimSpec()


class EphemeralSource(Wire, frozen=True):
    volume_claim_template: ClaimTemplate = ClaimTemplate()


class Volume(Wire, frozen=True):
    name: str = ""
    image: ImageSource | None = None
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: EphemeralSource | None = None


class PodResourceClaim(Wire, frozen=True):
    resource_claim_name: str = ""  # empty if the claim is made from a template


class WorkloadReference(Wire, frozen=True):
    name: str = ""
    pod_group: str = ""
    pod_group_replica_key: str = ""


class SchedulingGroup(Wire, frozen=True):
    pod_group_name: str = ""


class PodSpec(Wire, frozen=True):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    ephemeral_containers: tuple[Container, ...] = ()
    volumes: tuple[Volume, ...] = ()
    node_name: str = ""
    scheduler_name: str = ""
    priority_class_name: str = ""
    restart_policy: str = "Always"
    scheduling_gates: tuple[Named, ...] = ()
    scheduling_group: SchedulingGroup | None = None
    workload_ref: WorkloadReference | None = None
    image_pull_secrets: tuple[Named, ...] = ()
    resources: Resources = Resources()
    active_deadline_seconds: int | None = None
    termination_grace_period_seconds: int = 30

    # These matter only until the pod has a node.
    node_selector: dict[str, str] | None = None
    affinity: Affinity | None = None
    tolerations: tuple[Toleration, ...] = ()
    overhead: dict[str, str | float] | None = None
    resource_claims: tuple[PodResourceClaim, ...] = ()

    def requests(self) -> dict[str, float]:
        """What the scheduler sets aside: the containers and sidecars together, or the largest init container."""
        together: dict[str, float] = {}
        largest: dict[str, float] = {}
        for container in self.containers + self.init_containers:
            runs_alone = container.restart_policy != "Always" and container in self.init_containers
            for name, amount in container.resources.amounts().items():
                if runs_alone:
                    largest[name] = max(largest.get(name, 0), amount)
                else:
                    together[name] = together.get(name, 0) + amount
        total = {name: max(together.get(name, 0), largest.get(name, 0)) for name in together | largest}
        return {name: amount for name, amount in (total | self.resources.amounts()).items() if amount > 0}


class Waiting(Wire, frozen=True):
    reason: str = ""
    message: str = ""


class Running(Wire, frozen=True):
    started_at: Time | None = None


class Terminated(Wire, frozen=True):
    exit_code: int = 0
    reason: str = ""
    message: str = ""
    started_at: Time | None = None
    finished_at: Time | None = None


class State(Wire, frozen=True):
    waiting: Waiting | None = None
    running: Running | None = None
    terminated: Terminated | None = None


class ContainerStatus(Wire, frozen=True):
    name: str = ""
    ready: bool = False
    started: bool = False  # it runs, and has passed its postStart hook and its startup probe
    restart_count: int = 0
    state: State = State()
    last_state: State = State()

    @property
    def has_started(self) -> bool:
        return bool(self.state.running or self.state.terminated or self.last_state.terminated or self.restart_count)


class PodStatus(Wire, frozen=True):
    phase: str = "Pending"
    reason: str = ""
    message: str = ""
    start_time: Time | None = None
    nominated_node_name: str = ""
    resource_claim_statuses: tuple[Named, ...] = ()
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    ephemeral_container_statuses: tuple[ContainerStatus, ...] = ()


class Pod(Object, frozen=True):
    API_VERSION: ClassVar[str] = "v1"
    KIND: ClassVar[str] = "Pod"

    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return self.status.conditions

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def active(self) -> bool:
        """Whether it has neither finished nor begun to be deleted."""
        return not self.finished and not self.deleting

    @property
    def statuses(self) -> tuple[ContainerStatus, ...]:
        """Of the init and main containers. Ephemeral ones are no part of the workload."""
        return self.status.init_container_statuses + self.status.container_statuses

    @property
    def last_change(self) -> datetime:
        """The latest time in the status. For a finished pod, that is about when it finished."""
        times = [each.state.terminated.finished_at for each in self.statuses if each.state.terminated]
        times += [condition.last_transition_time for condition in self.conditions]
        return max((time for time in times if time), default=self.status.start_time or self.created)

    @property
    def has_started(self) -> bool:
        """Whether any container ever started, so that there may be logs to keep."""
        return any(status.has_started for status in self.statuses)

    @property
    def has_stop_deadline(self) -> bool:
        """Whether it has the deadline of one second with which we have the kubelet stop a pod."""
        return self.spec.active_deadline_seconds == 1

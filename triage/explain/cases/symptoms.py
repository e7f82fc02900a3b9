"""How each cause shows in Kubernetes. The first form is the usual one, and a case's `reason` picks another."""

from enum import Enum, auto
from typing import NamedTuple


class Where(Enum):
    WAITING = auto()  # a container's waiting state
    EXIT = auto()  # a container's terminated state
    POD_EVENT = auto()
    JOB_EVENT = auto()
    SCHEDULING = auto()  # the PodScheduled condition
    POD_STATUS = auto()  # a failed pod's own reason
    DISRUPTION = auto()  # the DisruptionTarget condition
    NOWHERE = auto()


class Symptom(NamedTuple):
    where: Where
    reason: str
    message: str = ""


IMAGE = "registry.example/app:1"
INVALID_IMAGE = "registry.example/App:1"


def _pull(error: str) -> tuple[Symptom, ...]:
    message = f'failed to pull and unpack image "{IMAGE}": failed to resolve reference "{IMAGE}": {error}'
    return (Symptom(Where.WAITING, "ErrImagePull", message),)


def _config(message: str) -> Symptom:
    return Symptom(Where.WAITING, "CreateContainerConfigError", message)


def _mount(error: str) -> Symptom:
    return Symptom(Where.POD_EVENT, "FailedMount", f'MountVolume.SetUp failed for volume "data" : {error}')


def _refused(error: str) -> tuple[Symptom, ...]:
    return (Symptom(Where.JOB_EVENT, "FailedCreate", f"Error creating: {error}"),)


def _unschedulable(why: str) -> tuple[Symptom, ...]:
    return (Symptom(Where.SCHEDULING, "Unschedulable", f"0/3 nodes are available: {why}."),)


def _failed(reason: str, message: str) -> Symptom:
    return Symptom(Where.POD_STATUS, reason, message)


_HEAD = "https://registry.example/v2/app/manifests/1"
_NO_PROGRAM = (
    "failed to create containerd task: failed to create shim task: OCI runtime create failed: runc create failed: "
    'unable to start container process: exec: "train": executable file not found in $PATH: unknown'
)

SYMPTOMS: dict[str, tuple[Symptom, ...]] = {
    "InvalidImageName": (
        Symptom(
            Where.WAITING,
            "InvalidImageName",
            f'Failed to apply default image tag "{INVALID_IMAGE}": couldn\'t parse image name "{INVALID_IMAGE}": '
            "invalid reference format: repository name (App) must be lowercase",
        ),
    ),
    "ErrImageNeverPull": (
        Symptom(
            Where.WAITING, "ErrImageNeverPull", f'Container image "{IMAGE}" is not present with pull policy of Never'
        ),
    ),
    "ImageNotFound": _pull(f"{IMAGE}: not found"),
    "ImagePullDenied": _pull(f"unexpected status from HEAD request to {_HEAD}: 401 Unauthorized"),
    "MissingSecret": (_config('secret "credentials" not found'), _mount('secret "credentials" not found')),
    "MissingConfigMap": (_config('configmap "settings" not found'), _mount('configmap "settings" not found')),
    "MissingKey": (
        _config("couldn't find key token in Secret default/credentials"),
        _mount("references non-existent secret key: token"),
    ),
    "MissingVolumeClaim": _unschedulable('persistentvolumeclaim "data" not found'),
    "InvalidVolume": (_mount("hostPath type check failed: /data is not a directory"),),
    "InvalidContainerConfig": (_config("container has runAsNonRoot and image will run as root"),),
    "BadCommand": (
        Symptom(Where.EXIT, "StartError", _NO_PROGRAM),
        Symptom(Where.WAITING, "RunContainerError", _NO_PROGRAM),
    ),
    "PodRejected": _refused('pods "example-" is forbidden: no PriorityClass with name high was found'),
    "RegistryUnavailable": _pull(f"unexpected status from HEAD request to {_HEAD}: 503 Service Unavailable"),
    "VolumeUnavailable": (
        _mount("rpc error: code = DeadlineExceeded desc = context deadline exceeded"),
        Symptom(
            Where.POD_EVENT,
            "FailedAttachVolume",
            'Multi-Attach error for volume "data" Volume is already exclusively attached to one node',
        ),
    ),
    "SandboxFailed": (
        Symptom(
            Where.POD_EVENT,
            "FailedCreatePodSandBox",
            "Failed to create pod sandbox: rpc error: code = Unknown desc = failed to setup network for sandbox",
        ),
    ),
    "RuntimeFailure": (Symptom(Where.WAITING, "CreateContainerError", "context deadline exceeded"),),
    "AdmissionUnavailable": _refused(
        'Internal error occurred: failed calling webhook "policy.example": failed to call webhook: connection refused'
    ),
    "ExitCode": (Symptom(Where.EXIT, "Error"),),
    "OOMKilled": (Symptom(Where.EXIT, "OOMKilled"),),
    "StorageLimitExceeded": (
        _failed("Evicted", "Pod ephemeral local storage usage exceeds the total limit of containers 1Gi."),
    ),
    "Evicted": (
        _failed("Evicted", "The node was low on resource: memory."),
        Symptom(Where.DISRUPTION, "EvictionByEvictionAPI", "Eviction API: evicting"),
    ),
    "Preempted": (
        Symptom(
            Where.DISRUPTION,
            "PreemptionByScheduler",
            "default-scheduler: preempting to accommodate a higher priority pod",
        ),
    ),
    "NodeShutdown": (_failed("Terminated", "Pod was terminated in response to imminent node shutdown."),),
    "NodeRejected": (_failed("OutOfcpu", "Pod was rejected: Node didn't have enough resource: cpu"),),
    "GangTimeout": (_failed("ResourceReservationTimeout", "Placeholder timed out"),),
    "Unschedulable": _unschedulable("3 Insufficient cpu"),
    "Gated": (Symptom(Where.SCHEDULING, "SchedulingGated", "Scheduling is blocked due to non-empty scheduling gates"),),
    "Queued": (Symptom(Where.NOWHERE, "Pending"),),
    "QuotaExceeded": _refused(
        'pods "example-x7k2p" is forbidden: exceeded quota: team, requested: pods=1, used: pods=5, limited: pods=5'
    ),
    "Unknown": (Symptom(Where.WAITING, "CreateContainerError", "an error that is not a known one"),),
}

"""Finds the kinds, resources and reasons in a match that are mistakes for well-known ones.

Clusters have their own of each, so a value is not doubted merely because it is unknown.
"""

import re
from collections.abc import Iterable, Iterator

from triage.diagnosis.causes import CATEGORY_OF, Category
from triage.policy.model import Match
from triage.workloads import KINDS

_KINDS = (
    *KINDS,
    *("Node", "ConfigMap", "Secret", "DeploymentConfig", "Rollout", "CloneSet", "LeaderWorkerSet", "ScaledJob"),
    *("RayJob", "RayCluster", "RayService", "SparkApplication", "ScheduledSparkApplication", "FlinkDeployment"),
    *("MPIJob", "PyTorchJob", "TFJob", "TrainJob", "XGBoostJob", "PaddleJob", "JAXJob", "Notebook", "AppWrapper"),
    *("Workflow", "CronWorkflow", "TaskRun", "PipelineRun", "InferenceService"),
)
# These are in lower case. Volcano's kind is Job, although the name under which it is enabled is VolcanoJob.
_OTHER_NAMES_OF_KINDS = {kind.short_name: kind.name for kind in KINDS.values() if kind.short_name} | {
    "volcanojob": "Job",
    "vcjob": "Job",
    "argoworkflow": "Workflow",
    "sparkapp": "SparkApplication",
}

# The API server refuses any other resource that has no domain.
_STANDARD_RESOURCE = re.compile(r"cpu|memory|ephemeral-storage|hugepages-\d+[kKMG]?i?")
_RESOURCES = ("cpu", "memory", "ephemeral-storage", "hugepages-2Mi", "hugepages-1Gi")
_DEVICES = ("nvidia.com/gpu", "amd.com/gpu", "google.com/tpu", "aws.amazon.com/neuron", "habana.ai/gaudi")
_OTHER_NAMES_OF_RESOURCES = {
    "nvidia.com/gpu": r".*(gpu|nvidia|cuda).*",
    "google.com/tpu": r"tpus?",
    "cpu": r"v?cpus?|cores?",
    "memory": r"mem|ram",
    "ephemeral-storage": r"disk|.*(storage|ephemeral).*",
    "hugepages-2Mi": r"huge-?pages.*",
}

_REASONS = (
    *("InvalidImageName", "ErrImageNeverPull", "ErrImagePull", "ImagePullBackOff", "ImageInspectError"),
    *("RegistryUnavailable", "SignatureValidationFailed", "CreateContainerConfigError", "CreateContainerError"),
    *("RunContainerError", "StartError", "ContainerCannotRun", "PreCreateHookError", "PreStartHookError"),
    *("PostStartHookError", "FailedPostStartHook", "CrashLoopBackOff", "Error", "OOMKilled", "Unknown"),
    *("FailedMount", "FailedMapVolume", "FailedAttachVolume", "FailedPrepareDynamicResources", "FailedCreate"),
    *("FailedCreatePodSandBox", "NetworkNotReady", "Unschedulable", "SchedulingGated", "SchedulerError", "Pending"),
    *("Evicted", "EvictionByEvictionAPI", "TerminationByKubelet", "DeletionByTaintManager", "DeletionByPodGC"),
    *("Preempting", "Preempted", "PreemptionByScheduler", "Terminated", "Shutdown", "NodeShutdown", "NodeLost"),
    *("OutOfcpu", "OutOfmemory", "OutOfpods", "NodeAffinity", "NodePorts", "UnexpectedAdmissionError"),
    *("TopologyAffinityError", "ResourceReservationTimeout", "Pulling", "ContainerCreating", "PodInitializing"),
    *("ContainersNotReady", "ReadinessGatesNotReady", "NodeNotReady", "Terminating", "FailedResourceClaimCreation"),
)
# The causes and categories that Kubernetes itself never gives as a reason.
OUR_WORDS = frozenset({*CATEGORY_OF, *(category.value for category in Category)} - {*_REASONS})
# People see these in events and in a Job's conditions, or remember them so, but no diagnosis has them as its reason.
_OTHER_REASONS = {
    "FailedScheduling": 'for a pod that waits, that is only the reason of the event; did you mean "Unschedulable"?',
    "Unhealthy": 'that is the reason of the event; did you mean "ProbeFailed" or "NeverReady", under causes?',
    "Killing": 'that is the reason of the event; did you mean "ProbeFailed" or "HookFailed", under causes?',
    "FailedKillPod": 'that is the reason of the event; did you mean "StuckTerminating", under causes?',
    "InspectFailed": 'that is the reason of the event; did you mean "InvalidImageName"?',
    "BackOff": 'that is the reason of the event; did you mean "CrashLoopBackOff" or "ImagePullBackOff"?',
    "BackoffLimitExceeded": "a Job has that reason only once it has failed; to count failures, use minFailures",
    "DeadlineExceeded": "Kubernetes has already ended a pod or Job that has that reason",
    "OutOfMemory": 'did you mean "OOMKilled", or "OutOfmemory" for a pod that its node turned away?',
    "ImagePullError": 'did you mean "ErrImagePull"?',
    "CrashLoop": 'did you mean "CrashLoopBackOff"?',
    **dict.fromkeys(("OOM", "OOMKill", "OOMKilling"), 'did you mean "OOMKilled"?'),
}
# These causes can show in a scheduler's event alone, and then have its reason, FailedScheduling.
_FROM_SCHEDULERS = frozenset({"PodRejected", "MissingResourceClaim", "MissingVolumeClaim"})
# One changed letter makes another plausible name of a shorter word, such as MLJob of MXJob.
_SHORTEST_WITH_TYPO = 7


def misspellings(match: Match) -> Iterator[str]:
    """Yield a message for each value that is a mistake, with the likely one."""
    names_rejection = match.causes & _FROM_SCHEDULERS if match.causes else Category.CONFIG in match.categories
    reasons = match.reasons - OUR_WORDS - ({"FailedScheduling"} if names_rejection else set())
    checks = (
        ("owner kind", match.owner_kinds, _kind_advice),
        ("resource", match.requests | {name for name, _ in match.min_requests}, _resource_advice),
        ("reason", reasons, _reason_advice),
    )
    for noun, values, advice_for in checks:
        for value in sorted(values):
            if advice := advice_for(value):
                yield f'can never match the {noun} "{value}": {advice}'


def _kind_advice(kind: str) -> str:
    return _question(kind, _OTHER_NAMES_OF_KINDS.get(kind.lower()) or _intended(kind, _KINDS))


def _resource_advice(resource: str) -> str:
    bare = re.sub(r"^(requests|limits)\.", "", resource)  # A ResourceQuota writes these before a resource's name.
    if "/" in bare:
        return _question(resource, next((each for each in _DEVICES if _is_device(bare, each)), bare))
    if _STANDARD_RESOURCE.fullmatch(bare):
        return _question(resource, bare)
    others = (each for each, pattern in _OTHER_NAMES_OF_RESOURCES.items() if re.fullmatch(pattern, bare.lower()))
    by_name = (each for each in _DEVICES if each.endswith(f"/{bare.lower()}"))
    meant = _intended(bare, _RESOURCES) or next(others, None) or next(by_name, None)
    return _question(resource, meant) or f"a device needs its domain, as in example.com/{bare}"


def _is_device(resource: str, device: str) -> bool:
    """A vendor has several devices with similar names, such as gpu and vgpu, so a changed letter there is no typo."""
    (domain, _, name), (vendor, _, known) = resource.partition("/"), device.partition("/")
    same_vendor = domain in (vendor.rpartition(".")[0] + ending for ending in ("", ".com", ".io", ".org"))
    return bool(_intended(name, [known]) and (same_vendor or _intended(domain, [vendor])))


def _reason_advice(reason: str) -> str:
    if reason in _REASONS:
        return ""
    if reason in _OTHER_REASONS:
        return _OTHER_REASONS[reason]
    # kubectl's STATUS column writes "Init:" before the reason of an init container.
    meant = _intended(reason.removeprefix("Init:"), [*_REASONS, *_OTHER_REASONS, *sorted(OUR_WORDS)])
    if meant in OUR_WORDS:
        return f'did you mean "{meant}", under {"causes" if meant in CATEGORY_OF else "categories"}?'
    return _OTHER_REASONS.get(meant or "") or _question(reason, meant)


def _question(value: str, meant: str | None) -> str:
    return "" if meant in (None, value) else f'did you mean "{meant}"?'


def _intended(word: str, known: Iterable[str]) -> str | None:
    """The known word from which `word` differs at most by case, punctuation, a plural or one typo."""
    by_letters = {_letters(each): each for each in known}
    letters = _letters(word)
    same = by_letters.get(letters) or by_letters.get(letters.removesuffix("s"))
    return same or next((each for key, each in by_letters.items() if _is_typo(letters, key)), None)


def _letters(word: str) -> str:
    return re.sub(r"[-_]", "", word).lower()


def _is_typo(word: str, known: str) -> bool:
    """Whether two neighbours are swapped or, in a long word, one letter after the first is added, lost or changed."""
    if abs(len(word) - len(known)) > 1 or word[:1] != known[:1] or word[-1:].isdigit():
        return False
    at = next((index for index, pair in enumerate(zip(word, known, strict=False)) if pair[0] != pair[1]), None)
    start = min(len(word), len(known)) if at is None else at
    given, right = word[start:], known[start:]
    if given[:2] == right[:2][::-1] and given[2:] == right[2:]:
        return True
    return len(known) >= _SHORTEST_WITH_TYPO and (given[1:] in (right, right[1:]) or given == right[1:])

"""What goes into a classification, and what comes out."""

from dataclasses import dataclass
from enum import StrEnum

from triage.diagnosis.causes import Category


class Stage(StrEnum):
    """Where in a pod's life a message comes from. The same words mean different things in different stages."""

    IMAGE = "image"  # image waiting reasons, and "Failed to pull image" events
    CONFIG = "config"  # CreateContainerConfigError
    START = "start"  # the runtime creating and starting a container, and its hooks
    VOLUME = "volume"  # mount, attach, map and dynamic resource events
    SANDBOX = "sandbox"  # FailedCreatePodSandBox and NetworkNotReady events
    SCHEDULING = "scheduling"  # the PodScheduled condition
    ADMISSION = "admission"  # a Job's FailedCreate events
    POD = "pod"  # a failed pod's own reason, or its DisruptionTarget condition


@dataclass(frozen=True, slots=True)
class Names:
    """Names from the pod, for the wording of a fix. They never change the cause."""

    namespace: str = ""
    container: str = ""
    image: str = ""
    pull_secrets: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Classification:
    category: Category
    cause: str
    fix: str
    subject: str = ""  # This is the thing at fault. Like `fix`, it is the same from one retry to the next.
    vague: bool = False  # The message says that something failed, but not why.

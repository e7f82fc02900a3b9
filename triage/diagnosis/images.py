"""Which of a pod's images a diagnosis is about."""

from triage.diagnosis.containers import IMAGE_REASONS
from triage.diagnosis.messages.classifier import NAME_LIMIT
from triage.diagnosis.model import Diagnosis
from triage.objects.pod import PodSpec
from triage.text import printable


def images_at_fault(diagnosis: Diagnosis, spec: PodSpec) -> tuple[str, ...]:
    """The one image at fault, or all that could be if the fault is in no one container or volume of this pod."""
    volumes = tuple(each.image.reference for each in spec.volumes if each.image)
    if diagnosis.reason in IMAGE_REASONS:  # A volume's failed pull shows on each container that mounts it.
        for reference in volumes:
            if printable(reference, NAME_LIMIT) == diagnosis.subject:
                return (reference,)
    containers = spec.containers + spec.init_containers
    for container in containers + spec.ephemeral_containers:
        if container.name == diagnosis.container:
            return (container.image,)
    if diagnosis.cause == "SlowPull" and diagnosis.container is None and volumes:
        return volumes
    return tuple(dict.fromkeys((*(each.image for each in containers), *volumes)))

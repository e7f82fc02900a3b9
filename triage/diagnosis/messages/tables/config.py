"""CreateContainerConfigError: the kubelet gathering a container's environment, mounts and user."""

from triage.diagnosis.messages.tables import passing
from triage.diagnosis.messages.tables.entry import Entry

_WAIT_FIX = "Wait for the cluster to create {ns}{name}, or ask a cluster administrator why it has not."

ENTRIES = (
    Entry("RuntimeFailure", r"\b(?:configmap|secret)s? {name} not found", _WAIT_FIX, named=passing.PLATFORM_OBJECTS),
    Entry("VolumeUnavailable", r"failed to (?:prepare|create) subPath|cannot find volume|^l?stat {}: no such file"),
    Entry("RuntimeFailure", passing.ANY),
    Entry("RuntimeFailure", r"host IP unknown|image not known|no such image|is forbidden: User"),
    # The errors from here on are permanent.
    Entry("MissingSecret", r"\bsecrets? {name} not found"),
    Entry("MissingConfigMap", r"\bconfigmaps? {name} not found"),
    Entry(
        "MissingKey",
        r"couldn't find key {key} in Secret {name}",
        "Add key {key} to Secret {name}, or mark the reference optional.",
    ),
    Entry(
        "MissingKey",
        r"couldn't find key {key} in ConfigMap {name}",
        "Add key {key} to ConfigMap {name}, or mark the reference optional.",
    ),
    Entry(
        "MissingKey",
        r"environment variable key {key} not found in file",
        "Write key {key} to the environment file of {container}, or mark the reference optional.",
    ),
    Entry(
        "InvalidContainerConfig",
        r"runAsNonRoot and image (?:will run as root|has non-numeric user)|runAsUser breaks non-root policy",
        "Set runAsUser of {container} to a number other than 0, or turn runAsNonRoot off.",
    ),
    Entry(
        "InvalidContainerConfig",
        r"^missing value for {name}",
        "Give {container} a value for {name}, which its subPathExpr uses.",
    ),
    Entry(
        "InvalidContainerConfig",
        r"SubPath {}:? must not (?:be an absolute path|contain)",
        "Make each subPath of {container} a relative path that stays inside its volume.",
    ),
    Entry(
        "InvalidContainerConfig",
        r"pod (?:Hostname|Subdomain) {} is not a valid DNS label",
        "Limit the pod's hostname and subdomain to 63 lower-case letters, digits and hyphens.",
    ),
)

"""Which pods form a gang. A gang never reaches beyond its namespace."""

from collections.abc import Callable

from triage.diagnosis.diagnose import is_placeholder
from triage.objects import Pod
from triage.objects.meta import EPOCH, Time, Wire

_YUNIKORN = "yunikorn.apache.org/"
_COSCHEDULING = "scheduling.x-k8s.io/pod-group"


class Gang(Wire, frozen=True):
    kind: str
    id: str
    label: str = ""  # for the kind `label`
    until: Time = EPOCH  # pods created later belong to another run that reuses the id

    @property
    def selector(self) -> str:
        """A label selector that every member meets. The id is left out: it need not be a valid label value."""
        return {"label": self.label, "coscheduling": _COSCHEDULING, "spark": "spark-role"}.get(self.kind, "")

    def includes(self, pod: Pod) -> bool:
        read = _READERS.get(self.kind)
        return not is_placeholder(pod) and (read(pod) if read else pod.metadata.labels.get(self.label)) == self.id


def gang_of(pod: Pod, label: str | None) -> Gang | None:
    """A rule that names a label means that label and nothing else."""
    if label:
        value = pod.metadata.labels.get(label)
        return Gang("label", value, label) if value else None
    for kind, read in _READERS.items():
        if (found := read(pod)) and (kind != "application" or _is_application(pod, found)):
            return Gang(kind, found)
    return None


def _application(pod: Pod) -> str | None:
    """The YuniKorn or Spark application. A generated id is shared by unrelated pods, and so is none."""
    labels, annotations = pod.metadata.labels, pod.metadata.annotations
    ids = (
        labels.get(f"{_YUNIKORN}app-id"),
        annotations.get(f"{_YUNIKORN}app-id"),
        labels.get("applicationId"),
        labels.get("spark-app-selector"),
    )
    return next((each for each in ids if each and not each.endswith("-autogen")), None)


def _is_application(pod: Pod, found: str) -> bool:
    """Away from YuniKorn, `applicationId` is as likely a company's own label for unrelated pods."""
    keys = (*pod.metadata.labels, *pod.metadata.annotations)
    return (
        pod.spec.scheduler_name == "yunikorn"
        or found == pod.metadata.labels.get("spark-app-selector")
        or any(key.startswith(_YUNIKORN) for key in keys)
    )


def _spark_driver(pod: Pod) -> str | None:
    role = pod.metadata.labels.get("spark-role")
    if role == "driver":
        return pod.metadata.uid
    return pod.owner.uid if role == "executor" and pod.owner and pod.owner.is_a(Pod) else None


def _volcano(pod: Pod) -> str | None:
    annotations = pod.metadata.annotations
    return annotations.get("scheduling.k8s.io/group-name") or annotations.get("scheduling.volcano.sh/group-name")


_READERS: dict[str, Callable[[Pod], str | None]] = {
    "application": _application,
    "volcano": _volcano,
    "coscheduling": lambda pod: pod.metadata.labels.get(_COSCHEDULING),
    "spark": _spark_driver,
}

"""Which pods form a gang. A gang never reaches beyond its namespace."""

from collections.abc import Callable

from msgspec.structs import replace

from triage.diagnosis.diagnose import is_placeholder
from triage.objects import Job, Pod
from triage.objects.meta import EPOCH, Time, Wire

_YUNIKORN = "yunikorn.apache.org/"
_COSCHEDULING = "scheduling.x-k8s.io/pod-group"
_LONGEST_LABEL_VALUE = 63


class Gang(Wire, frozen=True):
    kind: str
    id: str
    label: str = ""  # for the kind `label`
    driver: str = ""  # the UID of its Spark driver, which need not carry the id
    until: Time = EPOCH  # what is created later belongs to another run that reuses the id

    @property
    def selector(self) -> str:
        """A label selector that every member meets. The id is left out: it need not be a valid label value."""
        return "" if self.driver else {"label": self.label, "coscheduling": _COSCHEDULING}.get(self.kind, "")

    def includes(self, subject: Pod | Job) -> bool:
        pod = _as_pod(subject)
        read = _READERS.get(self.kind)
        named = (read(pod) if read else pod.metadata.labels.get(self.label)) == self.id
        return (named or self.is_of_driver(pod)) and not is_placeholder(pod)

    def is_driver(self, subject: Pod | Job) -> bool:
        return subject.metadata.uid == self.driver

    def is_of_driver(self, pod: Pod) -> bool:
        """Whether it is the driver or one of its executors. Unlike an id, that is never true of another run."""
        return bool(self.driver) and self.driver in (pod.metadata.uid, _spark_driver(pod))


def gang_of(subject: Pod | Job, label: str | None) -> Gang | None:
    """A rule that names a label means that label and nothing else."""
    pod = _as_pod(subject)
    if label:
        value = pod.metadata.labels.get(label)
        return Gang("label", value, label) if value else None
    for kind, read in _READERS.items():
        if found := read(pod):
            return Gang(kind, found, driver=_spark_driver(pod) or "")
    return None


def _as_pod(subject: Pod | Job) -> Pod:
    """A Job is in the gang that its pods would be in."""
    if isinstance(subject, Pod):
        return subject
    template = subject.template
    metadata = replace(template.metadata, namespace=subject.metadata.namespace, uid="", owner_references=())
    return Pod(metadata=metadata, spec=template.spec)


def _application(pod: Pod) -> str | None:
    """The YuniKorn or Spark application, by YuniKorn's own order of precedence."""
    labels, annotations = pod.metadata.labels, pod.metadata.annotations
    # Away from YuniKorn, `applicationId` is as likely a company's own label for unrelated pods.
    on_yunikorn = pod.spec.scheduler_name == "yunikorn" or any(
        key.startswith(_YUNIKORN) for key in labels | annotations
    )
    ids = (
        labels.get(f"{_YUNIKORN}app-id"),
        annotations.get(f"{_YUNIKORN}app-id"),
        labels.get("applicationId") if on_yunikorn else None,
        labels.get("spark-app-selector"),
    )
    return next((each for each in ids if each and not _is_generated(each, pod)), None)


def _is_generated(found: str, pod: Pod) -> bool:
    """YuniKorn writes these on pods that name no application, and unrelated pods get the same one."""
    shared = f"yunikorn-{pod.metadata.namespace}-autogen"[:_LONGEST_LABEL_VALUE]
    return found == shared or found.endswith(("-autogen", "-uniqueautogen"))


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

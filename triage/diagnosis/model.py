"""A diagnosis: one fault of one pod or Job."""

from datetime import datetime, timedelta

import msgspec

from triage.diagnosis.causes import Category
from triage.diagnosis.messages import Classification
from triage.objects.evidence import Evidence
from triage.text import printable


class Diagnosis(msgspec.Struct, frozen=True, gc=False, kw_only=True):
    category: Category
    cause: str
    container: str | None = None
    reason: str  # Kubernetes' own, as is the message
    message: str
    fix: str
    subject: str = ""  # the Secret, image or other thing at fault
    exit_code: int | None = None  # only where the program itself chose it, or ran out of memory
    restarts: int = 0

    episode: str  # equal for as long as the same fault goes on
    began: datetime  # the best guess at when it did, from clocks that may be skewed
    since: datetime  # what `after` counts from

    retried: bool = False  # Kubernetes tries again, so only a new failure shows that the fault is still there
    by_new_pod: bool = False  # the pod has failed, so the next try is its replacement
    failure: Evidence | None = None  # the latest failed try, unless there has been progress since
    progress: str = ""  # a sign that it is about to clear
    restarted: bool = False  # the container exited a moment ago and runs again
    unsettled: bool = False  # the status of the pod or its Job may be about to tell another story
    auxiliary: bool = False  # of a sidecar or ephemeral container: it counts only for a rule that names it

    @property
    def evidence(self) -> str:
        """Kubernetes' words, fit to show."""
        text = printable(self.message, 400)
        if self.exit_code is None:
            return text or printable(self.reason, 100)
        return f"exit code {self.exit_code}: {text}" if text else f"exit code {self.exit_code}"

    @property
    def default_after(self) -> timedelta:
        at_once = self.category in (Category.CONTAINER, Category.DISRUPTION) or self.cause == "InvalidImageName"
        return timedelta(0) if at_once else timedelta(minutes=5)


def diagnosis_of(found: Classification, reason: str, message: str, began: datetime, **details: object) -> Diagnosis:
    """Build a diagnosis whose episode lasts while the cause, the container and the thing at fault stay the same."""
    diagnosis = Diagnosis(
        category=found.category,
        cause=found.cause,
        reason=reason,
        message=message,
        fix=found.fix,
        subject=found.subject,
        episode=f"{found.cause}/{details.get('container', '')}/{found.subject}",
        began=began,
        since=began,
    )
    return msgspec.structs.replace(diagnosis, **details)

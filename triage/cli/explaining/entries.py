"""One thing that is, or was, wrong with one object."""

import re
from dataclasses import dataclass
from datetime import datetime

from triage.actions.verdict import Verdict, standing_verdict
from triage.cli.explaining.outlook import Outlook, outlook_of
from triage.diagnosis.diagnose import diagnose
from triage.diagnosis.episodes import with_stored_clocks
from triage.diagnosis.model import Diagnosis, Snapshot
from triage.objects import Job, JobSet, Pod
from triage.policy.decide import Ruling, decide
from triage.policy.library import Scope

# Whole devices and slices of them, but not their memory or cores.
_GPU = re.compile(r".+/v?gpu(\.shared)?|nvidia\.com/mig-.+|gpu\.intel\.com/(i915|xe)")


@dataclass(frozen=True, slots=True)
class Entry:
    subject: Pod | Job | JobSet
    workload: str  # the top owner, such as cronjob/nightly
    diagnosis: Diagnosis
    outlook: Outlook
    pod: Pod | None = None  # the pod at fault, if it is still there
    pod_name: str | None = None
    verdict: Verdict | None = None
    basis: tuple[Scope, Snapshot, Ruling] | None = None  # of a present diagnosis

    @property
    def gpus(self) -> float:
        """Those that the pod keeps from others: it has a node, and has not ended."""
        pod = self.pod
        if pod is None or pod.finished or not pod.spec.node_name:
            return 0
        return sum(amount for name, amount in pod.spec.requests().items() if _GPU.fullmatch(name))


def present_entries(snapshot: Snapshot, scope: Scope, now: datetime) -> list[Entry]:
    """Diagnose and decide, as the controller does."""
    subject, pod = snapshot.subject, snapshot.pod
    diagnoses = [] if standing_verdict(subject) else diagnose(snapshot, now)
    rulings = (decide(scope, snapshot, each) for each in with_stored_clocks(diagnoses, subject, now))
    return [
        Entry(
            subject,
            workload_of(snapshot),
            ruling.diagnosis,
            outlook_of(snapshot, ruling, now),
            pod,
            pod.metadata.name if pod else None,
            basis=(scope, snapshot, ruling),
        )
        for ruling in rulings
        if ruling.counts
    ]


def workload_of(snapshot: Snapshot) -> str:
    top = snapshot.top_owner
    suffix = snapshot.subject.metadata.labels.get("pod-template-hash")
    if top.kind == "ReplicaSet" and suffix and top.name.endswith(f"-{suffix}"):
        return f"deployment/{top.name.removesuffix(f'-{suffix}')}"
    return f"{top.kind.lower()}/{top.name}"

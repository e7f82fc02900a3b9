"""The PodScheduled condition. Its counts change with every attempt, so nothing here captures them."""

from triage.diagnosis.messages.tables import passing
from triage.diagnosis.messages.tables.entry import Entry

ENTRIES = (
    Entry(
        "Gated",
        fix="Wait for the controller that set the pod's scheduling gate to release it.",
        reason="SchedulingGated",
    ),
    Entry("Unschedulable", r"ephemeral volume controller"),
    Entry("Unschedulable", passing.ANY),
    Entry(
        "Unschedulable",
        r"unbound immediate PersistentVolumeClaims",
        "Wait for the pod's PersistentVolumeClaims to get their storage, or check their events and storage class.",
    ),
    # This fits only if the missing claim is the sole reason, on every node.
    Entry(
        "MissingVolumeClaim",
        r"^(?:0/(\d+) nodes (?:are )?(?:un)?available: (?:\1 )?|(?:error while )?running [^:]{0,80}: )?"
        r"(?:error getting PVC {}: )?persistentvolumeclaims? {name} not found(?:\.(?!,? \d)|$)",
    ),
    Entry("Unschedulable", fallback=True),
)

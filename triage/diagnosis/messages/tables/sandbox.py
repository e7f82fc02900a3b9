"""Creating the pod's sandbox and network. Nothing here is the workload's fault for certain."""

from triage.diagnosis.messages.tables.entry import Entry

ENTRIES = (
    Entry(
        "SandboxFailed",
        r"failed to assign an IP|no IP addresses available|no (?:available|free) IP|range is full",
        "Wait for a pod IP address to come free, or ask a cluster administrator to add more.",
    ),
    Entry(
        "SandboxFailed",
        r"no runtime for {name} is configured",
        "Send the pod to nodes that have runtime {name}, or correct its runtimeClassName.",
    ),
    Entry("SandboxFailed", fallback=True),
)

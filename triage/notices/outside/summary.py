"""A summary: one or more messages with the same routing labels, in a size that does not grow with their number."""

import hashlib
from collections import Counter

from triage.notices.notice import Result
from triage.notices.outside.message import Message

MOST_NAMES = 10


class Summary:
    """A summary of one message is sent as that message."""

    def __init__(self, message: Message, queued_at: float) -> None:
        self.first = message
        self.queued_at = queued_at  # of the newest message, on the monotonic clock
        self.count = 1
        self.counts = Counter({(message.result, message.action, message.cause): 1})
        self.namespaces = {message.namespace}
        self.workloads = [(message.namespace, message.workload)]  # the first few
        self.since = self.until = message.time
        self.not_before = message.not_before if message.result is Result.WARNED else None  # the earliest

    @property
    def id(self) -> str:
        """It is the same in a retry and for every Alertmanager, unless more messages have been added."""
        return "pod-triage." + hashlib.sha256(f"{self.first.id}\n{self.count}".encode()).hexdigest()[:24]

    @property
    def namespace(self) -> str:
        """It is empty if the messages are from several."""
        return self.first.namespace if len(self.namespaces) == 1 else ""

    @property
    def causes(self) -> set[str]:
        return {cause for _, _, cause in self.counts}

    def add(self, other: "Summary") -> None:
        self.queued_at = max(self.queued_at, other.queued_at)
        self.count += other.count
        self.counts.update(other.counts)
        self.namespaces |= other.namespaces
        self.workloads = list(dict.fromkeys(self.workloads + other.workloads))[:MOST_NAMES]
        self.since, self.until = min(self.since, other.since), max(self.until, other.until)
        self.not_before = min(filter(None, (self.not_before, other.not_before)), default=None)

"""What a kind of destination must offer, and how it says that a request has failed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from triage.notices.outside.summary import Summary

# These say for how many seconds after it was queued a message is still tried.
DURING_AN_OUTAGE = 6 * 3600.0
DURING_A_ROTATION = 180.0  # the kubelet takes a minute or two to update a mounted Secret


@dataclass(frozen=True, slots=True)
class Failure:
    why: str  # safe to log, since it holds nothing of the URL or of the response's text
    patience: float = DURING_AN_OUTAGE
    retry_after: float = 0.0


class Sender(Protocol):
    most_per_request: int
    seconds_per_request: float  # the lasting pace that the destination allows, or 0 for any

    async def send(self, summaries: Sequence[Summary]) -> Failure | None:
        """Make one request, within a time limit."""

    async def close(self) -> None: ...

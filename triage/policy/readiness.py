"""Whether an ending that a rule asks for may happen now. Silence proves nothing."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from triage.policy.decide import Decision

# A failed try shows that the fault was there at that moment, and says less with every second that follows.
PROOF_LASTS = timedelta(seconds=15)
# How long an exit must stand on an unfinished pod: the word of an eviction or a deadline may come after it.
SETTLE = timedelta(seconds=3)


@dataclass(frozen=True, slots=True)
class Wait:
    why: str
    until: datetime | None = None  # None where only news can end the wait


_NEXT_TRY = Wait("waiting for Kubernetes' next try")


def wait_for(decision: Decision, now: datetime, unproven_before: datetime) -> Wait | None:
    """Return None if the ending is due and proven.

    Failures up to `unproven_before` do not count: the controller was not watching yet, or had to hold the ending.
    """
    diagnosis, deadline = decision.diagnosis, decision.act_at
    if now < deadline:
        return Wait("waiting for the rule's `after`", deadline)
    if diagnosis.progress:
        return Wait(diagnosis.progress, now + timedelta(minutes=1))
    if diagnosis.unsettled and now < diagnosis.since + SETTLE:
        return Wait("waiting for the pod's status to settle", diagnosis.since + SETTLE)
    at_once = deadline == diagnosis.since
    if diagnosis.restarted:
        # The kubelet restarts a container within a second, so a rule with no `after` must not depend on who is faster.
        watched = diagnosis.began > unproven_before - timedelta(seconds=1) and now - diagnosis.since <= PROOF_LASTS
        return None if at_once and watched else Wait("the container is running again")
    if not diagnosis.retried or (diagnosis.by_new_pod and at_once):
        return None
    failure = diagnosis.failure
    if failure is None or failure.seen is None or failure.seen <= unproven_before or now - failure.seen > PROOF_LASTS:
        return _NEXT_TRY
    # It happened no later than we heard of it, whatever a node's clock says.
    if min(failure.last, failure.seen) < deadline:
        return _NEXT_TRY
    return Wait("waiting for the outcome of Kubernetes' latest try", failure.seen) if now < failure.seen else None

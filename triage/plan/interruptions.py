"""An interruption: a Retry or a Suspend, as it is written on the Job.

All that a controller needs to finish one, and the count of retries, is in a condition, which users cannot write or
copy. A condition cannot be written together with the spec, so the write that interrupts the workload carries an
annotation. Until that has been seen, the interruption has not begun.
"""

from datetime import datetime
from functools import lru_cache

import msgspec

from triage.objects import EPOCH, Condition, Job, Object, Pod, decode
from triage.objects.meta import Time, Wire
from triage.objects.times import timestamp
from triage.plan.verdict import RECHECK_FOR, Verdict, verified_verdict
from triage.policy.model import Action
from triage.workloads import Snapshot

INTERRUPTED = "podtriage.io/Interrupted"  # True while there are steps left to take
RETRIES = "podtriage.io/retries"
ANNOTATIONS = {Action.RETRY: "podtriage.io/retried", Action.SUSPEND: "podtriage.io/suspended"}


class PastRetry(Wire, frozen=True):
    uids: tuple[str, ...] = ()  # of the pod at fault, and unless it is whole of those that were given back with it
    nodes: tuple[str, ...] = ()  # that were blamed
    time: Time = EPOCH
    whole: bool = False  # all of the Job's pods were started again
    shared: bool = False  # it counts as part of an earlier one


class Steering(Wire, frozen=True):
    """The nodes that a Job's next pods keep away from."""

    nodes: tuple[str, ...] = ()
    required: bool = False  # or else they only prefer other nodes


class Interruption(Wire, frozen=True):
    """Stored ones must stay readable: add fields with defaults, and never rename or remove one."""

    verdict: Verdict
    note: str = ""
    resume: str = ""  # for Suspend: the command that resumes the workload
    retried: tuple[PastRetry, ...] = ()  # those that have been finished
    retry: PastRetry | None = None  # what this one adds to them
    steering: Steering | None = None  # for a Retry that starts all of the Job's pods again
    generation: int = 0  # this and the next are the Job's, from before the interruption
    backoff_limit: int = 0
    begun: bool = False  # the Job has been suspended for a Retry, even if someone has removed the annotation since
    void: bool = False  # it was given up before it had stopped any pod

    @property
    def annotation(self) -> dict[str, str]:
        resume = f" Once the fault is mended, resume it with: {self.resume}" if self.resume else ""
        text = f"{timestamp(self.verdict.time)}: {self.note}. {self.verdict.message}{resume}"
        return {ANNOTATIONS[self.verdict.action]: text}

    def has_begun_on(self, target: Object) -> bool:
        """Several pods can be replaced in one second, so the annotation must also name this one."""
        verdict, written = self.verdict, target.metadata.annotations.get(ANNOTATIONS[self.verdict.action], "")
        return self.begun or (written.startswith(timestamp(verdict.time)) and (verdict.pod or "") in written)

    def condition(self, *, under_way: bool) -> Condition:
        message, time = msgspec.json.encode(self).decode(), self.verdict.time.replace(microsecond=0)
        return Condition(INTERRUPTED, str(under_way), self.verdict.action.value, message, time)


def under_way(obj: Object | None) -> Interruption | None:
    condition = obj.condition(INTERRUPTED) if isinstance(obj, Job) else None
    return _read(condition.message) if condition else None


def last_interruption(job: Job | None) -> Interruption | None:
    finished = job.condition(INTERRUPTED, "False") if job else None
    return _read(finished.message) if finished else under_way(job)


def lately_finished(obj: Object | None, now: datetime) -> Interruption | None:
    """One whose Event or record a new leader still makes up for, since the last may not have got to them."""
    last = last_interruption(obj) if isinstance(obj, Job) and not under_way(obj) else None
    return last if last and not last.void and now - last.verdict.time < RECHECK_FOR else None


def verdict_to_finish(obj: Pod | Job, now: datetime) -> Verdict | None:
    """Of an ending, or else of an interruption."""
    found = under_way(obj) or lately_finished(obj, now)
    return verified_verdict(obj) or (found.verdict if found else None)


def past_retries(job: Job | None) -> tuple[PastRetry, ...]:
    return found.retried if (found := last_interruption(job)) else ()


def blamed_nodes(job: Job) -> list[str]:
    """Those of its finished retries, the oldest first."""
    return [node for each in past_retries(job) for node in each.nodes]


def retries_used(job: Job) -> int:
    return sum(not each.shared for each in past_retries(job))


def shares_retry(pod: Pod, job: Job) -> bool:
    """Whether it was already on its node when another pod there was replaced. One bad node takes one retry."""
    replacements = (each for each in past_retries(job) if not (each.whole or each.shared))
    return any(pod.spec.node_name in each.nodes and pod.created <= each.time for each in replacements)


def was_retried(pod: Pod, job: Job | None) -> bool:
    """Whether a Retry has answered the pod's fault, so that no rule may answer it again."""
    if (last := last_interruption(job)) is None:
        return False
    has_restarted = last.steering and job and last.has_begun_on(job)
    for each in (*last.retried, *([last.retry] if last.retry and has_restarted else ())):
        if pod.metadata.uid in each.uids or (each.whole and not pod.active and pod.last_change <= each.time):
            return True
    return False


def is_being_interrupted(snapshot: Snapshot, action: Action) -> bool:
    """Whether an action on the subject must wait. While just one pod is replaced, the others can still end the Job."""
    found, pod = under_way(snapshot.job), snapshot.pod
    if found is None or not any(map(found.has_begun_on, snapshot.read_owners)):
        return False
    if found.verdict.action is Action.SUSPEND or found.steering:
        return True
    if pod and pod.metadata.uid == found.verdict.uid:
        return not pod.active or pod.has_stop_deadline
    return action.interrupts


@lru_cache(maxsize=64)
def _read(message: str) -> Interruption | None:
    try:
        found = decode(message.encode(), Interruption)
    except (ValueError, RecursionError):
        return None
    return found if found.verdict.action.interrupts else None

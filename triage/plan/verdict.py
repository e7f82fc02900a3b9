"""The verdict: why we ended something, written on the object, and all that is needed to finish ending it."""

import hashlib
from datetime import datetime, timedelta

import msgspec

from triage.objects import Condition, Job, Object, decode
from triage.objects.times import BoundedTimes, Time
from triage.policy.model import API_VERSION, Action
from triage.policy.rule_order import RuleMatch
from triage.text import printable, sentence
from triage.workloads import Gang, Snapshot

ANNOTATION = "podtriage.io/verdict"
# This condition holds a hash of the annotation. Users can write and copy annotations, but not conditions.
VERDICT_CONDITION = "podtriage.io/Verdict"
ENDED_REASON = "TriageEnded"  # of the Event that has the verdict's message
ALSO_ENDED_REASON = "TriageAlsoEnded"  # of the Event that shows that the same ending took more than one pod or Job
# For this long a new leader checks that nothing was left undone on a workload that has already stopped.
RECHECK_FOR = timedelta(minutes=10)


class Verdict(BoundedTimes, frozen=True, rename="camel", kw_only=True):
    """Stored verdicts must stay readable: add fields with defaults, and never rename or remove one."""

    api_version: str = API_VERSION
    category: str
    cause: str
    reason: str = ""
    pod: str | None = None  # the pod at fault; None for a Job that could not create one
    uid: str | None = None
    node: str | None = None
    container: str | None = None
    exit_code: int | None = None
    evidence: str = ""
    rule: str
    action: Action
    fix: str = ""
    hint: str = ""
    time: Time
    since: Time | msgspec.UnsetType = msgspec.UNSET  # when the episode began
    job_started: Time | None = None  # which run of the Job it is about: resuming a suspended Job starts another
    attempt: int | None = None  # how often the Job's group had restarted when it made the Job
    gang: Gang | None = None  # only on the one member from which the others are ended
    # The time of the workload's earlier verdict, with which this one counts as one ending.
    part_of: Time | msgspec.UnsetType = msgspec.UNSET

    @property
    def text(self) -> str:
        return msgspec.json.encode(self).decode()

    @property
    def message(self) -> str:
        where = [f"{noun} {name}" for noun, name in (("pod", self.pod), ("container", self.container)) if name]
        head = f"{self.category} {self.cause}: {', '.join(where) or 'no pod'}: {sentence(self.evidence)}"
        return printable(f"{head} {self.fix} {self.hint} (rule {self.rule})", 4000)

    def condition(self, *, whole: bool = False) -> Condition:
        """With `whole` it holds the verdict itself, for an object that has no room for the annotation."""
        message = self.text if whole else _condition_message(self.text)
        return Condition(VERDICT_CONDITION, "True", self.action.value, message, self.time.replace(microsecond=0))


def verdict_for(snapshot: Snapshot, match: RuleMatch, action: Action, now: datetime) -> Verdict:
    diagnosis, pod = match.diagnosis, snapshot.pod
    return Verdict(
        category=diagnosis.category.value,
        cause=diagnosis.cause,
        reason=printable(diagnosis.reason, 100),
        pod=pod.metadata.name if pod else None,
        uid=pod.metadata.uid if pod else None,
        node=(pod.spec.node_name or None) if pod else None,
        container=diagnosis.container,
        exit_code=diagnosis.exit_code,
        evidence=diagnosis.evidence,
        rule=match.rule.id,
        action=action,
        fix=diagnosis.fix,
        hint=printable(match.rule.hint),
        time=now,
        since=diagnosis.since,
        job_started=snapshot.job.status.start_time if snapshot.job else None,
        attempt=snapshot.attempt,
    )


def written_verdict(obj: Object) -> Verdict | None:
    """What the object says, whoever wrote it. It may be shown, but must not be acted on."""
    try:
        return decode((_in_condition(obj) or obj.metadata.annotations[ANNOTATION]).encode(), Verdict)
    except (KeyError, ValueError, RecursionError):
        return None


def verified_verdict(obj: Object) -> Verdict | None:
    """The verdict under which we began to end this very pod, or this run of the Job. A copied one gives None."""
    condition = obj.condition(VERDICT_CONDITION)
    if condition is None:
        return None
    if not _in_condition(obj) and condition.message != _condition_message(obj.metadata.annotations.get(ANNOTATION, "")):
        return None
    verdict = written_verdict(obj)
    if verdict and isinstance(obj, Job) and verdict.job_started != obj.status.start_time:
        return None
    return verdict


def _in_condition(obj: Object) -> str:
    condition = obj.condition(VERDICT_CONDITION)
    return condition.message if condition and condition.message.startswith("{") else ""


def _condition_message(text: str) -> str:
    return f"See the {ANNOTATION} annotation ({hashlib.sha256(text.encode()).hexdigest()[:32]})."

"""Why a workload died or was suspended: by the verdict on it, or else by what its pods and events still show."""

from collections.abc import Iterable
from datetime import datetime

from msgspec.structs import replace

from triage.diagnosis.causes import Category
from triage.diagnosis.diagnose import diagnose
from triage.diagnosis.messages import Classification, Names, Stage, classify
from triage.diagnosis.model import Diagnosis, diagnosis_of
from triage.explain.entries import ENDED, FAILED, SUSPENDED, Entry
from triage.objects import Condition, Event, Job, Meta, Object, Pod
from triage.objects.evidence import Topic
from triage.plan import Verdict, verified_verdict, written_verdict
from triage.plan.interruptions import last_interruption
from triage.policy.model import Mode
from triage.workloads import Inventory, JobGroup, Snapshot, latest_evidence, snapshot_of

FIXES = {
    "DeadlineExceeded": "Raise activeDeadlineSeconds, or find out why the work took longer than that.",
    "BackoffLimitExceeded": "Run it again with restartPolicy: Never, so that the failed pods and their logs are kept.",
}
_NO_TRACE = "No failed pod is left to say more, so run it again and look while its pods are there."
_STAGES = {
    Topic.PULL_FAILED: Stage.IMAGE,
    Topic.CONTAINER_FAILED: Stage.CONFIG,
    Topic.VOLUME: Stage.VOLUME,
    Topic.SANDBOX: Stage.SANDBOX,
    Topic.CREATE_FAILED: Stage.ADMISSION,
}


def failure_of(obj: Object) -> Condition | None:
    """Kubernetes' own word that the object has failed, or is about to."""
    if isinstance(obj, Pod):
        failed = obj.status.phase == "Failed"
        return Condition("Failed", "True", obj.status.reason, obj.status.message, obj.last_change) if failed else None
    return obj.condition("Failed") or obj.condition("FailureTarget")


def stopped_by_deletion(obj: Object) -> bool:
    """A pod's phase becomes Failed when its deletion stops its containers, although nothing went wrong."""
    return isinstance(obj, Pod) and obj.deleting and not (obj.status.reason or own_verdict(obj))


def own_verdict(obj: Pod | Job | JobGroup) -> Verdict | None:
    """A manifest that was saved and applied again brings its old verdict along, which is about another object."""
    verdict = written_verdict(obj)
    return verdict if verdict and (verified_verdict(obj) or verdict.time >= obj.created) else None


def ended_entry(obj: Pod | Job | JobGroup, inventory: Inventory) -> Entry | None:
    """The verdict under which the object was ended, or is being ended."""
    verdict = own_verdict(obj)
    if verdict is None or not (verified_verdict(obj) or failure_of(obj)):
        return None
    if isinstance(obj, Job) and (obj.successful or _failed_later_by_itself(obj, verdict, inventory)):
        return None
    return _entry_of(verdict, ENDED, obj, inventory)


def suspended_entry(obj: Pod | Job | JobGroup, inventory: Inventory) -> Entry | None:
    """For a Job that a rule has suspended, by itself or with its owner, and that has not been resumed since."""
    if not (isinstance(obj, Job) and obj.spec.suspend and (last := last_interruption(obj)) and last.resume):
        return None
    is_later = obj.metadata.generation > last.generation + 2  # it may have been resumed, and suspended by a person
    if last.void or obj.finished or is_later:
        return None
    return replace(_entry_of(last.verdict, SUSPENDED, obj, inventory), resume=last.resume)


def _entry_of(verdict: Verdict, outcome: str, obj: Pod | Job | JobGroup, inventory: Inventory) -> Entry:
    pod = inventory.all(Pod).get((obj.metadata.namespace, verdict.pod or ""))
    if pod and verdict.uid and pod.metadata.uid not in ("", verdict.uid):
        pod = None
    category = Category(verdict.category) if verdict.category in list(Category) else Category.UNKNOWN
    message = verdict.evidence.removeprefix(f"exit code {verdict.exit_code}").removeprefix(": ")
    found, where = Classification(category, verdict.cause, verdict.fix), {"container": verdict.container}
    diagnosis = diagnosis_of(found, verdict.reason, message, verdict.time, exit_code=verdict.exit_code, **where)
    entry = Entry(obj, _workload(obj, inventory), diagnosis, outcome, pod, verdict.pod, verdict.rule, verdict.action)
    return replace(entry, mode=Mode.ENFORCE, effect=verdict.action, hint=verdict.hint, verdict=verdict)


def failed_entry(obj: Pod | Job | JobGroup, inventory: Inventory, now: datetime) -> Entry | None:
    """For an object that failed with no verdict."""
    failure = failure_of(obj)
    if failure is None:
        return None
    note = ": ".join(filter(None, (failure.reason, failure.message)))
    unknown = Classification(Category.UNKNOWN, failure.reason or "Failed", FIXES.get(failure.reason, _NO_TRACE))
    diagnosis = diagnosis_of(unknown, failure.reason, failure.message, failure.last_transition_time or obj.created)
    entry = Entry(obj, _workload(obj, inventory), diagnosis, FAILED, note=note)
    pods = [obj] if isinstance(obj, Pod) else inventory.pods_of(obj) if isinstance(obj, Job) else []
    if failure.reason != "DeadlineExceeded":  # or else a pod that failed earlier is not what ended it
        for pod in sorted(pods, key=lambda pod: (pod.finished, pod.last_change), reverse=True):
            alone = Snapshot(pod, inventory.evidence_about(pod))  # beside its finished Job it has no diagnosis
            if found := [each for each in diagnose(alone, now) if not each.auxiliary]:
                last = max(found, key=lambda each: each.began)
                return replace(entry, diagnosis=last, pod=pod, pod_name=pod.metadata.name)
    if isinstance(obj, Pod):
        return None if stopped_by_deletion(obj) else replace(entry, pod=obj, pod_name=obj.metadata.name)
    if isinstance(obj, Job) and (stuck := _stuck_on(obj, inventory)):
        return replace(entry, pod_name=stuck[0], diagnosis=stuck[1])
    return entry


def _failed_later_by_itself(job: Job, verdict: Verdict, inventory: Inventory) -> bool:
    """FailPod leaves its verdict on a Job that goes on, and whose later pods may fail for other reasons."""
    if verified_verdict(job):
        return False
    later = (pod for pod in inventory.pods_of(job) if pod.created > verdict.time and not own_verdict(pod))
    failure = failure_of(job)
    return any(map(failure_of, later)) or bool(failure and failure.reason == "DeadlineExceeded")


def _stuck_on(job: Job, inventory: Inventory) -> tuple[str | None, Diagnosis] | None:
    """A failed Job deletes its stuck pods, but for an hour their events say what kept them from starting."""
    namespace, events = job.metadata.namespace, list(inventory.events_about(job))
    created = sorted((each for each in events if each.reason == "SuccessfulCreate"), key=lambda each: each.last)
    name = created[-1].text.removeprefix("Created pod: ") if created else None
    if name:
        events = list(inventory.events_about(Pod(Meta(name, namespace, creation_timestamp=job.created))))
    fault = fault_in_events(events, namespace)
    return (name, fault) if fault else None


def fault_in_events(events: Iterable[Event], namespace: str) -> Diagnosis | None:
    """The last thing that kept one pod from starting, or one owner from creating a pod, unless it cleared."""
    evidence = latest_evidence(events).values()
    started = {each.about for each in evidence if each.reason == "Started"}
    progress = max((each.last for each in evidence if each.topic is Topic.CONTAINER_PROGRESS), default=None)
    for each in sorted(evidence, key=lambda each: each.last, reverse=True):
        cleared = each.about in started or each.reason == "SuccessfulAttachVolume"
        if each.topic not in _STAGES or cleared:
            continue
        if progress and (progress > each.last or each.topic in (Topic.VOLUME, Topic.SANDBOX)):
            continue
        container = each.about if each.topic in (Topic.PULL_FAILED, Topic.CONTAINER_FAILED) else ""
        names = Names(namespace, container)
        found = classify(_STAGES[each.topic], each.reason, each.message, names)
        if found.category is Category.UNKNOWN and each.topic is Topic.CONTAINER_FAILED:  # one event serves both stages
            found = classify(Stage.START, each.reason, each.message, names)
        return diagnosis_of(found, each.reason, each.message, each.first, container=container or None)
    return None


def _workload(obj: Pod | Job | JobGroup, inventory: Inventory) -> str:
    return obj.type_and_name if isinstance(obj, JobGroup) else snapshot_of(obj, inventory).top_owner_name

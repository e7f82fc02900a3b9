"""Whether a rule's `match` fits a diagnosis, and if not, why not."""

from collections.abc import Iterable

from triage.diagnosis.model import Diagnosis, Snapshot
from triage.diagnosis.superseded import superseded
from triage.policy.model import Action, Match, Rule


def mismatch(rule: Rule, diagnosis: Diagnosis, snapshot: Snapshot) -> str | None:
    """Return None if every field of the rule's `match` fits, or else what the first field that does not fit found."""
    if diagnosis.auxiliary and not rule.match.containers and rule.action is not Action.SKIP:
        return f"containers: {diagnosis.container} is a sidecar or ephemeral container, and the rule does not name it"
    return _fault_mismatch(rule.match, diagnosis) or _workload_mismatch(rule.match, diagnosis, snapshot)


def may_count_itself(rules: Iterable[Rule], diagnosis: Diagnosis, snapshot: Snapshot) -> bool:
    """Whether `othersStarted` matters, and the Job's one ready pod may be this one: its count lags by a second."""
    if not (snapshot.job and snapshot.job.status.ready == 1 and snapshot.pod and snapshot.pod.has_started):
        return False
    return any(rule.match.others_started is not None and not _fault_mismatch(rule.match, diagnosis) for rule in rules)


def _fault_mismatch(match: Match, diagnosis: Diagnosis) -> str | None:
    if match.categories and diagnosis.category not in match.categories:
        return f"categories: the category is {diagnosis.category}"
    if match.causes and diagnosis.cause not in match.causes:
        return f"causes: the cause is {diagnosis.cause}"
    if match.reasons and not match.reasons & _reasons(diagnosis):
        return f"reasons: the reason is {diagnosis.reason}"
    if match.exit_codes and diagnosis.exit_code is None:
        return "exitCodes: the program did not exit by itself"
    if match.exit_codes and not match.exit_codes.matches(diagnosis.exit_code or 0):
        return f"exitCodes: the exit code is {diagnosis.exit_code}"
    if match.containers and diagnosis.container not in match.containers:
        return f"containers: the fault is in {diagnosis.container or 'no one container'}"
    if match.message and not match.message.search(diagnosis.message):
        return "message: the message does not match"
    return None


def _workload_mismatch(match: Match, diagnosis: Diagnosis, snapshot: Snapshot) -> str | None:
    if match.selector and not match.selector.matches(snapshot.pod_metadata.labels):
        return "selector: the pod's labels do not match"
    if match.owner_kinds and not match.owner_kinds & snapshot.owner_kinds:
        return f"ownerKinds: the owners are {', '.join(sorted(snapshot.owner_kinds)) or 'none'}"
    if match.requests and match.requests.isdisjoint(snapshot.requests):
        return "requests: the pod requests none of them"
    if match.min_failures is not None:
        failures = diagnosis.restarts + (snapshot.job.failed if snapshot.job else 0)
        if failures < match.min_failures:
            return f"minFailures: {failures} so far"
    if match.others_started is not None and _others_started(snapshot) != match.others_started:
        return f"othersStarted: {'no other' if match.others_started else 'another'} pod of the Job has started"
    if match.superseded is not None:
        changed = bool(snapshot.job and snapshot.cron_job and superseded(snapshot.job, snapshot.cron_job))
        if changed != match.superseded:
            return f"superseded: {'the' if changed else 'no'} CronJob's pod template has changed"
    return None


def _reasons(diagnosis: Diagnosis) -> set[str]:
    """A status that alternates within one episode must not alternate between rules."""
    for pair in ({"ErrImagePull", "ImagePullBackOff"}, {"RunContainerError", "StartError"}):
        if diagnosis.reason in pair:
            return pair
    if diagnosis.exit_code is not None and diagnosis.restarts:
        return {diagnosis.reason, "CrashLoopBackOff"}
    return {diagnosis.reason}


def _others_started(snapshot: Snapshot) -> bool:
    job, pod = snapshot.job, snapshot.pod
    itself = 1 if pod and pod.condition("Ready") else 0
    return snapshot.sibling_started or bool(job and (job.succeeded > 0 or job.status.ready > itself))

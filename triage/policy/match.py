"""Whether a rule's `match` fits a diagnosis, and if not, why not."""

from msgspec.structs import replace

from triage.diagnosis.causes import KILLS, Category
from triage.diagnosis.images import images_at_fault
from triage.diagnosis.model import Diagnosis
from triage.diagnosis.superseded import superseded
from triage.objects.quantity import format_quantity, is_at_least
from triage.policy.model import Action, Regex, Rule
from triage.text import printable
from triage.workloads import Snapshot, others_started

_SHOWN = 253
_FIT = {True: "a node could hold the pod", False: "no node can ever hold the pod", None: "it is not known"}


def mismatch(rule: Rule, diagnosis: Diagnosis, snapshot: Snapshot) -> str | None:
    """Return None if every field of the rule's `match` fits, or else what the first field that does not fit found."""
    why = fault_mismatch(rule, diagnosis) or _workload_mismatch(rule, diagnosis, snapshot)
    if why or not rule.match.owner_kinds or rule.match.owner_kinds & snapshot.owner_kinds:
        return why
    return f"ownerKinds: the owners are {', '.join(sorted(snapshot.owner_kinds)) or 'none'}"


def could_match_above(rule: Rule, diagnosis: Diagnosis, snapshot: Snapshot) -> bool:
    """Whether the rule would match if one of its `ownerKinds` lay above the part of the owner chain that is known."""
    if not any(map(snapshot.could_have_owner, rule.match.owner_kinds)):
        return False
    return not (fault_mismatch(rule, diagnosis) or _workload_mismatch(rule, diagnosis, snapshot))


def fault_mismatch(rule: Rule, diagnosis: Diagnosis) -> str | None:
    """As `mismatch`, for only the fields that are about the fault."""
    match = rule.match
    if diagnosis.auxiliary and not match.containers and rule.action is not Action.SKIP:
        return f"containers: {diagnosis.container} is a sidecar or ephemeral container, and the rule does not name it"
    if diagnosis.cause in KILLS and diagnosis.cause not in match.causes:
        if diagnosis.exit_code is None and (rule.action.ends or match.causes):
            return f"causes: the cause is {diagnosis.cause}, with no exit code"
        if "ExitCode" in match.causes or not match.causes:
            diagnosis = replace(diagnosis, cause="ExitCode", message=diagnosis.exit_message)
    if diagnosis.category is Category.STALLED and rule.action.ends and not (match.categories or match.causes):
        return f"categories: only a rule that names Stalled or one of its causes can {rule.action.verb} a stalled pod"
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
    if match.can_ever_fit is not None and diagnosis.can_ever_fit != match.can_ever_fit:
        return f"canEverFit: {_FIT[diagnosis.can_ever_fit]}"
    return None


def _workload_mismatch(rule: Rule, diagnosis: Diagnosis, snapshot: Snapshot) -> str | None:
    match = rule.match
    if match.images and (why := _image_mismatch(match.images.any_of, rule.action, diagnosis, snapshot)):
        return why
    if match.selector and not match.selector.matches(snapshot.pod_metadata.labels):
        return "selector: the pod's labels do not match"
    if match.requests and match.requests.isdisjoint(snapshot.requests):
        return "requests: the pod requests none of them"
    requests = snapshot.requests if match.min_requests else {}
    for name, minimum in match.min_requests:
        if not is_at_least(amount := requests.get(name, 0), minimum):
            return f"minRequests: the pod requests {format_quantity(amount)} of {name}, not {format_quantity(minimum)}"
    if match.priority_classes and (name := snapshot.pod_spec.priority_class_name) not in match.priority_classes:
        return f"priorityClasses: the pod has {f'the class {printable(name, _SHOWN)}' if name else 'none'}"
    if match.min_failures is not None:
        failures = diagnosis.restarts + (snapshot.job.failed if snapshot.job else 0)
        if failures < match.min_failures:
            return f"minFailures: {failures} so far"
    if match.others_started is not None and others_started(snapshot) != match.others_started:
        return f"othersStarted: {'no other' if match.others_started else 'another'} pod in its role has started"
    if match.superseded is not None:
        changed = bool(snapshot.job and snapshot.cron_job and superseded(snapshot.job, snapshot.cron_job))
        if changed != match.superseded:
            return f"superseded: {'the' if changed else 'no'} CronJob's pod template has changed"
    return None


def _image_mismatch(wanted: Regex, action: Action, diagnosis: Diagnosis, snapshot: Snapshot) -> str | None:
    """Where several images could be at fault, one is enough to spare the pod, and all are needed to stop it."""
    images = images_at_fault(diagnosis, snapshot.pod_spec)
    others = [image for image in images if not wanted.search(image)]
    if len(others) < len(images) and not (others and action.ends):
        return None
    if len(images) == 1:
        return f"images: the image is {printable(images[0], _SHOWN)}"
    if len(others) == len(images):
        return "images: none of the pod's images matches"
    return f"images: the fault is in no one container, so all must match, and {printable(others[0], _SHOWN)} does not"


def _reasons(diagnosis: Diagnosis) -> set[str]:
    """A status that alternates within one episode must not alternate between rules."""
    for pair in ({"ErrImagePull", "ImagePullBackOff"}, {"RunContainerError", "StartError"}):
        if diagnosis.reason in pair:
            return pair
    if diagnosis.exit_code is not None and diagnosis.restarts:
        return {diagnosis.reason, "CrashLoopBackOff"}
    return {diagnosis.reason}

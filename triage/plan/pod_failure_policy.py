"""What a Job's own podFailurePolicy would make of a pod that we end."""

from triage.diagnosis.causes import Category
from triage.diagnosis.episodes import DIAGNOSED
from triage.objects import Job, Pod
from triage.objects.job import PodFailureRule

# For native podFailurePolicy rules. They match on type alone, so these are written only when we end the pod.
NATIVE_CONDITIONS = {
    Category.CONFIG: "ConfigIssue",
    Category.INFRASTRUCTURE: "InfrastructureIssue",
    Category.CONTAINER: "FatalExit",
}
KILLED = 137  # what the kubelet reports for a container that had not exited when its pod was deleted


def is_ignored(job: Job, pod: Pod, category: Category) -> bool:
    """Whether the Job's podFailurePolicy would not count the pod, were we to end it for a fault of the category."""
    return failure_action(job, pod, NATIVE_CONDITIONS.get(category, DIAGNOSED), DIAGNOSED) == "Ignore"


def failure_action(job: Job, pod: Pod, *added: str) -> str:
    """What the Job does about the pod's failure. `added` has the types of conditions that the pod would get first."""
    return next((rule.action for rule in job.spec.pod_failure_policy.rules if _would_match(rule, pod, added)), "Count")


def _would_match(rule: PodFailureRule, pod: Pod, added: tuple[str, ...]) -> bool:
    if codes := rule.on_exit_codes:
        exits = [
            status.state.terminated.exit_code if status.state.terminated else KILLED
            for status in pod.statuses
            if codes.container_name in ("", status.name)
        ]
        return any(code != 0 and (code in codes.values) == (codes.operator == "In") for code in exits)
    conditions = {each.type: each.status for each in pod.conditions}
    conditions |= dict.fromkeys(added, "True")
    return any(conditions.get(each.type) == (each.status or "True") for each in rule.on_pod_conditions)

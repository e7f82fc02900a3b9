"""What the schemas say about each field of a policy."""

from triage.policy.model import Mode
from triage.policy.reading.policies import CLUSTER, NAMESPACED

IGNORED = "Not read by pod-triage."
KINDS = {
    NAMESPACED: "Rules that say when to end stuck or failed workloads in one namespace.",
    CLUSTER: "Rules that say when to end stuck or failed workloads in all namespaces, or in those selected.",
}
_DOCUMENT = {
    "apiVersion": "The version of this format.",
    "metadata": "The policy's identity.",
    "spec": "The policy's rules and settings.",
}
_SELECTOR = {
    "matchLabels": "Labels that must all have these values.",
    "matchExpressions": "Requirements on labels that must all hold.",
}

# A field is listed under the field that holds it, or under its kind at the top. Generating fails if one is missing.
DESCRIPTIONS = {
    **{kind: _DOCUMENT | {"kind": description} for kind, description in KINDS.items()},
    "selector": _SELECTOR,
    "namespaceSelector": _SELECTOR,
    "metadata": {
        "name": "The policy's name. Policies are evaluated in order of name.",
        "namespace": "The namespace. A file under namespaces/<name>/ may leave it out.",
    },
    "spec": {
        "mode": "Enforce acts. Audit only reports what it would do. A rule may set its own mode.",
        "paused": "Holds every ending in the policy's scope, whichever policy asks for it.",
        "rules": "The rules, in order. For each diagnosis the first that matches decides.",
        "namespaceSelector": "A label selector on the namespaces that the policy is for. Left out: all.",
        "mandatory": (
            "Evaluate the policy beside the others, with no opting out: the earlier ending wins, and its Skip vetoes."
        ),
    },
    "rules": {
        "name": "Unique in the policy. It appears in Events, verdicts and metrics.",
        "match": (
            "Which diagnoses the rule is for. Fields are ANDed and list entries ORed. Only Skip and Report may leave "
            "it out, and then match everything."
        ),
        "action": (
            "Skip does nothing and tries no later rule. Report gives an Event, a log line and a metric. FailPod ends "
            "the pod, FailJob its Job, FailJobSet its JobSet with no restart, and FailGang every member of its gang. "
            "Retry runs a Job's work again on another node, and Suspend frees a workload's resources until its owner "
            "resumes it. Where one of those two cannot be done, the next rule decides."
        ),
        "after": (
            "Act no sooner than this long into an unbroken episode of the fault, such as 90s, 5m or 1h30m. Left out, "
            "it is 0 for ContainerFailure, Disruption and InvalidImageName, and 5m otherwise."
        ),
        "warnAfter": (
            "Warn the owner this long into the episode, with the time of the ending. It must be shorter than after. "
            "If the warning comes late, the ending is put off by as much."
        ),
        "mode": "This rule's own mode, in place of the policy's.",
        "hint": "Advice for the workload's owner, added to the verdict.",
        "gangLabel": "For FailGang only: the key of the pod label whose value names the gang.",
        "retries": "For Retry only: how often one workload may be retried. Then the next rule decides. Left out: 3.",
    },
    "match": {
        "categories": "The diagnosis is in one of these categories.",
        "causes": "The diagnosis has one of these causes. For the category Unknown, use reasons.",
        "reasons": "Kubernetes' own reason is one of these, such as FailedMount.",
        "message": "An RE2 expression found in Kubernetes' message or the container's termination message.",
        "exitCodes": "The container's exit code. 0 never matches.",
        "containers": "The container at fault has one of these names. A sidecar's exit counts only if named.",
        "images": "One of these RE2 expressions is found in the image at fault. If the fault is in no one container, "
        "Skip and Report need one of the pod's images to match, and other actions need all.",
        "selector": "A label selector on the pod.",
        "ownerKinds": (
            "One of these kinds is in the pod's owner chain. Pods of a Deployment, StatefulSet or DaemonSet are ended"
            " only if that kind is named here."
        ),
        "requests": "The pod requests one of these resources, such as nvidia.com/gpu.",
        "minRequests": "The pod requests at least this much of each resource, such as 8, 0.5, 500m or 64Gi.",
        "priorityClasses": "The pod's priorityClassName is one of these.",
        "minFailures": "The container's restarts plus the Job's failed pods are at least this many.",
        "othersStarted": "Whether another pod in the same role, such as the Job's, is ready or has succeeded.",
        "canEverFit": "For Unschedulable: false if it is proven that no node can ever hold the pod, and true if one "
        "could. Where neither is known, the rule does not match.",
        "superseded": "Whether the owning CronJob's pod template has changed since this Job was made.",
    },
    "exitCodes": {
        "operator": "Whether the code must be among the values or not.",
        "values": 'Exit codes and ranges, such as 42 and "64-78".',
    },
    "matchExpressions": {
        "key": "The label's key.",
        "operator": "How the label is tested. NotIn also matches where the label is absent.",
        "values": "The label's values, for In and NotIn.",
    },
}

# The API server fills these in. The reader must apply the same defaults, because files do not pass through it.
DEFAULTS = {("spec", "mode"): Mode.ENFORCE.value}

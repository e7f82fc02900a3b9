"""What a Retry or a Suspend has left on a workload."""

import re

from testcluster.api import condition

INTERRUPTED = "podtriage.io/Interrupted"
CUDA = {"categories": ["ContainerFailure"], "message": "CUDA error"}
BAD_NODE = {"categories": ["InfrastructureIssue"]}


def retries(job):
    return int(job["metadata"].get("annotations", {}).get("podtriage.io/retries", 0))


def is_settled(job):
    """Whether an interruption has been finished, or given up."""
    return bool(condition(job, INTERRUPTED, "False"))


def resume_command(obj):
    return re.search(r"resume it with: (kubectl .*)$", obj["metadata"]["annotations"]["podtriage.io/suspended"])[1]


def suspended(ns, name):
    """The Job, once a rule has suspended it and no step is left."""
    job = ns.wait_for(
        f"Job {name} to be suspended",
        lambda: (job := ns.get("Job", name))["spec"].get("suspend") and is_settled(job) and job,
    )
    assert condition(job, "Suspended")
    assert not condition(job, "FailureTarget")
    return job


def told(ns, name, reason):
    """The messages of the Events of this reason, once there is one."""
    events = ns.wait_for(f"a {reason} Event on {name}", lambda: ns.events(name, reason=reason))
    return sorted(each["message"] for each in events)

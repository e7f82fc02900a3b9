"""What the controller has, or has not, done to a workload, read from the cluster."""

import json

from testcluster.api import condition

DIAGNOSED = "podtriage.io/Diagnosed"
VERDICT = "podtriage.io/verdict"


def verdict(obj):
    """The object's verdict, or None."""
    text = obj["metadata"].get("annotations", {}).get(VERDICT)
    return json.loads(text) if text else None


def verdict_anywhere(obj):
    """An object that has no room for the annotation has its verdict in the condition."""
    whole = condition(obj, "podtriage.io/Verdict")
    return verdict(obj) or (json.loads(whole["message"]) if whole else None)


def only_pod(ns, job):
    """The Job's one pod, once it has been made."""
    [pod] = ns.wait_for(f"a pod of Job {job}", lambda: ns.pods(job))
    return pod


def diagnosed(ns, job, cause):
    """A pod of the Job, once it is diagnosed with this cause."""

    def found():
        return next((pod for pod in ns.pods(job) if (condition(pod, DIAGNOSED) or {}).get("reason") == cause), None)

    return ns.wait_for(f"a pod of Job {job} to be diagnosed with {cause}", found)


def ended(ns, job, cause, timeout=180):
    """The Job's verdict, once we have failed the Job with this cause as its reason."""
    failed = ns.wait_for_condition("Job", job, "Failed", timeout=timeout)
    assert failed["reason"] == cause, failed
    given = verdict(ns.get("Job", job))
    assert given["cause"] == cause
    return given


def assert_left_alone(ns, kind, name):
    """Nothing has begun to end this pod, or this Job and its pods."""
    obj = ns.get(kind, name)
    assert not condition(obj, "FailureTarget"), ns.describe()
    for each in [obj, *(ns.pods(name) if kind == "Job" else [])]:
        assert verdict(each) is None, ns.describe()
        assert each["spec"].get("activeDeadlineSeconds") != 1, ns.describe()
    assert not ns.events(name, reason="TriageEnded")


def completes(ns, job, timeout=180):
    """Wait for the Job to finish, and check that it did so well and untouched."""

    def finished():
        live = ns.get("Job", job)
        return any(condition(live, type_) for type_ in ("Complete", "Failed", "FailureTarget"))

    ns.wait_for(f"Job {job} to finish", finished, timeout)
    assert_left_alone(ns, "Job", job)
    assert condition(ns.get("Job", job), "Complete"), ns.describe()

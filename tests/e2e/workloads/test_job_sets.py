"""What the JobSet controller reads: a child's Failed condition and labels, and the set's own status."""

import re

import pytest

from testcluster import workloads
from testcluster.api import condition
from tests.e2e.outcomes import assert_left_alone, ended, verdict
from tests.e2e.workloads import job_sets
from tests.e2e.workloads.objects import EXIT_42, TYPO, with_helper

uses_crd = pytest.mark.usefixtures("job_set_crd")

RESTARTS = {"maxRestarts": 3}
BY_MESSAGE = {"maxRestarts": 3, "rules": [{"action": "FailJobSet", "onJobFailureMessagePatterns": ["exit code 42"]}]}


def handed_over(ns, job):
    """The child's message, once it has failed with the one reason of ours that a set's rule may name."""
    failed = ns.wait_for_condition("Job", job, "Failed")
    assert failed["reason"] == "PodFailurePolicy"
    assert failed["lastTransitionTime"]
    return failed["message"]


def set_failed(ns, name):
    failed = ns.wait_for_condition("JobSet", name, "Failed")
    live = ns.get("JobSet", name)
    assert live["status"]["terminalState"] == "Failed"
    assert live["status"].get("restarts", 0) == 0
    assert (verdict(live)["action"], verdict(live)["cause"]) == ("FailJobSet", failed["reason"])
    return failed


def written_at(ns, kind, name, since, type_):
    """The resourceVersion at which the object got this condition."""
    changes = (change["object"] for change in ns.api.watch(kind, since["metadata"]["resourceVersion"], ns.name))
    first = next(each for each in changes if each["metadata"]["name"] == name and condition(each, type_))
    return int(first["metadata"]["resourceVersion"])


@pytest.mark.usefixtures("no_job_set_crd")
def test_the_crd_may_be_absent_and_installed_later(api, ns, controller):
    running = controller([{"match": TYPO, "action": "FailJobSet"}])
    ns.create(workloads.job("plain", workloads.invalid_image()))
    assert ended(ns, "plain", "InvalidImageName")["action"] == "FailJob"

    job_sets.install_crd(api)
    job_sets.add_child(ns, job_sets.create(ns, "later"), workloads.invalid_image())

    assert set_failed(ns, "later")["reason"] == "InvalidImageName"
    assert running.metric("triage_actions_total", result="error") == 0


@uses_crd
def test_fail_job_hands_over_to_the_sets_own_failure_policy(ns, controller):
    controller([{"match": TYPO, "action": "FailJob"}])
    job_set = job_sets.create(ns, "train", failurePolicy=RESTARTS)
    sibling = job_sets.add_child(ns, job_set, workloads.healthy(), index=1)
    child = job_sets.add_child(ns, job_set, workloads.invalid_image())

    message = handed_over(ns, child)

    assert re.fullmatch(rf"ConfigIssue InvalidImageName: pod {child}-0-\w+, container main: .+/rule-1\)", message)
    job, live = ns.get("Job", child), ns.get("JobSet", "train")
    assert job["metadata"]["labels"]["jobset.sigs.k8s.io/replicatedjob-name"] == "workers"
    assert job["metadata"]["labels"]["jobset.sigs.k8s.io/restart-attempt"] == "0"
    assert (live["spec"], live.get("status")) == (job_set["spec"], None)
    assert verdict(live) == verdict(job)
    [event] = ns.events(reason="TriageEnded")
    assert (event["involvedObject"]["kind"], event["message"]) == ("JobSet", message)
    assert_left_alone(ns, "Job", sibling)


@uses_crd
@pytest.mark.real_node
def test_a_child_fails_in_our_words_where_the_set_has_rules_and_keeps_its_logs_where_it_can(ns, controller):
    controller([{"match": EXIT_42, "action": "FailJob"}])
    spec = with_helper(workloads.exits(42))
    no_retries = job_sets.add_child(ns, job_sets.create(ns, "once", failurePolicy=BY_MESSAGE), spec, backoffLimit=0)
    retries = job_sets.add_child(ns, job_sets.create(ns, "again", failurePolicy=BY_MESSAGE), spec)

    assert "exit code 42" in handed_over(ns, no_retries)
    assert "exit code 42" in handed_over(ns, retries)
    # Were the pod to stop first, the Job controller could fail the Job with BackoffLimitExceeded.
    assert not ns.pods(no_retries) or verdict(ns.pods(no_retries)[0]) is None
    assert "exiting with 42" in ns.logs(verdict(ns.get("Job", retries))["pod"], "main")


@uses_crd
@pytest.mark.parametrize(
    "policy",
    [RESTARTS, {"rules": [{"action": "RestartJobSetAndIgnoreMaxRestarts"}]}],
    ids=["maxRestarts", "IgnoreMaxRestarts"],
)
def test_fail_job_set_fails_a_set_that_would_restart_before_it_fails_the_child(ns, controller, policy):
    controller([{"match": TYPO, "action": "FailJobSet"}])
    other = {"type": "StartupPolicyCompleted", "status": "True", "reason": "Done", "message": ""}
    other |= {"lastTransitionTime": "2020-01-01T00:00:00Z", "observedGeneration": 1}
    job_set = job_sets.create(ns, "train", {"conditions": [other]}, failurePolicy=policy)
    child = job_sets.add_child(ns, job_set, workloads.invalid_image())

    assert set_failed(ns, "train")["message"] == handed_over(ns, child)
    assert written_at(ns, "JobSet", "train", job_set, "Failed") < written_at(ns, "Job", child, job_set, "FailureTarget")
    assert other in ns.get("JobSet", "train")["status"]["conditions"]


@uses_crd
@pytest.mark.real_node
def test_fail_job_set_keeps_the_logs_of_a_set_that_cannot_restart(ns, controller):
    controller([{"match": EXIT_42, "action": "FailJobSet"}])
    job_set = job_sets.create(ns, "train")
    child = job_sets.add_child(ns, job_set, with_helper(workloads.exits(42)))

    assert set_failed(ns, "train")["reason"] == "ExitCode"
    # A finished set deletes the Jobs that have not finished.
    assert written_at(ns, "Job", child, job_set, "Failed") < written_at(ns, "JobSet", "train", job_set, "Failed")
    assert "exiting with 42" in ns.logs(verdict(ns.get("JobSet", "train"))["pod"], "main")

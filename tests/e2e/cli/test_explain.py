"""What `triage explain` says of real workloads."""

import json
import shlex

import pytest

from testcluster import workloads as w
from testcluster.api import waiting_reason
from testcluster.controller import policy
from tests.e2e.cli.users import entries, explain, once_explained, run
from tests.e2e.outcomes import DIAGNOSED, diagnosed, ended, only_pod
from tests.e2e.workloads import job_sets
from tests.e2e.workloads.conftest import crd_lock, job_set_crd  # noqa: F401

BROKEN = {"match": {"categories": ["ConfigIssue"]}, "action": "FailJob", "after": "1h"}


def stuck(ns, job):
    only_pod(ns, job)
    ns.wait_for(f"Job {job} to be stuck", lambda: waiting_reason(ns.pods(job)[0]) == "InvalidImageName")


def test_a_cluster_and_kubectls_dumps_of_it_give_the_same_answer(ns):
    ns.create(w.job("typo", w.invalid_image(), labels={"team": ns.name}))
    ns.create(w.job("refused", w.healthy() | {"serviceAccountName": "absent"}))
    ns.create(w.job("fine", w.healthy()))
    stuck(ns, "typo")
    ns.wait_for("a refusal", lambda: ns.events("refused", reason="FailedCreate"))

    def gist(*args, **options):
        return [(each["workload"], each["cause"]) for each in entries(*args, **options)]

    live = gist("-n", ns.name)
    assert live == [("job/typo", "InvalidImageName"), ("job/refused", "PodRejected")]
    assert gist("-A", "-l", f"team={ns.name}") == live[:1]
    assert gist("job/refused", "-n", ns.name) == live[1:]
    for form, kinds in (("json", "pods,jobs,events"), ("yaml", "pods,jobs,events.events.k8s.io")):
        assert gist("-f", "-", stdin=run("kubectl", "get", kinds, "-n", ns.name, "-o", form).stdout) == live


def test_the_deadline_is_counted_on_the_controllers_clock(ns, controller):
    running = controller([BROKEN])
    ns.create(w.job("train", w.missing_secret()))
    [clock] = [
        each for each in diagnosed(ns, "train", "MissingSecret")["status"]["conditions"] if each["type"] == DIAGNOSED
    ]
    [entry] = entries("job/train", "-n", ns.name, "--rules", str(running.rules_dir))
    assert (entry["since"], entry["rule"], entry["outcome"]) == (clock["lastTransitionTime"], "test/rule-1", "end")


@pytest.mark.real_node
@pytest.mark.parametrize("restart_policy", ["Never", "OnFailure"])
def test_a_verdict_comes_with_a_logs_command_that_works(ns, controller, restart_policy):
    controller([{"match": {"exitCodes": {"operator": "In", "values": [42]}}, "action": "FailJob"}])
    ns.create(w.job("train", w.exits(42), restart_policy=restart_policy))
    ended(ns, "train", "ExitCode")
    [entry] = entries("job/train", "-n", ns.name)
    assert (entry["outcome"], entry["exitCode"], entry["rule"]) == ("ended", 42, "test/rule-1")
    assert run(*shlex.split(entry["logs"])).stdout == "exiting with 42\n"


def test_a_job_that_ran_out_of_retries_is_explained_with_no_controller(ns):
    ns.create(w.job("train", w.exits(3), backoffLimit=0))
    ns.wait_for_condition("Job", "train", "Failed")
    text = explain("job/train", "-n", ns.name).stdout
    assert "exit code 3" in text
    assert "BackoffLimitExceeded" in text
    assert f"kubectl logs -n {ns.name} {only_pod(ns, 'train')['metadata']['name']} -c main\n" in text


def test_a_job_past_its_deadline_says_what_its_pod_was_stuck_on(ns):
    ns.create(w.job("train", w.missing_secret()))
    ns.wait_for("a failed try", lambda: ns.events(reason="Failed"))
    ns.patch("Job", "train", {"spec": {"activeDeadlineSeconds": 1}})
    ns.wait_for_condition("Job", "train", "Failed")
    ns.wait_for("the pod to go", lambda: not ns.pods("train"))
    [entry] = entries("job/train", "-n", ns.name)
    assert (entry["cause"], entry["logs"]) == ("MissingSecret", None)
    assert entry["note"].startswith("DeadlineExceeded")


def test_a_suspended_job_says_so(ns):
    ns.create(w.job("train", w.healthy(), suspend=True))
    assert "is suspended" in explain("job/train", "-n", ns.name).stdout


def test_a_cron_job_is_explained_by_its_runs(ns, tmp_path):
    ns.create(w.cron_job("nightly", w.invalid_image(), suspend=True))
    assert run("kubectl", "create", "job", "run", "--from=cronjob/nightly", "-n", ns.name).returncode == 0
    stuck(ns, "run")
    rule = BROKEN | {"match": {"causes": ["InvalidImageName"], "ownerKinds": ["CronJob"]}}
    (tmp_path / "rules.yaml").write_text(json.dumps(policy([rule], ns.name)))
    [entry] = entries("cj/nightly", "-n", ns.name, "--rules", str(tmp_path))
    assert (entry["workload"], entry["rule"]) == ("cronjob/nightly", "test/rule-1")


@pytest.mark.usefixtures("job_set_crd")
def test_a_job_set_is_explained_by_its_jobs(ns):
    stuck(ns, job_sets.add_child(ns, job_sets.create(ns, "run"), w.invalid_image()))
    [entry] = once_explained(ns, "jobset/run")
    assert (entry["workload"], entry["cause"]) == ("jobset/run", "InvalidImageName")

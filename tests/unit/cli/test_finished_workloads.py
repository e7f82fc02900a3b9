"""What `explain` says of workloads that have died, or have no fault."""

import json

import pytest

from tests.unit import builders as b
from tests.unit.cli.dumping import entries, explain, wire

BACKOFF = b.condition("Failed", "True", "BackoffLimitExceeded", "Job has reached the specified backoff limit", 30)
DEADLINE = b.condition("Failed", "True", "DeadlineExceeded", "Job was active longer than specified deadline", 30)
LOGS = "kubectl logs -n ml pod -c main"


def failed(state, **fields):
    return b.pod(state, phase="Failed", **{"owner": b.owner("Job")} | fields)


def verdict(**fields):
    given = {"category": "ContainerFailure", "cause": "ExitCode", "pod": "pod", "uid": "uid-pod", "container": "main"}
    given |= {"exitCode": 42, "evidence": "exit code 42: bad input", "rule": "team/r", "action": "FailJob"}
    return {"podtriage.io/verdict": json.dumps(given | {"time": "2026-01-01T00:00:20Z"} | fields)}


def about(name, kind, reason, message, last=10, **fields):
    event = wire(b.event(reason, message, last, about=name, **fields))
    return event | {"involvedObject": event["involvedObject"] | {"kind": kind, "name": name}}


def test_a_job_that_ran_out_of_retries_shows_its_last_exit():
    dump = [b.job(BACKOFF), failed(b.exited(3, finished=2), name="z-earlier"), failed(b.exited(7))]
    [entry] = entries(dump, "job/job")
    assert (entry["outcome"], entry["exitCode"], entry["logs"], entry["actAt"]) == ("failed", 7, LOGS, None)
    assert "by Kubernetes: BackoffLimitExceeded" in explain(dump, "job/job").stdout
    assert entries(dump, "pod/z-earlier")[0]["exitCode"] == 3


def test_such_a_job_is_no_diagnosis_but_is_named_under_the_table():
    dump = [b.job(BACKOFF), failed(b.exited(7))]
    assert entries(dump) == []
    assert "Failed with no verdict: job/job." in explain(dump).stdout


def test_a_job_past_its_deadline_is_not_blamed_on_an_earlier_exit():
    [entry] = entries([b.job(DEADLINE), failed(b.exited(7))], "job/job")
    assert (entry["cause"], entry["logs"]) == ("DeadlineExceeded", None)
    assert "activeDeadlineSeconds" in entry["fix"]


def test_events_say_what_its_deleted_pod_was_stuck_on():
    created = about("job", "Job", "SuccessfulCreate", "Created pod: gone", 1)
    dump = [b.job(DEADLINE), created, about("gone", "Pod", "FailedMount", b.NO_SECRET_VOLUME)]
    [entry] = entries(dump, "job/job")
    assert (entry["cause"], entry["pod"]) == ("MissingSecret", "gone")
    recovered = about("gone", "Pod", "Started", "Started container", 12, container="main")
    assert entries([*dump, recovered], "job/job")[0]["cause"] == "DeadlineExceeded"


def test_one_verdict_on_a_pod_its_job_and_their_set_is_one_entry():
    note = {"annotations": verdict()}
    dump = [failed(b.exited(42), **note), b.job(BACKOFF, owner=b.owner("JobSet"), **note), b.job_set(BACKOFF, **note)]
    [entry] = entries(dump)
    assert (entry["kind"], entry["outcome"], entry["message"], entry["rule"]) == ("Job", "ended", "bad input", "team/r")
    assert (entry["actAt"], entry["endedAt"], entry["logs"]) == (None, "2026-01-01T00:00:20Z", LOGS)
    assert entries(dump, "jobset/jobset") == [entry]
    assert "FailJob by rule team/r" in explain(dump, "job/job").stdout
    assert entries(dump[2:])[0]["kind"] == "JobSet"


@pytest.mark.parametrize(
    ("pods", "command"),
    [
        ([failed(b.status(b.exited(137, "ContainerStatusUnknown"), last=b.exited(42)))], f"{LOGS} --previous"),
        ([failed(b.status(b.exited(143), last=b.exited(42)))], f"{LOGS} --previous"),
        ([failed(b.exited(137, "ContainerStatusUnknown"))], None),
        ([failed(b.exited(42), deletionTimestamp=b.at(25))], None),
        ([failed(b.exited(42), uid="a-namesake")], None),
        ([], None),
    ],
)
def test_the_logs_command_is_given_only_where_it_shows_the_real_exit(pods, command):
    assert entries([b.job(BACKOFF, annotations=verdict()), *pods], "job/job")[0]["logs"] == command


@pytest.mark.parametrize("annotations", [verdict(time="2025-12-01T00:00:00Z"), {"podtriage.io/verdict": "{"}])
def test_a_copied_or_broken_verdict_is_not_believed(annotations):
    assert entries([b.job(BACKOFF, annotations=annotations)], "job/job")[0]["outcome"] == "failed"


def test_a_job_that_outlived_a_failed_pod_is_not_shown_as_ended():
    dump = [b.job(b.condition("Complete"), annotations=verdict(action="FailPod"))]
    assert entries(dump) == []
    assert "Earlier  FailPod at" in explain(dump, "job/job").stdout


@pytest.mark.parametrize(
    ("job", "words"),
    [
        (b.job(spec={"suspend": True}), "is suspended"),
        (b.job(b.condition("Complete")), "has completed"),
        (b.job(counts={"ready": 1}), "is active, with 1 pod ready. No fault found."),
    ],
)
def test_a_job_with_no_fault_says_how_it_stands(job, words):
    assert f"Job ml/job {words}" in explain([job], "job/job").stdout
    assert entries([job], "job/job") == []


def test_a_cron_job_tells_of_its_last_finished_run_only():
    cron_job = {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": b.metadata("cronjob")}
    dump = [cron_job, b.job(BACKOFF, owner=b.owner("CronJob")), failed(b.exited(7))]
    assert entries(dump, "cj/cronjob")[0]["exitCode"] == 7
    later = b.job(b.condition("Complete"), name="later", owner=b.owner("CronJob"), creationTimestamp=b.at(40))
    assert "its last finished one, later, completed. No fault found." in explain([*dump, later], "cj/cronjob").stdout

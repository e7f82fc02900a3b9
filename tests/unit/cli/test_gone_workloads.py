"""What `explain` says of deleted workloads, and of earlier episodes, from records and Events."""

import pytest

from tests.unit import builders as b
from tests.unit.cli.dumping import entries, explain, stuck, wire
from triage.plan import Verdict
from triage.policy.model import Action

FIX = "Create Secret ml/db, or mark the reference optional."
TRAIN, NIGHTLY = b.owner("Job", "train"), b.owner("CronJob", "nightly")
RUN = b.owner("Job", "nightly-29000000")


def record(name="r1", job=TRAIN, top=None, time=20, namespace="ml", **changes):
    pod = f"{job['name']}-x1b2c"
    spec = {"workload": f"{job['kind'].lower()}/{job['name']}", "workloadId": job["uid"], "objects": [f"pod/{pod}"]}
    spec |= {"subject": job, "owner": top or job, "pod": pod, "container": "main", "nodes": ["node-1"]}
    spec |= {"outcome": "Ended", "time": b.at(time), "rule": "default/broken", "action": "FailJob", "state": "Over"}
    spec |= {"category": "ConfigIssue", "cause": "MissingSecret", "reason": "CreateContainerConfigError"}
    spec |= {"evidence": b.NO_SECRET, "fix": FIX, "since": b.at(time - 10), "until": b.at(time)}
    header = {"apiVersion": "podtriage.io/v1alpha1", "kind": "TriageRecord"}
    return header | {"metadata": b.metadata(name, namespace), "spec": spec | changes}


def event(about, reason, message, time=20, **fields):
    made = wire(b.event(reason, message, time, **fields))
    return made | {"involvedObject": made["involvedObject"] | about}


def told(about=TRAIN, reason="TriageEnded", note="", pod="train-x1b2c", time=20, **changes):
    fields = {"category": "ConfigIssue", "cause": "MissingSecret", "container": "main", "evidence": b.NO_SECRET}
    fields |= {"fix": FIX, "rule": "default/broken", "action": Action.FAIL_JOB, "time": b.at(time), "pod": pod}
    return event(about, reason, f"{note} {Verdict(**fields | changes).message}".strip(), time)


def mount_failure(job=TRAIN):
    pod = f"{job['name']}-x1b2c"
    created = event(job, "SuccessfulCreate", f"Created pod: {pod}", 1)
    return [created, event(b.owner("Pod", pod), "FailedMount", b.NO_SECRET_VOLUME, 10)]


def test_a_record_says_why_a_job_was_ended():
    assert explain([record()], "job/train").stdout.splitlines()[0].startswith("Job ml/train is gone")
    text = explain([record()], "job/train").stdout
    for words in ("MissingSecret (ConfigIssue) in pod train-x1b2c", FIX, "FailJob by rule default/broken", "record/r1"):
        assert words in text
    [entry] = entries([record()], "job/train")
    wanted = {"kind": "Job", "name": "train", "outcome": "ended", "effect": "FailJob", "fix": FIX, "logs": None}
    assert entry | wanted | {"endedAt": "2026-01-01T00:00:20Z", "actAt": None} == entry
    assert (entry["gone"]["source"], entry["gone"]["record"], entry["earlier"]) == ("record", "r1", [])


@pytest.mark.parametrize("name", ["job/nightly-29000000", "cj/nightly", "pod/nightly-29000000-x1b2c", "widget/w"])
def test_every_name_in_a_record_leads_to_it(name):
    [entry] = entries([record(job=RUN, top=NIGHTLY, objects=["widget/w"])], name)
    assert (entry["cause"], entry["workload"]) == ("MissingSecret", "cronjob/nightly")


@pytest.mark.parametrize(
    "known",
    [
        record(job=b.owner("Job", "other")),
        record(namespace="etl"),
        record(job=b.owner("Job", "train", "batch.volcano.sh/v1alpha1")),
        told(b.owner("DaemonSet", "train")),
        told(b.owner("CronJob", "train"), pod="train-29000000-x1b2c"),
        event(TRAIN, "Completed", "Job completed"),
        event(TRAIN, "TriageEnded", "not our format"),
    ],
)
def test_what_is_about_something_else_or_shows_no_fault_leaves_the_error(known):
    result = explain([known], "job/train", "-n", "ml")
    assert (result.exit_code, result.stderr) == (1, "Error: the dump has no Job train in namespace ml\n")


def test_what_audit_would_have_ended_is_not_shown_as_ended():
    dump = [record(outcome="WouldEnd", state="Recovered")]
    [entry] = entries(dump, "job/train")
    assert (entry["outcome"], entry["mode"], entry["effect"], entry["endedAt"]) == ("gone", "Audit", None, None)
    assert "would have been ended (FailJob) by rule default/broken" in explain(dump, "job/train").stdout
    assert "and it recovered" in explain(dump, "job/train").stdout


def test_values_of_a_later_release_are_shown_and_a_users_text_stays_text():
    odd = record(
        outcome="Retried\x1b[2J", action="Retry", category="New", evidence="a\x1b]0;b\x07\nc", nodes=["\x1b[2J"]
    )
    dump = [odd, record("r0", time=5, cause="\x1b]0;b\x07")]
    assert "Retried by rule" in explain(dump, "job/train").stdout
    for output in ("text", "json"):
        text = explain(dump, "job/train", "-o", output).stdout
        assert not any(each in text for each in ("\x1b", "\x07", "\\u001b"))


def test_of_a_reused_name_the_latest_answers_and_the_earlier_are_mentioned():
    dump = [record("new", time=40), record("old", TRAIN | {"uid": "first"}, cause="BadCommand")]
    [entry] = entries(dump, "job/train")
    assert (entry["cause"], [each["record"] for each in entry["earlier"]]) == ("MissingSecret", ["old"])
    assert "Another Job of this name had BadCommand: ended" in explain(dump, "job/train").stdout


def test_a_later_namesake_that_only_events_show_comes_before_the_record():
    old = record("old", TRAIN | {"uid": "first"}, time=-100, cause="BadCommand")
    assert entries([old, told()], "job/train")[0]["gone"]["source"] == "triageEvents"
    assert entries([old, *mount_failure()], "job/train")[0]["gone"]["source"] == "kubernetesEvents"
    completed = [old, *mount_failure(), event(TRAIN, "Completed", "Job completed", 30)]
    assert entries(completed, "job/train") == []
    assert "show no fault.\n\n  Earlier  Another Job" in explain(completed, "job/train").stdout


def test_a_record_and_the_events_of_one_episode_give_one_answer():
    for name in ("job/train", "pod/train-x1b2c"):
        [entry] = entries([record(), told(), *mount_failure()], name)
        assert (entry["gone"]["source"], entry["earlier"]) == ("record", [])


def test_a_live_namesake_is_not_blamed():
    dump = [record(), b.job(name="train", uid="second")]
    text = explain(dump, "job/train").stdout
    assert text.startswith("Job ml/train is active")
    assert "MissingSecret" not in text
    assert "A deleted Job had this name before, and left triagerecord/r1." in text
    assert entries(dump, "job/train") == []
    pod = b.pod(b.running(), phase="Running", name="train-x1b2c", creationTimestamp=b.at(30))
    assert "MissingSecret" not in explain([record(), pod], "pod/train-x1b2c").stdout
    only_its_pod = b.pod(b.running(), phase="Running", owner=TRAIN | {"uid": "second"})
    assert "MissingSecret" not in explain([record(), only_its_pod], "job/train").stdout


def test_a_live_cron_job_shows_its_removed_run():
    cron_job = {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": b.metadata("nightly")}
    text = explain([cron_job, record(job=RUN, top=NIGHTLY)], "cronjob/nightly").stdout
    assert "Earlier  MissingSecret in job/nightly-29000000: ended (FailJob) by rule default/broken" in text


def test_a_live_job_shows_an_earlier_episode_but_not_the_present_one_twice():
    before = record("before", time=5, cause="ImageNotFound", outcome="Warned", state="Recovered")
    present = record(outcome="Reported", state="Stuck", until=None)
    dump = [b.job(name="train"), stuck(job="train"), before, present]
    assert [each["record"] for each in entries(dump, "job/train")[0]["earlier"]] == ["before"]
    assert explain(dump, "job/train").stdout.count("Earlier") == 1


def test_our_event_gives_the_cause_the_rule_and_the_words():
    exit_ = {"category": "ContainerFailure", "cause": "ExitCode", "fix": "Read the logs."}
    forged = "exit code 42: ConfigIssue Forged: pod other: x (rule forged/rule)"
    dump = [
        told(reason="TriageWarned", note="FailJob will happen at 00:00:20.", time=10, **exit_),
        told(evidence=forged, **exit_),
    ]
    [entry] = entries(dump, "job/train")
    wanted = {"cause": "ExitCode", "exitCode": 42, "rule": "default/broken", "outcome": "ended", "earlier": []}
    assert entry | wanted | {"pod": "train-x1b2c", "container": "main", "fix": None} == entry
    text = explain(dump, "job/train").stdout
    assert "Read the logs." in text
    assert "pod-triage's Events" in text


@pytest.mark.parametrize(
    ("reason", "note", "outcome", "state"),
    [
        ("TriageAudit", "Audit mode: FailJob would happen now.", "WouldEnd", None),
        ("TriageAudit", "", "WouldReport", None),
        ("TriageReport", "", "Reported", None),
        ("TriageHeld", "FailJob is held: policy stop is paused.", "Held", None),
        ("TriageWarned", "FailJob will happen at 00:05:00.", "Warned", None),
        ("TriageRecovered", "It has recovered.", "Warned", "Recovered"),
    ],
)
def test_each_of_our_other_events(reason, note, outcome, state):
    [entry] = entries([told(reason=reason, note=note, pod=None, container=None)], "job/train")
    assert (entry["outcome"], entry["gone"]["outcome"], entry["gone"]["state"]) == ("gone", outcome, state)


def test_the_pods_name_leads_from_a_deleted_run_to_its_cron_jobs_event():
    dump = [
        told(NIGHTLY, pod="nightly-29000000-x1b2c"),
        told(NIGHTLY, pod="nightly-29000060-x1b2c", cause="BadCommand"),
    ]
    for name in ("job/nightly-29000000", "pod/nightly-29000000-x1b2c"):
        [entry] = entries(dump, name)
        assert (entry["cause"], entry["workload"], entry["earlier"]) == ("MissingSecret", "cronjob/nightly", [])
    by_hand = [told(NIGHTLY), event(TRAIN, "SuccessfulCreate", "Created pod: train-x1b2c", 1)]
    assert entries(by_hand, "job/train")[0]["outcome"] == "ended"


def test_an_operators_job_is_known_from_our_event_alone():
    assert entries([told(b.owner("RayJob", "train", "ray.io/v1"))], "rayjob/train")[0]["kind"] == "RayJob"


def test_kubernetes_events_alone_say_what_it_was_stuck_on_and_how_it_failed():
    deadline = event(TRAIN, "DeadlineExceeded", "Job was active longer than specified deadline", 30)
    [entry] = entries([*mount_failure(), deadline], "job/train")
    assert (entry["cause"], entry["outcome"], entry["pod"]) == ("MissingSecret", "failed", "train-x1b2c")
    assert entries([deadline], "job/train")[0]["cause"] == "DeadlineExceeded"
    assert entries(mount_failure(), "pod/train-x1b2c")[0]["outcome"] == "gone"
    scheduled = event(NIGHTLY, "SuccessfulCreate", f"Created job {RUN['name']}", 0)
    assert "Kubernetes' Events" in explain([scheduled, *mount_failure(RUN)], "cronjob/nightly").stdout

"""What the report says of retries, suspensions and suspect nodes."""

import html
import re

import pytest

from tests.unit.report.records import ago, as_json, left_out, record, report

RESUME = 'kubectl patch job parked -n ml --type=merge -p \'{"spec":{"suspend":false}}\''
SUSPICION = {"node": "gpu-7", "cause": "SandboxFailed", "workloads": 4}
WEEK = [
    record("saved", "Retried", "Recovered", until="110m", suspicion=SUSPICION),
    record("lost", "Retried"),
    record("parked", "Suspended", resume=RESUME),
    record("resumed", "Suspended", "Recovered"),
    record("needless", "WouldRetry", "Recovered"),
    record("doomed", "WouldRetry", "Stuck"),
    record("big", "WouldSuspend", "Stuck"),
]
BOTH = pytest.mark.parametrize("output", ["text", "html"])


def words(records, output):
    text = report(records, "-o", output).stdout
    if output == "html":
        text = html.unescape(re.sub(r"(?s)<style>.*</style>|<[^>]*>", " ", text))
    return " ".join(text.split())


def test_the_table_counts_a_saved_workload_apart_from_those_that_recovered_by_themselves():
    text = words(WEEK, "text")

    assert "7 times: 2 suspended, 2 retried, 1 would have been suspended, 2 would have been retried." in text
    assert "SUSPENDED RETRIED WOULD SUSPEND WOULD RETRY STILL STUCK RECOVERED SAVED EST. GPU-H" in text
    assert " ml 2 2 1 2 2 2 1 " in text


@BOTH
def test_each_recovery_is_in_one_list(output):
    text = words(WEEK, output)

    assert "Of the 2 retried, the retry saved 1." in text
    assert "Of the 2 that would have been retried, 1 recovered without that." in text
    assert "Of the 1 that would have been suspended, none has recovered so far." in text
    listed = re.findall(r"job/(\w+) ml MissingSecret default/broken-config ([\w ]+?) (\w+) later", text)
    assert listed == [("needless", "Would retry", "1h"), ("saved", "Retried", "10m"), ("resumed", "Suspended", "1h")]


@BOTH
def test_a_suspended_workload_has_the_command_that_resumes_it(output):
    assert f"Resume {RESUME}" in words(WEEK, output)


@BOTH
@pytest.mark.parametrize(("action", "done"), [("Retry", "retried"), ("Suspend", "suspended"), ("FailJob", "ended")])
def test_a_warning_names_what_is_to_come(output, action, done):
    warned = record("train", "Warned", "Stuck", action=action, notBefore=ago(0))

    assert f"warned that it will be {done}, not before" in words([warned], output)


@BOTH
def test_a_suspect_node_is_named_for_its_workloads_only_and_they_share_no_entry_with_others(output):
    alike = [record(f"elsewhere-{number}") for number in range(4)]

    text = words([*alike, record("unlucky", suspicion=SUSPICION)], output)

    assert "Failed on a suspect node" in text
    assert "job/unlucky ml MissingSecret Ended gpu-7 was suspect: 3 other workloads failed on this node" in text
    assert "Node gpu-7 was suspect: 3 other workloads failed on this node" in text
    assert text.count("was suspect") == 2
    assert "and 3 more like it" in text


@BOTH
def test_a_report_without_any_of_them_says_nothing_of_them(output):
    text = words([record(), record("eval", "WouldEnd", "Recovered")], output).lower()

    assert [word for word in ("saved", "retried", "suspended", "suspect", "resume") if word in text] == []


def test_json_has_the_sums_with_what_was_left_out_and_each_workloads_node_and_command():
    made = as_json([*WEEK, left_out(outcome="Retried", count=10, recovered=7)])

    totals, workloads = made["totals"], {each["workload"]: each for each in made["workloads"]}
    outcomes = {name: count for name, count in totals["outcomes"].items() if count}
    assert outcomes == {"Retried": 12, "Suspended": 2, "WouldRetry": 2, "WouldSuspend": 1}
    assert (totals["savedByRetry"], totals["wouldRetryRecovered"], totals["wouldSuspendRecovered"]) == (8, 1, 0)
    assert (totals["states"]["Recovered"], totals["wouldEndRecovered"]) == (10, 0)
    assert workloads["job/saved"]["suspectNode"] == {"name": "gpu-7", "cause": "SandboxFailed", "otherWorkloads": 3}
    assert (workloads["job/parked"]["resume"], workloads["job/parked"]["suspectNode"]) == (RESUME, None)
    assert workloads["job/saved"]["resume"] is None

import json
import shlex

import pytest
import yaml

from tests.chart import manual
from tests.unit.cli.dumping import listed, stuck, triage
from tests.unit.report.records import GPU, as_json, hostile, left_out, record, report, summed, wrapped
from triage.cli.rendering.report_json import report_json
from triage.cli.rendering.report_table import report_table

WEEK = [
    record("train", "WouldEnd", "Stuck"),
    record("eval", "WouldEnd", "Recovered", until="110m", held={}),
    record("export", "Warned", "Recovered", namespace="etl", held={"cpu": 2}),
    record("tune", cause="OOMKilled", rule="ml/memory", fix="Raise the limit.", hint="Ask in #ml."),
]


def lines(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def test_the_table_has_the_sums_the_wrong_endings_and_the_workloads():
    result = report(WEEK)

    assert (result.exit_code, result.stderr) == (0, "")
    assert {
        "All namespaces, 2026-03-02 09:00 to 2026-03-09 09:00 UTC (7d)",
        "Workloads were stuck or failed 4 times: 1 ended, 2 would have been ended, 1 warned.",
        "While stuck, they held an estimated 40 GPU-hours and 6.5 CPU-hours. Still stuck: 1, holding 8 GPUs.",
        "NAMESPACE ENDED WOULD END WARNED STILL STUCK RECOVERED EST. GPU-H EST. CPU-H",
        "ml 1 2 - 1 1 40 2.5",
        "OOMKilled 1 - - - - 16 1",
        "default/broken-config - 2 1 1 2 24 5.5",
        "job/eval ml MissingSecret default/broken-config 2026-03-09 07:00 10m later",
        'default/broken-config: 1 of 2 recovered. To spare it, add more than 10m to the rule\'s "after".',
        "job/export etl MissingSecret default/broken-config Warned 1h later",
        "Fix Raise the limit.",
        "Hint Ask in #ml.",
        "Explain triage explain job/tune -n ml",
    } <= set(lines(result))


def test_the_json_keys_are_those_of_the_manual():
    made = as_json([*WEEK, left_out()])

    def documented(heading):
        return {key for row in manual.rows(manual.section("report.md", heading)) for key in manual.code(row[0])}

    assert set(made) == documented("JSON")
    assert set(made["totals"]) == set(made["byRule"][0]) - {"rule"} == documented("Sums")
    assert set(made["workloads"][0]) == documented("Workloads")


def test_json_has_the_figures():
    made = as_json([*WEEK, left_out()], "-n", "ml", "--context", "prod")

    assert (made["namespace"], made["start"]) == ("ml", "2026-03-02T09:00:00Z")
    others = dict.fromkeys(["Held", "Warned", "Reported", "WouldReport", "Withdrawn"], 0)
    others |= dict.fromkeys(["Retried", "Suspended", "WouldRetry", "WouldSuspend"], 0)
    assert made["totals"] == {
        "episodes": 4503,
        "outcomes": {"Ended": 1, "WouldEnd": 4502, **others},
        "states": {"Stuck": 1, "Cleared": 0, "Recovered": 3, "Over": 1},
        "wouldEndRecovered": 3,
        "wouldRetryRecovered": 0,
        "wouldSuspendRecovered": 0,
        "savedByRetry": 0,
        "leftOut": 4500,
        "stuckGpus": 8,
        "estimatedGpuHours": 42,
        "estimatedCpuHours": 3.5,
    }
    assert [(each["workload"], each["recoveredAfterSeconds"]) for each in made["workloads"]] == [
        ("job/train", None),
        ("job/tune", None),
        ("job/eval", 600),
    ]
    assert made["workloads"][0]["explain"] == "triage explain job/train -n ml --context=prod"
    assert made["leftOut"] == [
        {"namespace": "ml", "day": "2026-03-08T00:00:00Z", "cause": "ImageNotFound", "rule": "default/broken-config"}
        | {"outcome": "WouldEnd", "episodes": 4500, "recovered": 2, "estimatedGpuHours": 2, "estimatedCpuHours": 1}
    ]
    assert set(made["buckets"][0]) == {"start", "outcomes", "estimatedGpuHours", "estimatedCpuHours"}


def test_yaml_with_fractions_and_exponents_gives_the_same_report():
    records = [*WEEK, record(held={"cpu": 0.25, "memory": 1.7179869184e22, GPU: 1}), left_out()]

    assert as_json(yaml.safe_dump(listed(*records))) == as_json(records)


@pytest.mark.parametrize("output", ["text", "html"])
def test_what_was_left_out_is_said_plainly(output):
    text = " ".join(report([*WEEK, left_out()], "-o", output).stdout.split())

    assert "Left out of the lists: 4,500 whose records found no room, in ml (4,500)." in text
    assert "3 of 4,502 recovered. To spare the 1 with a record, add more than 10m" in text


@pytest.mark.parametrize("output", ["text", "json", "html"])
def test_an_outcome_and_a_state_of_a_later_release_are_shown(output):
    text = report([record(outcome="Migrated", state="Resumed")], "-o", output).stdout

    assert "Migrated" in text
    assert "Resumed" in text


@pytest.mark.parametrize(("output", "more"), [("text", 140), ("html", 130)])
def test_long_lists_say_how_many_more_there_are_and_json_has_all(output, more):
    sweep = [record(f"sweep-{n}", held={GPU: 64}) for n in range(200)]
    records = [*sweep, *(record(f"job-{n}", fix=f"Fix {n}.") for n in range(149))]

    text = report(records, "-o", output).stdout

    assert "and 199 more like it" in text
    assert f"And {more} more." in text
    assert len(as_json(records)["workloads"]) == 349


def test_no_control_character_reaches_the_terminal_or_json():
    made = summed(hostile(lambda field: f"{field}\x1b]0;title\x07\x1b[2J\r\n\u202e\x9b end"))

    def texts(value):
        if isinstance(value, dict | list):
            return [text for each in (value.items() if isinstance(value, dict) else value) for text in texts(each)]
        return texts(list(value)) if isinstance(value, tuple) else [str(value)]

    table = [line.removeprefix("\x1b[1m").removesuffix("\x1b[0m") for line in report_table(made, [])]
    assert "fix ]0;title end" in "".join(table)
    assert all(text.isprintable() for text in [*table, *texts(json.loads(report_json(made, [])))])


@pytest.mark.parametrize(
    ("workload", "words"),
    [("job/a; $(id)", ["job/a; $(id)", "-n", "ml"]), ("--kubeconfig=x", ["-n", "ml", "--", "--kubeconfig=x"])],
)
def test_the_explain_command_is_safe_to_paste(workload, words):
    [only] = as_json([record(workload=workload)])["workloads"]

    assert shlex.split(only["explain"]) == ["triage", "explain", *words]


@pytest.mark.parametrize("broken", [record(pods="many"), wrapped("ml", {})], ids=["wrong type", "empty"])
def test_an_unreadable_record_is_noted_and_the_rest_are_kept(broken):
    result = report([broken, *WEEK], "-o", "json")

    made = json.loads(result.stdout)
    [note] = made["notes"]
    assert made["totals"]["episodes"] == 4
    assert broken["metadata"]["name"] in note
    assert result.stderr == f"Note: {note}\n"


@pytest.mark.parametrize("output", ["text", "html"])
@pytest.mark.parametrize(
    ("records", "args", "why"),
    [
        ([], [], "is in a dry run"),
        ([stuck()], [], "The input has no TriageRecords"),
        (WEEK, ["-n", "other"], "see -A"),
        (WEEK[1:], ["--since", "5m"], "Outside it: 3 records; see --since"),
        ([], ["--since", "30d"], "Records expire after --record-retention"),
    ],
)
def test_an_empty_report_says_why(records, args, why, output):
    result = report(records, *args, "-o", output)

    assert result.exit_code == 0
    assert why in " ".join(result.output.split())


def test_a_saved_stuck_record_is_said_to_count_until_now():
    assert "give --now" in triage("report", "-f", "-", stdin=json.dumps(record(state="Stuck", since="365d"))).stderr


@pytest.mark.parametrize(
    ("saved", "args", "status", "error"),
    [
        (WEEK, ["--since", "7"], 2, "'7' is not a duration"),
        (WEEK, ["--since", "0"], 2, "at least 1s"),
        (WEEK, ["--now", "today"], 2, "is not a time"),
        (WEEK, ["-n", "ml", "-A"], 2, "-n cannot be combined with -A"),
        (WEEK, ["-f", "absent.json"], 1, "absent.json: cannot be read"),
        ("", [], 1, "give what `kubectl get triagerecords -o json`"),
        ('{"items": [', [], 1, "it may have been cut off"),
    ],
)
def test_wrong_input_is_refused_in_one_line(saved, args, status, error):
    result = report(saved, *args)

    assert (result.exit_code, result.stdout) == (status, "")
    assert error in result.stderr.splitlines()[-1]

import json
import re
import subprocess
from functools import cache
from pathlib import Path

import pytest
from prometheus_client import generate_latest

from tests.chart import manual
from tests.chart.helm import MONITORING, documents, only, render
from tests.chart.prometheus import JOB, alert_groups, program, write_rules
from triage.objects.quantity import GPU
from triage.telemetry.metrics import Health, Metrics

[CASES] = documents(Path(__file__).with_name("alert_cases.yaml").read_text())
SUFFIXES = {"histogram": ("_bucket", "_count", "_sum")}


@cache
def alerts():
    return {rule["alert"]: rule for group in alert_groups() for rule in group["rules"]}


@cache
def dashboard():
    return json.loads(only(render(**MONITORING), "ConfigMap", "pod-triage-dashboard")["data"]["pod-triage.json"])


def dashboard_queries():
    board = dashboard()
    panels = [target["expr"] for panel in board["panels"] for target in panel["targets"]]
    variables = re.findall(
        r"label_values\((.*), \w+\)", "\n".join(each["query"] for each in board["templating"]["list"])
    )
    return [re.sub(r"\$__\w+", "1h", query) for query in panels + variables]


def manual_queries():
    return [query for name in ("rollout.md", "alerts.md") for query in manual.examples(manual.page(name), "promql")]


def exported():
    """The type of each metric that /metrics declares."""
    text = generate_latest(Metrics(lambda: Health(True, 0, {}, [], {}, [], {})).registry).decode()
    return dict(re.findall(r"^# TYPE (\w+) (\w+)", text, re.MULTILINE))


def promtool(*arguments):
    return subprocess.run([program("promtool"), *arguments], capture_output=True, text=True, check=False)


def scraped(series):
    name, _, labels = series.removesuffix("}").partition("{")
    added = [f'{key}="{value}"' for key, value in (("job", JOB), ("instance", "a")) if f"{key}=" not in labels]
    return f"{name}{{{','.join(filter(None, [labels, *added]))}}}"


def promtool_test(name, case):
    rule = alerts()[name]
    annotations = rule["annotations"] | {"description": case.get("description")}

    def firing(labels):
        return {"exp_labels": {"job": JOB, **rule["labels"], **labels}, "exp_annotations": annotations}

    return {
        "name": case["case"],
        "interval": "1m",
        "input_series": [{"series": scraped(series), "values": values} for series, values in case["series"].items()],
        "alert_rule_test": [
            {"alertname": name, "eval_time": f"{minute}m", "exp_alerts": list(map(firing, expected))}
            for minute, expected in case["at"].items()
        ],
    }


@pytest.mark.parametrize("name", CASES)
def test_promtool_sees_the_alert_fire_and_not_fire(name, tmp_path):
    assert {bool(expected) for case in CASES[name] for expected in case["at"].values()} == {True, False}
    rules = write_rules(tmp_path / "rules.json", [{"name": name, "rules": [alerts()[name]]}])
    tests = {"rule_files": [str(rules)], "tests": [promtool_test(name, case) for case in CASES[name]]}
    (tmp_path / "tests.json").write_text(json.dumps(tests))
    result = promtool("test", "rules", tmp_path / "tests.json")
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_alert_has_cases_and_a_runbook_section_that_its_link_leads_to():
    assert set(alerts()) == set(CASES) == set(re.findall(r"^### (\w+)", manual.page("alerts.md"), re.MULTILINE))
    for name, rule in alerts().items():
        assert rule["annotations"]["runbook_url"] == f"docs/alerts.md#{name.lower()}"


def test_nothing_that_tenants_can_cause_is_critical():
    critical = {name for name, rule in alerts().items() if rule["labels"]["severity"] == "critical"}
    assert critical == {"TriageControllerAbsent", "TriageNoLeader"}


def test_no_alert_has_the_severity_that_kube_prometheus_mutes():
    assert {rule["labels"]["severity"] for rule in alerts().values()} == {"warning", "critical"}


def test_the_alert_and_the_dashboard_take_the_same_resources_for_gpus_as_the_code():
    for queries in ([alerts()["TriageGPUsHeld"]["expr"]], dashboard_queries()):
        assert set(re.findall(r"resource=~`(.*?)`", " ".join(queries))) == {GPU.pattern}


def test_every_panel_has_a_description_and_a_place_of_its_own():
    panels = dashboard()["panels"]
    places = [panel["gridPos"] for panel in panels]
    cells = [(at["x"] + x, at["y"] + y) for at in places for x in range(at["w"]) for y in range(at["h"])]
    assert all(panel["description"] for panel in panels)
    assert len(set(cells)) == len(cells)
    assert len({panel["id"] for panel in panels}) == len(panels)


def test_the_dashboard_counts_gpu_hours_in_full_for_a_new_series_and_only_within_the_range_for_an_old_one(tmp_path):
    [query] = [each for each in dashboard_queries() if each.startswith("sort_desc(topk")]
    series = {("new", "nvidia.com/gpu"): "_x100 7200x20", ("old", "amd.com/gpu"): "0+60x120", ("new", "cpu"): "9x120"}
    inputs = [
        {"series": scraped(f'triage_stuck_resource_seconds_total{{namespace="{ns}",resource="{name}"}}'), "values": at}
        for (ns, name), at in series.items()
    ]
    hours = [{"labels": '{namespace="new"}', "value": 2}, {"labels": '{namespace="old"}', "value": 1}]
    check = {"expr": query.replace("$job", JOB).replace("$namespace", ".*"), "eval_time": "2h", "exp_samples": hours}
    tests = [{"interval": "1m", "input_series": inputs, "promql_expr_test": [check]}]
    (tmp_path / "tests.json").write_text(json.dumps({"tests": tests}))
    result = promtool("test", "rules", tmp_path / "tests.json")
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_alert_for_a_team_has_a_namespace_to_route_by_and_a_cluster_policys_goes_to_the_platform():
    for name, rule in alerts().items():
        if rule["labels"]["audience"] == "team":
            assert all("namespace" in labels for case in CASES[name] for at in case["at"].values() for labels in at)
    assert alerts()["TriageClusterPolicyInvalid"]["labels"]["audience"] == "platform"


def test_every_metric_that_an_alert_the_dashboard_or_the_manual_names_exists():
    queries = [rule["expr"] for rule in alerts().values()] + dashboard_queries() + manual_queries()
    series = {name + suffix for name, type_ in exported().items() for suffix in SUFFIXES.get(type_, [""])}
    for query in queries:
        named = set(re.findall(r"\b(?:triage|process)_\w+|\w+(?=\{)", query))
        assert named, query
        assert named <= series, query


def test_the_dashboards_and_the_manuals_queries_are_valid_promql(tmp_path):
    rules = [{"record": f"q{n}", "expr": query} for n, query in enumerate(dashboard_queries() + manual_queries())]
    result = promtool("check", "rules", write_rules(tmp_path / "rules.json", [{"name": "queries", "rules": rules}]))
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_manual_lists_every_metric():
    listed = {manual.code(row[0])[0] for row in manual.rows(manual.page("alerts.md"))}
    assert {name for name in listed if name.startswith("triage_")} == {
        name for name in exported() if name.startswith("triage_")
    }


def test_the_service_monitor_finds_the_service_keeps_our_labels_and_sets_the_alerts_job():
    objects = render(**MONITORING)
    monitor, service = only(objects, "ServiceMonitor")["spec"], only(objects, "Service")
    [endpoint] = monitor["endpoints"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert endpoint["port"] == service["spec"]["ports"][0]["name"]
    assert endpoint["honorLabels"] is True
    assert endpoint["relabelings"] == [{"action": "replace", "targetLabel": "job", "replacement": JOB}]


def test_monitoring_is_off_by_default_so_that_no_other_crd_is_needed():
    assert not [each for each in render() if "monitoring" in each["apiVersion"]]

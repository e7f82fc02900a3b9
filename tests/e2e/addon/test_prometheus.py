"""A real Prometheus scrapes the real controller, with the chart's alerts and the manual's queries."""

import json
import subprocess

import pytest
import urllib3

from testcluster import linux, workloads
from testcluster.waiting import wait_for
from tests.chart import manual
from tests.chart.prometheus import JOB, alert_groups, program, write_rules


@pytest.fixture
def scrape(tmp_path):
    """`scrape(controller)` starts Prometheus, and returns a function that answers PromQL with labels and values."""
    executable, started = program("prometheus"), []
    [port] = linux.free_ports(1)
    log = tmp_path / "prometheus.log"

    def query(promql):
        answer = urllib3.request("GET", f"http://127.0.0.1:{port}/api/v1/query", fields={"query": promql}, timeout=30)
        results = answer.json()["data"]["result"] if answer.status != 503 else []
        return [(each["metric"], float(each["value"][1])) for each in results]

    def start(running):
        # The Prometheus Operator labels each target with its own namespace, which must not replace the workload's.
        target = {"targets": [f"127.0.0.1:{running.port}"], "labels": {"namespace": "triage"}}
        config = {
            "global": {"scrape_interval": "2s", "evaluation_interval": "1s"},
            "rule_files": [str(write_rules(tmp_path / "rules.json", alert_groups(stuckFor="1s")))],
            "scrape_configs": [{"job_name": JOB, "honor_labels": True, "static_configs": [target]}],
        }
        (tmp_path / "config.json").write_text(json.dumps(config))
        command = [executable, "--config.file=config.json", "--storage.tsdb.path=data"]
        with log.open("w") as output:
            command.append(f"--web.listen-address=127.0.0.1:{port}")
            started.append(subprocess.Popen(command, cwd=tmp_path, stderr=output, preexec_fn=linux.die_with_parent))
        refused = (urllib3.exceptions.HTTPError,)
        wait_for("the first scrape", lambda: query("triage_leader"), dump=log.read_text, tolerate=refused)
        return query

    yield start
    for process in started:
        process.kill()
        process.wait()


def test_alerts_fire_for_a_broken_pod_and_a_first_ending_and_the_audit_queries_answer(ns, scrape, controller):
    rules = [
        {"match": {"causes": ["InvalidImageName"]}, "action": "FailJob"},
        {"match": {"causes": ["MissingSecret"]}, "action": "FailJob", "after": "2s", "mode": "Audit"},
    ]
    query = scrape(controller(rules))

    def firing():
        alerts = query('ALERTS{alertstate="firing"}')
        return {(labels["alertname"], labels.get("namespace"), labels.get("cause")) for labels, _ in alerts}

    assert not firing()
    ns.create(workloads.job("stuck", workloads.missing_secret()))
    ns.create(workloads.job("typo", workloads.invalid_image()))
    expected = {
        ("TriagePodsStuckOnConfig", ns.name, "MissingSecret"),
        ("TriageWorkloadsEnded", ns.name, "InvalidImageName"),
    }
    ns.wait_for(f"the alerts {expected}", lambda: expected <= firing())

    endings, recoveries, *_ = manual.examples(manual.page("rollout.md"), "promql")
    labels = {"namespace": ns.name, "rule": "test/rule-2", "cause": "MissingSecret"}
    ns.wait_for("the would-be ending", lambda: query(endings) == [(labels, 1)] and query(recoveries) == [(labels, 0)])
    ns.create(workloads.secret())
    ns.wait_for("the recovery", lambda: query(recoveries) == [(labels, 1)])
    [ended_today] = manual.examples(manual.page("alerts.md"), "promql")
    assert query(ended_today) == [({"namespace": ns.name, "cause": "InvalidImageName"}, 1)]

"""`triage report` on records that a real API server keeps."""

import json

from tests.e2e.cli.users import reader, run, write_kubeconfig
from tests.unit.report.records import ago, left_out, record


def test_a_user_who_may_only_list_one_namespaces_records_gets_its_report(cluster, ns, tmp_path):
    ns.create(record("train", "WouldEnd", "Recovered", namespace=ns.name))
    ns.create(left_out(namespace=ns.name))
    config = write_kubeconfig(tmp_path, cluster, ns, token=reader(ns, "lead", ["pods"]))
    rules = [{"apiGroups": ["podtriage.io"], "resources": ["triagerecords"], "verbs": ["list"]}]

    def report(*args, stdin=None):
        return run("triage", "report", "--now", ago(0), "-o", "json", *args, kubeconfig=config, stdin=stdin)

    assert f"you may not list triagerecords.podtriage.io in namespace {ns.name}" in report().stderr
    ns.patch("Role", "lead", {"rules": rules})
    made = json.loads(ns.wait_for("the right to take effect", lambda: report().stdout))

    assert (made["totals"]["episodes"], made["totals"]["estimatedGpuHours"]) == (4501, 18)
    assert [(each["workload"], each["recoveredAfterSeconds"]) for each in made["workloads"]] == [("job/train", 3600)]
    assert "name one of yours with -n" in report("-A").stderr
    saved = run("kubectl", "get", "triagerecords", "-o", "yaml", kubeconfig=config).stdout
    assert json.loads(report("-f", "-", "-n", ns.name, stdin=saved).stdout) == made

"""What `triage explain` learns from what a real controller leaves in the cluster."""

import json

from testcluster import workloads as w
from tests.e2e.cli.users import entries, error_line, explain, reader, run, write_kubeconfig
from tests.e2e.outcomes import diagnosed

LATER = [{"name": "later", "match": {"causes": ["MissingSecret"]}, "action": "FailJob", "after": "1h"}]
TYPOS = [{"name": "typo", "match": {"causes": ["InvalidImageName"]}, "action": "FailJob"}]
WORKLOADS = ["pods", "jobs", "events"]


def test_a_team_member_sees_the_rules_in_the_controllers_files(cluster, ns, controller, tmp_path):
    member = write_kubeconfig(tmp_path, cluster, ns, token=reader(ns, resources=[*WORKLOADS, "triagescopes"]))
    running = controller(LATER, "Audit", flags=["--namespaced"])
    ns.create(w.job("train", w.missing_secret()))
    diagnosed(ns, "train", "MissingSecret")
    ns.wait_for("the scope", lambda: ns.list("TriageScope"))
    result = explain("job/train", kubeconfig=member)
    assert "test/later: Audit only" in result.stdout
    assert result.stderr == ""

    running.set_rules(LATER)
    ns.wait_for("the new mode", lambda: "Enforce" in ns.list("TriageScope")[0]["spec"]["policies"][0])
    [live] = entries("job/train", kubeconfig=member)
    dump = run("kubectl", "get", "pods,jobs,events,triagescopes", "-n", ns.name, "-o", "yaml").stdout
    assert (live["outcome"], entries("job/train", "-f", "-", stdin=dump)) == ("end", [live])

    running.stop()
    ns.patch(
        "TriageScope", ns.list("TriageScope")[0]["metadata"]["name"], {"spec": {"expires": "2020-01-01T00:00:00Z"}}
    )
    result = explain("job/train", kubeconfig=member)
    assert "test/later" not in result.stdout
    assert "It may be stopped, uninstalled or in a dry run" in result.stderr


def test_a_removed_job_is_explained_by_its_events_to_one_who_may_not_read_records(cluster, ns, controller, tmp_path):
    member = write_kubeconfig(tmp_path, cluster, ns, token=reader(ns, resources=WORKLOADS))
    controller(TYPOS)
    ns.create(w.job("typo", w.invalid_image(), ttlSecondsAfterFinished=0))
    ns.wait_for("the Job to go", lambda: ns.events("typo", reason="TriageEnded") and not ns.find("Job", "typo"))

    result = explain("job/typo", kubeconfig=member)
    assert f"Job {ns.name}/typo is gone." in result.stdout
    assert "Ended by rule test/typo" in result.stdout
    assert "triagerecords cannot be seen" in result.stderr
    unknown = run("triage", "explain", "job/other", kubeconfig=member)
    assert (unknown.returncode, unknown.stderr.splitlines()[-1]) == (1, error_line("job/other", "-n", ns.name))
    assert "triagerecords cannot be seen" in unknown.stderr


def test_a_record_answers_for_a_deleted_workload_and_not_for_its_namesake(ns):
    job = {"apiVersion": "batch/v1", "kind": "Job", "name": "train", "uid": "deleted"}
    spec = {"workload": "job/train", "objects": ["deployment/web"], "subject": job, "outcome": "Ended"}
    spec |= {"category": "ConfigIssue", "cause": "BadCommand", "rule": "team/r", "time": "2026-01-01T00:00:00Z"}
    ns.create({"apiVersion": "podtriage.io/v1alpha1", "kind": "TriageRecord", "metadata": {"name": "r"}, "spec": spec})
    found = json.loads(explain("job/train", "deploy/web", "-n", ns.name, "-o", "json").stdout)
    assert [(each["kind"], each["gone"]["record"]) for each in found] == [("Job", "r"), ("Deployment", "r")]

    ns.create(w.job("train", w.healthy(), suspend=True))
    text = explain("job/train", "-n", ns.name).stdout
    assert "triagerecord/r" in text
    assert "BadCommand" not in text

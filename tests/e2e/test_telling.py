"""The owner is warned and told, and the reason outlasts the workload and its Events."""

import json
import re
from datetime import datetime, timedelta

import pytest

from testcluster import workloads
from testcluster.alertmanager import PROGRAM, alertmanager
from testcluster.controller import policy
from testcluster.receiver import receiving
from tests.chart import manual
from tests.chart.prometheus import program
from tests.e2e.cli.users import entries, explain, run
from tests.e2e.outcomes import completes, ended

SECRET = {"match": {"causes": ["MissingSecret"]}, "action": "FailJob"}
TYPO = {"match": {"causes": ["InvalidImageName"]}, "action": "FailJob"}


@pytest.fixture
def receiver():
    with receiving() as running:
        yield running


@pytest.fixture
def webhook(receiver, tmp_path):
    (tmp_path / "url").write_text(f"{receiver.url}/hooks/s3cr3t\n")
    return f"--webhook-url-file={tmp_path / 'url'}"


def states(ns):
    return {
        each["spec"]["workload"]: (each["spec"]["outcome"], each["spec"]["state"]) for each in ns.list("TriageRecord")
    }


def output(*command):
    result = run(*command)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_a_job_that_its_ttl_removes_leaves_its_reason_and_exactly_one_notice(ns, controller, receiver, webhook):
    running = controller([SECRET | {"after": "2s"}], flags=[webhook])
    ns.create(workloads.job("train", workloads.missing_secret("wandb"), parallelism=3, ttlSecondsAfterFinished=0))
    ns.create(workloads.job("healthy", workloads.succeeds()))
    ns.wait_for("the Job and its pods to go", lambda: not (ns.find("Job", "train") or ns.pods("train")), 240)
    completes(ns, "healthy")
    assert "Create Secret" in explain("job/train", "-n", ns.name).stdout
    output("kubectl", "delete", "events", "--all", "-n", ns.name)
    assert running.stop() == 0
    running.start()
    assert running.stop() == 0  # it sends all that it has before it exits

    [heading, row] = output("kubectl", "get", "triagerecords", "-n", ns.name).splitlines()
    assert heading.split() == ["NAME", "WORKLOAD", "CAUSE", "OUTCOME", "STATE", "RULE", "AGE"]
    assert row.split()[1:6] == ["job/train", "MissingSecret", "Ended", "Over", "test/rule-1"]
    fix = f"Create Secret {ns.name}/wandb"
    [entry] = entries("job/train", "-n", ns.name)
    assert (entry["cause"], entry["outcome"], entry["rule"]) == ("MissingSecret", "ended", "test/rule-1")
    assert fix in entry["fix"]
    assert fix in output("triage", "report", "-n", ns.name)
    [reported] = json.loads(output("triage", "report", "-n", ns.name, "-o", "json"))["workloads"]
    assert (reported["workload"], reported["outcome"], reported["cause"]) == ("job/train", "Ended", "MissingSecret")
    [notice] = receiver.bodies()
    assert (notice["result"], notice["command"]) == ("ended", f"triage explain job/train -n {ns.name}")
    assert fix in notice["text"]
    assert "s3cr3t" not in running.output()


def test_a_warned_job_is_ended_no_sooner_than_said_and_a_mended_one_survives(ns, controller, receiver, webhook):
    def notices(name):
        return [each for each in receiver.bodies() if each["workload"] == f"job/{name}"]

    running = controller([SECRET | {"warnAfter": "2s", "after": "25s"}], flags=[webhook])
    for name in ("broken", "mended"):
        ns.create(workloads.job(name, workloads.missing_secret(name)))
    for name in ("broken", "mended"):
        ns.wait_for_condition("Job", name, "podtriage.io/Warned")
    ns.wait_for("both warnings", lambda: notices("broken") and notices("mended"))
    running.kill()
    ns.create(workloads.secret("mended"))
    running.start()

    time = datetime.fromisoformat(ended(ns, "broken", "MissingSecret", timeout=400)["time"])
    completes(ns, "mended")
    ns.wait_for("all notices", lambda: len(receiver.posts) >= 4)
    assert [each["result"] for each in notices("broken")] == ["warned", "ended"]
    assert [each["result"] for each in notices("mended")] == ["warned", "recovered"]
    warned_at, not_before = (datetime.fromisoformat(notices("broken")[0][key]) for key in ("time", "notBefore"))
    assert warned_at + timedelta(seconds=23) <= not_before <= time
    wanted = {"job/broken": ("Ended", "Over"), "job/mended": ("Warned", "Recovered")}
    ns.wait_for("both records", lambda: states(ns) == wanted)


def test_alertmanager_routes_two_teams_notices_by_the_label_of_a_job_or_its_namespace(
    new_namespace, controller, receiver
):
    program(PROGRAM)
    [example] = manual.examples(manual.page("notices.md"), "yaml")
    vision, shared = new_namespace("vision", {"team": "vision"}), new_namespace("shared", {"team": "vision"})
    with alertmanager(re.sub(r"https://\w+\.example\.com", receiver.url, example)) as server:
        flags = [f"--alertmanager-url={server.url}", "--routing-label=team"]
        running = controller(flags=flags, namespaces=[vision, shared])
        (running.rules_dir / "all.yaml").write_text(json.dumps(policy([TYPO], None)))
        vision.create(workloads.job("train", workloads.invalid_image()))
        invoice = workloads.job("invoice", workloads.invalid_image())
        invoice["metadata"]["labels"] = {"team": "billing"}
        shared.create(invoice)
        vision.wait_for("both teams to be told", lambda: receiver.bodies("/vision") and receiver.bodies("/billing"))

    [slack], [ticket] = receiver.bodies("/vision"), receiver.bodies("/billing")
    assert f"triage explain job/train -n {vision.name}" in slack["attachments"][0]["text"]
    assert ticket["commonLabels"]["workload"] == "job/invoice"


def test_a_webhook_that_hangs_delays_no_ending(ns, controller, receiver, webhook):
    receiver.respond = receiver.hang
    controller([TYPO], flags=[webhook])
    for name in ("first", "second"):
        ns.create(workloads.job(name, workloads.invalid_image()))
        ended(ns, name, "InvalidImageName")
        ns.wait_for("the webhook to be asked", lambda: receiver.posts)
    ns.wait_for("both records", lambda: len(states(ns)) == 2)

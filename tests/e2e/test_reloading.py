"""Policy files that change under a running controller."""

import json

from testcluster import workloads as w
from testcluster.controller import policy
from tests.e2e.outcomes import assert_left_alone, diagnosed, ended

TYPO = {"name": "typo", "match": {"causes": ["InvalidImageName"]}, "action": "FailJob"}


def project(folder, revision, text):
    """Publish a file as the kubelet does in a ConfigMap's volume: a new folder, and then one symlink is swapped."""
    (folder / revision).mkdir()
    (folder / revision / "policy.yaml").write_text(text)
    (folder / "..data_tmp").symlink_to(revision)
    (folder / "..data_tmp").rename(folder / "..data")
    if not (folder / "policy.yaml").is_symlink():
        (folder / "policy.yaml").symlink_to("..data/policy.yaml")


def test_a_config_maps_symlink_swap_takes_effect_on_pods_that_are_already_stuck(ns, controller):
    running = controller(None)
    project(running.rules_dir, "..2026_01", json.dumps(policy([TYPO], ns.name, mode="Audit")))
    ns.create(w.job("train", w.invalid_image()))
    ns.wait_for("the audit", lambda: ns.events("train", reason="TriageAudit"))

    project(running.rules_dir, "..2026_02", json.dumps(policy([TYPO], ns.name, mode="Enforce")))

    ended(ns, "train", "InvalidImageName")


def test_an_invalid_file_keeps_its_last_good_version(ns, controller):
    running = controller([TYPO])
    path = running.rules_dir / "test.yaml"
    text = path.read_text().replace("FailJob", "FailJbo")

    path.write_text(text)

    [error] = ns.wait_for("the error", lambda: running.logs(event="invalid policy"))
    line = next(number for number, each in enumerate(text.splitlines(), 1) if "FailJbo" in each)
    assert error["error"].startswith(f"{path}:{line}: ")
    assert running.metric("triage_policy_valid", source=str(path)) == 0
    ns.create(w.job("train", w.invalid_image()))
    ended(ns, "train", "InvalidImageName")


def test_a_new_invalid_file_holds_endings_in_its_own_namespace_only(ns, new_namespace, controller):
    team = new_namespace()
    running = controller(None, namespaces=[ns, team])
    broken = running.rules_dir / "namespaces" / team.name / "policy.yaml"
    broken.parent.mkdir(parents=True)
    broken.write_text("rules: [")
    (running.rules_dir / "cluster.yaml").write_text(json.dumps(policy([TYPO], None)))
    ns.wait_for("the error", lambda: running.logs(event="invalid policy"))
    for namespace in (team, ns):
        namespace.create(w.job("train", w.invalid_image()))

    ended(ns, "train", "InvalidImageName")

    [held] = team.wait_for("the hold", lambda: team.events("train", reason="TriageHeld"))
    assert "is invalid" in held["message"]
    assert_left_alone(team, "Job", "train")
    broken.unlink()
    ended(team, "train", "InvalidImageName")


def test_removing_a_file_removes_its_rules(ns, controller):
    running = controller([TYPO])

    running.set_rules(None)

    ns.wait_for("the reload", lambda: running.logs(event="policies reloaded"))
    ns.create(w.job("train", w.invalid_image()))
    diagnosed(ns, "train", "InvalidImageName")
    assert_left_alone(ns, "Job", "train")


def test_the_controller_serves_its_endpoints_logs_json_and_stops_cleanly(controller):
    running = controller([TYPO])

    assert [running.http(path).status for path in ("/healthz", "/readyz", "/metrics")] == [200, 200, 200]
    assert running.stop() == 0
    assert len(running.logs()) == len(running.output().splitlines())
    assert running.logs()[-1]["event"] == "stopped"

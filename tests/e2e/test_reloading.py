"""Policy files that change under a running controller."""

import json

from testcluster import workloads as w
from testcluster.controller import policy
from tests.e2e.outcomes import ended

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


def test_the_controller_serves_its_endpoints_logs_json_and_stops_cleanly(controller):
    running = controller([TYPO])

    assert [running.http(path).status for path in ("/healthz", "/readyz", "/metrics")] == [200, 200, 200]
    assert running.stop() == 0
    assert len(running.logs()) == len(running.output().splitlines())
    assert running.logs()[-1]["event"] == "stopped"

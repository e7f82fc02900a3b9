"""`explain` and the controller agree on real objects, and the owner walk meets real discovery and real RBAC."""

import json
import re

import pytest

from testcluster import workloads as w
from testcluster.api import condition
from testcluster.controller import policy
from tests.e2e.cli.users import entries, explain, reader, write_kubeconfig
from tests.e2e.outcomes import DIAGNOSED, assert_left_alone, verdict
from tests.e2e.workloads import job_sets, operators
from tests.e2e.workloads.objects import TYPO, failed_with_verdict, owned_by

SKIP = {"podtriage.io/skip": "true"}
SPARE_RAY_JOBS = {"match": {"ownerKinds": ["RayJob"]}, "action": "Skip"}


@pytest.fixture
def ray_pod(api, ns):
    """`ray_pod(name, kinds)` creates a pod with a mistyped image under owners of these kinds, the top one first."""
    for crd in (operators.RAY_CLUSTER, operators.RAY_JOB):
        crd.install(api)

    def create(name, *kinds, api_version="ray.io/v1"):
        above = None
        for kind in kinds:
            obj = {"apiVersion": "ray.io/v1", "kind": kind, "metadata": {"name": name}}
            above = ns.create(owned_by(above, obj) if above else obj)
        ns.create(owned_by(above | {"apiVersion": api_version}, w.pod(name, w.invalid_image())))

    return create


@pytest.mark.real_node
@pytest.mark.usefixtures("job_set_crd")
def test_explain_names_beforehand_exactly_what_the_controller_then_ends(ns, controller, ray_pod, tmp_path):
    rules = [
        SPARE_RAY_JOBS,
        {"match": TYPO | {"ownerKinds": ["JobSet"]}, "action": "FailJobSet"},
        {"match": TYPO | {"othersStarted": False}, "action": "FailGang", "gangLabel": "run"},
        {"match": TYPO, "action": "Report"},
    ]
    ns.create(w.job("plain", w.invalid_image()))
    ns.create(w.job("healthy", w.healthy()))
    ns.create(w.deployment("web", w.invalid_image()))
    ray_pod("ray-spared", "RayJob", "RayCluster")
    ray_pod("ray-doomed", "RayCluster")
    for name, annotations in (("whole", {}), ("spared", SKIP)):
        ns.create(w.pod(f"{name}-culprit", w.invalid_image(), labels={"run": name}))
        ns.create(w.pod(f"{name}-pod", w.healthy(), labels={"run": name}, annotations=annotations))
        ns.create(w.job(f"{name}-job", w.healthy(), labels={"run": name}))
        job_sets.add_child(ns, job_sets.create(ns, f"{name}-set"), w.invalid_image())
        ns.patch("JobSet", f"{name}-set", {"metadata": {"annotations": annotations}})
    # Its pods carry no label with its name, so only its selector can find the one that works.
    selector = {"manualSelector": True, "selector": {"matchLabels": {"app": "wide"}}, "labels": {"app": "wide"}}
    ns.create(w.job("wide", w.invalid_image(), parallelism=2, **selector))
    repaired = ns.wait_for("a pod of Job wide", lambda: ns.list("Pod", labels="app=wide"))[0]["metadata"]["name"]
    working = {"name": "main", "image": w.BUSYBOX}
    ns.patch("Pod", repaired, {"spec": {"containers": [working]}}, how="strategic")
    ns.wait_for_phase(repaired, "Succeeded")
    (tmp_path / "test.yaml").write_text(json.dumps(policy(rules, ns.name)))
    flags = ("-n", ns.name, "--rules", str(tmp_path))

    def all_stuck():
        stuck = [each for each in entries(*flags) if each["cause"] == "InvalidImageName"]
        return len(stuck) == 9 and stuck

    stuck = ns.wait_for("nine pods to be stuck", all_stuck)
    text = explain(*(f"pod/{each['name']}" for each in stuck), *flags).stdout
    predicted = {name for row in re.findall(r"(?m)^  Ends +(.*)", text) for name in row.split(", ")}
    assert predicted == {
        *("job/plain", "pod/ray-doomed", "jobset/whole-set"),
        *("pod/whole-culprit", "pod/whole-pod", "job/whole-job"),
    }
    assert "These rules would end 4 workloads now." in explain(*flags).stdout

    running = controller(rules)

    def failed():
        objects = (each for kind in ("Pod", "Job", "JobSet") for each in ns.list(kind) if verdict(each))
        over = (
            each for each in objects if condition(each, "Failed") or each.get("status", {}).get("phase") == "Failed"
        )
        return {f"{each['kind'].lower()}/{each['metadata']['name']}" for each in over}

    ns.wait_for("the endings", lambda: failed() >= predicted | {"job/whole-set-workers-0"})
    for each in stuck:
        if each["outcome"] != "end":
            ns.wait_for_condition("Pod", each["name"], DIAGNOSED)
    ns.wait_for("both reports", lambda: len(ns.events(reason="TriageReport")) == 2)
    ns.wait_for("the protected Deployment", lambda: running.metric("triage_actions_total", result="protected"))
    judged = {each["metadata"]["name"] for kind in ("Pod", "Job", "JobSet") for each in ns.list(kind) if verdict(each)}
    assert judged == {name.partition("/")[2] for name in predicted} | {"whole-set-workers-0"}
    assert running.metric("triage_workloads_ended_total") == 4


@pytest.mark.slow
def test_a_missing_right_is_named_and_holds_the_ending_until_it_is_granted(cluster, ns, controller, ray_pod, tmp_path):
    kubeconfig = write_kubeconfig(tmp_path, cluster, ns, token=reader(ns, "triage", resources=["pods"]))
    rights = [{"apiGroups": ["", "batch", "podtriage.io"], "resources": ["*"], "verbs": ["*"]}]
    ns.patch("Role", "triage", {"rules": rights})
    rules = [SPARE_RAY_JOBS, {"match": TYPO, "action": "FailPod"}]
    running = controller(rules, flags=["--namespaced"], kubeconfig=kubeconfig)
    ray_pod("spared", "RayJob", "RayCluster", api_version="ray.io/v1alpha1")  # a version that is no longer served
    ray_pod("doomed", "RayCluster")

    ns.wait_for("both to be held", lambda: len(ns.events(reason="TriageHeld")) == 2)
    missing = "the right to get rayclusters.ray.io is missing"
    assert all(missing in event["message"] for event in ns.events(reason="TriageHeld"))
    predicted = entries("--rules", str(running.rules_dir), kubeconfig=kubeconfig)
    assert [(each["outcome"], missing in each["note"]) for each in predicted] == [("held", True)] * 2
    assert_left_alone(ns, "Pod", "doomed")

    granted = {"apiGroups": ["ray.io"], "resources": ["rayclusters"], "verbs": ["get"]}
    ns.patch("Role", "triage", {"rules": [*rights, granted]})

    ns.wait_for("both holds to be lifted", lambda: not running.metric("triage_held_endings"), timeout=180)
    assert failed_with_verdict(ns, "doomed")["rule"] == "test/rule-2"
    assert_left_alone(ns, "Pod", "spared")

"""`othersStarted` looks at the pods of the workload that are in the same role, whatever owns them."""

import json

import pytest

from testcluster import workloads as w
from tests.e2e.faults.checks import assert_one_event
from tests.e2e.outcomes import assert_left_alone, verdict
from tests.unit.cli.dumping import triage
from tests.unit.controller.scenario import DEFAULT_POLICY, SECRET, endings, on
from tests.unit.simulation import builders as b
from tests.unit.simulation.requests import asking

RAY, TRAINING = "ray.io/node-type", "training.kubeflow.org/replica-type"
ONE, OTHER = (b.unknown_owner("example.com/v1", "Pipeline", name) for name in ("one", "other"))
OTHER_IMAGE = "localhost/other:1"


def pod(name, spec, owner=ONE, **labels):
    built = w.pod(name, spec, labels=labels)
    return b.owned_by(owner, built) if owner else built


def working(spec=None, **options):
    return pod("working", spec or w.healthy(), **options)


def broken(**options):
    return pod("broken", w.missing_secret(), **options)


@pytest.mark.parametrize(
    ("other", "stuck", "survives"),
    [
        pytest.param(working(), broken(), True, id="same images"),
        pytest.param(working(w.succeeds()), broken(), True, id="has succeeded"),
        pytest.param(working(w.exits(1)), broken(), False, id="has failed"),
        pytest.param(working(w.healthy(OTHER_IMAGE)), broken(), False, id="other images"),
        pytest.param(working(owner=OTHER), broken(), False, id="other owner"),
        pytest.param(working(owner=None), broken(owner=None), False, id="no owner"),
        pytest.param(working(**{RAY: "head"}), broken(**{RAY: "worker"}), False, id="head"),
        pytest.param(working(w.healthy(OTHER_IMAGE), **{RAY: "worker"}), broken(**{RAY: "worker"}), True, id="groups"),
        pytest.param(working(**{TRAINING: "master"}), broken(**{TRAINING: "worker"}), False, id="master"),
        *(
            pytest.param(
                working(owner=None, **{b.POD_GROUP: name}), broken(owner=None, **{b.POD_GROUP: "a"}), name == "a"
            )
            for name in "ab"
        ),
    ],
)
def test_the_default_policy_and_explain_report_one_bad_pod_and_end_a_role_that_cannot_start(
    sim, ns, tmp_path, other, stuck, survives
):
    sim.kubelet.images.add(OTHER_IMAGE)
    sim.start(policies=[DEFAULT_POLICY])
    ns.create(other)
    ns.create(stuck)
    sim.run(60)
    (tmp_path / "dump").write_text(sim.dump())
    explained = triage("explain", "pod/broken", "-f", str(tmp_path / "dump"), "--rules=rules/default.yaml", "-ojson")
    sim.run(900)

    assert [each["outcome"] for each in json.loads(explained.stdout)] == ["report" if survives else "end"]
    assert (verdict(ns.get("Pod", "broken")) is None) == survives
    assert len(ns.events(reason="TriageReport")) == survives
    assert verdict(ns.get("Pod", "working")) is None


@pytest.mark.parametrize("action", ["FailJob", "FailGang"])
def test_one_executor_that_cannot_start_ends_nothing_but_a_driver_alone_spares_none(sim, ns, action):
    sim.start(on(SECRET, action, match={"othersStarted": False}, after="1m"))
    for name, executors in (("one", [w.healthy(), w.missing_secret()]), ("all", [w.missing_secret()])):
        driver = b.spark_driver(ns, name, w.healthy(), name)
        for number, spec in enumerate(executors):
            b.spark_executor(ns, driver, f"{name}-{number}", spec)

    sim.run(600)

    assert ns.get("Pod", "all-0")["status"]["phase"] == "Failed"
    for name in ("one", "one-0", "one-1"):
        assert_left_alone(ns, "Pod", name)


@pytest.mark.parametrize("spec", [w.missing_secret(), b.missing_account()], ids=["stuck pod", "refused pod"])
@pytest.mark.parametrize(("role", "survives"), [("workers", True), ("leader", False)])
def test_a_job_sets_replicas_share_a_role(sim, ns, spec, role, survives):
    sim.start(policies=[DEFAULT_POLICY])
    job_set = b.job_set(ns, "set")
    b.child_job(ns, job_set, w.healthy(), role=role, index=0)
    stuck = b.child_job(ns, job_set, spec, index=1)

    sim.run(900)

    assert (verdict(ns.get("Job", stuck)) is None) == survives
    assert len(ns.events("set", "TriageReport")) == survives


@pytest.mark.parametrize("watch_breaks", [False, True])
def test_the_ending_follows_once_the_last_working_pod_has_gone(sim, ns, network, watch_breaks):
    sim.start(policies=[DEFAULT_POLICY])
    ns.create(working())
    ns.create(broken())
    assert_one_event(ns, "one", "TriageReport")

    with network.stall(lambda each: watch_breaks and each.resource == "pods"):
        ns.delete("Pod", "working", grace=0)
        if watch_breaks:
            ns.create(w.config_map())
            sim.storage.compact()
            network.cut()

    ns.wait_for_phase("broken", "Failed")


def test_a_pod_that_the_watch_has_yet_to_show_started_is_found_by_the_last_look(sim, ns, network):
    running = sim.start(on(SECRET, match={"othersStarted": False}, after="20s"))
    ns.create(broken())
    sim.run(15)

    with network.stall(asking("watch", "pods")):
        ns.create(working())
        sim.run(25)

    assert network.seen(lambda each: each.verb == "list" and "Pending" in each.query.get("fieldSelector", ""))
    assert endings(running) == 0


def test_a_rule_for_a_pod_among_working_ones_ends_it(sim, ns):
    sim.start(on(SECRET, match={"othersStarted": True}, after="20s"))
    job_set = b.job_set(ns, "set")
    stuck = b.child_job(ns, job_set, w.missing_secret(), index=1)
    sim.run(300)
    assert_left_alone(ns, "Job", stuck)

    b.child_job(ns, job_set, w.healthy(), index=0)

    assert SECRET in ns.wait_for_condition("Job", stuck, "Failed")["message"]

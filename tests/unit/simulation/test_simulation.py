"""The simulation keeps the promises that other tests rest on."""

import json
import time
from datetime import timedelta

import pytest
from click.testing import CliRunner

from testcluster import workloads as w
from tests.e2e.outcomes import assert_left_alone, completes, diagnosed, ended
from tests.unit.simulation import builders as b
from tests.unit.simulation.kinds import RAY_JOB
from tests.unit.simulation.requests import Request, asking
from tests.unit.simulation.selection import selects
from tests.unit.simulation.server import Server
from tests.unit.simulation.storage import RefusalError
from tests.unit.simulation.world import simulated
from triage.cli.main import main

STUCK = {"match": {"categories": ["ConfigIssue"]}, "action": "FailJob", "after": "1m"}


def test_both_clocks_follow_the_loop(sim):
    wall, monotonic = sim.now, time.monotonic()
    sim.run(600)
    assert (sim.now - wall) / timedelta(seconds=1) == pytest.approx(600)
    assert time.monotonic() - monotonic == pytest.approx(600)


def test_a_seed_gives_the_same_run_each_time_and_another_seed_does_not():
    def run(seed):
        with simulated(seed) as sim:
            sim.start(STUCK, leader_elect=True)
            sim.namespace("ml").create(w.job("train", b.missing_image()))
            sim.run(200)
            return sim.dump(), [(each.at, each.path, each.body) for each in sim.network.requests]

    assert run(1) == run(1) != run(2)


@pytest.mark.parametrize(
    ("spec", "cause", "repair"),
    [
        (w.missing_secret(), "MissingSecret", lambda sim, ns: ns.create(w.secret())),
        (w.missing_config_map_volume(), "MissingConfigMap", lambda sim, ns: ns.create(w.config_map())),
        (b.missing_image(), "ImageNotFound", lambda sim, ns: sim.kubelet.images.add(b.ABSENT_IMAGE)),
        (b.missing_claim(), "MissingVolumeClaim", lambda sim, ns: ns.create(b.plain("PersistentVolumeClaim", "data"))),
    ],
)
def test_each_fault_is_diagnosed_and_clears_once_it_is_repaired(sim, ns, spec, cause, repair):
    sim.start()
    ns.create(w.job("train", spec))
    diagnosed(ns, "train", cause)
    repair(sim, ns)
    completes(ns, "train")


def test_a_reaction_that_is_switched_off_waits_until_it_is_on_again(sim, ns):
    sim.start(STUCK)
    with sim.kubelet.retries.off():
        ns.create(w.job("train", w.missing_secret()))
        sim.run(600)
        assert_left_alone(ns, "Job", "train")
    ended(ns, "train", "MissingSecret")


def test_explain_reads_the_dump(sim, ns):
    ns.create(w.job("train", w.invalid_image()))
    sim.run(5)
    result = CliRunner().invoke(main, ["explain", "-f", "-", "-o", "json"], input=sim.dump(), catch_exceptions=False)
    assert [entry["cause"] for entry in json.loads(result.stdout)] == ["InvalidImageName"]


def test_a_long_list_comes_in_pages(sim, ns, network):
    for number in range(300):
        ns.create(w.pod(f"pod-{number}", w.healthy(), schedulerName="none"))
    running = sim.start()
    sim.run(15)
    assert len(network.seen(asking("list", "pods"))) > 1
    assert running.metric("triage_diagnoses_total", cause="Queued") == 300


def test_discovery_lists_a_kind_once_it_is_installed(sim):
    request = Request.to("GET", "/apis/ray.io/v1", None, "", None, 0)
    with pytest.raises(RefusalError, match="could not find"):
        Server(sim.storage).answer(request)
    sim.storage.install(RAY_JOB)
    assert {"name": "rayjobs", "kind": "RayJob", "namespaced": True} in Server(sim.storage).answer(request)["resources"]


@pytest.mark.parametrize(("field", "status"), [("resourceVersion", 409), ("uid", 422)])
def test_a_patch_that_names_another_version_or_object_is_refused(ns, field, status):
    created = ns.create(w.pod("it", w.healthy()))
    with pytest.raises(RefusalError) as refusal:
        ns.patch("Pod", "it", {"metadata": {field: "0", "labels": {"new": "yes"}}})
    assert (refusal.value.status, ns.get("Pod", "it")) == (status, created)


@pytest.mark.parametrize(("kind", "annotated"), [("Job", True), ("JobSet", False)])
def test_a_status_patch_never_changes_the_spec_and_annotates_only_a_built_in_kind(ns, kind, annotated):
    b.job_set(ns, "it")
    ns.create(w.job("it", w.healthy()))
    patch = {"metadata": {"annotations": {"a": "b"}}, "spec": {"suspend": True}, "status": {"ready": 1}}
    result = ns.patch(kind, "it", patch, status=True)
    assert (result["status"], "suspend" in result["spec"]) == ({"ready": 1}, False)
    assert ("annotations" in result["metadata"]) == annotated


@pytest.mark.parametrize(
    ("labels", "fields", "selected"),
    [
        ("a=1,!b", "metadata.name=it", True),
        ("a in (1, 2),a,b!=1", "spec.nodeName!=node", True),
        ("a notin (1,2)", "", False),
        ("b", "", False),
        ("", "metadata.name!=it", False),
    ],
)
def test_selectors(labels, fields, selected):
    assert selects({"metadata": {"name": "it", "labels": {"a": "1"}}}, labels, fields) == selected

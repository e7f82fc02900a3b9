"""A gang is ended whole and once, or not at all."""

import pytest

from testcluster import workloads as w
from tests.e2e.faults.checks import assert_one_event, writing_verdict
from tests.e2e.outcomes import assert_left_alone, completes, ended, only_pod, verdict
from tests.e2e.workloads.objects import failed_with_verdict, shipped_rules
from tests.unit.controller.scenario import (
    SKIP,
    TYPO,
    announced,
    assert_never_touched,
    assert_still_running,
    endings,
    name_of,
    on,
    on_exit,
    steps,
)
from tests.unit.simulation import builders as b
from tests.unit.simulation.requests import asking

APP_ID = "yunikorn.apache.org/app-id"
ON_YUNIKORN = {"schedulerName": "yunikorn", "nodeName": "node"}
ON_TYPO = on(TYPO, "FailGang")
GROUP = {b.POD_GROUP: "train"}


def stopped_in_order(network):
    return [name for step, _, name in steps(network) if step == "deadline"]


def test_a_gang_of_pods_and_jobs_ends_whole_and_takes_one_share_of_the_budget(sim, ns):
    running, elsewhere = sim.start(ON_TYPO, namespace_budget=1), sim.namespace("elsewhere")
    jobs = {"prepare": w.succeeds(), "workers": w.healthy(), "refused": b.missing_account()}
    b.gang(ns, "train", pods={"server": w.healthy(), "unplaced": b.unschedulable()}, jobs=jobs)
    b.gang(ns, "other", pods={"neighbour": w.healthy()})
    b.gang(elsewhere, "train", pods={"namesake": w.healthy()})
    completes(ns, "prepare")

    b.gang(ns, "train", pods={"culprit": w.invalid_image()}, jobs={"second-culprit": w.invalid_image()})

    verdicts = [ended(ns, job, TYPO, timeout=20) for job in ("workers", "refused", "second-culprit")]
    verdicts += [failed_with_verdict(ns, pod) for pod in ("server", "unplaced", "culprit")]
    assert len({(each["time"], each["pod"], each["action"]) for each in verdicts}) == 1
    assert running.metric("triage_actions_total") == endings(running) == 1
    assert_left_alone(ns, "Job", "prepare")
    assert_still_running(ns, "neighbour")
    assert_still_running(elsewhere, "namesake")


def test_every_kind_of_gang_is_ended_and_counted_as_one(sim, ns):
    running = sim.start(on(TYPO, "FailGang", labels={"team": "a"}, gangLabel="run"), ON_TYPO)
    kinds = {
        "yunikorn": {"labels": {APP_ID: "a"}, **ON_YUNIKORN},
        "annotation": {"annotations": {APP_ID: "not a label value!"}},
        "legacy": {"labels": {"applicationId": "b"}, **ON_YUNIKORN},
        "spark": {"labels": {"spark-app-selector": "c"}},
        "volcano": {"annotations": {"scheduling.k8s.io/group-name": "d"}},
        "coscheduling": {"labels": {b.POD_GROUP: "d"}},
        "named": {"labels": {"team": "a", "run": "1", b.POD_GROUP: "e"}},
    }
    strangers = {
        "other-run": {"labels": {"team": "a", "run": "2", b.POD_GROUP: "e"}},
        "other-scheduler": {"labels": {"applicationId": "b"}},
        "placeholder": kinds["yunikorn"] | {"annotations": {"internal.yunikorn.apache.org/placeholder": "true"}},
    }
    for name, fields in (kinds | strangers).items():
        ns.create(w.pod(name, w.healthy(), **fields))
    for name, fields in kinds.items():
        ns.create(w.pod(f"{name}-culprit", w.invalid_image(), **fields))

    for name in kinds:
        assert failed_with_verdict(ns, name)["pod"] == f"{name}-culprit"
        assert failed_with_verdict(ns, f"{name}-culprit")["action"] == "FailGang"
    assert_still_running(ns, *strangers)
    assert endings(running) == len(kinds)


@pytest.mark.parametrize(
    "fields",
    [
        {"labels": {APP_ID: "yunikorn-ml-autogen"}, **ON_YUNIKORN},
        {"labels": dict.fromkeys((APP_ID, "applicationId"), "ml-uniqueautogen"), **ON_YUNIKORN},
        {"labels": {"applicationId": "billing"}},
    ],
    ids=["shared", "unique", "company"],
)
def test_pods_that_share_a_generated_id_or_a_companys_label_are_no_gang(sim, ns, fields):
    sim.start(ON_TYPO)
    ns.create(w.pod("stranger", w.healthy(), **fields))
    ns.create(w.pod("culprit", w.invalid_image(), **fields))

    assert failed_with_verdict(ns, "culprit")["action"] == "FailPod"
    assert_still_running(ns, "stranger")


@pytest.mark.parametrize(
    ("name", "create"),
    [
        ("member", lambda ns: ns.create(w.pod("member", w.healthy(), labels=GROUP, annotations=SKIP))),
        ("member", lambda ns: ns.create(w.pod("member", w.healthy(), labels=GROUP | {"spare": "yes"}))),
        ("member", lambda ns: ns.create(w.job("member", w.healthy(), labels=GROUP, suspend=True))),
        ("member-0", lambda ns: b.replica(ns, "StatefulSet", "member", w.healthy(), GROUP)),
    ],
    ids=["opted out", "skipped by a rule", "suspended", "of a StatefulSet"],
)
def test_a_gang_with_a_protected_member_is_not_half_ended(sim, ns, network, name, create):
    running = sim.start(on(TYPO, "Skip", labels={"spare": "yes"}), ON_TYPO)
    create(ns)
    b.gang(ns, "train", pods={"worker": w.healthy(), "culprit": w.invalid_image()})
    b.gang(ns, "control", pods={"control": w.healthy(), "control-culprit": w.invalid_image()})

    assert f"{name} is protected" in assert_one_event(ns, "culprit", "TriageReport")["message"]
    sim.run(120)

    assert failed_with_verdict(ns, "control")["pod"] == "control-culprit"
    assert_never_touched(network, "member", "worker", "culprit")
    assert endings(running) == 1


def test_a_gang_is_ended_once_its_protected_member_has_gone(sim, ns):
    sim.start(ON_TYPO)
    ns.create(w.pod("member", w.healthy(), labels=GROUP, annotations=SKIP))
    b.gang(ns, "train", pods={"worker": w.healthy(), "culprit": w.invalid_image()})
    assert_one_event(ns, "culprit", "TriageReport")

    ns.delete("Pod", "member")

    assert failed_with_verdict(ns, "worker") == failed_with_verdict(ns, "culprit") | {"gang": None}


def test_refused_events_and_a_refused_member_leave_no_member_out_and_make_no_second_ending(sim, ns, network):
    b.gang(ns, "train", jobs=dict.fromkeys("abcd", b.gated()))
    sim.run(1)
    network.forbid("events", "create")
    refusal = network.answer(
        lambda request: writing_verdict(request) and len(network.seen(writing_verdict)) > 1, 500, times=4
    )

    running = sim.start(on("Gated", "FailGang", after="1s"))

    assert len({ended(ns, name, "Gated")["time"] for name in "abcd"}) == 1
    assert (refusal.hits, endings(running)) == (4, 1)


def test_a_member_that_cannot_be_written_to_does_not_spare_the_other_members(sim, ns, network):
    running = sim.start(ON_TYPO)
    b.gang(ns, "train", pods={"a": w.healthy(), "b": w.healthy(), "culprit": w.invalid_image()})

    with network.answer(asking("patch", "pods", "a"), 403):
        failed_with_verdict(ns, "b")

    assert failed_with_verdict(ns, "a")["time"] == failed_with_verdict(ns, "culprit")["time"]
    assert endings(running) == 1


@pytest.mark.parametrize("resource", ["pods", "jobs"])
def test_a_gang_whose_members_cannot_be_listed_is_not_begun(sim, ns, network, resource):
    sim.start(ON_TYPO)
    with network.forbid(resource, "list"):
        b.gang(ns, "train", pods={"culprit": w.invalid_image()}, jobs={"workers": w.healthy()})
        sim.run(120)
        assert steps(network) == []

    assert ended(ns, "workers", TYPO)["pod"] == "culprit"


def test_a_gang_that_is_let_in_while_its_members_are_being_listed_survives(sim, ns, network):
    sim.start(on("Gated", "FailGang", after="5s"))
    b.gang(ns, "one", jobs={"admitted": b.gated()})
    pod = name_of(only_pod(ns, "admitted"))
    admission = network.after(asking("list", "pods"), lambda: ns.patch("Pod", pod, {"spec": {"schedulingGates": None}}))
    sim.wait_for("the list", lambda: admission.hits)

    b.gang(ns, "two", jobs={"control": b.gated()})

    ended(ns, "control", "Gated")
    assert_left_alone(ns, "Job", "admitted")


def test_a_later_run_with_the_same_id_is_not_ended_by_an_earlier_runs_verdict(sim, ns, network):
    running = sim.start(ON_TYPO)
    network.after(writing_verdict, running.kill)
    b.gang(ns, "train", pods={"worker": w.healthy(), "culprit": w.invalid_image()})
    sim.run(10)
    b.gang(ns, "train", pods={"later": w.healthy()}, jobs={"later-job": w.healthy()})
    assert verdict(ns.get("Pod", "worker")) is None

    running.start()

    assert failed_with_verdict(ns, "worker")["pod"] == failed_with_verdict(ns, "culprit")["pod"]
    assert_never_touched(network, "later")


@pytest.mark.parametrize(
    ("driver_labels", "application"),
    [
        ({"spark-role": "driver", "spark-app-selector": "app"}, {"spark-app-selector": "app"}),
        ({"spark-role": "driver"}, {}),
        ({}, {"spark-app-selector": "app"}),
    ],
    ids=["cluster mode", "no id", "client mode"],
)
def test_an_executors_fault_ends_the_driver_first(sim, ns, network, driver_labels, application):
    sim.start(ON_TYPO)
    driver, labels = ns.create(w.pod("driver", w.healthy(), labels=driver_labels)), {"spark-role": "executor"}
    b.spark_driver(ns, "other-driver", w.healthy(), "other" if application else None)
    for name, spec in (("an-executor", w.healthy()), ("culprit", w.invalid_image())):
        ns.create(b.owned_by(driver, w.pod(name, spec, labels=labels | application)))

    for name in ("driver", "an-executor", "culprit"):
        assert failed_with_verdict(ns, name)["pod"] == "culprit"
    assert stopped_in_order(network) == ["driver", "an-executor", "culprit"]
    assert announced(ns) == [("Pod", "driver")]
    assert_still_running(ns, "other-driver")


def test_a_finished_executor_ends_its_driver_and_its_replacement_but_never_a_later_run(sim, ns, network):
    driver = b.spark_driver(ns, "driver", w.healthy(), "nightly")
    b.spark_executor(ns, driver, "culprit", w.exits(42))
    before = ns.wait_for_phase("culprit", "Failed")
    sim.run(1)
    b.spark_executor(ns, b.spark_driver(ns, "later-driver", w.healthy(), "nightly"), "later-executor", w.healthy())
    b.spark_executor(ns, driver, "a-replacement", w.healthy())

    running = sim.start(on_exit(42, "FailGang"))

    for name in ("driver", "a-replacement"):
        given = failed_with_verdict(ns, name)
        assert (given["pod"], given["exitCode"]) == ("culprit", 42)
    assert stopped_in_order(network) == ["driver", "a-replacement"]
    assert endings(running) == 1

    running.restart()
    ns.create(w.job("control", w.exits(42)))
    ended(ns, "control", "ExitCode")
    assert_still_running(ns, "later-driver", "later-executor")
    assert ns.get("Pod", "culprit") == before
    assert endings(running) == 1


def test_the_hard_timeout_example_ends_a_gang_that_waits(sim, ns):
    running = sim.start(*shipped_rules("namespaces/simulation/hard-gang-timeout.yaml"))
    ns.create(w.pod("no-gang", b.unschedulable()))
    waits = {"Unschedulable": b.unschedulable(), "Queued": w.healthy() | {"schedulerName": "yunikorn"}}
    for cause, spec in waits.items():
        b.gang(ns, cause, pods={f"{cause.lower()}-placed": w.healthy(), cause.lower(): spec})
    sim.run(29 * 60)
    assert endings(running) == 0

    for cause in waits:
        for name in (cause.lower(), f"{cause.lower()}-placed"):
            given = failed_with_verdict(ns, name)
            assert (given["category"], given["cause"]) == ("Waiting", cause)
    assert_left_alone(ns, "Pod", "no-gang")
    assert endings(running) == 2


def test_the_soft_timeout_example_only_reports(sim, ns):
    sim.start(*shipped_rules("namespaces/research/soft-gang-timeout.yaml"))
    ns.create(w.job("train", b.unschedulable(), labels=GROUP, parallelism=2))
    sim.run(31 * 60)

    assert "Waiting Unschedulable" in assert_one_event(ns, "train", "TriageReport")["message"]
    assert_left_alone(ns, "Job", "train")

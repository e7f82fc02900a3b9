"""A pod that Airflow, Dagster or Prefect follows is kept, and says why it failed. Other Jobs' pods are deleted."""

import pytest

from testcluster import workloads as w
from testcluster.api import condition
from tests.e2e.faults.checks import assert_one_event
from tests.e2e.outcomes import ended, verdict
from tests.unit.controller.scenario import TYPO, announced, endings, name_of, on, on_exit, steps, writing_of
from tests.unit.simulation import builders as b

DAGSTER, PREFECT = {"dagster/run-id": "1"}, {"prefect.io/flow-run-id": "1"}
ENGINES = [{"airflow_version": "3.3.2"}, DAGSTER, {"app.kubernetes.io/part-of": "dagster"}, PREFECT]


@pytest.mark.parametrize("labels", ENGINES)
def test_the_pod_is_stopped_before_the_job_fails_and_has_the_event(sim, ns, network, labels):
    running = sim.start(on(TYPO))
    ns.create(w.job("run", w.invalid_image(), labels=labels, backoffLimit=3))

    ended(ns, "run", TYPO, timeout=15)

    [pod] = ns.pods()
    assert (pod["status"]["phase"], verdict(pod)["cause"]) == ("Failed", TYPO)
    assert [step for step, *_ in steps(network)] == ["verdict", "verdict", "deadline", "FailureTarget"]
    assert announced(ns) == [("Job", "run"), ("Pod", name_of(pod))]
    assert endings(running) == 1


def test_the_pod_of_another_tool_is_deleted_by_the_one_write_to_its_job(sim, ns, network):
    sim.start(on(TYPO))
    ns.create(w.job("run", w.invalid_image(), labels={"app.kubernetes.io/part-of": "shop"}))

    ended(ns, "run", TYPO, timeout=15)

    assert steps(network) == [("verdict", "jobs", "run"), ("FailureTarget", "jobs", "run")]
    assert ns.pods() == []


def test_a_pod_with_no_node_gets_terminated_containers_with_our_message(sim, ns):
    sim.start(on("Unschedulable", after="10s"))
    spec = b.unschedulable() | {"initContainers": [w.container("true", name="setup")]}
    ns.create(w.job("run", spec, labels=DAGSTER, backoffLimit=3))

    ended(ns, "run", "Unschedulable")

    [pod] = ns.pods()
    statuses = pod["status"]["initContainerStatuses"] + pod["status"]["containerStatuses"]
    assert [each["name"] for each in statuses] == ["setup", "main"]
    for terminated in (each["state"]["terminated"] for each in statuses):
        assert terminated["exitCode"] == 137
        assert terminated["message"].startswith("Waiting Unschedulable: pod run-")


def test_every_pod_of_the_job_is_kept(sim, ns):
    running = sim.start(on(TYPO))
    ns.create(w.job("run", w.invalid_image(), labels=DAGSTER, parallelism=3, completions=3))

    ended(ns, "run", TYPO, timeout=30)

    assert [pod["status"]["phase"] for pod in ns.pods()] == ["Failed"] * 3
    assert endings(running) == 1


def test_the_pods_of_a_gangs_other_jobs_are_kept(sim, ns):
    sim.start(on(TYPO, "FailGang", after="10s"))
    for name, spec in (("broken", w.invalid_image()), ("waiting", b.unschedulable())):
        ns.create(w.job(name, spec, labels=DAGSTER | {b.POD_GROUP: "gang"}))

    for name in ("broken", "waiting"):
        ended(ns, name, TYPO, timeout=60)

    assert [pod["status"]["phase"] for pod in ns.pods()] == ["Failed"] * 2


@pytest.mark.parametrize(("spec", "cause"), [(w.invalid_image(), TYPO), (w.exits(42), "ExitCode")])
@pytest.mark.parametrize(("labels", "limit"), [(PREFECT, 0), (DAGSTER, 3)])
def test_only_prefects_job_has_its_limit_lowered(sim, ns, spec, cause, labels, limit):
    sim.start(on(TYPO), on_exit(42))
    ns.create(w.job("run", spec, labels=labels, backoffLimit=3))

    ended(ns, "run", cause, timeout=15)

    job = ns.get("Job", "run")
    assert (job["spec"]["backoffLimit"], job["status"]["failed"]) == (limit, 1)
    lowered = [each for each in ns.versions("Job", "run") if each["spec"]["backoffLimit"] == 0]
    assert all(condition(each, "FailureTarget") for each in lowered)


def test_without_the_right_to_lower_it_the_job_fails_and_the_owner_is_told(sim, ns, network):
    sim.start(on(TYPO))
    network.answer(writing_of("backoffLimit"), 403, message="jobs is forbidden")
    ns.create(w.job("run", w.invalid_image(), labels=PREFECT, backoffLimit=3))

    ended(ns, "run", TYPO, timeout=15)
    sim.run(300)

    assert "Prefect notices a failed Job only" in assert_one_event(ns, "run", "TriageUnfinished")["message"]

"""Suspend frees a workload's resources and keeps it for its owner. The tests play the parts of operators and Kueue."""

import pytest

from testcluster import workloads as w
from tests.e2e.interruptions import resume_command, suspended, told
from tests.e2e.outcomes import completes, ended
from tests.unit.controller.interruptions import SUSPEND, assert_not_interrupted, queue, reasons_given, resume, settled
from tests.unit.controller.scenario import SECRET, SKIP, enabled, on, on_exit, outcomes, results
from tests.unit.simulation import builders as b
from tests.unit.simulation import kinds
from tests.unit.simulation.requests import writing

FAIL = on(SECRET, after="1m")
KINDS = enabled("RayJob", "PyTorchJob")


@pytest.fixture(autouse=True)
def crds(sim):
    sim.storage.install(kinds.RAY_JOB, kinds.RAY_CLUSTER, kinds.PYTORCH_JOB, kinds.QUEUED)


def test_a_suspended_job_stays_so_until_it_is_resumed_as_written_on_it(sim, ns):
    running = sim.start(SUSPEND, FAIL)
    ns.create(w.job("train", w.missing_secret(), backoffLimit=0, parallelism=3, completions=3))
    ns.create(w.job("skipped", w.missing_secret(), annotations=SKIP))
    ns.create(w.job("other", w.missing_config_map()))

    job = suspended(ns, "train")
    sim.run(3600)

    assert (ns.get("Job", "train"), ns.pods("train")) == (job, [])
    assert 'secret "credentials" not found' in job["metadata"]["annotations"]["podtriage.io/suspended"]
    assert [resume_command(job) in each for each in told(ns, "train", "TriageSuspended")] == [True]
    assert outcomes(ns) == [("job/train", "Suspended", "Over")]
    assert results(running) == ["suspended"]
    for name in ("skipped", "other"):
        assert_not_interrupted(ns, name)
    ns.create(w.secret())
    resume(ns, "Job", "train")
    completes(ns, "train")


@pytest.mark.parametrize("seconds", [1, 3600])
def test_a_resume_starts_a_new_episode(sim, ns, seconds):
    running = sim.start(on(SECRET, "Suspend", warnAfter="1m", after="5m"))
    ns.create(w.job("train", w.missing_secret()))
    suspended(ns, "train")
    sim.run(seconds)

    resume(ns, "Job", "train")
    sim.run(290)
    assert not ns.get("Job", "train")["spec"]["suspend"]
    suspended(ns, "train")
    sim.run(60)

    assert results(running) == ["warned", "suspended"] * 2
    assert outcomes(ns) == [("job/train", "Suspended", "Over")] * 2


def test_a_job_that_cannot_create_pods_is_suspended(sim, ns):
    sim.start(on("PodRejected", "Suspend", after="30s"))
    ns.create(w.job("train", b.missing_account()))

    suspended(ns, "train")
    ns.create(b.plain("ServiceAccount", "runner"))
    resume(ns, "Job", "train")

    completes(ns, "train")


def test_a_run_of_a_cron_job_is_suspended_and_its_schedule_is_not(sim, ns):
    sim.start(SUSPEND)
    cron_job = ns.create(w.cron_job("nightly", w.missing_secret()))

    suspended(ns, b.cron_run(ns, cron_job))

    assert ns.get("CronJob", "nightly")["spec"] == cron_job["spec"]
    assert "Its CronJob still counts it as running" in ns.events(reason="TriageSuspended")[0]["message"]


def test_a_job_set_is_suspended_as_a_whole(sim, ns):
    sim.start(SUSPEND)
    job_set = b.job_set(ns, "train")
    children = [b.child_job(ns, job_set, w.missing_secret(), index=index) for index in range(2)]
    neighbour = b.child_job(ns, b.job_set(ns, "neighbour"), w.healthy())

    ns.wait_for("the patch", lambda: ns.get("JobSet", "train")["spec"].get("suspend"))
    assert not any(ns.get("Job", child)["spec"].get("suspend") for child in children)
    for child in children:
        ns.patch("Job", child, {"spec": {"suspend": True}})
    sim.run(600)

    assert len(told(ns, "train", "TriageSuspended")) == 1
    assert outcomes(ns) == [("jobset/train", "Suspended", "Over")]
    assert not ns.events(reason="TriageUnfinished")
    assert resume(ns, "JobSet", "train").startswith("jobsets.jobset.x-k8s.io")
    assert not ns.get("JobSet", "train")["spec"]["suspend"]
    assert_not_interrupted(ns, neighbour)


def test_an_owner_that_does_not_answer_is_patched_once_and_told_of(sim, ns, network):
    sim.start(SUSPEND, FAIL)
    child = b.child_job(ns, b.job_set(ns, "train"), w.missing_secret())

    sim.run(900)

    assert f"its controller has not suspended job/{child}" in told(ns, "train", "TriageUnfinished")[0]
    assert len(network.seen(lambda each: writing(each) and each.resource == "jobsets")) == 1
    assert not ns.events(reason="TriageEnded")


def test_an_operators_job_is_suspended_with_the_patch_of_its_kind(sim, ns):
    running = sim.start(SUSPEND, FAIL, workload_kinds=KINDS)
    for name, spec in (("torch", w.missing_secret()), ("fine", w.healthy())):
        job = ns.create(b.custom(kinds.PYTORCH_JOB, name))
        for index in range(2):
            ns.create(b.owned_by(job, w.pod(f"{name}-{index}", spec)))

    sim.run(600)

    assert [each["spec"] for each in ns.list("PyTorchJob")] == [{}, {"runPolicy": {"suspend": True}}]
    assert results(running) == ["suspended"]
    assert resume(ns, "PyTorchJob", "torch").startswith("pytorchjobs.kubeflow.org")
    assert ns.get("PyTorchJob", "torch")["spec"] == {"runPolicy": {"suspend": False}}


@pytest.mark.parametrize("shuts_down", [True, False])
def test_a_kind_is_suspended_only_where_its_data_allows(sim, ns, shuts_down):
    sim.start(SUSPEND, workload_kinds=KINDS)
    job = ns.create(b.custom(kinds.RAY_JOB, "ray", shutdownAfterJobFinishes=shuts_down))
    ray_cluster = ns.create(b.owned_by(job, b.custom(kinds.RAY_CLUSTER, "ray-cluster")))
    ns.create(b.owned_by(ray_cluster, w.pod("worker", w.missing_secret())))

    sim.run(120)

    assert ns.get("RayJob", "ray")["spec"].get("suspend", False) is shuts_down
    assert ["this RayJob cannot be suspended" in each for each in reasons_given(ns, "ray")] == [True] * (not shuts_down)


def test_a_job_that_kueue_has_admitted_is_suspended_through_its_workload(sim, ns):
    sim.start(SUSPEND, FAIL)
    workload = queue(ns, ns.create(w.job("train", w.missing_secret())))
    other = queue(ns, ns.create(w.job("fine", w.healthy())))

    ns.wait_for("the patch", lambda: not ns.get("Workload", workload)["spec"]["active"])
    sim.run(5)
    assert not ns.get("Job", "train")["spec"].get("suspend")
    ns.patch("Job", "train", {"spec": {"suspend": True}})
    settled(ns, "train")

    assert resume_command(ns.get("Workload", workload)) in told(ns, "train", "TriageSuspended")[0]
    assert resume(ns, "Workload", workload).startswith("workloads.kueue.x-k8s.io")
    assert ns.get("Workload", workload)["spec"] == ns.get("Workload", other)["spec"] == {"active": True}


def test_a_queued_job_whose_workload_may_not_be_read_is_only_reported(sim, ns, network):
    network.forbid("workloads")
    sim.start(SUSPEND, FAIL)
    job = b.with_metadata(w.job("train", w.missing_secret()), labels={"kueue.x-k8s.io/queue-name": "team"})
    queue(ns, ns.create(job))

    sim.run(600)

    assert "only its queue can suspend it" in reasons_given(ns, "train")[0]
    assert_not_interrupted(ns, "train")
    assert not ns.events(reason="TriageEnded")


OBSTACLES = {
    "it has no owner to keep it": lambda ns: ns.create(w.pod("train", w.missing_secret())),
    "its StatefulSet is not a job": lambda ns: b.replica(ns, "StatefulSet", "train", w.missing_secret()),
    "its Pipeline may resume the Job": lambda ns: ns.create(
        b.owned_by(b.unknown_owner("example.com/v1", "Pipeline"), w.job("train", w.missing_secret()))
    ),
}


@pytest.mark.parametrize("why", OBSTACLES)
def test_the_owner_hears_why_a_workload_is_not_suspended_and_the_next_rule_decides(sim, ns, why):
    naming = {"ownerKinds": ["StatefulSet"]} if "StatefulSet" in why else {}
    sim.start(on(SECRET, "Suspend", match=naming, after="30s"), on(SECRET, "Report", after="30s"))
    OBSTACLES[why](ns)

    sim.run(600)

    messages = {each["message"][-7:-1]: each["message"] for each in ns.events(reason="TriageReport")}
    assert sorted(messages) == ["rule-1", "rule-2"]
    assert f"Not suspended: {why}" in messages["rule-1"]
    assert len(ns.pods()) == 1


@pytest.mark.parametrize("backoff_limit", [0, 1])
def test_an_exit_suspends_a_job_only_if_that_outlasts_it(sim, ns, backoff_limit):
    sim.start(on_exit(42, "Suspend"), on_exit(42))
    ns.create(w.job("train", w.exits(42), backoffLimit=backoff_limit))

    if backoff_limit:
        assert suspended(ns, "train")["status"]["failed"] == 1
        resume(ns, "Job", "train")
        ns.wait_for("a second pod", lambda: len(ns.pods("train")) == 2)
    else:
        assert ended(ns, "train", "ExitCode")["rule"] == "test/rule-2"
        assert_not_interrupted(ns, "train")


def test_ranks_that_together_use_up_the_backoff_limit_are_not_said_to_be_suspended(sim, ns):
    sim.start(on_exit(42, "Suspend"))
    ns.create(w.job("train", w.exits(42), completions=3, parallelism=3, backoffLimit=1))

    ns.wait_for_condition("Job", "train", "Failed")
    sim.run(120)

    assert_not_interrupted(ns, "train")

"""FailJob ends an operator's job of an enabled kind as a whole. The tests play the operator's part."""

import pytest

from testcluster import workloads as w
from tests.e2e.faults.checks import assert_one_event
from tests.e2e.outcomes import assert_left_alone, verdict
from tests.unit.controller.scenario import (
    SECRET,
    SKIP,
    TYPO,
    announced,
    enabled,
    endings,
    on,
    on_exit,
    writing_of,
)
from tests.unit.simulation import builders as b
from tests.unit.simulation import kinds
from tests.unit.simulation.requests import asking, writing

ALL = enabled("RayJob", "PyTorchJob", "MPIJob", "SparkApplication")


@pytest.fixture(autouse=True)
def crds(sim):
    sim.storage.install(kinds.RAY_JOB, kinds.RAY_CLUSTER, kinds.PYTORCH_JOB, kinds.MPI_JOB, kinds.SPARK_APPLICATION)


def torch_job(ns, name="torch", labels=None, **pods):
    job = ns.create(b.custom(kinds.PYTORCH_JOB, name))
    for pod, spec in pods.items():
        ns.create(b.owned_by(job, w.pod(pod, spec, labels=labels)))
    return job


def ray_job(ns, spec):
    job = ns.create(b.custom(kinds.RAY_JOB, "ray"))
    ray_cluster = ns.create(b.owned_by(job, b.custom(kinds.RAY_CLUSTER, "ray-cluster")))
    ns.create(b.owned_by(ray_cluster, w.pod("worker", spec)))
    return job


def is_asked(ns, name="torch"):
    return ns.get("PyTorchJob", name)["spec"].get("runPolicy", {}).get("activeDeadlineSeconds") == 1


def finish(ns, how="Failed", name="torch"):
    ns.patch("PyTorchJob", name, {"status": {"conditions": [{"type": how, "status": "True"}]}}, status=True)


def phases(ns):
    return {pod["metadata"]["name"]: pod["status"]["phase"] for pod in ns.pods()}


@pytest.mark.parametrize("action", ["FailJob", "FailJobSet", "FailGang"])
def test_its_pods_are_stopped_only_once_the_operator_has_failed_it(sim, ns, action):
    running = sim.start(on(TYPO, action), workload_kinds=ALL)
    torch_job(ns, "other", bystander=w.healthy())
    job = torch_job(ns, master=w.healthy(), first=w.invalid_image(), second=w.invalid_image())

    ns.wait_for("the patch", lambda: is_asked(ns))
    sim.run(20)
    ns.create(b.owned_by(job, w.pod("late", w.healthy())))
    assert "Failed" not in phases(ns).values()
    finish(ns)
    sim.run(20)

    assert phases(ns) == dict.fromkeys(("master", "first", "second", "late"), "Failed") | {"bystander": "Running"}
    assert verdict(ns.get("PyTorchJob", "torch"))["action"] == "FailJob"
    assert (endings(running), announced(ns)) == (1, [("PyTorchJob", "torch")])
    assert not is_asked(ns, "other")


@pytest.mark.parametrize(("action", "workload_kinds"), [("FailPod", ALL), ("FailJob", enabled("RayJob"))])
def test_fail_pod_and_a_kind_that_is_not_enabled_end_only_the_pod(sim, ns, network, action, workload_kinds):
    sim.start(on(TYPO, action), workload_kinds=workload_kinds)
    torch_job(ns, master=w.healthy(), worker=w.invalid_image())

    sim.run(60)

    assert phases(ns) == {"master": "Running", "worker": "Failed"}
    assert not network.seen(lambda each: writing(each) and each.resource == "pytorchjobs")


@pytest.mark.parametrize(
    "change",
    [
        {"spec": {"runPolicy": {"suspend": True}}},
        {"metadata": {"annotations": SKIP}},
        {"status": {"conditions": [{"type": "Succeeded", "status": "True"}]}},
    ],
    ids=["suspended", "skipped", "succeeded"],
)
def test_the_jobs_own_state_spares_it(sim, ns, change):
    running = sim.start(on(SECRET, after="10s"), workload_kinds=ALL)
    torch_job(ns, worker=w.missing_secret())
    sim.run(5)
    ns.patch("PyTorchJob", "torch", change, status="status" in change)

    sim.run(300)

    assert (endings(running), is_asked(ns)) == (0, False)
    assert_left_alone(ns, "Pod", "worker")


def test_an_owner_that_only_collects_garbage_is_not_the_pods_job(sim, ns):
    sim.start(on(TYPO), workload_kinds=ALL)
    pod = b.owned_by(torch_job(ns), w.pod("debug", w.invalid_image()))
    pod["metadata"]["ownerReferences"][0]["controller"] = False
    ns.create(pod)

    ns.wait_for_phase("debug", "Failed")

    assert not is_asked(ns)


def test_a_ray_cluster_with_no_ray_job_loses_only_its_pod(sim, ns):
    sim.start(on(TYPO), workload_kinds=ALL)
    ns.create(b.owned_by(ns.create(b.custom(kinds.RAY_CLUSTER, "shared")), w.pod("worker", w.invalid_image())))

    assert verdict(ns.wait_for_phase("worker", "Failed"))["action"] == "FailPod"


@pytest.mark.parametrize("resource", ["rayclusters", "rayjobs"])
def test_a_job_that_cannot_be_read_holds_the_ending_and_names_the_right(sim, ns, network, resource):
    sim.start(on(TYPO), workload_kinds=ALL)
    with network.forbid(resource):
        ray_job(ns, w.invalid_image())
        sim.run(200)
        [held] = ns.events(reason="TriageHeld")
        assert f"the right to get {resource}.ray.io is missing" in held["message"]
        assert_left_alone(ns, "Pod", "worker")

    ns.wait_for("the patch", lambda: verdict(ns.get("RayJob", "ray")))


def test_a_denied_patch_is_told_stops_nothing_and_is_withdrawn_if_the_pod_recovers(sim, ns, network):
    sim.start(on(SECRET, after="10s"), workload_kinds=ALL)
    with network.forbid("pytorchjobs", "patch"):
        torch_job(ns, master=w.healthy(), worker=w.missing_secret())
        assert "denied" in assert_one_event(ns, "torch", "TriageUnfinished")["message"]
        ns.create(w.secret())
        assert_one_event(ns, "torch", "TriageWithdrawn")

    sim.run(600)

    assert not is_asked(ns)
    assert phases(ns) == {"master": "Running", "worker": "Succeeded"}


def test_an_operator_that_does_not_answer_is_told_of_and_its_pods_wait_for_it(sim, ns):
    running = sim.start(on(TYPO), workload_kinds=ALL)
    torch_job(ns, master=w.healthy(), worker=w.invalid_image())

    assert "has not ended pytorchjob/torch" in assert_one_event(ns, "torch", "TriageUnfinished")["message"]
    sim.run(900)
    assert phases(ns) == {"master": "Running", "worker": "Pending"}
    assert running.metric("triage_unfinished_endings") == 1
    finish(ns)
    sim.run(90)

    assert set(phases(ns).values()) == {"Failed"}
    assert running.metric("triage_unfinished_endings") == 0


@pytest.mark.parametrize("writes", range(1, 6))
def test_a_controller_that_dies_after_any_write_is_followed_by_one_that_finishes(sim, ns, network, writes):
    running = sim.start(on(TYPO), workload_kinds=ALL)
    counted = network.after(writing, lambda: counted.hits == writes and running.kill(), times=writes)
    torch_job(ns, master=w.healthy(), worker=w.invalid_image())
    for _ in range(30):
        sim.run(2)
        if not running.running:
            running.start()
        if is_asked(ns):
            finish(ns)

    assert counted.hits == writes
    assert set(phases(ns).values()) == {"Failed"}
    assert announced(ns) == [("PyTorchJob", "torch")]


def test_with_no_pod_left_to_take_the_verdict_the_patch_is_the_one_write(sim, ns):
    running = sim.start(on_exit(42), workload_kinds=ALL)
    ray_job(ns, w.exits(42))

    assert ns.wait_for("the patch", lambda: verdict(ns.get("RayJob", "ray")))["exitCode"] == 42
    sim.run(120)

    assert (endings(running), announced(ns)) == (1, [("RayJob", "ray")])


def test_a_job_with_no_room_for_the_annotation_is_patched_all_the_same(sim, ns, network):
    sim.start(on(TYPO), workload_kinds=ALL)
    network.answer(writing_of("podtriage.io/verdict", "pytorchjobs"), 422, message="Too long")
    torch_job(ns, worker=w.invalid_image())

    assert ns.wait_for("the patch", lambda: is_asked(ns))


@pytest.mark.parametrize("succeeds", [True, False])
def test_a_workers_exit_just_after_its_leaders_success_waits_for_the_operator(sim, ns, succeeds):
    sim.start(on_exit(42), workload_kinds=ALL)
    job = torch_job(ns, master=w.succeeds())
    ns.wait_for_phase("master", "Succeeded")
    ns.create(b.owned_by(job, w.pod("worker", w.exits(42))))
    ns.wait_for_phase("worker", "Failed")
    sim.run(3)
    if succeeds:
        finish(ns, "Succeeded")

    sim.run(120)

    assert is_asked(ns) != succeeds


def test_a_gang_that_spans_two_jobs_ends_both_by_their_patches(sim, ns):
    running, labels = sim.start(on(SECRET, "FailGang", after="10s"), workload_kinds=ALL), {b.POD_GROUP: "both"}
    torch_job(ns, labels=labels, worker=w.missing_secret())
    torch_job(ns, "partner", labels=labels, helper=w.healthy())
    ns.create(w.pod("bare", w.healthy(), labels=labels))

    ns.wait_for("both patches", lambda: is_asked(ns) and is_asked(ns, "partner"))

    ns.wait_for_phase("bare", "Failed")
    assert endings(running) == 1


def test_a_launchers_fault_also_stops_the_workers(sim, ns):
    running = sim.start(on(SECRET, after="10s"), workload_kinds=ALL)
    job = ns.create(b.custom(kinds.MPI_JOB, "mpi"))
    ns.create(b.owned_by(job, w.pod("worker", w.healthy())))
    ns.create(b.owned_by(job, w.job("launcher", w.missing_secret())))

    assert ns.wait_for_condition("Job", "launcher", "Failed")["reason"] == SECRET

    ns.wait_for_phase("worker", "Failed")
    assert (endings(running), announced(ns)) == (1, [("MPIJob", "mpi")])


@pytest.mark.parametrize(("spec", "rule"), [(w.invalid_image(), on(TYPO)), (w.exits(42), on_exit(42))])
@pytest.mark.parametrize("driver", ["submitted", "notebook", "not enabled"])
def test_an_executors_fault_ends_only_a_driver_that_spark_has_labelled(sim, ns, spec, rule, driver):
    sim.start(rule, workload_kinds=enabled("RayJob") if driver == "not enabled" else ALL)
    labels = {"app": "jupyter"} if driver == "notebook" else {"spark-role": "driver"}
    b.spark_executor(ns, ns.create(w.pod("driver", w.healthy(), labels=labels)), "executor", spec)

    sim.run(120)

    assert phases(ns)["executor"] == "Failed"
    if driver == "submitted":
        assert verdict(ns.wait_for_phase("driver", "Failed"))["pod"] == "executor"
    else:
        assert (phases(ns)["driver"], verdict(ns.get("Pod", "driver"))) == ("Running", None)


def test_an_application_that_is_submitted_again_and_again_gets_two_endings(sim, ns):
    running = sim.start(on(TYPO), workload_kinds=ALL)
    application = ns.create(b.custom(kinds.SPARK_APPLICATION, "pi"))

    for _ in range(3):
        if ns.find("Pod", "driver"):
            ns.delete("Pod", "driver", grace=0)
        ns.create(b.owned_by(application, w.pod("driver", w.invalid_image(), labels={"spark-role": "driver"})))
        sim.run(30)

    assert endings(running) == 2
    assert "has replaced 2 pods" in assert_one_event(ns, "pi", "TriageReport")["message"]


@pytest.mark.parametrize("order", ["exit, delete", "delete, exit", "exit, delete, evicted"])
def test_an_executor_that_its_driver_deletes_at_once_counts_only_if_it_exited_first(sim, ns, order):
    sim.start(on_exit(42), workload_kinds=ALL)
    driver = b.spark_driver(ns, "driver", w.healthy())
    running = {"phase": "Running", "containerStatuses": [{"name": "main", "state": {"running": {}}}]}
    executor = b.owned_by(driver, w.pod("executor", w.healthy(), labels={"spark-role": "executor"}))
    ns.create(b.with_metadata(executor, finalizers=["example.com/slow"]) | {"status": running})
    exited = {"containerStatuses": [{"name": "main", "state": {"terminated": {"exitCode": 42, "reason": "Error"}}}]}
    final = {"phase": "Failed"} | ({"reason": "Evicted"} if "evicted" in order else {})

    for step in order.split(", ")[:2]:
        sim.run(0.2)
        if step == "exit":
            ns.patch("Pod", "executor", {"status": exited}, status=True)
        else:
            ns.delete("Pod", "executor")
    ns.patch("Pod", "executor", {"status": exited | final}, status=True)
    sim.run(60)

    labels = ns.get("Pod", "driver")["metadata"]["labels"]
    expected = ("Failed", "ExitCode") if order == "exit, delete" else ("Running", None)
    assert (phases(ns)["driver"], labels.get("podtriage.io/cause")) == expected


@pytest.mark.parametrize("how", ["denied", "crash"])
@pytest.mark.parametrize("carrier", [w.pod, w.job])
def test_a_held_up_ending_spares_a_job_that_has_replaced_its_failed_worker(sim, ns, network, how, carrier):
    running, job = sim.start(on_exit(42), workload_kinds=ALL), torch_job(ns)
    verdicts = writing_of("podtriage.io/Verdict")
    with network.forbid("pytorchjobs", "patch") if how == "denied" else network.after(verdicts, running.kill):
        kind = ns.create(b.owned_by(job, carrier("master", w.healthy())))["kind"]
        sim.run(10)
        ns.create(b.owned_by(job, w.pod("worker", w.exits(42))))
        ns.wait_for("the first write", lambda: verdict(ns.get(kind, "master")))
        ns.delete("Pod", "worker", grace=0)
        ns.create(b.owned_by(job, w.pod("worker", w.healthy())))
        sim.run(3600)
    if not running.running:
        running.start()
    sim.run(900)

    assert not is_asked(ns)
    assert set(phases(ns).values()) == {"Running"}
    assert_one_event(ns, "torch", "TriageWithdrawn")


def test_a_patch_that_the_job_does_not_keep_is_told_of_and_not_repeated(sim, ns, network):
    sim.start(on(TYPO), workload_kinds=ALL)
    patching = asking("patch", "pytorchjobs")
    network.after(patching, lambda: ns.patch("PyTorchJob", "torch", {"spec": {"runPolicy": None}}), times=100)
    torch_job(ns, master=w.healthy(), worker=w.invalid_image())

    sim.run(600)

    assert "has not kept the patch" in assert_one_event(ns, "torch", "TriageUnfinished")["message"]
    assert len(network.seen(patching)) == 1


def test_a_skipped_pod_below_an_owner_in_between_spares_the_job(sim, ns):
    running = sim.start(on(SECRET, after="10s"), workload_kinds=ALL)
    ray_job(ns, w.missing_secret())
    ns.create(b.owned_by(ns.get("RayCluster", "ray-cluster"), w.pod("head", w.healthy(), annotations=SKIP)))

    assert "head is protected" in assert_one_event(ns, "ray", "TriageReport")["message"]
    assert endings(running) == 0


def test_a_launcher_that_is_made_after_the_workers_is_failed_too(sim, ns):
    sim.start(on(TYPO), workload_kinds=ALL)
    job = ns.create(b.custom(kinds.MPI_JOB, "mpi"))
    ns.create(b.owned_by(job, w.pod("worker", w.invalid_image())))
    sim.run(3)
    ns.create(b.owned_by(job, w.job("launcher", w.healthy())))

    assert ns.wait_for_condition("Job", "launcher", "Failed")["reason"] == TYPO


@pytest.mark.parametrize(
    ("parent", "apart", "expected"), [("Workflow", 0, 4), ("CronWorkflow", 60, 4), ("Workflow", 60, 2)], ids=str
)
def test_only_jobs_that_replace_one_another_stop_at_two(sim, ns, parent, apart, expected):
    running = sim.start(on(SECRET, after="5s"), workload_kinds=ALL)
    for name in "abcd":
        job = ns.create(b.owned_by(b.unknown_owner("example.com/v1", parent), b.custom(kinds.PYTORCH_JOB, name)))
        ns.create(b.owned_by(job, w.pod(name, w.missing_secret())))
        sim.run(apart)

    sim.run(60)

    assert endings(running) == expected


def test_the_stuck_pods_of_a_finished_job_cost_no_lists(sim, ns, network):
    sim.start(on(TYPO), workload_kinds=ALL)
    torch_job(ns, **dict.fromkeys("abcdefgh", w.invalid_image()))
    finish(ns)

    sim.run(600)

    assert network.seen(lambda each: each.verb == "list" and each.resource == "pods" and each.namespace) == []


@pytest.mark.parametrize("phase", ["Aborting", "Aborted", "Running"])
def test_a_volcano_job_that_can_be_resumed_is_left_alone(sim, ns, phase):
    volcano = kinds.Kind("batch.volcano.sh/v1alpha1", "Job", "jobs")
    sim.storage.install(volcano)
    sim.start(on_exit(42), workload_kinds=enabled("VolcanoJob"))
    job = ns.create(b.custom(volcano, "train") | {"status": {"state": {"phase": phase}}})
    ns.create(b.owned_by(job, w.pod("worker", w.exits(42))))

    sim.run(120)

    assert ns.get(volcano, "train")["status"]["state"]["phase"] == ("Terminating" if phase == "Running" else phase)

"""Each shipped kind is ended by its own move, with only the rights that the chart gives it.

The test plays the operator's part. Beside each job that is ended is one that must survive.
"""

import pytest

from testcluster import workloads as w
from tests.e2e.faults.checks import assert_one_event
from tests.e2e.outcomes import assert_left_alone, verdict
from tests.e2e.workloads import operators as o
from tests.e2e.workloads.objects import TYPO, endings, failed_with_verdict, owned_by

RULES = [{"match": TYPO | {"othersStarted": False}, "action": "FailJob"}, {"match": TYPO, "action": "Report"}]
FAILED = {"conditions": [{"type": "Failed", "status": "True"}]}
REPLICA_TYPE = "training.kubeflow.org/replica-type"


@pytest.fixture
def enable(with_charts_rights):
    return lambda kind: with_charts_rights(RULES, [kind])


def add_pod(ns, owner, name, spec, labels):
    """A healthy pod is Ready before the next one is made."""
    pod = ns.create(owned_by(owner, w.pod(name, spec, labels=labels)))
    if spec == w.healthy():
        ns.wait_for_condition("Pod", name, "Ready")
    return pod


def assert_only_reported(ns, name, *pods):
    assert_one_event(ns, name, "TriageReport")
    assert not ns.events(name, reason="TriageEnded")
    for pod in pods:
        assert_left_alone(ns, "Pod", pod)


@pytest.mark.parametrize(
    ("name", "crd", "label", "asked", "finished"),
    [
        ("PyTorchJob", o.PYTORCH_JOB, REPLICA_TYPE, {"spec": {"runPolicy": {"activeDeadlineSeconds": 1}}}, FAILED),
        ("TFJob", o.TF_JOB, REPLICA_TYPE, {"spec": {"runPolicy": {"activeDeadlineSeconds": 1}}}, FAILED),
        ("MPIJob", o.MPI_JOB, REPLICA_TYPE, {"spec": {"runPolicy": {"activeDeadlineSeconds": 1}}}, FAILED),
        (
            "VolcanoJob",
            o.VOLCANO_JOB,
            "volcano.sh/task-spec",
            {"status": {"state": {"phase": "Terminating"}}},
            {"state": {"phase": "Terminated"}},
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and value.endswith("Job") else "",
)
def test_a_job_that_owns_its_pods_gets_its_patch(ns, enable, name, crd, label, asked, finished):
    running, broken, working = enable(name), o.Custom(ns, crd, "broken"), o.Custom(ns, crd, "working")
    add_pod(ns, working.get(), "working-0", w.healthy(), {label: "worker"})
    add_pod(ns, broken.get(), "broken-master", w.healthy(), {label: "master"})
    add_pod(ns, working.get(), "working-1", w.invalid_image(), {label: "worker"})
    add_pod(ns, broken.get(), "broken-0", w.invalid_image(), {label: "worker"})

    ns.wait_for("the patch", lambda: asked.items() <= broken.get().items())
    assert ns.get("Pod", "broken-0")["status"]["phase"] == "Pending"
    broken.set_status(finished)

    assert failed_with_verdict(ns, "broken-0")["action"] == "FailJob"
    assert "InvalidImageName" in assert_one_event(ns, "broken")["message"]
    assert_only_reported(ns, "working", "working-0", "working-1")
    assert not asked.items() <= working.get().items()
    assert endings(running) == 1


def test_a_ray_job_is_reached_through_its_cluster(ns, enable):
    enable("RayJob")
    keep = {"ttlSecondsAfterFinished": 600, "deletionStrategy": {"onFailure": {"policy": "DeleteNone"}}}
    broken, working = (o.Custom(ns, o.RAY_JOB, name, **keep) for name in ("broken", "working"))
    for job, name, started in ((working, "working", "worker"), (broken, "broken", "head")):
        ray_cluster = o.Custom(ns, o.RAY_CLUSTER, f"{name}-cluster", owner=job.get()).get()
        add_pod(ns, ray_cluster, f"{name}-0", w.healthy(), {"ray.io/node-type": started, "ray.io/group": "cpu"})
        add_pod(ns, ray_cluster, f"{name}-1", w.invalid_image(), {"ray.io/node-type": "worker", "ray.io/group": "gpu"})

    given = ns.wait_for("the verdict on the RayJob", lambda: verdict(broken.get()))

    assert (given["cause"], given["pod"]) == ("InvalidImageName", "broken-1")
    ended = {"activeDeadlineSeconds": 1, "shutdownAfterJobFinishes": True, "ttlSecondsAfterFinished": 0}
    assert broken.get()["spec"] == ended
    assert_only_reported(ns, "working", "working-0", "working-1")
    assert working.get()["spec"] == keep


def test_an_mpi_job_is_ended_through_its_launcher(ns, enable):
    running, worker = enable("MPIJob"), {"training.kubeflow.org/job-role": "worker"}
    broken, working = (o.Custom(ns, o.MPI_JOB, name, "v2beta1").get() for name in ("broken", "working"))
    for job, name in ((broken, "broken"), (working, "working")):
        ns.create(owned_by(job, w.job(f"{name}-launcher", w.healthy())))
        ns.wait_for("the launcher", lambda name=name: ns.get("Job", f"{name}-launcher")["status"].get("ready"))
    add_pod(ns, working, "working-0", w.healthy(), worker)
    add_pod(ns, working, "working-1", w.invalid_image(), worker)
    add_pod(ns, broken, "broken-0", w.invalid_image(), worker)

    assert ns.wait_for_condition("Job", "broken-launcher", "Failed")["reason"] == "InvalidImageName"

    assert failed_with_verdict(ns, "broken-0")["action"] == "FailJob"
    assert_only_reported(ns, "working", "working-0", "working-1")
    assert_left_alone(ns, "Job", "working-launcher")
    assert endings(running) == 1


def test_a_train_job_is_ended_through_its_job_set(ns, enable, job_set_crd):
    enable("TrainJob")
    for name, suspend in (("suspended", True), ("broken", False)):
        job_set = {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": {"name": f"{name}-set"}}
        job_set["spec"] = {"failurePolicy": {"maxRestarts": 5}}
        job_set = ns.create(owned_by(o.Custom(ns, o.TRAIN_JOB, name, suspend=suspend).get(), job_set))
        ns.create(owned_by(job_set, w.job(f"{name}-node-0", w.invalid_image())))

    assert ns.wait_for_condition("JobSet", "broken-set", "Failed")["reason"] == "InvalidImageName"
    assert_one_event(ns, "broken")
    assert_left_alone(ns, "Job", "suspended-node-0")


def test_a_spark_application_is_ended_through_its_driver_and_its_spec_stays(ns, enable):
    enable("SparkApplication")
    applications = {name: o.Custom(ns, o.SPARK_APPLICATION, name) for name in ("working", "broken")}
    for name, application in applications.items():
        driver = add_pod(ns, application.get(), f"{name}-driver", w.healthy(), {"spark-role": "driver"})
        for number, spec in enumerate([w.healthy()] * (name == "working") + [w.invalid_image()]):
            add_pod(ns, driver, f"{name}-{number}", spec, {"spark-role": "executor"})

    assert failed_with_verdict(ns, "broken-driver")["pod"] == "broken-0"

    failed_with_verdict(ns, "broken-0")
    assert_one_event(ns, "broken")
    assert applications["broken"].get()["metadata"]["generation"] == 1
    assert_only_reported(ns, "working", "working-driver", "working-0", "working-1")

"""Each kind is suspended by its own patch with only the chart's rights, and the printed command takes that back.

The test plays the parts of the operators and of Kueue.
"""

import subprocess

import pytest

from testcluster import workloads as w
from tests.e2e.interruptions import is_settled, resume_command, told
from tests.e2e.workloads import job_sets
from tests.e2e.workloads import operators as o
from tests.e2e.workloads.objects import TYPO, owned_by

RULES = [{"match": TYPO, "action": "Suspend"}]
RUNNING = {"state": {"phase": "Running"}}


@pytest.fixture
def start(with_charts_rights):
    return lambda *kinds: with_charts_rights(RULES, list(kinds), actions={"suspend": True})


def resume(ns, told_on, read):
    """Run the command that the Event and the object both give."""
    [message] = told(ns, told_on, "TriageSuspended")
    command = resume_command(read())
    assert command in message
    subprocess.run(command, shell=True, check=True)


def test_operators_jobs(ns, start):
    start("PyTorchJob", "SparkApplication", "VolcanoJob")
    torch, spark = o.Custom(ns, o.PYTORCH_JOB, "torch"), o.Custom(ns, o.SPARK_APPLICATION, "spark")
    volcano, working = o.Custom(ns, o.VOLCANO_JOB, "volcano"), o.Custom(ns, o.PYTORCH_JOB, "working")
    volcano.set_status(RUNNING)
    ns.create(owned_by(working.get(), w.pod("working-0", w.healthy())))
    moves = {
        torch: ("spec", {"runPolicy": {"suspend": True}}, {"runPolicy": {"suspend": False}}),
        spark: ("spec", {"suspend": True}, {"suspend": False}),
        volcano: ("status", {"state": {"phase": "Aborting"}}, RUNNING),
    }

    for job, (part, when_suspended, when_resumed) in moves.items():
        name = job.get()["metadata"]["name"]
        ns.create(owned_by(job.get(), w.pod(f"{name}-0", w.invalid_image())))
        told(ns, name, "TriageSuspended")
        assert job.get()[part] == when_suspended
        ns.delete("Pod", f"{name}-0", grace=0)
        resume(ns, name, job.get)
        assert job.get()[part] == when_resumed

    assert working.get()["spec"] == {}


def follow(ns, job):
    """Suspend the Job as its owner or its queue would, once we have left that to them."""
    assert not ns.get("Job", job)["spec"]["suspend"]
    ns.patch("Job", job, {"spec": {"suspend": True}})
    ns.wait_for("the last step", lambda: is_settled(ns.get("Job", job)))


@pytest.mark.usefixtures("job_set_crd")
def test_a_job_set(ns, start):
    start()
    child = job_sets.add_child(ns, job_sets.create(ns, "train"), w.invalid_image())
    job_sets.add_child(ns, job_sets.create(ns, "working"), w.healthy())

    ns.wait_for("the patch", lambda: ns.get("JobSet", "train")["spec"].get("suspend"))
    follow(ns, child)
    resume(ns, "train", lambda: ns.get("JobSet", "train"))

    assert [each["spec"] for each in ns.list("JobSet")] == [{"suspend": False}, {}]


def test_a_job_that_kueue_has_admitted(ns, start):
    workloads = {}
    for name, spec in (("train", w.invalid_image()), ("working", w.healthy())):
        job = ns.create(w.job(name, spec))
        labels = {"kueue.x-k8s.io/job-uid": job["metadata"]["uid"]}
        workloads[name] = o.Custom(ns, o.QUEUED, f"job-{name}", owner=job, labels=labels, active=True)
    start()

    ns.wait_for("the patch", lambda: not workloads["train"].get()["spec"]["active"])
    follow(ns, "train")
    resume(ns, "train", workloads["train"].get)

    assert [each.get()["spec"] for each in workloads.values()] == [{"active": True}] * 2

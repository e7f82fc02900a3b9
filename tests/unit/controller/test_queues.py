"""An episode lasts across a queue's requeues, and an ending releases a pod group's quota. The tests play Kueue."""

import pytest

from testcluster import workloads as w
from tests.e2e.outcomes import assert_left_alone, completes, verdict
from tests.unit.controller.scenario import SECRET, TYPO, enabled, on, on_exit, set_template, time_of
from tests.unit.simulation import builders as b
from tests.unit.simulation.kinds import RAY_CLUSTER, RAY_JOB

TIMED_OUT = "Exceeded the PodsReady timeout ml/job-train-1a2b3"
PREEMPTED = "Preempted to accommodate a workload (UID: 1) due to prioritization in the ClusterQueue"
GROUP, RETRIABLE = "kueue.x-k8s.io/pod-group-name", "kueue.x-k8s.io/retriable-in-group"
RULE = {"match": {"categories": ["ConfigIssue"]}, "action": "FailJob", "after": "5m"}


def requeue(sim, ns, message=TIMED_OUT, job="train", about=None, queued=600):
    ns.patch("Job", job, {"spec": {"suspend": True}})
    if message:
        ns.record_event(about or ns.get("Job", job), "Stopped", message, type_="Normal")
    sim.run(queued)
    ns.patch("Job", job, {"spec": {"suspend": False}})


def seconds_until_ended(sim, ns, job="train", kind="Job"):
    began = sim.now
    return (time_of(ns.wait_for("a verdict", lambda: verdict(ns.get(kind, job)))) - began).total_seconds()


@pytest.mark.parametrize("spec", [w.missing_secret(), b.missing_account()], ids=["stuck pod", "refused pod"])
@pytest.mark.parametrize(
    ("message", "left"),
    [(TIMED_OUT, 60), (PREEMPTED, 60), ("The workload is deactivated", 300), (None, 300)],
    ids=["timed out", "preempted", "deactivated", "suspended by hand"],
)
def test_only_the_time_stuck_before_a_requeue_counts(sim, ns, spec, message, left):
    sim.start(RULE)
    ns.create(w.job("train", spec))

    for _ in range(2):
        sim.run(120)
        requeue(sim, ns, message)

    assert left <= seconds_until_ended(sim, ns) < left + 45


def test_a_job_sets_event_counts_for_its_jobs(sim, ns):
    sim.start(RULE)
    job_set = b.job_set(ns, "set")
    child = b.child_job(ns, job_set, w.missing_secret())
    sim.run(240)

    requeue(sim, ns, job=child, about=job_set)

    assert 60 <= seconds_until_ended(sim, ns, child) < 100


def test_the_carried_time_survives_a_restart(sim, ns):
    running = sim.start(RULE)
    ns.create(w.job("train", w.missing_secret()))
    sim.run(180)
    requeue(sim, ns)
    sim.run(30)

    running.restart()

    assert 90 <= seconds_until_ended(sim, ns) < 130


def test_a_job_that_was_mended_in_the_queue_completes(sim, ns):
    sim.start(RULE)
    ns.create(w.job("train", w.missing_secret()))
    sim.run(295)
    ns.patch("Job", "train", {"spec": {"suspend": True}})
    ns.record_event(ns.get("Job", "train"), "Stopped", TIMED_OUT)
    sim.run(60)

    ns.create(w.secret())
    ns.patch("Job", "train", {"spec": {"suspend": False}})

    completes(ns, "train")


@pytest.mark.parametrize("between", ["another fault", "a good run", "a person's pause"])
def test_the_clock_starts_afresh_after(sim, ns, between):
    sim.start(RULE)
    ns.create(w.job("train", w.missing_secret()))
    sim.run(280)
    if between == "a person's pause":
        requeue(sim, ns, queued=60)
        sim.run(5)
        requeue(sim, ns, None)
    else:
        set_template(ns, "train", w.missing_secret("other") if between == "another fault" else w.healthy())
        requeue(sim, ns)
        sim.run(120)
        set_template(ns, "train", w.missing_secret())
        requeue(sim, ns)

    assert seconds_until_ended(sim, ns) >= 300


def test_a_fault_that_comes_late_in_the_next_run_starts_afresh(sim, ns):
    sim.start(RULE)
    ns.create(w.job("train", w.missing_secret(), backoffLimit=3))
    sim.run(280)
    set_template(ns, "train", w.healthy())
    requeue(sim, ns)
    sim.run(3600)

    set_template(ns, "train", w.missing_secret())
    ns.delete("Pod", ns.pods()[0]["metadata"]["name"])

    assert seconds_until_ended(sim, ns) >= 300


@pytest.mark.parametrize("place", ["labels", "annotations"])
def test_a_pod_group_is_a_gang_whose_pods_are_marked_before_they_stop(sim, ns, place):
    sim.start(on(SECRET, "FailGang", after="10s"))
    for name, group, spec in (("a", "g", w.missing_secret()), ("b", "g", w.healthy()), ("c", "other", w.healthy())):
        ns.create(w.pod(name, spec, **{place: {GROUP: group}}))

    for name in "ab":
        ns.wait_for_phase(name, "Failed")
        stopped = [each for each in ns.versions("Pod", name) if each["spec"].get("activeDeadlineSeconds")]
        assert stopped[0]["metadata"]["annotations"][RETRIABLE] == "false"
    assert_left_alone(ns, "Pod", "c")
    assert RETRIABLE not in ns.get("Pod", "c")["metadata"].get("annotations", {})


@pytest.mark.parametrize(
    ("labels", "annotations", "marked"),
    [({GROUP: "g"}, {}, True), ({GROUP: "g"}, {"kueue.x-k8s.io/pod-group-serving": "true"}, False), ({}, {}, False)],
)
def test_fail_pod_releases_the_quota_too_except_of_a_service(sim, ns, labels, annotations, marked):
    sim.start(on(TYPO, "FailPod"))
    ns.create(w.pod("a", w.invalid_image(), labels=labels, annotations=annotations))

    assert (RETRIABLE in ns.wait_for_phase("a", "Failed")["metadata"]["annotations"]) == marked


def test_a_crash_an_hour_into_the_next_run_starts_afresh(sim, ns):
    sim.start(on_exit(42, after="5m"))
    ns.create(w.job("train", w.exits(42), restart_policy="OnFailure", backoffLimit=100))
    sim.run(298)
    set_template(ns, "train", w.pod_spec(w.container("sleep 3600; exit 42"), restartPolicy="OnFailure"))

    requeue(sim, ns)
    sim.run(3800)

    assert ns.pods()[0]["status"]["containerStatuses"][0]["restartCount"] == 1
    assert_left_alone(ns, "Job", "train")


def test_a_long_wait_in_the_queue_starts_afresh(sim, ns):
    sim.start(RULE)
    ns.create(w.job("train", w.missing_secret()))
    sim.run(290)

    requeue(sim, ns, queued=3 * 3600)

    assert seconds_until_ended(sim, ns) >= 300


@pytest.mark.parametrize("works_for", [0, 3600])
def test_a_ray_jobs_clock_passes_only_to_the_first_pods_of_its_next_cluster(sim, ns, works_for):
    sim.storage.install(RAY_JOB, RAY_CLUSTER)
    sim.start(RULE, workload_kinds=enabled("RayJob"))
    job = ns.create(b.custom(RAY_JOB, "ray"))
    ns.create(b.owned_by(ns.create(b.owned_by(job, b.custom(RAY_CLUSTER, "first"))), w.pod("a", w.missing_secret())))
    sim.run(240)
    ns.record_event(job, "Stopped", TIMED_OUT)
    ns.delete("RayCluster", "first")
    sim.run(600)
    second = ns.create(b.owned_by(job, b.custom(RAY_CLUSTER, "second")))
    ns.create(b.owned_by(second, w.pod("head", w.healthy())))
    sim.run(works_for)

    ns.create(b.owned_by(second, w.pod("b", w.missing_secret())))

    assert (seconds_until_ended(sim, ns, "ray", "RayJob") >= 300) == bool(works_for)

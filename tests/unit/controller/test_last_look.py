"""What has changed since the watches last spoke is found before an ending begins.

The watches are held back and not broken, so the controller trusts them. The control's ending shows that it does.
"""

import pytest

from testcluster import workloads as w
from testcluster.api import condition
from testcluster.controller import policy
from tests.e2e.faults.checks import doom, ended_once, watching, writing_verdict
from tests.e2e.outcomes import assert_left_alone, completes, diagnosed, ended, only_pod
from tests.unit.controller.scenario import (
    SECRET,
    SKIP,
    TYPO,
    announced,
    assert_never_touched,
    endings,
    name_of,
    on,
    on_exit,
    time_of,
)
from tests.unit.simulation import builders as b
from tests.unit.simulation.clock import stamp
from tests.unit.simulation.requests import asking

TIMED = {"timed": "yes"}
SPARED = "spared"


def bare_pod(ns, name):
    ns.create(w.pod(name, w.invalid_image(), labels=TIMED))


def job(ns, name):
    ns.create(w.job(name, w.invalid_image(), labels=TIMED))


def cron_run(ns, name):
    template = {"spec": w.job(name, w.invalid_image(), labels=TIMED)["spec"]}
    b.cron_run(ns, ns.create(w.cron_job(name, w.invalid_image(), jobTemplate=template)))


def job_set(ns, name):
    b.child_job(ns, b.job_set(ns, name), w.invalid_image(), labels=TIMED)


def spared(ns, kind):
    [name] = [name_of(each) for each in ns.list(kind) if name_of(each).startswith(SPARED)]
    return name


def patching(kind, patch, **options):
    return lambda ns: ns.patch(kind, spared(ns, kind), patch, **options)


def replacing(kind):
    """Put an object of the same name and content in its place. It has had the fault for no time at all."""

    def replace(ns):
        old = ns.get(kind, spared(ns, kind))
        ns.patch(kind, name_of(old), {"metadata": {"finalizers": None}})
        ns.delete(kind, name_of(old), grace=0)
        ns.create(old | {"status": old.get("status", {}) | {"conditions": []}})

    return replace


def deleting(kind):
    def delete(ns):
        ns.patch(kind, spared(ns, kind), {"metadata": {"finalizers": ["example.com/keep"]}})
        ns.delete(kind, spared(ns, kind))

    return delete


CORRECTED = patching("Pod", {"spec": {"containers": [{"name": "main", "image": w.BUSYBOX}]}}, how="strategic")
OPTED_OUT = {"metadata": {"annotations": SKIP}}
SUSPENDED = {"spec": {"suspend": True}}
ON_THE_POD = {
    "image corrected": CORRECTED,
    "pod replaced": replacing("Pod"),
    "pod skipped": patching("Pod", OPTED_OUT),
    "pod relabelled": patching("Pod", {"metadata": {"labels": {"timed": "no"}}}),
}
ON_THE_JOB = ON_THE_POD | {
    "Job replaced": replacing("Job"),
    "Job skipped": patching("Job", OPTED_OUT),
    "Job suspended": patching("Job", SUSPENDED),
    "Job being deleted": deleting("Job"),
    "Job succeeded": patching("Job", {"status": {"succeeded": 1}}, status=True),
}
ON_THE_JOB_SET = ON_THE_JOB | {
    "JobSet replaced": replacing("JobSet"),
    "JobSet skipped": patching("JobSet", OPTED_OUT),
    "JobSet suspended": patching("JobSet", SUSPENDED),
    "JobSet being deleted": deleting("JobSet"),
    "JobSet restarted": patching("JobSet", {"status": {"restarts": 1}}, status=True),
    "JobSet completed": patching(
        "JobSet", {"status": {"conditions": [{"type": "Completed", "status": "True"}]}}, status=True
    ),
}
CHANGES = [
    pytest.param(create, action, change, id=f"{action} on a {create.__name__}: {name}")
    for create, action, changes in (
        (bare_pod, "FailPod", ON_THE_POD),
        (job, "FailPod", ON_THE_JOB),
        (job, "FailJob", ON_THE_JOB),
        (cron_run, "FailJob", {"CronJob skipped": patching("CronJob", OPTED_OUT)}),
        (job_set, "FailJobSet", ON_THE_JOB_SET),
    )
    for name, change in changes.items()
]


@pytest.mark.parametrize(("create", "action", "change"), CHANGES)
def test_a_change_that_no_watch_has_shown_spares_the_workload(sim, ns, network, create, action, change):
    running = sim.start(on(TYPO, action, labels=TIMED, after="10s"))
    create(ns, SPARED)
    create(ns, "control")
    sim.run(9)
    for switch in (sim.job_controller.syncing, sim.garbage_collector.collecting, sim.kubelet.retries):
        switch.off()

    with network.stall(watching()):
        change(ns)
        sim.run(20)

    assert endings(running) == 1
    assert [name for _, name in announced(ns)] == ["control"]
    assert_never_touched(network, SPARED)


@pytest.mark.parametrize(
    ("create", "change"),
    [
        pytest.param(bare_pod, CORRECTED, id="image corrected"),
        pytest.param(bare_pod, replacing("Pod"), id="pod replaced"),
        pytest.param(bare_pod, patching("Pod", OPTED_OUT), id="pod skipped"),
        pytest.param(job, replacing("Job"), id="Job replaced"),
        pytest.param(job, patching("Job", OPTED_OUT), id="Job skipped"),
        pytest.param(job, patching("Job", SUSPENDED), id="Job suspended"),
    ],
)
def test_a_change_just_before_the_write_makes_the_write_fail(sim, ns, network, create, change):
    sim.start(on(TYPO, after="20s"))
    race = network.before(lambda each: writing_verdict(each) and each.name == SPARED, lambda: change(ns))
    create(ns, SPARED)

    sim.wait_for("the write", lambda: race.hits)
    create(ns, "control")
    sim.run(10)

    assert [each.status for each in network.seen(writing_verdict)] == [409]
    assert_never_touched(network, SPARED)
    ns.wait_for("the control's end", lambda: ns.events("control", reason="TriageEnded"))


def test_a_pod_that_has_started_unseen_is_not_ended_on_its_last_failed_mount(sim, ns, network):
    sim.start(on(SECRET, after="20s"))
    ns.create(w.job(SPARED, w.missing_secret_volume()))
    ns.create(w.job("control", w.missing_secret_volume("never")))
    sim.run(19)

    with network.stall(watching("pods")):
        with network.stall(watching("events")):
            sim.run(14)  # the kubelet's try after 32 s fails
            running = {"name": "main", "restartCount": 0, "state": {"running": {}}}
            started = {"status": {"phase": "Running", "containerStatuses": [running]}}
            ns.patch("Pod", spared(ns, "Pod"), started, status=True)
        ended(ns, "control", SECRET, timeout=10)

    assert_left_alone(ns, "Job", SPARED)


def test_a_job_set_that_is_resumed_is_ended_although_no_watch_says_so(sim, ns):
    sim.start(on(TYPO, "FailJobSet"))
    child = b.child_job(ns, b.job_set(ns, "train", suspend=True), w.invalid_image())
    sim.kubelet.retries.off()
    sim.run(100)
    assert_left_alone(ns, "Job", child)

    ns.patch("JobSet", "train", {"spec": {"suspend": False}})

    ns.wait_for_condition("JobSet", "train", "Failed", timeout=70)


def test_a_claim_that_the_scheduler_has_yet_to_notice_spares_its_pod(sim, ns):
    sim.start(on("MissingVolumeClaim", after="10s"))
    for name in (SPARED, "going", "never"):
        ns.create(w.job(name, b.missing_claim(name)))
    sim.run(9)

    with sim.scheduler.placing.off():
        ns.create(b.plain("PersistentVolumeClaim", SPARED))
        ns.create(b.with_metadata(b.plain("PersistentVolumeClaim", "going"), finalizers=["example.com/keep"]))
        ns.delete("PersistentVolumeClaim", "going")
        for name in ("going", "never"):
            ended_once(ns, name, cause="MissingVolumeClaim")

    completes(ns, SPARED)


@pytest.mark.parametrize("reason", ["TriggeredScaleUp", "Nominated"])
def test_an_autoscalers_event_that_no_watch_has_shown_gives_the_node_a_quarter_of_an_hour(sim, ns, network, reason):
    sim.start(on("Unschedulable", after="10s"))
    for name in (SPARED, "control"):
        ns.create(w.job(name, b.unschedulable()))
    sim.run(9)
    asked = sim.now

    with network.stall(watching("events")):
        ns.record_event(only_pod(ns, SPARED), reason, "a node is on its way", type_="Normal")
        ended(ns, "control", "Unschedulable", timeout=10)
        assert_left_alone(ns, "Job", SPARED)

    assert (time_of(ended(ns, SPARED, "Unschedulable", timeout=1200)) - asked).total_seconds() > 15 * 60 - 1


def test_a_node_that_the_scheduler_has_nominated_unseen_spares_the_pod(sim, ns, network):
    sim.start(on("Unschedulable", after="10s"))
    for name in (SPARED, "control"):
        ns.create(w.job(name, b.unschedulable()))
    sim.run(9)

    with network.stall(watching("pods")):
        ns.patch("Pod", spared(ns, "Pod"), {"status": {"nominatedNodeName": "node"}}, status=True)
        ended(ns, "control", "Unschedulable", timeout=10)

    assert_left_alone(ns, "Job", SPARED)


SPARE = [on(TYPO, "Skip", labels={"job-name": SPARED})]


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda ns: ns.create(policy(SPARE, ns.name, name="a-skip")), id="a team's new Skip"),
        pytest.param(lambda ns: ns.create(policy(SPARE, None, name="a-skip")), id="the cluster's new Skip"),
        pytest.param(
            lambda ns: ns.patch("TriagePolicy", "edited", {"spec": policy(SPARE, ns.name)["spec"]}), id="an edit"
        ),
        pytest.param(
            lambda ns: ns.patch("Namespace", ns.name, {"metadata": {"labels": {"spare": "yes"}}}), id="a new label"
        ),
    ],
)
def test_a_skip_that_a_silent_watch_has_missed_still_protects(sim, ns, network, change):
    ns.create(policy([], ns.name, name="edited"))
    by_label = policy(SPARE, None, name="by-label", namespaceSelector={"matchLabels": {"spare": "yes"}})
    sim.start(on(TYPO), policies=[by_label])

    with network.stall(watching("triagepolicies", "clustertriagepolicies", "namespaces")):
        change(ns)
        for name in (SPARED, "control"):
            diagnosed(ns, doom(ns, name), TYPO)
        sim.run(10)
        assert_left_alone(ns, "Job", "control")

    ended_once(ns, "control")
    assert_left_alone(ns, "Job", SPARED)


def test_a_policy_whose_deletion_a_silent_watch_has_missed_ends_nothing(sim, ns, network):
    other = sim.namespace("other")
    for each in (ns, other):
        each.create(policy([on(TYPO)], each.name))
    sim.start()

    with network.stall(watching("triagepolicies")):
        ns.delete("TriagePolicy", "test")
        doom(ns)
        ended_once(other, doom(other))
    sim.run(30)

    assert_left_alone(ns, "Job", "doomed")


def finish(ns, pod, code):
    state = {"terminated": {"exitCode": code, "reason": "Error" if code else "Completed"}}
    status = {"phase": "Failed" if code else "Succeeded", "containerStatuses": [{"name": "main", "state": state}]}
    ns.patch("Pod", name_of(pod), {"status": status}, status=True)


def with_success_policy(**rule):
    return {"completionMode": "Indexed", "completions": 2, "successPolicy": {"rules": [rule]}}


@pytest.mark.parametrize(
    ("fields", "codes", "survives"),
    [
        pytest.param({}, (0, 42), True, id="a work queue"),
        pytest.param({}, (1, 42), False, id="a work queue with no success"),
        pytest.param({"completions": 2}, (0, 42), False, id="one of two completions"),
        pytest.param(with_success_policy(succeededIndexes="0"), (0, 42), True, id="the leader"),
        pytest.param(with_success_policy(succeededIndexes="0"), (42, 0), False, id="not the leader"),
        pytest.param(with_success_policy(succeededCount=1), (42, 0), True, id="a count"),
    ],
)
def test_a_success_that_the_job_controller_has_yet_to_count_saves_the_job_if_it_is_enough(
    sim, ns, fields, codes, survives
):
    running = sim.start(on_exit(42))
    ns.create(w.job("train", w.healthy() | {"schedulerName": "none"}, parallelism=2, **fields))
    sim.run(3)

    sim.job_controller.syncing.off()
    for pod, code in zip(ns.pods("train"), codes, strict=True):
        finish(ns, pod, code)
    sim.run(10)

    assert bool(condition(ns.get("Job", "train"), "FailureTarget")) == bool(endings(running)) == (not survives)


def test_a_success_that_comes_while_the_pod_at_fault_is_being_stopped_saves_the_job(sim, ns):
    sim.start(on_exit(42))
    spec = b.with_helper(w.exits(42), stops_in=10) | {"schedulerName": "none"}
    for name, leader in ((SPARED, "0"), ("control", "1")):
        ns.create(w.job(name, spec, parallelism=2, **with_success_policy(succeededIndexes=leader)))
    sim.run(3)
    for name in (SPARED, "control"):
        ns.patch("Pod", name_of(ns.pods(name)[1]), {"spec": {"nodeName": "node"}})
    sim.wait_for("both endings to begin", lambda: len(announced(ns)) == 2)

    sim.job_controller.syncing.off()
    for name in (SPARED, "control"):
        finish(ns, ns.pods(name)[0], 0)

    ns.wait_for_condition("Job", "control", "FailureTarget")
    sim.run(60)
    assert not condition(ns.get("Job", SPARED), "FailureTarget")


def test_a_gang_member_whose_success_has_yet_to_be_counted_is_left_to_complete(sim, ns):
    sim.start(on(TYPO, "FailGang"))
    b.gang(ns, "train", jobs=dict.fromkeys((SPARED, "control"), w.healthy()))
    sim.run(3)

    with sim.job_controller.syncing.off():
        finish(ns, only_pod(ns, SPARED), 0)
        b.gang(ns, "train", pods={"culprit": w.invalid_image()})
        ns.wait_for_phase("culprit", "Failed")

    ended(ns, "control", TYPO)
    completes(ns, SPARED)


@pytest.mark.parametrize("progress", [True, False])
def test_a_failure_that_arrives_with_an_old_stamp_is_checked_against_later_events(sim, ns, network, progress):
    running = sim.start(on(SECRET, after="5s"))
    sim.kubelet.retries.off()
    pod = ns.create(w.pod("train", w.missing_secret_volume()))
    sim.run(10)
    old = stamp()
    sim.run(20)

    def fall_behind():
        network.stall(watching("events"))
        if progress:
            ns.record_event(pod, "Pulling", "Pulling image", container="main", type_="Normal")

    network.before(lambda request: not request.watch, fall_behind)
    [failure] = ns.events("train", reason="FailedMount")
    ns.patch("Event", name_of(failure), {"count": 2, "lastTimestamp": old})
    sim.run(10)

    assert endings(running) == (not progress)


@pytest.mark.parametrize("action", ["FailJob", "FailGang"])
def test_nothing_is_listed_for_a_job_whose_job_set_turns_out_to_be_skipped(sim, ns, network, action):
    sim.start(on(SECRET, action, after="0s", match={"othersStarted": False}))
    job_set, began = b.job_set(ns, "run"), sim.loop.time()
    ns.annotate("JobSet", "run", SKIP)
    job = b.child_job(ns, job_set, w.missing_secret(), labels={b.POD_GROUP: "run"}, parallelism=5, completions=5)
    sim.run(120)

    assert_left_alone(ns, "Job", job)
    assert network.seen(asking("get", "jobsets"), since=began)
    assert network.seen(asking("list", "pods"), since=began) == []


@pytest.mark.parametrize(("first_exit", "outcome"), [(0, "Complete"), (1, "Failed")])
def test_a_gangs_work_queue_whose_last_pod_fails_during_the_ending_keeps_its_success(
    sim, ns, network, first_exit, outcome
):
    sim.start(on(TYPO, "FailGang"))
    labels = {b.POD_GROUP: "gang"}
    ns.create(w.job("queue", w.healthy() | {"schedulerName": "none"}, labels=labels, parallelism=2))
    sim.run(3)
    first, last = ns.pods("queue")
    finish(ns, first, first_exit)
    sim.run(3)

    def fail_last_pod():
        sim.storage.patch(*sim.storage.address(last), {"status": {"phase": "Failed"}}, status=True)

    network.before(lambda each: each.query.get("labelSelector") == "job-name=queue", fail_last_pod)
    ns.create(w.job("bad", w.invalid_image(), labels=labels))

    ended(ns, "bad", TYPO)
    sim.run(60)
    assert [each for each in ("Complete", "Failed") if condition(ns.get("Job", "queue"), each)] == [outcome]

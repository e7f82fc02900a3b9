"""Pods that have no node, under the whole controller."""

import io
from datetime import timedelta

import pytest

from testcluster import workloads as w
from testcluster.api import condition
from tests.e2e.outcomes import DIAGNOSED, assert_left_alone, diagnosed, ended, only_pod
from tests.unit.builders import policy
from tests.unit.controller.scenario import clock_of, name_of, on, time_of, writing_of
from tests.unit.simulation import builders as b
from tests.unit.simulation.kinds import RESOURCE_CLAIM, STORAGE_CLASS
from tests.unit.simulation.reactions import new_condition
from tests.unit.simulation.requests import asking
from triage.diagnosis.options import DiagnosisOptions
from triage.explain.contents import Contents
from triage.explain.dumps import read_dump
from triage.explain.explainer import Explainer
from triage.objects import Job
from triage.policy.library import Library

FIXED = {"diagnosis_options": DiagnosisOptions(fixed_nodes=True)}
NEVER = on("Unschedulable", match={"canEverFit": False}, after="5m")
MISFIT = "pod didn't trigger scale-up: 1 node(s) didn't match Pod's node affinity/selector"
FIVE_MINUTES, MOMENT = timedelta(minutes=5), timedelta(seconds=4)


@pytest.fixture(autouse=True)
def _settled_node(ns):
    ns.patch("Node", "node", {"metadata": {"labels": {"pool": "cpu"}}})


def add_node(ns, name="busy", pool="absent"):
    """The simulated scheduler never uses it, so its pods wait as if it were full."""
    ns.create(b.with_metadata(b.plain("Node", name), labels={"pool": pool}))


def message(ns, job):
    return (condition(only_pod(ns, job), DIAGNOSED) or {}).get("message", "")


def test_a_pod_that_can_never_fit_is_ended_and_one_that_waits_for_room_is_not(sim, ns):
    add_node(ns, pool="full")
    sim.start(NEVER, **FIXED)
    ns.create(w.job("typo", b.unschedulable()))
    ns.create(w.job("waits", b.unschedulable("full")))
    assert "nodeSelector pool=absent" in ended(ns, "typo", "Unschedulable", 310)["fix"]
    sim.run(3600)
    assert_left_alone(ns, "Job", "waits")


@pytest.mark.parametrize("doubt", ["an autoscaler", "no right", "namespaced"])
def test_nothing_is_ended_without_the_proof(sim, ns, network, doubt):
    if doubt == "no right":
        network.forbid("nodes")
    mode = {"namespaced": True, "namespaces": (ns.name,)} if doubt == "namespaced" else {}
    sim.start(NEVER, **mode, **({} if doubt == "an autoscaler" else FIXED))
    ns.create(w.job("typo", b.unschedulable()))
    sim.run(3600)
    assert_left_alone(ns, "Job", "typo")


@pytest.mark.parametrize("restart", ["never", "before", "meanwhile", "after"])
def test_the_time_that_a_pod_merely_waited_does_not_count(sim, ns, restart):
    add_node(ns)
    running = sim.start(NEVER, on("Unschedulable", after="9h"), **FIXED)
    ns.create(w.job("train", b.unschedulable()))
    began = clock_of(diagnosed(ns, "train", "Unschedulable"))
    sim.run(3600)
    if restart == "before":
        running.restart()
    elif restart == "meanwhile":
        running.kill()
    ns.delete("Node", "busy")
    gone = sim.now
    if restart == "meanwhile":
        running.start()
    sim.run(120)
    if restart == "after":
        running.restart()

    assert "canEverFit: false" in message(ns, "train")
    assert abs(clock_of(only_pod(ns, "train")) - began) < MOMENT
    assert FIVE_MINUTES <= time_of(ended(ns, "train", "Unschedulable", 400)) - gone < FIVE_MINUTES + MOMENT


def test_a_node_that_comes_and_goes_restarts_only_the_clock_of_the_fit(sim, ns):
    running = sim.start(NEVER, on("Unschedulable", after="6m"), **FIXED)
    ns.create(w.job("train", b.unschedulable()))
    began = clock_of(diagnosed(ns, "train", "Unschedulable"))
    sim.run(200)
    add_node(ns)
    sim.run(10)
    ns.delete("Node", "busy")
    sim.run(10)
    running.restart()
    sim.run(200)
    assert_left_alone(ns, "Job", "train")

    add_node(ns)
    back = sim.now
    assert began < time_of(ended(ns, "train", "Unschedulable", 10)) < back + MOMENT


def test_a_fix_that_changes_restarts_no_clock(sim, ns):
    running = sim.start(NEVER, **FIXED)
    ns.create(w.job("train", b.unschedulable()))
    began = clock_of(diagnosed(ns, "train", "Unschedulable"))
    sim.run(100)
    running.kill()
    add_node(ns, pool="other")
    running.start()
    ns.wait_for("the new fix", lambda: "cpu, other" in message(ns, "train"), 5)
    assert time_of(ended(ns, "train", "Unschedulable", 300)) - began < FIVE_MINUTES + MOMENT


@pytest.mark.parametrize(
    "rules", [[NEVER], [on("Unschedulable", "Skip", match={"canEverFit": True}), on("Unschedulable")]]
)
def test_a_node_that_the_watch_has_not_shown_spares_the_pod(sim, ns, network, rules):
    sim.start(*rules, **FIXED)
    for name in ("spared", "control"):
        ns.create(w.job(name, b.unschedulable(name)))
    sim.run(298)
    with network.stall(asking("watch", "nodes")):
        add_node(ns, pool="spared")
        ended(ns, "control", "Unschedulable", 10)
        sim.run(600)
    assert_left_alone(ns, "Job", "spared")


def test_endings_share_a_list_of_the_nodes_and_other_rules_need_none(sim, ns, network):
    for rule, most in ((on("Unschedulable"), 0), (NEVER, 2)):
        running = sim.start(rule, **FIXED)
        since, names = sim.loop.time(), [f"job-{most}-{number}" for number in range(10)]
        for name in names:
            ns.create(w.job(name, b.unschedulable()))
        for name in names:
            ended(ns, name, "Unschedulable", 310)
        assert len(network.seen(asking("list", "nodes"), since + 1)) <= most
        running.stop()


def test_a_throttled_autoscaler_keeps_the_clock_running_and_the_ending_waits_for_its_next_refusal(sim, ns):
    sim.start(NEVER | {"after": "7m"})
    ns.create(w.job("train", b.unschedulable()))
    for _ in range(2):
        ns.record_event(only_pod(ns, "train"), "NotTriggerScaleUp", MISFIT, type_="Normal")
        sim.run(300)
    assert_left_alone(ns, "Job", "train")
    ns.record_event(only_pod(ns, "train"), "NotTriggerScaleUp", MISFIT, type_="Normal")
    ended(ns, "train", "Unschedulable", 3)


def test_a_refusal_that_is_not_repeated_lapses(sim, ns):
    sim.start(NEVER)
    ns.create(w.job("train", b.unschedulable()))
    ns.record_event(only_pod(ns, "train"), "NotTriggerScaleUp", MISFIT, type_="Normal")
    ns.wait_for("the proof", lambda: "canEverFit: false" in message(ns, "train"), 5)
    sim.run(430)
    assert "canEverFit" not in message(ns, "train")
    assert_left_alone(ns, "Job", "train")


def test_audit_and_explain_give_the_controllers_answer(sim, ns):
    add_node(ns)
    sim.start(NEVER | {"mode": "Audit"}, **FIXED)
    ns.create(w.job("train", b.unschedulable()))
    sim.run(1000)
    ns.delete("Node", "busy")
    sim.run(100)
    contents = Contents()
    read_dump(io.BytesIO(sim.dump().encode()), "dump", contents)
    explainer = Explainer(contents, Library([policy(NEVER, namespace=None)]), sim.now, FIXED["diagnosis_options"])
    [[plan]] = [entry.plans for entry in explainer.entries(explainer.members(contents.all(Job).values()))]

    assert message(ns, "train").endswith(plan.diagnosis.fix)
    ns.wait_for("the audit", lambda: ns.events("train", "TriageAudit"), 300)
    assert abs(sim.now - plan.due_at) < 2 * MOMENT


def refused_job(ns, name, words=None, **spec):
    """A Job's pod that the simulated scheduler leaves alone, with these words in its condition."""
    ns.create(w.job(name, w.succeeds() | {"schedulerName": "other"} | spec))
    pod = only_pod(ns, name)
    if words:
        status = {"conditions": [new_condition("PodScheduled", "False", "Unschedulable", words)]}
        ns.patch("Pod", name_of(pod), {"status": status}, status=True)
    return pod


def unbound(ns, name):
    claim = ns.create(b.plain("PersistentVolumeClaim", name, spec={"storageClassName": "fast"}))
    ns.record_event(claim, "ProvisioningFailed", 'storageclass.storage.k8s.io "fast" not found')
    refused_job(ns, name, "pod has unbound immediate PersistentVolumeClaims", volumes=b.missing_claim(name)["volumes"])


@pytest.mark.parametrize("source", ["classes", "events"])
def test_the_owner_is_told_of_a_missing_storage_class_with_no_rule_until_it_is_there(sim, ns, network, source):
    sim.storage.install(STORAGE_CLASS)
    ns.create(b.custom(STORAGE_CLASS, "slow"))
    if source == "events":
        network.forbid("storageclasses")
    sim.start(on("InvalidImageName"))
    unbound(ns, "data")
    ns.wait_for("the fix", lambda: "StorageClass fast" in message(ns, "data"), 5)

    sim.run(1)  # Events of the same second have no order.
    ns.create(b.custom(STORAGE_CLASS, "fast"))
    ns.record_event(ns.get("PersistentVolumeClaim", "data"), "ExternalProvisioning", "Waiting for a volume")
    ns.wait_for("the fix to go", lambda: "StorageClass fast" not in message(ns, "data"), 190)


def test_many_unbound_claims_cost_few_requests(sim, ns, network):
    sim.storage.install(STORAGE_CLASS)
    sim.start(on("InvalidImageName"))
    for number in range(100):
        unbound(ns, f"data-{number}")
    sim.run(60)
    assert len(network.seen(lambda each: each.resource == "persistentvolumeclaims")) <= 40
    ns.wait_for("every fix", lambda: all("StorageClass" in message(ns, f"data-{n}") for n in range(100)), 900)


CONFIG = {"match": {"categories": ["ConfigIssue"]}, "action": "FailJob", "after": "5m"}
NO_TEMPLATE = 'PodResourceClaim gpu: resource claim template "a": resourceclaimtemplate.resource.k8s.io "a" not found'
REJECTED = "Application a-1 scheduling failed, reason: ApplicationRejected: failed to find queue root.x"


@pytest.mark.parametrize(
    ("reason", "words", "cause"),
    [
        ("FailedResourceClaimCreation", NO_TEMPLATE, "MissingResourceClaim"),
        ("ApplicationFailed", REJECTED, "PodRejected"),
    ],
)
def test_a_fault_that_can_be_repaired_ends_a_job_only_when_a_later_try_fails(sim, ns, reason, words, cause):
    sim.start(CONFIG)
    pod = refused_job(ns, "train")
    ns.record_event(pod, reason, words)
    sim.run(900)
    assert_left_alone(ns, "Job", "train")
    ns.record_event(pod, reason, words)
    ended(ns, "train", cause, 5)


def test_fargates_one_refusal_is_enough_unless_it_has_said_something_since(sim, ns, network):
    sim.start(CONFIG)
    pods = [refused_job(ns, name, schedulerName="fargate-scheduler") for name in ("spared", "control")]
    for pod in pods:
        ns.record_event(pod, "FailedScheduling", "Pod not supported on Fargate: invalid SecurityContext fields")
    sim.run(298)
    with network.stall(asking("watch", "events")):
        ns.record_event(pods[0], "FailedScheduling", "Pod provisioning timed out (will retry)")
        ended(ns, "control", "PodRejected", 10)
    sim.run(600)
    assert_left_alone(ns, "Job", "spared")


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_missing_resource_claim_is_looked_up_before_an_ending(sim, ns, dry_run):
    sim.storage.install(RESOURCE_CLAIM)
    running = sim.start(CONFIG, dry_run=dry_run)
    with sim.scheduler.placing.off():
        for name in ("spared", "control"):
            ns.create(w.job(name, w.succeeds() | {"resourceClaims": [{"name": "gpu", "resourceClaimName": name}]}))
        sim.run(100)
        if not dry_run:
            running.restart()
        sim.run(205)
        ns.create(b.custom(RESOURCE_CLAIM, "spared"))
        sim.run(15)
        assert_left_alone(ns, "Job", "spared")
        if dry_run:
            assert len(running.logs(event="dry run", cause="MissingResourceClaim")) == 1
        else:
            ended(ns, "control", "MissingResourceClaim", 0)


@pytest.mark.parametrize("doubt", ["no right", "no such API"])
def test_a_resource_claim_that_cannot_be_looked_up_ends_nothing(sim, ns, network, doubt):
    if doubt == "no right":
        sim.storage.install(RESOURCE_CLAIM)
        network.forbid("resourceclaims")
    running = sim.start(CONFIG)
    refused_job(ns, "train", 'could not find ResourceClaim "ml/a"', resourceClaims=[{"resourceClaimName": "a"}])
    sim.run(1800)
    assert_left_alone(ns, "Job", "train")
    assert running.metric("triage_held_endings", reason="unproven") == 1


@pytest.mark.parametrize("a_node_joins", [False, True])
def test_an_ending_that_is_held_up_stands_until_a_node_could_hold_the_pod(sim, ns, network, a_node_joins):
    sim.start(NEVER | {"action": "FailPod"}, **FIXED)
    denial = network.answer(writing_of("phase"), 403)
    ns.create(w.pod("train", b.unschedulable()))
    sim.run(1200)
    assert not ns.events(reason="TriageWithdrawn")
    if a_node_joins:
        add_node(ns)
    denial.clear()
    sim.run(900)
    assert bool(ns.events(reason="TriageWithdrawn")) == a_node_joins
    assert ns.get("Pod", "train")["status"]["phase"] == ("Pending" if a_node_joins else "Failed")

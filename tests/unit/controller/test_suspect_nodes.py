"""A node on which several teams' pods cannot start is suspect, and their owners are not blamed."""

import json

import pytest

from testcluster import workloads as w
from tests.e2e.faults.checks import assert_one_event
from tests.e2e.outcomes import assert_left_alone, diagnosed, ended, only_pod
from tests.unit.cli.dumping import explain, triage
from tests.unit.controller.broken_nodes import (
    BAD,
    GOOD,
    SANDBOX,
    add_nodes,
    pinned,
    submit,
    suspects,
    wait_for_suspicion,
)
from tests.unit.controller.interruptions import RETRY, mark_for_eviction
from tests.unit.controller.scenario import SECRET, name_of, on, records
from tests.unit.simulation.kinds import SCOPE
from tests.unit.simulation.requests import asking, writing
from tests.unit.simulation.scheduler import NODE

FAIL = on(SANDBOX, after="1m")
OTHERS = "2 other workloads failed on this node"


@pytest.fixture(autouse=True)
def _nodes(sim):
    add_nodes(sim, BAD)


def node_events(sim):
    return sim.namespace("default").events(reason="TriageSuspectNode")


def held(running, reason="node"):
    return running.metric("triage_held_endings", reason=reason)


def assert_never_suspect(sim, running):
    sim.run(120)
    assert running.metric("triage_stuck_pods", cause=SANDBOX) >= 2
    assert (running.logs(event="node is suspect"), node_events(sim), held(running)) == ([], [], 0)


@pytest.mark.parametrize("teams", ["abc", "aab"])
def test_three_workloads_of_several_namespaces_make_a_node_suspect(sim, teams):
    running = sim.start()
    submit(sim, BAD, teams)
    submit(sim, GOOD, teams, "fine")

    wait_for_suspicion(sim, running)

    [event] = sim.wait_for("the Event", lambda: node_events(sim))
    assert (event["involvedObject"]["kind"], event["involvedObject"]["name"]) == ("Node", BAD)
    assert f"3 workloads in {len(set(teams))} namespaces" in event["message"]
    assert "team-" not in json.dumps(event)
    assert suspects(running) == 1


@pytest.mark.parametrize("may_list", [True, False])
def test_the_node_gets_one_event_also_after_more_failures_and_a_restart(sim, network, may_list):
    if not may_list:
        network.answer(lambda each: asking("list", "events")(each) and each.namespace == "default", 403)
    running = sim.start()
    submit(sim, BAD)
    sim.wait_for("the Event", lambda: node_events(sim))
    submit(sim, BAD, "de")
    sim.run(60)

    running.restart()
    wait_for_suspicion(sim, running)
    sim.run(60)

    assert [event["count"] for event in node_events(sim)] == [1]


def test_a_restart_after_the_first_pod_has_gone_writes_no_second_event(sim):
    running = sim.start()
    [first] = submit(sim, BAD, "a")
    sim.run(30)
    submit(sim, BAD, "bcd")
    sim.wait_for("the Event", lambda: node_events(sim))
    remove_job(first)

    running.restart()
    wait_for_suspicion(sim, running)
    sim.run(30)

    assert len(node_events(sim)) == 1


def test_a_node_that_breaks_again_gets_another_event(sim):
    running = sim.start()
    submit(sim, BAD)
    wait_for_suspicion(sim, running)
    sim.kubelet.broken_networks.clear()
    sim.wait_for("the suspicion to end", lambda: not suspects(running), 30)

    sim.kubelet.broken_networks.add(BAD)
    submit(sim, BAD, name="second")

    sim.wait_for("another Event", lambda: len(node_events(sim)) == 2, 60)


def test_an_event_that_fails_is_written_later(sim, network):
    running = sim.start()
    outage = network.answer(lambda each: each.write and each.namespace == "default", 500)
    submit(sim, BAD)
    wait_for_suspicion(sim, running)
    sim.run(60)
    assert node_events(sim) == []

    outage.clear()

    sim.wait_for("the Event", lambda: node_events(sim), 60)


def test_a_dry_run_counts_the_node_and_writes_nothing(sim, network):
    running = sim.start(FAIL, dry_run=True)
    submit(sim, BAD)

    wait_for_suspicion(sim, running)
    sim.run(120)

    assert network.seen(writing) == []
    assert running.metric("triage_audit_endings_total") == 0


def test_the_namespaced_mode_finds_the_node_without_reading_nodes(sim, network):
    names = tuple(each.name for each in submit(sim, BAD))
    running = sim.start(FAIL, namespaced=True, namespaces=names)

    wait_for_suspicion(sim, running)

    sim.wait_for("the holds", lambda: held(running) == 3)
    assert network.seen(asking(resource="nodes")) == []


@pytest.mark.parametrize("teams", ["a" * 12, "ab"])
def test_one_teams_workloads_or_only_two_make_no_node_suspect(sim, teams):
    running = sim.start()

    submit(sim, BAD, teams)

    assert_never_suspect(sim, running)


def test_the_pods_of_one_workload_count_once(sim):
    running = sim.start()

    for team in "ab":
        sim.namespace(team).create(w.job("wide", pinned(BAD), parallelism=5, completions=5))

    assert_never_suspect(sim, running)


def test_the_mistakes_of_many_teams_make_no_node_suspect(sim):
    running = sim.start()

    submit(sim, BAD, "ab")
    for team in "cde":
        sim.namespace(team).create(w.job("train", pinned(BAD, w.missing_secret_volume())))

    assert_never_suspect(sim, running)


def test_a_fault_that_is_everywhere_makes_no_node_suspect_and_opens_the_breaker(sim):
    running = sim.start(FAIL)
    sim.kubelet.broken_networks.update((GOOD, NODE))

    for node in (BAD, GOOD, NODE):
        submit(sim, node, "abcde", f"on-{node}")
        sim.run(5)

    assert_never_suspect(sim, running)
    assert held(running, "breaker") == 15


def test_the_last_node_to_recover_from_an_outage_is_not_suspect(sim):
    running = sim.start()
    sim.kubelet.broken_networks.update((GOOD, NODE))
    for node in (BAD, GOOD, NODE):
        submit(sim, node, name=f"on-{node}")
    sim.run(60)

    sim.kubelet.broken_networks -= {GOOD, NODE}

    assert_never_suspect(sim, running)


def test_the_breaker_takes_over_the_holds_when_a_suspect_node_turns_out_to_be_the_first_of_an_outage(sim):
    running = sim.start(FAIL)
    teams = submit(sim, BAD, "abcde")
    sim.run(400)
    assert held(running) == 5

    sim.kubelet.broken_networks.add(GOOD)
    submit(sim, GOOD, name="later")
    sim.run(30)

    assert (suspects(running), held(running, "breaker")) == (0, 5)
    for each in teams:
        assert_left_alone(each, "Job", "train")


def test_one_suspect_node_does_not_open_the_breaker_for_other_nodes(sim):
    running = sim.start(FAIL)
    submit(sim, BAD, "abcde")
    wait_for_suspicion(sim, running)
    sim.kubelet.broken_networks.add(GOOD)

    [elsewhere] = submit(sim, GOOD, "z")

    ended(elsewhere, "train", SANDBOX, 600)
    assert (held(running), running.metric("triage_breaker_open")) == (5, 0)


@pytest.mark.parametrize("restarts", [False, True])
def test_a_pod_that_fails_on_a_suspect_node_is_held_and_one_with_its_own_fault_there_is_ended(sim, ns, restarts):
    running = sim.start(FAIL, on(SECRET, after="1m"))
    teams = submit(sim, BAD)
    ns.create(w.job("own-fault", pinned(BAD, w.missing_secret_volume())))

    ended(ns, "own-fault", SECRET, 600)
    sim.run(400)
    if restarts:
        running.restart()
    sim.run(400)

    assert running.metric("triage_held_endings") == held(running) == 3
    for each in teams:
        assert_left_alone(each, "Job", "train")
        assert f"node {BAD}, which is suspect: {OTHERS}" in assert_one_event(each, "train", "TriageHeld")["message"]


def test_a_further_failure_on_the_node_is_no_news_to_those_who_are_held(sim):
    running = sim.start(FAIL)
    first, *_ = submit(sim, BAD)
    sim.wait_for("the holds", lambda: held(running) == 3)

    submit(sim, BAD, "d")
    sim.run(400)

    assert held(running) == 4
    assert_one_event(first, "train", "TriageHeld")


def test_a_report_to_the_owner_names_the_node_unless_the_fault_is_the_pods_own(sim, ns):
    sim.start(on(SANDBOX, "Report", after="1m"), on(SECRET, "Report", after="1m"))
    first, *_ = submit(sim, BAD)
    ns.create(w.job("own-fault", pinned(BAD, w.missing_secret_volume())))

    assert f"Node {BAD} is suspect: {OTHERS}." in assert_one_event(first, "train", "TriageReport")["message"]
    assert "suspect" not in assert_one_event(ns, "own-fault", "TriageReport")["message"]


def remove_job(ns, name="train"):
    pods = ns.pods(name)
    ns.delete("Job", name)
    for pod in pods:
        if ns.find("Pod", name_of(pod)):
            ns.delete("Pod", name_of(pod), grace=0)


def test_the_hold_lifts_ten_minutes_after_the_other_pods_have_gone(sim):
    running = sim.start(FAIL)
    last, *others = submit(sim, BAD)
    sim.wait_for("the holds", lambda: held(running) == 3)

    for each in others:
        remove_job(each)
    sim.run(590)
    assert_left_alone(last, "Job", "train")
    assert (suspects(running), held(running)) == (1, 1)

    sim.wait_for("the suspicion to end", lambda: not suspects(running), 20)
    ended(last, "train", SANDBOX, 400)
    assert running.metric("triage_held_endings") == 0


@pytest.mark.parametrize("seconds", [600, 604, 608])
def test_the_first_pod_to_start_on_a_mended_node_does_not_get_the_others_ended(sim, seconds):
    running, teams = sim.start(FAIL), []
    for team in "abc":
        teams += submit(sim, BAD, team)
        sim.run(4)  # so that the kubelet tries each pod again at another time
    sim.wait_for("the holds", lambda: held(running) == 3)
    sim.run(seconds)

    sim.kubelet.broken_networks.clear()

    sim.wait_for("the suspicion to end", lambda: not suspects(running), 30)
    sim.run(400)
    for each in teams:
        assert_left_alone(each, "Job", "train")
        assert [pod["status"]["phase"] for pod in each.pods("train")] == ["Running"]
    assert running.metric("triage_held_endings") == 0


def test_a_pod_that_stays_stuck_on_a_mended_node_is_held_for_ten_more_minutes(sim, ns):
    running = sim.start(FAIL)
    submit(sim, BAD, "ab")
    sim.run(1)
    sim.kubelet.starting.off()
    ns.create(w.job("train", pinned(BAD)))
    ns.record_event(only_pod(ns, "train"), "FailedCreatePodSandBox", "Failed to create pod sandbox: no address left")
    sim.wait_for("the holds", lambda: held(running) == 3)

    sim.kubelet.broken_networks.clear()
    sim.run(590)

    assert_left_alone(ns, "Job", "train")
    assert (suspects(running), held(running)) == (1, 1)
    ns.wait_for_condition("Job", "train", "FailureTarget", timeout=120)
    assert suspects(running) == 0


def test_the_eviction_of_a_stuck_pod_is_no_sign_that_the_node_works(sim):
    running = sim.start(RETRY | {"after": "1m"})
    for team in "abc":
        sim.namespace(f"team-{team}").create(w.job("train", w.healthy()))
    sim.run(150)
    [late] = submit(sim, BAD, "d")
    pod = diagnosed(late, "train", SANDBOX)

    mark_for_eviction(sim, late, pod)
    sim.run(1)
    late.delete("Pod", name_of(pod))
    sim.run(5)

    assert suspects(running) == 1


def test_a_deleted_node_is_no_longer_suspect(sim, ns):
    running = sim.start()
    submit(sim, BAD)
    wait_for_suspicion(sim, running)

    ns.delete("Node", BAD)

    sim.wait_for("the suspicion to end", lambda: not suspects(running), 5)


def test_retry_is_not_held_and_the_pods_that_it_took_away_still_count(sim):
    running = sim.start(on(SANDBOX, "Retry", after="10s", retries=1))
    teams = [sim.namespace(f"team-{team}") for team in "abcd"]

    for each in teams[:2]:
        each.create(w.job("train", w.succeeds(), backoffLimit=0))
    for each in teams[:2]:
        each.wait_for_condition("Job", "train", "Complete")
    assert suspects(running) == 0
    for each in teams[2:]:
        each.create(w.job("train", w.succeeds(), backoffLimit=0))
    wait_for_suspicion(sim, running)

    for each in teams:
        each.wait_for_condition("Job", "train", "Complete")
    sim.run(120)
    assert [(spec["outcome"], spec["suspicion"]["node"]) for each in teams for spec in records(each)] == [
        ("Retried", BAD)
    ] * 4


def explained(sim, dump, job, *args):
    return explain(json.dumps(dump), f"job/{job}", "-n", "team-a", *args, now=sim.now.isoformat()).stdout


@pytest.mark.parametrize("source", ["the TriageScope", "the pods"])
def test_explain_says_how_many_other_workloads_failed_on_the_node(sim, source):
    if source == "the TriageScope":
        sim.storage.install(SCOPE)
    running = sim.start(FAIL)
    first, *_ = submit(sim, BAD)
    first.create(w.job("own-fault", pinned(BAD, w.missing_secret_volume())))
    diagnosed(first, "own-fault", SECRET)
    sim.wait_for("the holds", lambda: held(running) == 3)
    dump = json.loads(sim.dump())
    if source == "the TriageScope":
        dump["items"] = [each for each in dump["items"] if each["metadata"].get("namespace") == first.name]
        assert "team-b" not in json.dumps(dump)

    [entry] = json.loads(explained(sim, dump, "train", "-ojson"))
    [own_fault] = json.loads(explained(sim, dump, "own-fault", "-ojson"))

    assert f"Node {BAD} is suspect: {OTHERS}" in " ".join(explained(sim, dump, "train").split())
    assert entry["suspectNode"] == {"name": BAD, "cause": SANDBOX, "otherWorkloads": 2}
    assert own_fault["suspectNode"] is None
    assert "suspect" not in explained(sim, dump, "own-fault")
    if source == "the TriageScope":
        assert entry["outcome"] == "held"


def test_only_the_namespaces_that_failed_there_are_told_of_the_node_and_only_while_it_is_suspect(sim, ns):
    sim.storage.install(SCOPE)
    running = sim.start()
    first, *_ = submit(sim, BAD)
    ns.create(w.job("own-fault", pinned(BAD, w.missing_secret_volume())))
    wait_for_suspicion(sim, running)

    def published(namespace):
        [scope] = namespace.list("TriageScope")
        return scope["spec"]["suspectNodes"]

    assert published(first) == [{"node": BAD, "cause": SANDBOX, "workloads": 3}]
    assert published(ns) == []
    sim.kubelet.broken_networks.clear()
    sim.wait_for("the scope to be cleared", lambda: published(first) == [], 30)


def test_records_and_the_report_have_the_suspicion_also_for_a_workload_that_was_ended_before_it(sim, ns):
    running = sim.start(FAIL, on(SECRET, after="1m"))
    [first] = submit(sim, BAD, "a")
    ns.create(w.job("own-fault", pinned(BAD, w.missing_secret_volume())))
    ended(first, "train", SANDBOX, 500)
    assert "suspicion" not in records(first)[0]

    later, _ = submit(sim, BAD, "bc")
    sim.wait_for("the holds", lambda: held(running) == 2)
    sim.run(60)

    suspicion = {"node": BAD, "cause": SANDBOX, "workloads": 3}
    assert [(each["outcome"], each.get("suspicion")) for each in records(first) + records(later) + records(ns)] == [
        ("Ended", suspicion),
        ("Held", suspicion),
        ("Ended", None),
    ]
    report = triage("report", "-f", "-", "-n", first.name, "--now", sim.now.isoformat(), stdin=sim.dump())
    assert f"{BAD} was suspect: {OTHERS}" in report.stdout
    remove_job(first)
    assert f"Node {BAD} was suspect: {OTHERS}" in " ".join(explained(sim, json.loads(sim.dump()), "train").split())

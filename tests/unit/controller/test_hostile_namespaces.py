"""Whatever one namespace does, another's ending does not wait for it. The times are on the simulation's clock."""

import pytest

from testcluster import workloads as w
from testcluster.controller import policy
from tests.e2e.faults.checks import doom, ended_once
from tests.unit.controller.scenario import TYPO, on
from tests.unit.simulation.requests import asking
from triage.controller.annotation_notices import MOST_PER_HOUR
from triage.controller.service import STOP_SECONDS

ABORT = "podtriage.io/abort-on-exit-codes"
WEBHOOK_TIMEOUT = 30


def writing_in_teams(resource=None):
    return lambda each: each.write and each.namespace.startswith("team-") and resource in (None, each.resource)


def fill_teams(sim, teams, jobs):
    for number in range(teams):
        team = sim.namespace(f"team-{number}")
        for job in range(jobs):
            doom(team, f"doomed-{job}")
            team.create(w.pod(f"stuck-{job}", w.missing_secret()))


def assert_ended_promptly(sim, ns, name="doomed"):
    doom(ns, name)
    sim.run(2)
    assert ns.events(name, reason="TriageEnded")


def complaints(ns):
    return ns.events(reason="TriageInvalidAnnotation")


@pytest.mark.parametrize(("teams", "jobs"), [(1, 40), (20, 5)])
@pytest.mark.parametrize("resource", ["pods", "jobs", "events"])
def test_writes_that_hang_delay_no_other_namespace(sim, ns, network, resource, teams, jobs):
    sim.start(on(TYPO))
    hanging = network.delay(writing_in_teams(resource), WEBHOOK_TIMEOUT)
    fill_teams(sim, teams, jobs)
    sim.wait_for("many writes to hang", lambda: hanging.hits >= 16)

    assert_ended_promptly(sim, ns)


@pytest.mark.parametrize(
    ("status", "retry_after", "message"),
    [
        (429, 120, 'admission webhook "team.example.com" denied the request'),
        (403, None, "exceeded quota"),
        (409, None, "the object has been modified"),
        (500, None, 'Internal error occurred: failed calling webhook "team.example.com": connection refused'),
        (503, None, 'admission webhook "team.example.com" denied the request: not now'),
    ],
    ids=lambda value: str(value)[:5],
)
def test_refused_writes_use_up_nothing_that_another_namespace_needs(sim, ns, network, status, retry_after, message):
    sim.start(on(TYPO), namespace_budget=6, cluster_budget=10)
    network.answer(writing_in_teams(), status, retry_after, message=message)
    fill_teams(sim, 3, 20)

    for number in range(3):
        sim.run(5)
        assert_ended_promptly(sim, ns, f"doomed-{number}")


def test_a_namespace_is_served_again_once_its_writes_no_longer_hang(sim, network):
    sim.start(on(TYPO))
    with network.delay(writing_in_teams(), WEBHOOK_TIMEOUT):
        fill_teams(sim, 1, 20)
        sim.run(10)

    for number in range(20):
        ended_once(sim.namespace("team-0"), f"doomed-{number}")


def test_sigterm_ends_the_controller_and_frees_the_lease_while_writes_hang(sim, network):
    running = sim.start(on(TYPO), leader_elect=True)
    hanging = network.delay(writing_in_teams(), WEBHOOK_TIMEOUT)
    fill_teams(sim, 2, 20)
    sim.wait_for("many writes to hang", lambda: hanging.hits >= 16)
    began = sim.loop.time()

    running.stop()

    assert sim.loop.time() - began < STOP_SECONDS
    assert not sim.namespace("pod-triage").get("Lease", "pod-triage")["spec"]["holderIdentity"]


def test_a_policy_gets_its_status_while_that_write_hangs_in_another_namespace(sim, ns, network):
    sim.start()
    hanging = network.delay(writing_in_teams("triagepolicies"), WEBHOOK_TIMEOUT)
    sim.namespace("team-0").create(policy([on(TYPO)], "team-0"))
    sim.wait_for("the write to hang", lambda: hanging.hits)

    ns.create(policy([on(TYPO)], ns.name))

    assert ns.wait_for_condition("TriagePolicy", "test", "Ready", timeout=2)


def test_a_workload_gets_one_event_however_many_of_its_annotations_cannot_be_read(sim, ns):
    sim.start()
    annotations = {f"abort-on-exit-codes.podtriage.io/c{number}": f"bad-{number}" for number in range(100)}
    ns.create(w.job("train", w.exits(1), annotations=annotations, parallelism=5, completions=5))
    sim.run(60)

    [event] = complaints(ns)
    assert "abort-on-exit-codes.podtriage.io/c0 is ignored" in event["message"]
    assert len(event["message"]) <= 1024


def test_unreadable_annotations_cost_a_namespace_few_requests_and_delay_no_other(sim, ns, network):
    sim.start(on(TYPO))
    team = sim.namespace("team-0")
    for number in range(200):
        team.create(w.pod(f"pod-{number}", w.exits(1), annotations={ABORT: f"bad-{number}"}))
    team.wait_for("the first Event", lambda: complaints(team))

    assert_ended_promptly(sim, ns)
    ns.create(w.pod("mistaken", w.exits(1), annotations={ABORT: "bad"}))
    sim.run(600)

    assert (len(complaints(team)), len(complaints(ns))) == (MOST_PER_HOUR, 1)
    assert len(network.seen(lambda each: each.namespace == team.name)) == MOST_PER_HOUR

    sim.run(3600)
    team.create(w.pod("later", w.exits(1), annotations={ABORT: "bad"}))
    team.wait_for("an Event in the next hour", lambda: team.events("later", "TriageInvalidAnnotation"))


def test_an_event_about_an_annotation_is_tried_again_if_it_is_refused(sim, ns, network):
    sim.start()
    network.answer(asking("create", "events"), 500, times=2)
    ns.create(w.pod("mistaken", w.exits(1), annotations={ABORT: "bad"}))

    assert len(ns.wait_for("the Event", lambda: complaints(ns))) == 1


def test_a_team_whose_plans_are_costly_gets_few_of_them_and_delays_no_other(sim, ns):
    team, names = sim.namespace("team"), [f"c{number}" for number in range(200)]
    for number in range(5):
        rules = [{"match": {"containers": [f"none-{each}"]}, "action": "Report"} for each in range(100)]
        team.create(policy(rules, team.name, name=f"policy-{number}"))
    running = sim.start(on(TYPO, match={"ownerKinds": ["Job"]}))
    state = {"waiting": {"reason": "InvalidImageName", "message": 'Failed to apply default image tag "Bad"'}}
    status = {"phase": "Pending", "containerStatuses": [{"name": name, "state": state} for name in names]}
    spec = w.pod_spec(*(w.container(name=name, image="Bad") for name in names), nodeName="node")
    for number in range(20):
        team.create(w.pod(f"wide-{number}", spec) | {"status": status})

    ns.wait_for_condition("Job", doom(ns), "FailureTarget", timeout=0.5)

    assert running.metric("triage_stuck_pods", namespace="team") <= 4
    sim.wait_for("all the team's pods", lambda: running.metric("triage_stuck_pods", namespace="team") == 20, 30)

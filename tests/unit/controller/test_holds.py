"""Budgets, the breaker and the pause switch delay endings, and drop none."""

from datetime import timedelta

import pytest

from testcluster import workloads as w
from testcluster.controller import policy
from tests.e2e.faults.checks import assert_one_event, doom, ended_once, writing_verdict
from tests.e2e.outcomes import assert_left_alone, completes, ended
from tests.unit.controller.scenario import SECRET, SKIP, TYPO, endings, on, on_exit, time_of
from tests.unit.simulation import builders as b

RULES = (on(TYPO), on(SECRET, after="5s"))


def held(running, reason):
    return running.metric("triage_held_endings", reason=reason)


def teams(sim, count, spec=None, first=0):
    """Namespaces that each have a Job called `stuck`, which by default lacks its Secret."""
    namespaces = [sim.namespace(f"team-{number}") for number in range(first, first + count)]
    for each in namespaces:
        each.create(w.job("stuck", spec or w.missing_secret()))
    return namespaces


def test_a_namespaces_budget_holds_its_own_endings_only(sim, ns):
    running, other = sim.start(*RULES, namespace_budget=1), sim.namespace("other")
    ended_once(ns, doom(ns, "first"))

    assert "too many workloads" in assert_one_event(ns, doom(ns, "second"), "TriageHeld")["message"]
    ended_once(other, doom(other))

    assert_left_alone(ns, "Job", "second")
    assert running.metric("triage_held_endings", namespace="ml", reason="budget") == 1
    assert running.metric("triage_actions_total", result="held") == 1
    ended_once(ns, "second")


@pytest.mark.parametrize(("budget", "spread"), [("namespace_budget", 1), ("cluster_budget", 2)])
def test_a_budget_is_spent_at_once_and_comes_back_evenly(sim, network, budget, spread):
    namespaces = [sim.namespace(f"team-{number}") for number in range(spread)]
    jobs = [(namespaces[n % spread], doom(namespaces[n % spread], f"doomed-{n}")) for n in range(9)]
    sim.run(5)

    running = sim.start(*RULES, **{budget: 6})

    for each, name in jobs:
        ended_once(each, name, network)
    first, *later = sorted(time_of(ended(each, name, TYPO)) for each, name in jobs)
    waits = [(each - first).total_seconds() for each in later]
    assert waits[4] < 1
    assert all(wait > least - 0.1 for wait, least in zip(waits[5:], (10, 20, 30), strict=True))
    assert waits[-1] < 60
    told = [event for each in namespaces for event in each.events(reason="TriageHeld")]
    assert len(told) == running.metric("triage_actions_total", result="held") == 3
    assert (endings(running), held(running, "budget")) == (9, 0)
    assert len(network.seen(lambda each: each.name)) < 12 * len(jobs)


def test_endings_that_need_proof_drain_at_the_budgets_pace(sim, ns):
    running, names = sim.start(*RULES, namespace_budget=12), [f"job-{number}" for number in range(36)]
    for name in names:
        ns.create(w.job(name, w.missing_secret()))
    sim.wait_for("the first ending", lambda: endings(running))
    began = sim.now

    sim.wait_for("the last ending", lambda: endings(running) == len(names))

    assert 115 <= (sim.now - began).total_seconds() < 135  # 12 at once, and 24 at five seconds each


def test_a_pod_that_is_repaired_while_the_budget_holds_it_survives(sim, ns):
    running = sim.start(*RULES, namespace_budget=1)
    ended_once(ns, doom(ns))
    ns.create(w.job("repaired", w.missing_secret()))
    ns.create(w.job("control", w.missing_secret("never")))
    sim.wait_for("both to be held", lambda: held(running, "budget") == 2)

    ns.create(w.secret())

    completes(ns, "repaired")
    ended_once(ns, "control", cause=SECRET)
    assert held(running, "budget") == 0


def test_a_spent_budget_does_not_stop_an_ending_that_has_begun(sim, ns):
    sim.start(on_exit(42), namespace_budget=1)
    ns.create(w.job("train", b.with_helper(w.exits(42), stops_in=10)))

    ended(ns, "train", "ExitCode", timeout=25)

    assert not ns.events(reason="TriageHeld")


def test_the_breaker_holds_a_cause_in_five_namespaces_across_a_restart_but_never_a_typo(sim):
    running, namespaces = sim.start(*RULES), teams(sim, 5)
    for each in namespaces:
        assert "looks like an outage" in assert_one_event(each, "stuck", "TriageHeld")["message"]

    running.restart()
    for each in namespaces:
        doom(each)
    sim.run(120)

    assert held(running, "breaker") == 5
    assert running.metric("triage_breaker_open") == running.metric("triage_breaker_open", cause=SECRET) == 1
    for each in namespaces:
        ended_once(each, "doomed")
        assert_left_alone(each, "Job", "stuck")
        assert_one_event(each, "stuck", "TriageHeld")


@pytest.mark.parametrize("restarts", [False, True])
def test_an_old_burst_stays_held_and_does_not_hold_a_later_lone_fault(sim, ns, restarts):
    running, namespaces = sim.start(*RULES, breaker_window=timedelta(minutes=1)), teams(sim, 5)
    sim.run(70)
    if restarts:
        running.restart()

    ns.create(w.job("lone", w.missing_secret()))

    ended_once(ns, "lone", cause=SECRET)
    sim.run(120)
    assert held(running, "breaker") == len(namespaces)


@pytest.mark.parametrize(("annotations", "age"), [(SKIP, 0), ({}, 70)], ids=["skipped", "old"])
def test_five_stuck_deployments_do_not_keep_the_breaker_open(sim, ns, annotations, age):
    running = sim.start(*RULES, breaker_window=timedelta(minutes=1))
    for team in map(sim.namespace, "abcde"):
        team.annotate("Pod", b.replica(team, "Deployment", "web", w.missing_secret()), annotations)
    sim.run(age)

    ns.create(w.job("lone", w.missing_secret()))

    ended_once(ns, "lone", cause=SECRET)
    assert running.metric("triage_breaker_open") == running.metric("triage_actions_total", result="held") == 0


def test_a_pod_that_waited_long_for_something_else_is_held_with_the_burst_that_it_then_meets(sim, ns):
    sim.start(on("ImageNotFound", after="2m"))
    ns.create(w.job("stuck", w.missing_secret_volume() | {"containers": b.missing_image()["containers"]}))
    sim.run(1800)

    ns.create(w.secret())
    namespaces = [ns, *teams(sim, 4, b.missing_image())]
    sim.run(1800)

    for each in namespaces:
        assert_left_alone(each, "Job", "stuck")


def test_a_new_controller_knows_of_the_whole_outage_before_its_first_ending(sim):
    rule = on("MissingVolumeClaim", after="1m")
    running, namespaces = sim.start(rule), teams(sim, 5, b.missing_claim())
    sim.run(5)
    running.kill()
    sim.run(120)

    running.start()
    sim.run(30)

    assert (held(running, "breaker"), endings(running)) == (len(namespaces), 0)


def test_the_breaker_closes_when_the_outage_is_over_and_what_is_still_stuck_is_ended(sim):
    running, (unlucky, *others) = sim.start(*RULES), teams(sim, 5)
    sim.wait_for("the breaker", lambda: held(running, "breaker") == 5)

    for each in others:
        each.create(w.secret())

    for each in others:
        completes(each, "stuck")
    ended_once(unlucky, "stuck", cause=SECRET)
    assert running.metric("triage_breaker_open") == held(running, "breaker") == 0


@pytest.mark.parametrize(
    ("count", "apart", "settings"),
    [(4, 0, {}), (5, 0, {"breaker_namespaces": 0}), (5, 10, {"breaker_window": timedelta(seconds=30)})],
    ids=["too few namespaces", "turned off", "too far apart"],
)
def test_the_breaker_stays_closed(sim, count, apart, settings):
    running, namespaces = sim.start(on(SECRET, after="1m"), **settings), []
    for number in range(count):
        namespaces += teams(sim, 1, first=number)
        sim.run(apart)

    for each in namespaces:
        ended_once(each, "stuck", cause=SECRET)
    assert running.metric("triage_actions_total", result="held") == 0


def test_the_breaker_does_not_hold_a_run_whose_cron_job_has_been_corrected(sim, ns):
    running = sim.start(on(SECRET, match={"superseded": True}, after="5s"), *RULES)
    teams(sim, 4)
    run = b.cron_run(ns, ns.create(w.cron_job("nightly", w.missing_secret())))
    b.cron_run(ns, ns.create(w.cron_job("uncorrected", w.missing_secret())))
    sim.wait_for("the breaker", lambda: held(running, "breaker") == 6)

    ns.patch("CronJob", "nightly", {"spec": w.cron_job("nightly", w.missing_secret("right"))["spec"]})

    ended(ns, run, SECRET)
    assert (endings(running), held(running, "breaker")) == (1, 5)


def test_one_teams_many_jobs_are_no_outage(sim, ns):
    sim.start(*RULES)
    names = [f"job-{number}" for number in range(6)]
    for name in names:
        ns.create(w.job(name, w.missing_secret()))

    for name in names:
        ended_once(ns, name, cause=SECRET)
    assert not ns.events(reason="TriageHeld")


@pytest.mark.parametrize("scope", ["ml", None], ids=["team", "cluster"])
def test_a_pause_needs_no_restart_and_a_pod_repaired_during_it_survives(sim, ns, scope):
    running = sim.start(*RULES, reload=True)
    running.write_policy(policy([], scope, name="switch", paused=True))
    sim.wait_for("the pause", lambda: running.logs(event="policies reloaded"))
    doom(ns)
    ns.create(w.job("repaired", w.missing_secret()))
    ns.create(w.job("control", w.missing_secret("never")))
    for name in ("doomed", "control", "repaired"):
        assert "policy switch is paused" in assert_one_event(ns, name, "TriageHeld")["message"]
        assert_left_alone(ns, "Job", name)
    assert held(running, "policy") == running.metric("triage_actions_total", result="held") == 3

    # The pause ends before the kubelet's next try, while the pod's status and last Event still show the fault.
    ns.create(w.secret())
    running.write_policy(policy([], scope, name="switch", paused=False))

    ended(ns, "doomed", TYPO, timeout=10)
    ended_once(ns, "control", cause=SECRET)
    completes(ns, "repaired")
    assert held(running, "policy") == 0


def test_a_teams_pause_holds_neither_a_mandatory_ending_nor_another_teams(sim, ns):
    other = sim.namespace("other")
    mandatory = policy([on(TYPO, labels={"platform": "yes"})], None, name="platform", mandatory=True)
    sim.start(on(TYPO), policies=[mandatory, policy([], ns.name, name="switch", paused=True)])
    assert_one_event(ns, doom(ns, "held"), "TriageHeld")
    ns.create(w.job("mandatory", w.invalid_image(), labels={"platform": "yes"}))

    ended_once(ns, "mandatory")
    ended_once(other, doom(other))

    assert_left_alone(ns, "Job", "held")


def test_a_pause_does_not_stop_an_ending_that_has_begun(sim, ns, network):
    sim.start(on_exit(42))
    network.after(writing_verdict, lambda: ns.create(policy([], None, name="pause", paused=True)))
    ns.create(w.job("begun", b.with_helper(w.exits(42), stops_in=10)))

    ended_once(ns, "begun", cause="ExitCode")

    ns.create(w.job("later", w.exits(42)))
    assert_one_event(ns, "later", "TriageHeld")
    assert_left_alone(ns, "Job", "later")


def test_an_ending_that_is_due_and_unproven_is_shown_and_told_once(sim, ns):
    running = sim.start(on(SECRET, after="30s"))
    ns.create(w.job("silent", w.missing_secret()))
    sim.run(5)
    with sim.kubelet.retries.off():
        sim.run(40)
        assert held(running, "unproven") == 0
        sim.run(10)
        assert held(running, "unproven") == 1
        running.restart()
        sim.run(600)
        assert held(running, "unproven") == 1
        assert "next try" in assert_one_event(ns, "silent", "TriageHeld")["message"]

    ended_once(ns, "silent", cause=SECRET)
    assert held(running, "unproven") == 0


def test_the_gates_own_refusal_is_counted_as_that_and_not_as_an_error_of_the_cluster(sim, ns):
    """Both Jobs are within the budget when their last looks begin, and only one still is when it comes to write."""
    for name in ("one", "two"):
        ns.create(w.job(name, w.invalid_image()))
    sim.run(5)
    running = sim.start(on(TYPO), namespace_budget=1)
    sim.run(10)

    results = {
        each: running.metric("triage_actions_total", result=each) for each in ("ended", "refused", "held", "error")
    }
    assert results == {"ended": 1, "refused": 1, "held": 1, "error": 0}
    assert running.metric("triage_api_errors_total") == 0
    assert [each["why"] for each in running.logs(event="will look again")] == [
        "too many workloads have been ended in the last minute"
    ]


def test_a_teams_held_ending_does_not_cost_a_mandatory_one_its_proof(sim, ns, network):
    must = policy([on(SECRET, after="1m")], None, name="must", mandatory=True)
    sim.start(policies=[policy([on(SECRET, after="0s")], "ml", name="team", paused=True), must])
    conflict = network.answer(writing_verdict, 409, times=1)
    ns.create(w.job("train", w.missing_secret()))

    sim.wait_for("the first write", lambda: conflict.hits)

    assert ended(ns, "train", SECRET, timeout=8)["rule"] == "must/rule-1"

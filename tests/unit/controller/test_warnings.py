"""`warnAfter` tells the owner what will happen and when, and the ending never comes sooner than that."""

import itertools
import math
from collections import Counter
from datetime import timedelta

import pytest

from testcluster import workloads as w
from testcluster.api import condition
from testcluster.controller import policy
from tests.e2e.faults.checks import assert_one_event
from tests.e2e.outcomes import assert_left_alone, ended, verdict, verdict_anywhere
from tests.unit.controller.scenario import (
    SECRET,
    TYPO,
    WARNING,
    on,
    on_exit,
    outcomes,
    records,
    results,
    runs_then_exits,
    set_template,
    staying_up,
    steps,
    time_of,
    told,
    warning_of,
    writing_of,
)
from tests.unit.controller.test_queues import requeue
from tests.unit.simulation import builders as b
from tests.unit.simulation.kinds import JOB_SET
from tests.unit.simulation.requests import writing
from tests.unit.simulation.world import simulated

WARNED = "podtriage.io/Warned"
LEAD = timedelta(minutes=8)


def assert_ended_as_warned(ns, running, cause=SECRET, lead=LEAD, late=timedelta(seconds=30)):
    time = time_of(ended(ns, "train", cause, timeout=3600))
    [warning] = [each for each in running.messages if each.result == "warned"]
    assert warning.time + lead <= warning.not_before <= time <= warning.not_before + late


def test_a_workload_is_warned_once_and_ended_when_the_warning_said(sim, ns):
    running, began = sim.start(WARNING), sim.now
    ns.create(w.job("train", w.missing_secret(), parallelism=5))
    ns.create(w.job("brief", w.missing_secret("brief")))
    sim.run(100)
    ns.create(w.secret("brief"))

    warning = warning_of(sim, running)
    assert timedelta(minutes=2) <= warning.time - began < timedelta(minutes=2, seconds=5)
    said = f"FailJob will happen unless it recovers, not before {warning.not_before:%Y-%m-%d %H:%M:%S} UTC."
    assert assert_one_event(ns, "train", "TriageWarned")["message"].startswith(f"{said} ConfigIssue {SECRET}")
    sim.run(5)
    assert outcomes(ns) == [("job/train", "Warned", "Stuck")]
    assert condition(ns.get("Job", "train"), WARNED)

    assert_ended_as_warned(ns, running)
    assert told(running) == [("job/train", "warned"), ("job/train", "ended")]
    assert running.metric("triage_actions_total", result="warned") == 1
    assert_left_alone(ns, "Job", "brief")


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("has_crd", [True, False])
def test_a_warned_workload_that_recovers_survives_and_its_owner_is_told(restart, has_crd):
    with simulated(**({} if has_crd else {"kinds": [JOB_SET]})) as sim:
        ns, running = sim.namespace("ml"), sim.start(WARNING)
        ns.create(w.job("train", w.missing_secret(), parallelism=3))
        ns.create(w.job("deleted", w.missing_secret("other")))
        sim.run(300)
        if restart:
            running.restart()
        sim.run(60)
        ns.create(w.secret())
        ns.delete("Job", "deleted")
        sim.run(900)

        assert sorted(told(running)) == [("job/deleted", "warned"), ("job/train", "recovered"), ("job/train", "warned")]
        assert assert_one_event(ns, "train", "TriageRecovered")["type"] == "Normal"
        assert condition(ns.get("Job", "train"), WARNED, "False")
        assert steps(sim.network) == []


def test_a_fault_that_comes_back_is_warned_of_again(sim, ns):
    running = sim.start(WARNING)
    ns.create(w.job("train", w.missing_secret(), completions=2, parallelism=1))
    sim.run(180)
    sim.kubelet.starting.off()
    ns.create(w.secret())
    sim.run(60)
    running.messages.clear()
    ns.delete("Secret", "credentials")
    sim.kubelet.starting.on()

    assert_ended_as_warned(ns, running)


@pytest.mark.parametrize("late_by", ["an outage", "Audit mode", "a pause"])
def test_a_warning_that_comes_late_puts_the_ending_off(sim, ns, late_by):
    first = policy([WARNING], None, mode="Audit" if late_by == "Audit mode" else "Enforce", paused=late_by == "a pause")
    running = sim.start(policies=[first], reload=True)
    ns.create(w.job("train", w.missing_secret()))
    sim.run(60)
    if late_by == "an outage":
        running.kill()
    sim.run(660)
    assert [result for _, result in told(running)] == {"Audit mode": ["audit"], "a pause": ["held"]}.get(late_by, [])

    running.write_policy(policy([WARNING], None))
    if not running.running:
        running.start()
    assert_ended_as_warned(ns, running)


def test_restarts_neither_repeat_the_warning_nor_put_the_ending_off(sim, ns):
    running = sim.start(WARNING)
    ns.create(w.job("train", w.missing_secret()))
    for _ in range(5):
        sim.run(100)
        running.restart()

    assert_ended_as_warned(ns, running)
    assert_one_event(ns, "train", "TriageWarned")


def test_after_a_crash_at_any_write_the_ending_comes_no_sooner_than_any_warning_said():
    for number in range(1, 9):
        with simulated() as sim:
            ns, running, count = sim.namespace("ml"), sim.start(WARNING), itertools.count(1)
            sim.network.after(lambda each, n=number, count=count: writing(each) and next(count) == n, running.kill)
            ns.create(w.job("train", w.missing_secret(), parallelism=2))
            sim.wait_for("the crash", lambda running=running: not running.running, 1200)
            sim.run(200)
            running.start()

            time = time_of(ended(ns, "train", SECRET, timeout=1200))
            said = [each["message"].partition("not before ")[2][:19] for each in ns.events(reason="TriageWarned")]
            assert said
            assert max(said) <= f"{time:%Y-%m-%d %H:%M:%S}", number


def test_a_rule_that_is_shortened_after_the_warning_keeps_to_what_was_said(sim, ns):
    running = sim.start(WARNING, reload=True)
    ns.create(w.job("train", w.missing_secret()))
    warning_of(sim, running)
    running.write_policy(policy([on(SECRET, after="1m", name="quick")], None))
    sim.run(30)
    running.restart()

    assert_ended_as_warned(ns, running)


def test_a_teams_warning_cannot_put_off_a_mandatory_ending(sim, ns):
    own = policy([on(SECRET, warnAfter="0s", after="300d")], ns.name, name="same")
    running = sim.start(policies=[own], reload=True)
    ns.create(w.job("train", w.missing_secret()))
    warning_of(sim, running)
    running.write_policy(policy([on(SECRET, after="1m")], None, name="same", mandatory=True))

    assert ended(ns, "train", SECRET, timeout=120)


def test_no_warning_gives_a_later_time_than_a_mandatory_ending_has(sim, ns):
    mandatory = policy([on(SECRET, after="5m")], None, name="must", mandatory=True)
    running = sim.start(policies=[policy([WARNING], ns.name), mandatory])
    ns.create(w.job("train", w.missing_secret()))
    ended(ns, "train", SECRET, timeout=360)

    assert told(running) == [("job/train", "ended")]


def test_what_would_not_be_ended_is_not_warned(sim, ns):
    running = sim.start(WARNING, on(TYPO, "FailGang", warnAfter="1m", after="5m"))
    b.replica(ns, "ReplicaSet", "web", w.missing_secret())
    sim.namespace("kube-system").create(w.job("protected", w.missing_secret()))
    b.gang(ns, "one", pods={"culprit": w.invalid_image(), "spared": w.healthy()})
    ns.annotate("Pod", "spared", {"podtriage.io/skip": "true"})
    sim.run(900)

    assert told(running) == [("pod/culprit", "reported")]


def test_a_job_whose_pods_fail_keeps_its_warning_across_a_restart(sim, ns):
    running = sim.start(on_exit(42, warnAfter="20s", after="2m"))
    ns.create(w.job("train", w.exits(42), backoffLimit=20))
    warning_of(sim, running)
    ns.wait_for_condition("Job", "train", WARNED)
    running.restart()

    assert_ended_as_warned(ns, running, "ExitCode", timedelta(seconds=100), late=timedelta(minutes=3))


def test_a_job_that_cannot_create_pods_is_warned_too(sim, ns):
    running = sim.start(on("PodRejected", warnAfter="1m", after="3m"))
    ns.create(w.job("train", b.missing_account()))

    assert_ended_as_warned(ns, running, "PodRejected", timedelta(minutes=2), late=timedelta(minutes=2))


def test_a_gang_gets_one_warning(sim, ns):
    running = sim.start(WARNING | {"action": "FailGang"})
    b.gang(ns, "one", pods={name: w.missing_secret() for name in "abc"})
    warning = warning_of(sim, running)
    found = sim.wait_for("the ending", lambda: verdict_anywhere(ns.get("Pod", "b")), 900)

    assert time_of(found) >= warning.not_before
    assert [result for _, result in told(running)] == ["warned", "ended"]


@pytest.mark.parametrize("denied", [writing_of("TriageWarned"), writing_of(WARNED)], ids=["Event", "condition"])
def test_a_denied_event_or_condition_does_not_keep_the_ending_away(sim, ns, network, denied):
    network.answer(denied, 403, times=math.inf)
    running = sim.start(WARNING)
    ns.create(w.job("train", w.missing_secret()))

    assert_ended_as_warned(ns, running)


def test_an_event_that_fails_is_tried_again_before_the_wait_begins(sim, ns, network):
    network.answer(writing_of("TriageWarned"), 500, times=3)
    running = sim.start(WARNING)
    ns.create(w.job("train", w.missing_secret()))

    assert_ended_as_warned(ns, running)
    assert_one_event(ns, "train", "TriageWarned")


def test_a_dry_run_logs_the_warning_and_then_the_ending_and_writes_nothing(sim, ns, network):
    running = sim.start(WARNING, dry_run=True)
    ns.create(w.job("train", w.missing_secret(), parallelism=3))
    sim.run(660)

    warning, ending = (each["note"] for each in running.logs(event="dry run"))
    assert warning.startswith("A dry run: FailJob will happen unless it recovers")
    assert ending == "A dry run: FailJob would happen now"
    assert (network.seen(writing), running.messages) == ([], [])


def test_a_job_that_kueue_requeues_every_five_minutes_is_ended(sim, ns):
    running = sim.start(on(SECRET, after="15m", warnAfter="2m"))
    ns.create(w.job("train", w.missing_secret()))
    for _ in range(3):
        sim.run(280)
        requeue(sim, ns, queued=200)
    assert time_of(ended(ns, "train", SECRET)) >= warning_of(sim, running).not_before
    assert (results(running), len(records(ns))) == (["warned", "ended"], 1)


def test_a_job_that_fails_again_after_hours_of_good_running_is_warned_again(sim, ns):
    running = sim.start(on_exit(42, warnAfter="20s", after="5m"), watch_timeout=timedelta(minutes=30))
    ns.create(w.job("train", w.exits(42), backoffLimit=200))
    warning_of(sim, running)
    set_template(ns, "train", runs_then_exits(7200))
    sim.run(600)
    set_template(ns, "train", w.exits(42))
    time = time_of(ns.wait_for("a verdict", lambda: verdict(ns.get("Job", "train")), 12000))
    last = max(each.time for each in running.messages if each.result == "warned")
    assert time - last < timedelta(hours=1), results(running)


@pytest.mark.parametrize("warn_after", ["2m", "20m"])
def test_one_failure_with_a_healthy_replacement_is_not_warned(sim, ns, warn_after):
    running = sim.start(on_exit(42, warnAfter=warn_after, after="30m"))
    ns.create(w.job("train", w.exits(42), backoffLimit=20))
    ns.wait_for("a pod", lambda: ns.pods("train"))
    set_template(ns, "train", w.healthy())
    sim.run(2400)
    assert not verdict(ns.get("Job", "train"))
    assert results(running) == []


def test_denied_conditions_do_not_keep_the_ending_away(sim, ns, network):
    network.answer(lambda each: writing_of(WARNED)(each) or writing_of("podtriage.io/Diagnosed")(each), 403)
    sim.start(on(SECRET, after="10m", warnAfter="2m"))
    ns.create(w.job("train", w.missing_secret()))
    assert ended(ns, "train", SECRET, timeout=900)


def test_events_that_keep_failing_do_not_keep_the_ending_away(sim, ns, network):
    network.answer(lambda each: each.write and each.resource == "events", 500)
    running = sim.start(WARNING)
    ns.create(w.job("train", w.missing_secret()))
    assert_ended_as_warned(ns, running, late=timedelta(minutes=2))


@pytest.mark.parametrize("delay", [0, 8])
def test_a_gangs_warning_takes_few_reads(sim, ns, network, delay):
    network.delay(writing_of("TriageWarned"), delay)
    sim.start(WARNING | {"action": "FailGang"})
    b.gang(ns, "one", pods={f"p{n}": w.missing_secret() for n in range(40)})
    sim.run(110)
    before = len(network.seen())
    sim.run(40)
    reads = Counter((each.verb, each.resource) for each in network.seen()[before:] if not each.write)
    assert sum(reads.values()) < 40, reads


def test_a_lost_answer_makes_no_second_warning_event(sim, ns, network):
    network.lose_answer(writing_of("TriageWarned"), times=3)
    sim.start(WARNING)
    ns.create(w.job("train", w.missing_secret()))
    sim.run(400)
    assert len(ns.events(reason="TriageWarned")) == 1


def test_the_replacement_of_an_ended_pod_is_warned(sim, ns):
    running = sim.start(WARNING | {"action": "FailPod"})
    ns.create(w.job("train", w.missing_secret(), backoffLimit=5))
    sim.run(900)
    ns.create(w.secret())
    sim.run(300)
    assert results(running) == ["warned", "ended", "warned", "recovered"], outcomes(ns)


def test_no_warning_gives_a_later_time_than_the_pods_other_fault_has(sim, ns):
    running = sim.start(on(SECRET, warnAfter="2m", after="60m"), on(TYPO, warnAfter="3m", after="5m", name="typo"))
    ns.create(w.job("train", w.beside(w.missing_secret(), w.invalid_image())))
    time = time_of(ns.wait_for("a verdict", lambda: verdict(ns.get("Job", "train"))))
    assert max(each.not_before for each in running.messages if each.not_before) <= time


def test_a_second_warning_of_the_same_fault_is_kept_to(sim, ns):
    """Two Jobs of a set, the second stuck later. The rule is renamed in between."""
    running = sim.start(WARNING | {"name": "old"}, reload=True)
    job_set = b.job_set(ns, "set")
    first = b.child_job(ns, job_set, w.missing_secret())
    sim.run(300)
    running.write_policy(policy([WARNING | {"name": "new"}], None))
    b.child_job(ns, job_set, w.missing_secret(), index=1)
    time = time_of(ns.wait_for("a verdict", lambda: verdict(ns.get("Job", first))))
    assert max(each.not_before for each in running.messages if each.not_before) <= time


def test_two_rules_for_two_roles_do_not_give_a_time_that_is_not_kept(sim, ns):
    slow = on(SECRET, warnAfter="1m", after="60m", name="slow", labels={"role": "leader"})
    running = sim.start(slow, on(SECRET, warnAfter="2m", after="5m", name="quick"))
    job_set = b.job_set(ns, "set")
    b.child_job(ns, job_set, w.missing_secret(), role="leader", labels={"role": "leader"})
    workers = b.child_job(ns, job_set, w.missing_secret())
    time = time_of(ns.wait_for("a verdict", lambda: verdict(ns.get("Job", workers)), 4000))
    assert max(each.not_before for each in running.messages if each.not_before) <= time


def test_a_bare_pod_keeps_its_own_warning_until_it_recovers(sim, ns):
    sim.start(WARNING)
    ns.create(w.pod("train", staying_up(w.missing_secret())))
    ns.wait_for_condition("Pod", "train", WARNED)
    ns.create(w.secret())

    assert ns.wait_for_condition("Pod", "train", WARNED, "False")["reason"] == "Recovered"


@pytest.mark.parametrize("how", ["requeued", "deleted"])
def test_the_time_stands_when_the_warned_pod_is_replaced_and_the_controller_restarts(sim, ns, how):
    running = sim.start(WARNING, on(TYPO, name="typo"), reload=True)
    job_set = b.job_set(ns, "set")
    warned = b.child_job(ns, job_set, w.missing_secret(), role="leader")
    warning = warning_of(sim, running)
    sibling = b.child_job(ns, job_set, w.invalid_image())
    running.write_policy(policy([on(SECRET, after="1m"), on(TYPO, name="typo")], None))
    sim.run(10)
    if how == "requeued":
        ns.patch("Job", warned, {"spec": {"suspend": True}})
        sim.run(10)
        ns.patch("Job", warned, {"spec": {"suspend": False}})
    else:
        ns.delete("Pod", ns.pods(warned)[0]["metadata"]["name"])
    sim.run(40)
    running.restart()

    for job in (warned, sibling):
        assert time_of(ns.wait_for("a verdict", lambda job=job: verdict(ns.get("Job", job)))) >= warning.not_before


def test_a_recovery_takes_the_warning_back_so_that_it_delays_no_later_ending(sim, ns):
    running = sim.start(on(SECRET, warnAfter="20s", after="6h"), on(TYPO, name="typo"))
    ns.create(w.job("train", staying_up(w.missing_secret())))
    warning_of(sim, running)
    ns.create(w.secret())
    sim.wait_for("the recovery", lambda: results(running) == ["warned", "recovered"])
    set_template(ns, "train", w.invalid_image())
    ns.delete("Pod", ns.pods("train")[0]["metadata"]["name"])

    assert ended(ns, "train", TYPO, timeout=60)


def test_a_slow_crash_loop_that_no_rule_can_end_is_warned_once(sim, ns):
    running = sim.start(on_exit(42, warnAfter="20s", after="6m"))
    ns.create(w.job("train", runs_then_exits(100), restart_policy="OnFailure", backoffLimit=900))
    sim.run(1800)

    assert results(running) == ["warned"]

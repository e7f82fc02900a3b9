"""A storm of workloads makes a bounded number of records, and what is left out is summed up."""

import json
from collections import Counter
from datetime import timedelta

import pytest

from testcluster import workloads as w
from tests.e2e.faults.checks import doom
from tests.unit.controller.scenario import (
    AUDIT,
    SECRET,
    TYPO,
    about_records,
    endings,
    on,
    records,
)
from tests.unit.simulation.requests import writing
from tests.unit.simulation.world import simulated
from triage.notices.records import room

NO_BUDGETS = {"namespace_budget": 0, "cluster_budget": 0}


@pytest.fixture(autouse=True)
def _small_room(monkeypatch):
    monkeypatch.setattr(room, "MOST_PER_NAMESPACE", 12)
    monkeypatch.setattr(room, "MOST_ALIKE", 5)


def left_out(ns, key="count"):
    sums = Counter()
    for each in ns.list("TriageRecord"):
        for row in each["spec"].get("leftOut", ()):
            sums[row["cause"], row["outcome"]] += row.get(key, 0)
    return +sums


def storm(ns, count, prefix="job", spec=w.invalid_image, labels=None):
    for number in range(count):
        ns.create(w.job(f"{prefix}-{number}", spec(), labels=labels))


def test_a_storm_leaves_room_for_another_fault_and_every_workload_is_counted(sim, ns, network):
    other = sim.namespace("other")
    running = sim.start(on(TYPO), on(SECRET, "Report", after="1m"), **NO_BUDGETS)
    storm(ns, 60)
    ns.create(w.job("different", w.missing_secret()))
    doom(other)
    sim.run(120)

    assert Counter(each["cause"] for each in records(ns)) == {TYPO: 5, SECRET: 1}
    assert left_out(ns) == {(TYPO, "Ended"): 55}
    assert running.metric("triage_records_total", result="left_out") == 55
    assert len(records(other)) == 1
    assert len(network.seen(lambda each: writing(each) and each.resource == "triagerecords")) < 20


def test_those_left_out_are_counted_once_through_a_restart_a_new_outcome_and_a_recovery(sim, ns, network):
    network.lose_answer(lambda each: writing(each) and b"leftOut" in each.body, times=2)
    running = sim.start(on(SECRET, "Report", after="1m", mode="Audit"), policies=[])
    storm(ns, 20, spec=w.missing_secret)
    sim.run(120)
    ns.create(w.secret())
    storm(ns, 10, "later", lambda: w.missing_secret("other"))
    sim.run(180)
    running.restart()
    sim.run(120)

    assert len(records(ns)) == 5
    assert left_out(ns) == {(SECRET, "WouldReport"): 25}
    assert left_out(ns, "recovered") == {(SECRET, "WouldReport"): 15}


def test_a_full_namespace_replaces_the_oldest_of_its_commonest_kind(sim, ns):
    rules = [on(TYPO, name=name, labels={"rule": name}) for name in "abcd"]
    sim.start(*rules, watch_timeout=timedelta(minutes=30), **NO_BUDGETS)
    for name, count in zip("abc", (3, 5, 4), strict=True):
        storm(ns, count, name, labels={"rule": name})
        sim.run(20)
    storm(ns, 1, "too-soon", labels={"rule": "d"})
    sim.run(3700)
    storm(ns, 1, "new", labels={"rule": "d"})
    sim.run(20)

    assert Counter(each["workload"].partition("-")[0] for each in records(ns)) == {
        "job/a": 3,
        "job/b": 4,
        "job/c": 4,
        "job/new": 1,
    }
    assert left_out(ns) == {(TYPO, "Ended"): 2}


def test_records_take_no_turn_from_the_endings_of_a_storm(monkeypatch):
    monkeypatch.undo()

    def seconds_to_end_all(retention):
        with simulated() as sim:
            ns = sim.namespace("ml")
            running = sim.start(on(TYPO), requests_per_second=20, record_retention=retention, **NO_BUDGETS)
            storm(ns, 100)
            began = sim.loop.time()
            sim.wait_for("every ending", lambda: endings(running) == 100)
            last = sim.network.seen(lambda each: b"FailureTarget" in each.body)[-1].at
            ns.wait_for("every record", lambda: len(records(ns)) == (100 if retention else 0), 30)
            return last - began

    # One spare request a second passes even so, which is a twentieth of this limit.
    assert seconds_to_end_all(timedelta(days=1)) < seconds_to_end_all(timedelta(0)) * 1.08


def test_a_record_is_small_whatever_its_workload_is_like(sim, ns):
    spec = w.invalid_image("localhost/" + "X" * 50_000)
    spec["containers"][0]["resources"] = {"requests": {f"example.com/{'r' * 60}{n}": "1" for n in range(300)}}
    owner = {"apiVersion": "example.com/v1", "kind": "K" * 5000, "name": "n" * 5000, "uid": "u" * 5000}
    sim.start(on(TYPO, "Report", hint="h" * 500))
    for number in range(40):
        pod = w.pod(f"{'p' * 240}-{number}", spec)
        pod["metadata"]["ownerReferences"] = [owner]
        ns.create(pod)
    sim.run(60)

    [stored] = ns.list("TriageRecord")
    assert stored["spec"]["pods"] == 40
    assert len(stored["metadata"]["name"]) <= 63
    assert len(json.dumps(stored)) < 16_000


def test_a_deleted_namespace_is_left_alone(sim, ns, network, monkeypatch):
    monkeypatch.setattr(room, "MOST_ALIKE", 2)
    sim.start(AUDIT)
    for number in range(5):
        ns.create(w.job(f"job-{number}", w.missing_secret()))
    sim.run(180)
    network.answer(lambda each: about_records(each) and each.namespace == ns.name, 404)
    for number in range(5):
        ns.delete("Job", f"job-{number}")
    sim.storage.delete("Namespace", "", ns.name)
    sim.run(120)
    before = len(network.seen(about_records))
    sim.run(600)
    assert len(network.seen(about_records)) == before


def test_a_sum_that_is_denied_does_not_block_the_updates_of_records(sim, ns, network, monkeypatch):
    monkeypatch.setattr(room, "MOST_ALIKE", 2)
    network.answer(lambda each: writing(each) and b"leftOut" in each.body, 403, message="exceeded quota")
    sim.start(AUDIT)
    for number in range(3):
        ns.create(w.job(f"job-{number}", w.missing_secret()))
    sim.run(200)
    ns.create(w.secret())
    sim.run(120)
    assert [each["state"] for each in records(ns)] == ["Recovered"] * 2


def test_sigterm_in_a_storm_writes_the_last_sums_at_once(sim, ns):
    running = sim.start(on(TYPO), **NO_BUDGETS)
    storm(ns, 20)
    sim.wait_for("every notice", lambda: len(running.messages) == 20)
    asked = sim.loop.time()
    running.stop()

    assert left_out(ns) == {(TYPO, "Ended"): 15}
    assert sim.loop.time() - asked < 1


def test_another_faults_record_does_not_wait_behind_a_storm(sim, ns, network):
    network.delay(about_records, 2)
    sim.start(on(TYPO), on(SECRET, "Report", after="0s"), **NO_BUDGETS)
    sim.run(5)
    storm(ns, 60)
    sim.run(5)
    ns.create(w.job("different", w.missing_secret()))

    ns.wait_for("its record", lambda: SECRET in [each["cause"] for each in records(ns)], 30)
    ns.wait_for("the sums", lambda: left_out(ns) == {(TYPO, "Ended"): 55}, 30)


def test_an_episode_with_no_room_is_summed_without_waiting_for_a_slow_write(sim, ns, network):
    running = sim.start(on(TYPO), on(SECRET, "Report", after="0s"), **NO_BUDGETS)
    storm(ns, 5)
    ns.wait_for("the room to fill", lambda: len(records(ns)) == 5)
    network.delay(about_records, 20)
    ns.create(w.job("different", w.missing_secret()))
    sim.wait_for("its notice", lambda: len(running.messages) == 6)
    storm(ns, 3, "late")
    sim.wait_for("every notice", lambda: len(running.messages) == 9)

    assert running.metric("triage_records_total", result="left_out") == 3
    ns.wait_for("the other fault's record", lambda: SECRET in [each["cause"] for each in records(ns)], 120)

"""Each workload gets one record and one message for each episode, whatever happens to the controller."""

from datetime import datetime, timedelta

import pytest

from testcluster import workloads as w
from testcluster.controller import policy
from tests.e2e.faults.checks import assert_one_event, doom
from tests.e2e.outcomes import ended
from tests.unit.controller.scenario import (
    AUDIT,
    GPU,
    SECRET,
    TYPO,
    WARNING,
    about_records,
    announced,
    gpu_minutes,
    on,
    outcomes,
    records,
    results,
    told,
    with_gpus,
    writing_of,
)
from tests.unit.simulation import builders as b
from tests.unit.simulation.kinds import JOB_SET, RECORD
from tests.unit.simulation.requests import asking, writing
from tests.unit.simulation.world import simulated
from triage.notices.outside.options import NoticeOptions


def test_an_ended_job_has_one_record_with_all_that_its_owner_needs(sim, ns):
    running = sim.start(on(SECRET, after="2m", hint="Ask the platform team."))
    ns.create(w.job("train", with_gpus(w.missing_secret("wandb")), parallelism=3))
    ns.create(w.job("healthy", w.healthy()))
    verdict = ended(ns, "train", SECRET)
    ns.delete("Job", "train")
    sim.run(60)

    [stored] = ns.list("TriageRecord")
    spec = stored["spec"]
    assert "ownerReferences" not in stored["metadata"]
    assert outcomes(ns) == [("job/train", "Ended", "Over")]
    same = ("category", "cause", "evidence", "fix", "hint", "rule", "action", "pod", "container", "time")
    assert {key: spec[key] for key in same} == {key: verdict[key] for key in same}
    assert (spec["pods"], spec["held"], len(spec["nodes"])) == (3, {"cpu": 1.5, GPU: 6}, 1)
    lasted = datetime.fromisoformat(spec["until"]) - datetime.fromisoformat(spec["since"])
    assert timedelta(minutes=2) < lasted < timedelta(minutes=2, seconds=20)
    assert gpu_minutes(sim, ns) == pytest.approx(6 * lasted.total_seconds() / 60, rel=0.01)
    assert told(running) == [("job/train", "ended")]


def test_a_cron_jobs_run_is_the_workload_and_the_cron_job_leads_to_it(sim, ns):
    running = sim.start(on(TYPO))
    run = b.cron_run(ns, ns.create(w.cron_job("nightly", w.invalid_image())))
    ended(ns, run, TYPO)
    sim.run(5)

    [spec] = records(ns)
    assert (spec["workload"], spec["owner"]["name"]) == (f"job/{run}", "nightly")
    assert spec["objects"] == ["cronjob/nightly", f"pod/{spec['pod']}"]
    assert [each.owner for each in running.messages] == ["cronjob/nightly"]


def test_a_gang_has_one_record_that_names_its_members_and_one_message(sim, ns):
    running = sim.start(on(TYPO, "FailGang"))
    b.gang(ns, "one", pods={"loner": w.healthy()}, jobs={"sibling": w.healthy()})
    b.gang(ns, "one", jobs={"doomed": w.invalid_image()})
    sim.run(60)

    [spec] = records(ns)
    assert {"pod/loner", "job/sibling"} <= set(spec["objects"])
    assert told(running) == [("job/doomed", "ended")]


def test_pods_of_a_job_that_are_ended_one_after_another_are_one_episode(sim, ns):
    running = sim.start(on(SECRET, "FailPod", after="15m"))
    ns.create(w.job("train", with_gpus(w.missing_secret(), 1), backoffLimit=2))
    ns.wait_for_condition("Job", "train", "Failed", timeout=4000)
    sim.run(60)

    assert running.metric("triage_workloads_ended_total") == 3
    assert outcomes(ns) == [("job/train", "Ended", "Over")]
    assert gpu_minutes(sim, ns) == pytest.approx(45, rel=0.05)
    assert told(running) == [("job/train", "ended")]


def test_the_hours_follow_the_pods_as_they_go(sim, ns):
    sim.start(AUDIT)
    ns.create(w.job("train", with_gpus(w.missing_secret(), 1), parallelism=10, backoffLimit=20))
    sim.run(600)
    ns.patch("Job", "train", {"spec": {"parallelism": 1}})
    for pod in ns.pods("train")[1:]:
        ns.delete("Pod", pod["metadata"]["name"])
    sim.run(1200)

    assert gpu_minutes(sim, ns) == pytest.approx(10 * 10 + 1 * 20, rel=0.02)
    assert records(ns)[0]["held"][GPU] == 10


@pytest.mark.parametrize("events_expire", [False, True])
def test_a_new_controller_goes_on_with_the_record_and_tells_nothing_again(sim, ns, network, events_expire):
    running = sim.start(AUDIT)
    ns.create(w.job("train", with_gpus(w.missing_secret())))
    sim.run(300)
    for event in ns.events(reason="TriageAudit") if events_expire else ():
        ns.delete("Event", event["metadata"]["name"])
    running.restart()
    sim.run(300)
    assert outcomes(ns) == [("job/train", "WouldEnd", "Stuck")]
    assert len(network.seen(lambda each: each.write and each.resource == "triagerecords")) == 1

    ns.create(w.secret())
    sim.run(60)
    assert outcomes(ns) == [("job/train", "WouldEnd", "Recovered")]
    assert gpu_minutes(sim, ns) == pytest.approx(20, rel=0.03)
    assert told(running) == [("job/train", "audit")]


def test_a_standby_writes_no_record_until_it_leads_and_then_goes_on_with_the_leaders(sim, ns, network):
    leader = sim.start(AUDIT, leader_elect=True)
    sim.run(3)
    standby = sim.start(AUDIT, leader_elect=True)
    ns.create(w.job("train", w.missing_secret()))
    sim.run(300)
    assert not network.seen(lambda each: each.sender is standby and each.resource == "triagerecords")

    leader.freeze()
    sim.run(60)
    ns.create(w.secret())
    sim.run(60)
    leader.thaw()
    sim.run(10)
    standby.stop()
    sim.run(120)

    assert leader.metric("triage_leader") == 1
    assert outcomes(ns) == [("job/train", "WouldEnd", "Recovered")]
    assert told(leader, standby) == [("job/train", "audit")]


@pytest.mark.parametrize("last_write", ["FailureTarget", "TriageEnded", "TriageRecord"])
def test_a_standby_records_and_tells_of_a_job_that_was_removed_before_it_took_over(sim, ns, network, last_write):
    leader = sim.start(on(TYPO), leader_elect=True)
    sim.run(3)
    standby = sim.start(on(TYPO), leader_elect=True)
    network.after(writing_of(last_write), leader.kill)
    run = b.cron_run(ns, ns.create(w.cron_job("nightly", w.invalid_image())))
    ended(ns, run, TYPO)
    ns.delete("Job", run)
    sim.run(60)

    assert outcomes(ns) == [(f"job/{run}", "Ended", "Over")]
    assert announced(ns) == [("CronJob", "nightly")]
    # The Event stands for the message, which the leader may not have lived to send.
    assert len(told(leader, standby)) == (last_write != "TriageEnded")


def test_an_audited_workload_that_is_then_ended_has_one_record_of_both(sim, ns):
    running = sim.start(AUDIT, on(SECRET, "Report", after="3m", name="report"), reload=True)
    ns.create(w.job("train", w.missing_secret()))
    sim.run(240)
    assert outcomes(ns) == [("job/train", "WouldEnd", "Stuck")]

    running.write_policy(policy([on(SECRET, after="2m")], None))
    ended(ns, "train", SECRET)
    sim.run(5)
    assert outcomes(ns) == [("job/train", "Ended", "Over")]
    assert [each["result"] for each in records(ns)[0]["notices"]] == ["audit", "reported", "ended"]


def test_a_hold_is_recorded_and_only_one_that_may_last_is_sent(sim, ns):
    paused = sim.namespace("paused")
    running = sim.start(on(TYPO), policies=[policy([], paused.name, paused=True)], namespace_budget=1)
    doom(paused, "held")
    doom(ns, "first")
    sim.run(2)
    doom(ns, "second")
    sim.run(10)
    assert outcomes(paused) == [("job/held", "Held", "Stuck")]
    assert ("job/second", "Held", "Stuck") in outcomes(ns)

    ended(ns, "second", TYPO)
    assert sorted(told(running)) == [("job/first", "ended"), ("job/held", "held"), ("job/second", "ended")]


def test_routing_labels_come_from_the_job_or_the_pod_or_else_the_namespace(sim):
    ns = sim.namespace("shared", {"team": "platform", "site": "north", "secret": "no"})
    running = sim.start(on(TYPO), notice_options=NoticeOptions(routing_labels=("team", "site", "absent")))
    ns.create(b.with_metadata(w.job("job", w.invalid_image(), labels={"team": "pod"}), labels={"team": "job"}))
    ns.create(w.job("pod", w.invalid_image(), labels={"team": "pod"}))
    ns.create(w.job("platform", w.invalid_image()))
    sim.run(10)

    wanted = {f"job/{team}": {"team": team, "site": "north"} for team in ("job", "pod", "platform")}
    assert {each.workload: each.labels for each in running.messages} == wanted
    assert {each["workload"]: each["labels"] for each in records(ns)} == wanted


def test_a_record_expires_counting_from_the_end_of_its_episode(sim, ns):
    running = sim.start(AUDIT, on(TYPO), record_retention=timedelta(minutes=10))
    ns.create(w.job("stuck", w.missing_secret()))
    ended(ns, doom(ns), TYPO)
    running.restart()
    sim.run(540)
    assert len(records(ns)) == 2

    sim.run(600)
    assert outcomes(ns) == [("job/stuck", "WouldEnd", "Stuck")]
    assert running.metric("triage_records_total", result="expired") == 1


@pytest.mark.parametrize("settings", [{"record_retention": timedelta(0)}, {"dry_run": True}], ids=str)
def test_no_record_is_written_or_read_where_they_are_off(sim, ns, network, settings):
    running = sim.start(on(TYPO), **settings)
    doom(ns)
    sim.run(120)

    assert not network.seen(asking(resource="triagerecords"))
    assert told(running) == ([] if "dry_run" in settings else [("job/doomed", "ended")])


def test_without_the_crd_all_else_works_and_the_records_follow_once_it_is_there():
    with simulated(kinds=[JOB_SET]) as sim:
        ns, running = sim.namespace("ml"), sim.start(on(TYPO))
        ended(ns, doom(ns), TYPO)
        sim.run(600)
        assert told(running) == [("job/doomed", "ended")]
        assert len(running.logs(event="records are not kept")) == 1
        assert running.metric("triage_api_errors_total") == 0

        sim.storage.install(RECORD)
        sim.run(61)
        assert outcomes(ns) == [("job/doomed", "Ended", "Over")]


@pytest.mark.parametrize("verb", ["list", "create"])
def test_without_a_right_on_records_all_else_works_and_few_requests_are_made(sim, ns, network, verb):
    network.forbid("triagerecords", verb)
    running = sim.start(on(TYPO))
    ended(ns, doom(ns), TYPO)
    sim.run(600)

    assert told(running) == [("job/doomed", "ended")]
    assert len(network.seen(asking(verb, "triagerecords"))) <= 12


def test_a_record_that_is_forbidden_for_a_moment_is_written_within_a_minute(sim, ns, network):
    sim.start(on(TYPO))
    with network.forbid("triagerecords", "create"):
        ended(ns, doom(ns), TYPO)
        sim.run(5)
    assert outcomes(ns) == []
    sim.run(60)

    assert outcomes(ns) == [("job/doomed", "Ended", "Over")]


def test_a_full_quota_of_events_keeps_back_neither_the_record_nor_the_message(sim, ns, network):
    quota = network.forbid("events", "create")
    running = sim.start(on(TYPO))
    ended(ns, doom(ns), TYPO)
    sim.run(60)
    quota.clear()
    assert_one_event(ns, "doomed")

    assert outcomes(ns) == [("job/doomed", "Ended", "Over")]
    assert told(running) == [("job/doomed", "ended")]


def test_a_namespace_whose_records_hang_delays_no_ending_and_no_other_record(sim, ns, network):
    other = sim.namespace("other")
    slow = network.delay(lambda each: each.resource == "triagerecords" and each.namespace == ns.name, 3600)
    sim.start(on(TYPO))
    for name in ("first", "second"):
        ended(ns, doom(ns, name), TYPO, timeout=10)
    ended(other, doom(other), TYPO, timeout=10)
    other.wait_for("its record", lambda: records(other), 2)

    slow.clear()
    ns.wait_for("both records", lambda: len(records(ns)) == 2)


def test_a_record_that_was_deleted_is_written_again_at_its_next_change(sim, ns):
    sim.start(AUDIT)
    ns.create(w.job("train", w.missing_secret()))
    [stored] = ns.wait_for("the record", lambda: ns.list("TriageRecord"))
    ns.delete("TriageRecord", stored["metadata"]["name"])
    ns.create(w.secret())
    sim.run(60)

    assert outcomes(ns) == [("job/train", "WouldEnd", "Recovered")]


def test_sigterm_writes_the_records_that_wait(sim, ns, network):
    running = sim.start(on(TYPO))
    network.delay(lambda each: writing(each) and each.resource == "triagerecords", 0.2)
    for number in range(5):
        doom(ns, f"job-{number}")
    sim.wait_for("five endings", lambda: len(running.messages) == 5)
    assert len(records(ns)) < 5

    running.stop()
    assert len(records(ns)) == 5


def test_a_gang_that_two_rules_match_has_its_hours_counted_once(sim, ns):
    sim.start(on(SECRET, "FailGang", after="5m", mode="Audit"), on(SECRET, "Report", after="1m", name="report"))
    b.gang(ns, "one", jobs={name: with_gpus(w.missing_secret(), 1) for name in "ab"})
    sim.run(600)
    assert gpu_minutes(sim, ns) == pytest.approx(20, rel=0.05), outcomes(ns)


@pytest.mark.parametrize("list_takes", [0, 1])
def test_a_restart_keeps_the_hours(sim, ns, network, list_takes):
    running = sim.start(on(SECRET, "Report", after="2m"))
    ns.create(w.job("train", with_gpus(w.missing_secret(), 1), parallelism=10, backoffLimit=20))
    sim.run(300)
    ns.patch("Job", "train", {"spec": {"parallelism": 1}})
    for pod in ns.pods("train")[1:]:
        ns.delete("Pod", pod["metadata"]["name"])
    sim.run(900)
    before = gpu_minutes(sim, ns)
    network.delay(lambda each: about_records(each) and each.verb == "list", list_takes)
    running.restart()
    sim.run(60)
    ns.create(w.secret())
    sim.run(60)
    assert gpu_minutes(sim, ns) >= before


def test_a_failover_after_a_job_set_was_ended_and_removed_adds_no_record(sim, ns):
    leader = sim.start(on(TYPO), leader_elect=True)
    sim.run(3)
    sim.start(on(TYPO), leader_elect=True)
    child = b.child_job(ns, b.job_set(ns, "set"), w.invalid_image())
    ns.wait_for_condition("Job", child, "Failed")
    sim.run(20)
    before = outcomes(ns)
    ns.delete("JobSet", "set")
    sim.run(20)
    leader.stop()
    sim.run(60)
    assert outcomes(ns) == before


@pytest.mark.parametrize("action", ["FailJob", "FailGang"])
def test_a_job_set_has_one_record(sim, ns, action):
    running = sim.start(WARNING | {"action": action})
    job_set = b.job_set(ns, "set")
    for index in range(3):
        b.child_job(ns, job_set, with_gpus(w.missing_secret(), 1), index=index)
    sim.run(900)
    assert (results(running), len(records(ns))) == (["warned", "ended"], 1)
    assert gpu_minutes(sim, ns) == pytest.approx(30, rel=0.1)


def test_a_replica_that_leads_again_goes_on_with_a_later_episode(sim, ns):
    first = sim.start(AUDIT, leader_elect=True)
    sim.run(3)
    second = sim.start(AUDIT, leader_elect=True)
    ns.create(w.job("train", w.missing_secret(), completions=2, parallelism=1))
    sim.run(180)
    first.freeze()
    sim.run(40)
    first.thaw()
    sim.kubelet.starting.off()
    ns.create(w.secret())
    sim.run(60)
    ns.delete("Secret", "credentials")
    sim.kubelet.starting.on()
    sim.run(180)
    assert [each["state"] for each in records(ns)] == ["Recovered", "Stuck"]
    second.stop()
    sim.run(300)
    assert [each["state"] for each in records(ns)] == ["Recovered", "Stuck"]


def test_a_record_that_waits_when_the_crd_goes_is_written_when_it_is_back(sim, ns, network):
    sim.start(on(TYPO))
    sim.run(60)
    gone = network.answer(
        lambda each: each.path.startswith("/apis/podtriage.io/v1alpha1") and "polic" not in each.path, 404
    )
    ended(ns, doom(ns), TYPO)
    sim.run(600)
    gone.clear()
    sim.run(600)
    assert outcomes(ns) == [("job/doomed", "Ended", "Over")]


@pytest.mark.parametrize("time", ["9999-12-31T23:59:59Z", "0001-01-01T00:00:00Z"])
@pytest.mark.parametrize("outcome", ["Ended", "LeftOut"])
def test_an_odd_record_does_not_stop_the_controller(sim, ns, time, outcome):
    spec = {"outcome": outcome, "state": "Over", "time": time, "until": time, "since": time}
    ns.create(b.plain("TriageRecord", "odd", "podtriage.io/v1alpha1", spec=spec))
    running = sim.start(on(TYPO))
    ended(ns, doom(ns), TYPO)
    sim.run(200)
    assert running.running
    assert "job/doomed" in [each.get("workload") for each in records(ns)]

"""An episode ends as a recovery only if the workload has really got past its fault."""

from collections import Counter

import pytest

from testcluster import workloads as w
from testcluster.controller import policy
from tests.unit.controller.scenario import (
    AUDIT,
    SECRET,
    TYPO,
    gpu_minutes,
    on,
    on_exit,
    outcomes,
    records,
    results,
    runs_then_exits,
    set_template,
    staying_up,
    told,
    warning_of,
    with_gpus,
)
from tests.unit.simulation import builders as b


def test_an_audit_says_which_workloads_later_recovered(sim, ns):
    running = sim.start(AUDIT)
    for name in ("mended", "replaced", "deleted", "stuck", "brief"):
        ns.create(w.job(name, w.missing_secret(name)))
    ns.create(w.pod("bare", w.missing_secret("mended")))
    sim.run(60)
    ns.create(w.secret("brief"))
    sim.run(240)
    ns.create(w.secret("mended"))
    ns.delete("Job", "deleted")
    ns.patch("Job", "replaced", {"spec": {"template": {"spec": w.healthy()}}})
    ns.delete("Pod", ns.pods("replaced")[0]["metadata"]["name"])
    sim.run(120)

    assert outcomes(ns) == [
        ("job/deleted", "WouldEnd", "Over"),
        ("job/mended", "WouldEnd", "Recovered"),
        ("job/replaced", "WouldEnd", "Recovered"),
        ("job/stuck", "WouldEnd", "Stuck"),
        ("pod/bare", "WouldEnd", "Recovered"),
    ]
    assert [result for _, result in told(running)] == ["audit"] * 5


def test_one_pod_that_recovers_or_is_replaced_beside_a_stuck_one_is_no_recovery(sim, ns):
    sim.start(AUDIT)
    ns.create(w.job("train", w.missing_secret(), parallelism=2))
    sim.run(180)
    ns.delete("Pod", ns.pods("train")[0]["metadata"]["name"])
    sim.run(180)
    ns.patch("Job", "train", {"spec": {"template": {"spec": w.healthy()}}})
    ns.delete("Pod", ns.pods("train")[0]["metadata"]["name"])
    sim.run(180)
    assert outcomes(ns) == [("job/train", "WouldEnd", "Stuck")]

    ns.delete("Job", "train")
    sim.run(60)
    assert outcomes(ns) == [("job/train", "WouldEnd", "Over")]


@pytest.mark.parametrize(("then", "state"), [(w.succeeds(), "Recovered"), (w.exits(42), "Over")])
def test_a_job_whose_pods_fail_has_recovered_once_it_succeeds_and_holds_nothing(sim, ns, then, state):
    sim.start(on_exit(42, mode="Audit"))
    ns.create(w.job("train", with_gpus(w.exits(42)), backoffLimit=2))
    ns.wait_for("the record", lambda: records(ns))
    ns.patch("Job", "train", {"spec": {"template": {"spec": then}}})
    sim.run(300)

    assert outcomes(ns) == [("job/train", "WouldEnd", state)]
    assert gpu_minutes(sim, ns) == 0


def test_a_fault_that_comes_back_after_a_recovery_is_a_new_episode(sim, ns):
    sim.start(AUDIT)
    ns.create(w.job("train", w.missing_secret(), completions=2, parallelism=1))
    sim.run(180)
    sim.kubelet.starting.off()
    ns.create(w.secret())
    sim.run(60)
    ns.delete("Secret", "credentials")
    sim.kubelet.starting.on()
    sim.run(180)

    assert [each["state"] for each in records(ns)] == ["Recovered", "Stuck"]


def test_a_recovery_while_no_controller_runs_is_found_by_the_next(sim, ns):
    running = sim.start(AUDIT)
    for name in ("mended", "deleted"):
        ns.create(w.job(name, w.missing_secret(name)))
    sim.run(300)
    running.kill()
    ns.create(w.secret("mended"))
    ns.delete("Job", "deleted")
    sim.run(60)
    running.start()
    sim.run(60)

    assert outcomes(ns) == [("job/deleted", "WouldEnd", "Over"), ("job/mended", "WouldEnd", "Recovered")]


def test_a_warned_job_whose_next_pod_runs_well_is_told_that_it_recovered(sim, ns):
    running = sim.start(on_exit(42, warnAfter="20s", after="5m"))
    ns.create(w.job("train", w.exits(42), backoffLimit=20))
    warning_of(sim, running)
    set_template(ns, "train", w.healthy())
    sim.run(3600)
    assert results(running) == ["warned", "recovered"]
    assert outcomes(ns) == [("job/train", "Warned", "Recovered")]


def test_deleting_a_crash_looping_pod_is_no_recovery(sim, ns):
    running = sim.start(on_exit(42, warnAfter="1m", after="30m"))
    ns.create(w.job("train", runs_then_exits(30), restart_policy="OnFailure", backoffLimit=100))
    warning_of(sim, running)
    ns.delete("Pod", ns.pods("train")[0]["metadata"]["name"])
    sim.run(300)
    assert "recovered" not in results(running), (results(running), outcomes(ns))


@pytest.mark.parametrize("seconds", [5, 200])
def test_a_crash_loop_is_one_episode(sim, ns, seconds):
    sim.start(on_exit(42, "Report"))
    ns.create(w.job("train", runs_then_exits(seconds), restart_policy="OnFailure", backoffLimit=100))
    sim.run(1500)
    [record] = records(ns)
    assert record["state"] in ("Stuck", "Cleared")


def test_a_crash_loop_of_90_second_runs_is_not_warned_and_recovered_each_time(sim, ns):
    running = sim.start(on_exit(42, warnAfter="10s", after="30m"))
    ns.create(w.job("train", runs_then_exits(90), restart_policy="OnFailure", backoffLimit=100))
    sim.run(3600)
    assert results(running).count("recovered") == 0, Counter(results(running))


def test_a_stuck_job_is_not_cleared_by_a_restart_without_its_rule(sim, ns):
    running = sim.start(on_exit(42, mode="Audit"), reload=True)
    ns.create(w.job("train", runs_then_exits(30), restart_policy="OnFailure", backoffLimit=100))
    sim.run(200)
    running.write_policy(policy([on(TYPO)], None))
    running.restart()
    sim.run(1800)
    assert outcomes(ns) == [("job/train", "WouldEnd", "Stuck")]


def test_executors_that_fail_one_after_another_share_a_record(sim, ns):
    sim.start(on_exit(42, "Report"))
    driver = b.spark_driver(ns, "driver", w.healthy(), "app")
    for number in range(20):
        b.spark_executor(ns, driver, f"exec-{number}", w.exits(42))
        sim.run(15)
    assert len(records(ns)) == 1


@pytest.mark.parametrize(("mended", "state"), [(False, "Over"), (True, "Recovered")])
def test_a_workload_has_not_recovered_while_another_of_its_jobs_is_stuck(sim, ns, mended, state):
    match = {"categories": ["ConfigIssue"]}
    running = sim.start({"match": match, "action": "FailJobSet", "warnAfter": "1m", "after": "10m"})
    job_set = b.job_set(ns, "set")
    b.child_job(ns, job_set, staying_up(w.missing_secret()), role="leader")
    b.child_job(ns, job_set, staying_up(w.missing_config_map()))
    sim.run(200)
    ns.create(w.secret())
    sim.run(120)
    assert "recovered" not in results(running)

    if mended:
        ns.create(w.config_map())
    sim.run(600)
    assert [each["state"] for each in records(ns) if each["cause"] == SECRET] == [state]

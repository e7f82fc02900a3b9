"""A verdict that is held up outlives neither its fault nor its rule."""

import pytest

from testcluster import workloads as w
from testcluster.api import condition
from testcluster.controller import policy
from tests.e2e.faults.checks import assert_one_event, writing_verdict
from tests.e2e.outcomes import only_pod, verdict, verdict_anywhere
from tests.unit.controller.scenario import (
    SECRET,
    SKIP,
    TYPO,
    deny_deadlines,
    endings,
    name_of,
    on,
    on_exit,
    set_template,
    writing_of,
)
from tests.unit.simulation import builders as b


def waits_beside_a_helper(secret="credentials"):
    spec = w.missing_secret(secret)
    spec["containers"][0]["command"] = w.container()["command"]
    return b.with_helper(spec)


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("kind", ["Pod", "Job"])
def test_a_workload_that_recovers_while_its_ending_is_held_up_is_spared(sim, ns, network, kind, restarts):
    running, build = sim.start(on(SECRET, after="5s")), w.job if kind == "Job" else w.pod
    with deny_deadlines(network), network.answer(writing_of("FailureTarget"), 503), network.forbid("pods", "delete"):
        ns.create(build("mended", waits_beside_a_helper()))
        ns.create(build("control", waits_beside_a_helper("never")))
        sim.wait_for("both verdicts", lambda: all(verdict(ns.get(kind, name)) for name in ("mended", "control")))
        if restarts:
            running.kill()
        ns.create(w.secret())
        sim.run(120)
    if restarts:
        running.start()

    assert_one_event(ns, "mended", "TriageWithdrawn")
    sim.run(120)

    mended = only_pod(ns, "mended") if kind == "Job" else ns.get("Pod", "mended")
    assert (mended["status"]["phase"], verdict(mended), verdict(ns.get(kind, "mended"))) == ("Running", None, None)
    assert not condition(mended, "ConfigIssue")
    control = ns.get(kind, "control")
    assert condition(control, "Failed") or control["status"]["phase"] == "Failed"


def test_a_workload_whose_verdict_was_withdrawn_is_judged_afresh(sim, ns, network):
    sim.start(on(SECRET, "FailPod", after="5s"), on_exit(42, "FailPod"))
    spec = waits_beside_a_helper()
    spec["containers"][0]["command"] = ["sh", "-c", "sleep 300; exit 42"]
    with deny_deadlines(network):
        ns.create(w.pod("train", spec))
        assert_one_event(ns, "train", "TriageUnfinished")
        ns.create(w.secret())
        assert_one_event(ns, "train", "TriageWithdrawn")

    assert verdict(ns.wait_for_phase("train", "Failed"))["cause"] == "ExitCode"


def test_a_job_whose_replacement_works_while_its_failure_is_denied_is_spared(sim, ns, network):
    sim.start(on_exit(42))
    with network.answer(writing_of("FailureTarget"), 403):
        ns.create(w.job("train", b.with_helper(w.exits(42))))
        sim.wait_for("the verdict", lambda: verdict(ns.get("Job", "train")))
        set_template(ns, "train", w.healthy())
        assert_one_event(ns, "train", "TriageWithdrawn")

    sim.run(900)

    job = ns.get("Job", "train")
    assert (verdict(job), condition(job, "FailureTarget"), job["status"]["active"]) == (None, None, 1)


@pytest.mark.parametrize(
    ("first", "replacement", "withdrawn", "cause"),
    [
        pytest.param(w.exits(42), w.exits(42), False, "ExitCode", id="the same exit"),
        pytest.param(w.exits(42), w.exits(1), True, None, id="another exit"),
        pytest.param(w.exits(42), w.healthy(), True, None, id="no exit"),
        pytest.param(w.missing_secret(), w.missing_secret(), True, SECRET, id="the same Secret"),
        pytest.param(w.missing_secret(), w.healthy(), True, None, id="no Secret"),
    ],
)
def test_only_the_same_exit_keeps_the_verdict_when_a_replacement_has_a_running_helper(
    sim, ns, network, first, replacement, withdrawn, cause
):
    running = sim.start(on_exit(42), on(SECRET, after="5s"))
    network.after(writing_of("activeDeadlineSeconds"), running.kill)
    ns.create(w.job("train", b.with_helper(first)))
    written = sim.wait_for("the verdict", lambda: verdict(ns.get("Job", "train")))
    set_template(ns, "train", b.with_helper(replacement))
    sim.run(300)
    assert sorted(pod["status"]["phase"] == "Failed" for pod in ns.pods("train")) == [False, True]

    running.start()
    sim.run(600)

    job = ns.get("Job", "train")
    assert (verdict(job) != written, len(ns.events(reason="TriageWithdrawn"))) == (withdrawn, withdrawn)
    assert (condition(job, "Failed") or {}).get("reason") == cause


def has_exited(pod):
    """Whether the program of a pod that has no verdict has exited and does not run at this moment."""
    status = pod["status"].get("containerStatuses", [{}])[0]
    waiting = status.get("state", {}).get("waiting", {})
    return not verdict(pod) and ("terminated" in status.get("state", {}) or waiting.get("reason") == "CrashLoopBackOff")


@pytest.mark.parametrize("helper", [True, False])
@pytest.mark.parametrize("restart_policy", ["OnFailure", "Never"])
@pytest.mark.parametrize("runs_for", [5, 3600])
def test_a_replacement_that_ran_well_has_its_own_time_after_an_exit(sim, ns, network, helper, restart_policy, runs_for):
    def spec(script):
        return w.pod_spec(w.container(script), restartPolicy=restart_policy)

    running = sim.start(on("ExitCode", after="10m"))
    network.after(writing_of("activeDeadlineSeconds"), running.kill)
    ns.create(w.job("train", b.with_helper(spec("exit 1")), backoffLimit=1000))
    sim.wait_for("the verdict", lambda: verdict(ns.get("Job", "train")), 1500)
    replacement = spec(f"sleep {runs_for}; exit 1")
    set_template(ns, "train", b.with_helper(replacement) if helper else replacement)
    earlier = {name_of(pod) for pod in ns.pods("train")}
    sim.run(runs_for)
    sim.wait_for("an exit", lambda: any(has_exited(p) for p in ns.pods("train") if name_of(p) not in earlier), 1500)

    running.start()
    sim.run(300)

    if runs_for == 3600:
        job = ns.get("Job", "train")
        assert (verdict(job), condition(job, "FailureTarget")) == (None, None)
    else:
        sim.run(1200)
        assert condition(ns.get("Job", "train"), "Failed")["reason"] == "ExitCode"


def test_one_exit_of_a_replacement_that_is_restarted_does_not_finish_the_ending(sim, ns, network):
    def spec(script):
        return b.with_helper(w.pod_spec(w.container(script), restartPolicy="OnFailure"))

    sim.start(on("ExitCode", after="10m"))
    with network.answer(writing_of("FailureTarget"), 403):
        ns.create(w.job("train", spec("exit 1"), backoffLimit=1000))
        sim.wait_for("the verdict", lambda: verdict(ns.get("Job", "train")), timeout=1500)
        set_template(ns, "train", spec("sleep 40; exit 1"))
        sim.wait_for("the replacement's exit", lambda: any(map(has_exited, ns.pods("train"))))

    sim.run(300)
    assert not condition(ns.get("Job", "train"), "FailureTarget")
    sim.run(900)
    assert condition(ns.get("Job", "train"), "Failed")["reason"] == "ExitCode"


@pytest.mark.parametrize("mended", [True, False])
def test_a_replacement_that_got_past_the_fault_spares_the_job_although_it_has_failed(sim, ns, network, mended):
    running = sim.start(on(SECRET, after="5s"))
    network.after(writing_of("activeDeadlineSeconds"), running.kill)
    ns.create(w.job("train", waits_beside_a_helper(), backoffLimit=1000))
    sim.wait_for("the verdict", lambda: verdict(ns.get("Job", "train")))
    set_template(ns, "train", w.exits(1) if mended else w.missing_secret())
    sim.run(200)
    assert mended == all(pod["status"]["phase"] == "Failed" for pod in ns.pods("train"))

    running.start()
    sim.run(300)

    assert (condition(ns.get("Job", "train"), "Failed") or {}).get("reason") == (None if mended else SECRET)


@pytest.mark.parametrize("drained_for", [3, 200])
@pytest.mark.parametrize("recovers", [True, False])
def test_a_replacement_that_ran_well_spares_the_job_although_it_is_deleted(sim, ns, network, recovers, drained_for):
    running = sim.start(on_exit(42))
    network.after(writing_of("activeDeadlineSeconds"), running.kill)
    ns.create(w.job("train", b.with_helper(w.exits(42)), backoffLimit=1000))
    sim.wait_for("the verdict", lambda: verdict(ns.get("Job", "train")))
    replacement = b.with_helper(w.healthy(), stops_in=120) if recovers else w.exits(42)
    set_template(ns, "train", replacement)
    sim.run(3600)
    set_template(ns, "train", w.healthy() | {"schedulerName": "none"})
    for pod in ns.pods("train"):
        if pod["status"]["phase"] == "Running":
            sim.storage.delete(*sim.storage.address(pod), grace=120)
    sim.run(drained_for)

    running.start()
    sim.run(60)

    assert (condition(ns.get("Job", "train"), "FailureTarget") is None) == recovers
    assert len(ns.events(reason="TriageWithdrawn")) == recovers


@pytest.mark.parametrize("helper", [True, False])
def test_a_crash_loop_whose_ending_is_denied_keeps_one_verdict_and_shows_as_unfinished(sim, ns, network, helper):
    running = sim.start(on("ExitCode", after="2m"))
    with network.answer(writing_of("FailureTarget"), 403):
        spec = b.with_helper(w.exits(1)) if helper else w.exits(1)
        ns.create(w.job("train", spec, restart_policy="OnFailure", backoffLimit=1000))
        sim.run(1200)
        assert (endings(running), running.metric("triage_unfinished_endings")) == (1, 1)

    sim.run(600)

    assert condition(ns.get("Job", "train"), "Failed")["reason"] == "ExitCode"
    assert not ns.events(reason="TriageWithdrawn")


@pytest.mark.parametrize("mode", ["Indexed", "NonIndexed"])
def test_a_job_whose_pod_at_fault_has_succeeded_is_spared(sim, ns, network, mode):
    running = sim.start(on(SECRET, after="5s"))
    network.after(lambda each: writing_verdict(each) and each.resource == "jobs", running.kill)
    ns.create(
        w.job("train", w.beside(w.missing_secret(), w.succeeds()), completions=2, parallelism=2, completionMode=mode)
    )
    _, sibling = sim.wait_for("the pods", lambda: ns.pods("train"))
    ns.patch("Pod", name_of(sibling), {"spec": {"containers": w.beside(w.healthy(), w.succeeds())["containers"]}})
    sim.wait_for("the verdict", lambda: verdict(ns.get("Job", "train")))
    ns.create(w.secret())
    sim.run(120)
    assert sorted(pod["status"]["phase"] for pod in ns.pods("train")) == ["Running", "Succeeded"]

    running.start()
    sim.run(600)

    assert (verdict(job := ns.get("Job", "train")), condition(job, "FailureTarget")) == (None, None)


@pytest.mark.parametrize("change", [None, "skip", "pause", "no rule"])
def test_an_ending_that_has_stopped_nothing_is_given_up_when_its_rule_no_longer_asks(sim, ns, network, change):
    ns.create(policy([on_exit(42, "FailPod")], ns.name, name="team"))
    sim.start(on(TYPO))
    with deny_deadlines(network):
        ns.create(w.pod("train", b.with_helper(w.exits(42))))
        assert_one_event(ns, "train", "TriageUnfinished")
        if change == "skip":
            ns.annotate("Pod", "train", SKIP)
        elif change == "pause":
            ns.create(policy([], ns.name, name="pause", paused=True))
        elif change == "no rule":
            ns.delete("TriagePolicy", "team")
        sim.run(600)

    sim.run(120)

    assert ns.get("Pod", "train")["status"]["phase"] == ("Running" if change else "Failed")
    assert len(ns.events(reason="TriageWithdrawn")) == bool(change)


@pytest.mark.parametrize("label", [None, b.POD_GROUP])
@pytest.mark.parametrize(("mended", "spared"), [(True, True), (False, False), ("after one has stopped", False)])
def test_a_gang_is_spared_whole_or_ended_whole(sim, ns, network, label, mended, spared):
    sim.start(on(SECRET, "FailGang", after="5s", **({"gangLabel": label} if label else {})))
    is_denied = writing_of("activeDeadlineSeconds")
    with network.answer(lambda each: is_denied(each) and (mended in (True, False) or each.name != "one"), 403):
        b.gang(ns, "gang", pods={"at-fault": waits_beside_a_helper(), "one": w.healthy(), "two": w.healthy()})
        sim.run(60)
        if mended:
            ns.create(w.secret())
        sim.run(600)

    sim.run(300)

    found = {(pod["status"]["phase"], verdict(pod) is None) for pod in ns.pods()}
    assert found == ({("Running", True)} if spared else {("Failed", False)})


@pytest.mark.parametrize("mended", [True, False])
def test_a_gang_of_jobs_follows_the_job_at_fault(sim, ns, network, mended):
    sim.start(on(SECRET, "FailGang", after="5s"))
    with deny_deadlines(network), network.answer(writing_of("FailureTarget"), 403), network.forbid("pods", "delete"):
        b.gang(ns, "gang", jobs={"at-fault": waits_beside_a_helper(), "member": w.healthy()})
        sim.run(60)
        if mended:
            ns.create(w.secret())
        sim.run(600)

    sim.run(300)

    for name in ("at-fault", "member"):
        if mended:
            assert (verdict(job := ns.get("Job", name)), condition(job, "FailureTarget")) == (None, None)
        else:  # if the denials end between the two ways of writing the verdict, it is in the condition
            assert ns.wait_for_condition("Job", name, "Failed")["reason"] == SECRET
            assert verdict_anywhere(ns.get("Job", name))["cause"] == SECRET

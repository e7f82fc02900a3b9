"""Report rules, Audit mode and dry runs say what they see, once, and end nothing."""

import pytest

from testcluster import workloads as w
from testcluster.api import condition
from testcluster.controller import policy
from tests.e2e.faults.checks import assert_one_event, doom
from tests.e2e.outcomes import DIAGNOSED, assert_left_alone, completes, ended
from tests.unit.controller.scenario import SECRET, SKIP, TYPO, on, steps
from tests.unit.simulation import builders as b
from tests.unit.simulation.requests import writing


def test_a_report_waits_for_its_after_and_is_made_once_for_a_workload_even_across_a_restart(sim, ns, network):
    running = sim.start(on(SECRET, "Report", after="2m", hint="Ask the team."))
    ns.create(w.job("train", w.missing_secret(), parallelism=3))
    ns.create(w.job("brief", w.missing_secret("brief")))
    sim.run(100)
    ns.create(w.secret("brief"))
    sim.run(19)
    assert not ns.events(reason="TriageReport")

    event = assert_one_event(ns, "train", "TriageReport")
    assert event["message"].endswith("Ask the team. (rule test/rule-1)")
    assert running.metric("triage_actions_total") == running.metric("triage_actions_total", result="reported") == 1

    running.restart()
    sim.run(200)
    assert ns.events(reason="TriageReport") == [event]
    assert running.metric("triage_actions_total") == 0
    assert steps(network) == []


def test_audit_reports_what_it_would_do_once_and_ends_nothing(sim, ns, network):
    running = sim.start(policies=[policy([on(TYPO)], ns.name, mode="Audit")])
    ns.create(w.job("train", w.invalid_image(), parallelism=3))
    ns.wait_for("three diagnoses", lambda: sum(bool(condition(pod, DIAGNOSED)) for pod in ns.pods("train")) == 3)
    event = assert_one_event(ns, "train", "TriageAudit")
    assert event["message"].startswith("Audit mode: FailJob would happen now. ConfigIssue InvalidImageName")
    assert running.metric("triage_audit_endings_total", rule="test/rule-1", cause=TYPO) == 1

    running.stop()
    running.start()
    doom(ns, "later")
    sim.run(60)

    assert running.metric("triage_actions_total", result="audit") == 1
    assert ns.events("train", reason="TriageAudit") == [event]
    assert steps(network) == []
    assert_left_alone(ns, "Job", "train")


def test_an_audit_rule_does_not_use_up_the_match(sim, ns):
    sim.start(on(TYPO, name="trial", mode="Audit"), on(TYPO, name="typo", after="3s"))

    assert ended(ns, doom(ns), TYPO)["rule"] == "test/typo"
    assert assert_one_event(ns, "doomed", "TriageAudit")["message"].endswith("(rule test/trial)")


def test_an_audit_asks_for_the_same_proof_as_an_ending_and_counts_what_later_recovers(sim, ns):
    running = sim.start(on(SECRET, mode="Audit", after="55s"))
    for name in ("in-time", "too-late", "never"):
        ns.create(w.job(name, w.missing_secret_volume(name)))
    sim.run(54)
    ns.create(w.secret("in-time"))
    assert_one_event(ns, "too-late", "TriageAudit")
    assert running.metric("triage_audit_recoveries_total") == 0

    ns.create(w.secret("too-late"))

    completes(ns, "too-late")
    assert not ns.events("in-time", reason="TriageAudit")
    assert running.metric("triage_audit_endings_total") == 2
    assert running.metric("triage_audit_recoveries_total") == 1


@pytest.mark.parametrize("fields", [{"suspend": True}, {"managedBy": "example.com/other"}], ids=str)
def test_an_audit_does_not_claim_an_ending_that_the_job_set_would_prevent(sim, ns, fields):
    running = sim.start(on(TYPO, "FailJobSet", mode="Audit"))
    b.child_job(ns, b.job_set(ns, "protected", **fields), w.invalid_image())
    b.child_job(ns, b.job_set(ns, "control"), w.invalid_image())

    assert_one_event(ns, "control", "TriageAudit")
    sim.run(10)

    assert not ns.events("protected", reason="TriageAudit")
    assert running.metric("triage_audit_endings_total") == 1


def test_an_audit_counts_a_gang_once_and_a_protected_gang_not_at_all(sim, ns):
    running = sim.start(on(TYPO, "FailGang", mode="Audit"))
    ns.create(w.pod("precious", w.healthy(), labels={b.POD_GROUP: "protected"}, annotations=SKIP))
    b.gang(ns, "protected", pods={"culprit": w.invalid_image()})
    b.gang(ns, "plain", pods={"one": w.invalid_image(), "two": w.invalid_image()})

    sim.run(120)

    assert [event["involvedObject"]["name"] for event in ns.events(reason="TriageAudit")] in (["one"], ["two"])
    assert running.metric("triage_audit_endings_total") == 1


def test_a_dry_run_logs_and_counts_and_writes_nothing(sim, ns, network):
    ns.create(policy([on(SECRET, after="3s"), on(TYPO), on("Unschedulable", "Report", after="3s")], ns.name))
    running = sim.start(dry_run=True)
    ns.create(w.job("train", w.missing_secret()))
    ns.create(w.pod("bare", w.invalid_image()))
    ns.create(w.pod("waits", b.unschedulable()))

    sim.run(120)

    assert running.metric("triage_actions_total") == running.metric("triage_actions_total", result="dry_run") == 3
    assert {line["cause"] for line in running.logs(event="dry run")} == {SECRET, TYPO, "Unschedulable"}
    assert network.seen(writing) == []


def test_a_dry_run_does_not_finish_an_ending_that_another_controller_began(sim, ns, network):
    running = sim.start(on(TYPO))
    network.after(lambda each: b"podtriage.io/Verdict" in each.body, running.kill)
    ns.create(w.pod("bare", w.invalid_image()))
    sim.wait_for("the crash", lambda: not running.running)
    sim.run(1)
    written = network.seen(writing)

    running.start(dry_run=True)
    sim.run(60)
    assert network.seen(writing) == written

    running.restart(dry_run=False)
    ns.wait_for_phase("bare", "Failed")


def test_an_abort_annotation_needs_no_policy_and_one_that_cannot_be_read_is_complained_of_once(sim, ns):
    sim.start()
    for name, codes in (("readable", "40-45"), ("unreadable", "forty-two")):
        ns.create(w.job(name, w.exits(42), annotations={"podtriage.io/abort-on-exit-codes": codes}))

    assert ended(ns, "readable", "ExitCode")["rule"] == "annotation/abort-on-exit-codes"

    ns.wait_for("more failures", lambda: ns.get("Job", "unreadable")["status"].get("failed", 0) > 2)
    assert "is ignored" in assert_one_event(ns, "unreadable", "TriageInvalidAnnotation")["message"]
    assert_left_alone(ns, "Job", "unreadable")

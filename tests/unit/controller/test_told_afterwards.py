"""`explain` and `report` read what the controller itself has written."""

import json
from datetime import datetime

import pytest

from testcluster import workloads as w
from testcluster.controller import policy
from tests.unit.cli.dumping import triage
from tests.unit.controller.scenario import SECRET, TYPO, WARNING, on, warning_of
from tests.unit.simulation import builders as b
from tests.unit.simulation.kinds import SCOPE
from triage.objects.times import timestamp


@pytest.fixture(autouse=True)
def _scopes(sim):
    sim.storage.install(SCOPE)


def output(sim, *words, without=""):
    dump = json.loads(sim.dump())
    dump["items"] = [each for each in dump["items"] if each["kind"] != without]
    result = triage(*words, "-f", "-", "--now", timestamp(sim.now), stdin=json.dumps(dump))
    assert result.exit_code == 0, result.output
    return result.stdout


def test_explain_shows_a_warning_that_is_to_come_and_then_the_time_that_it_gave(sim, ns):
    running = sim.start(WARNING)
    ns.create(w.job("train", w.missing_secret()))
    sim.run(60)
    assert "Warned   not yet; the warning is due at " in output(sim, "explain", "job/train")

    warning = warning_of(sim, running)
    sim.run(60)
    [entry] = json.loads(output(sim, "explain", "job/train", "-ojson"))
    assert (entry["warnAt"], entry["warnedAt"]) == (None, timestamp(warning.time))
    assert 0 <= (datetime.fromisoformat(entry["actAt"]) - warning.not_before).total_seconds() <= 1


def test_explain_gives_a_sibling_job_the_time_of_its_workloads_warning(sim, ns):
    running = sim.start(WARNING, on(TYPO, name="typo"))
    job_set = b.job_set(ns, "set")
    b.child_job(ns, job_set, w.missing_secret(), role="leader")
    warning = warning_of(sim, running)
    sibling = b.child_job(ns, job_set, w.invalid_image())
    sim.run(60)

    [entry] = json.loads(output(sim, "explain", f"job/{sibling}", "-ojson"))
    assert entry["actAt"] >= timestamp(warning.not_before)


@pytest.mark.parametrize("without", ["Event", "TriageRecord"])
def test_a_deleted_job_that_had_recovered_is_said_to_have_from_its_record_or_its_events(sim, ns, without):
    running = sim.start(WARNING)
    ns.create(w.job("train", w.missing_secret()))
    warning_of(sim, running)
    ns.create(w.secret())
    sim.run(60)
    ns.delete("Job", "train")
    sim.run(10)

    text = output(sim, "explain", "job/train", without=without)
    assert SECRET in text
    assert "and it recovered" in text
    assert "will happen" not in text


@pytest.mark.parametrize("before", [{"mode": "Audit"}, {"paused": True}], ids=str)
def test_the_report_shows_a_warning_that_follows_an_audit_or_a_pause(sim, ns, before):
    running = sim.start(policies=[policy([WARNING], None, **before)], reload=True)
    ns.create(w.job("train", w.missing_secret()))
    sim.run(660)
    running.write_policy(policy([WARNING], None))
    warning = warning_of(sim, running)
    sim.run(5)

    text = " ".join(output(sim, "report").split())
    assert f"will be ended, not before {warning.not_before:%Y-%m-%d %H:%M}" in text
    assert "paused" not in text

"""`explain` says beforehand what the controller then does about a Retry or a Suspend, and afterwards what it did."""

import random

import pytest

from testcluster import workloads as w
from testcluster.controller import policy
from tests.e2e.interruptions import BAD_NODE, resume_command, suspended
from tests.e2e.outcomes import completes
from tests.unit.cli.dumping import entries, explain, rules
from tests.unit.controller.interruptions import CORDON, RETRY, SUSPEND, add_bad_node, beside_a_worker, queue, resume
from tests.unit.controller.scenario import SECRET, SKIP
from tests.unit.simulation import builders as b
from tests.unit.simulation.kinds import INSTALLED_BY_DEFAULT, QUEUED
from tests.unit.simulation.world import simulated

REASONS = {"TriageRetried": "Retry", "TriageSuspended": "Suspend", "TriageEnded": "Fail"}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def explained(sim, *args):
    return explain(sim.dump(), *args, now=sim.now.isoformat()).stdout


def test_it_names_the_rule_that_is_passed_over_and_why(sim, ns):
    add_bad_node(sim)
    ns.create(w.job("free", w.succeeds()))
    ns.create(w.job("pinned", w.succeeds() | {"nodeName": "bad"}))
    sim.run(10)
    flag = rules(RETRY, {"match": BAD_NODE, "action": "FailJob", "after": "10m"})

    free, pinned = entries(sim.dump(), flag, now=sim.now.isoformat())

    assert (free["rule"], free["effect"], free["passedOver"]) == ("team/rule-1", "Retry", [])
    assert (pinned["rule"], pinned["effect"]) == ("team/rule-2", "FailJob")
    assert pinned["passedOver"] == ["team/rule-1: Retry cannot be done: nodeName pins it to node bad"]
    assert pinned["passedOver"][0] in explained(sim, "job/pinned", flag)
    assert "They would retry 1 workload" in explained(sim, flag)
    assert "none (no Retry)" in explained(sim, rules(RETRY))


def test_it_tells_of_a_retry_once_the_job_has_completed(sim, ns):
    add_bad_node(sim)
    sim.start(RETRY)
    ns.create(w.job("train", w.succeeds()))
    completes(ns, "train", 300)

    assert "Retry 1 of 3: the work runs again, away from node bad" in " ".join(explained(sim, "job/train").split())


def test_it_gives_the_command_only_while_the_job_is_suspended_by_the_rule(sim, ns):
    running = sim.start(SUSPEND)
    ns.create(w.job("train", w.missing_secret()))
    command = resume_command(suspended(ns, "train"))
    sim.run(60)
    running.kill()

    [entry] = entries(sim.dump(), now=sim.now.isoformat())
    assert (entry["outcome"], entry["cause"], entry["resume"]) == ("suspended", SECRET, command)
    assert explained(sim, "job/train").rstrip().endswith(command)

    resume(ns, "Job", "train")
    ns.patch("Job", "train", {"spec": {"suspend": True}})
    assert entries(sim.dump(), now=sim.now.isoformat()) == []


def create_workload(sim, ns, name, chance):
    spec, shape = chance.choice([w.healthy, w.missing_secret_volume])(), chance.randrange(8)
    match shape:
        case 0:
            ns.create(w.pod(name, spec))
        case 1:
            b.child_job(ns, b.job_set(ns, name), spec)
        case 2:
            queue(ns, ns.create(w.job(name, spec)))
        case 3:
            beside_a_worker(sim, ns, name)
        case _:
            pin, annotations = {"nodeName": "bad"} if shape == 4 else {}, SKIP if shape == 5 else {}
            ns.create(w.job(name, spec | pin, annotations=annotations))
    sim.run(1)


@pytest.mark.parametrize("seed", range(20))
def test_the_controller_first_does_what_explain_has_said(seed):
    chance = random.Random(seed)
    actions = chance.sample(["Retry", "Suspend", chance.choice(["FailJob", "Report"])], 3)
    given = [{"match": {"causes": [SECRET, "SandboxFailed"]}, "action": each, "after": "20s"} for each in actions]
    with simulated(seed, (*INSTALLED_BY_DEFAULT, QUEUED)) as sim:
        add_bad_node(sim)
        ns = sim.namespace("ml")
        for name in ("ant", "bee", "cat", "dog"):
            create_workload(sim, ns, name, chance)
        if chance.random() < 0.5:
            ns.patch("Node", "bad", CORDON)
        sim.run(30)
        predicted = entries(sim.dump(), rules(*given), now=sim.now.isoformat())

        sim.start(policies=[policy(given, "ml", name="team")])
        sim.run(400)

        events = [each.after for each in sim.storage.history if each.kind.name == "Event" and each.after]
        done = {e["involvedObject"]["name"][:3]: REASONS[e["reason"]] for e in events[::-1] if e["reason"] in REASONS}
        said = {each["name"][:3]: each["effect"] for each in predicted if each["outcome"] == "end"}
        assert done == {name: "Fail" if "Fail" in effect else effect for name, effect in said.items()}

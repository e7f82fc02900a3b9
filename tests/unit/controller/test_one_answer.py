"""The controller, Audit, `explain` and `test` come to the same plan. ONE_ANSWER_SEEDS asks for more random cases."""

import json
import os
import random
import re
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from testcluster import workloads as w
from testcluster.controller import policy
from tests.e2e.outcomes import assert_left_alone, ended, verdict
from tests.unit.cli.dumping import triage
from tests.unit.controller.scenario import SECRET, SKIP, TYPO, on, steps
from tests.unit.simulation import builders as b
from tests.unit.simulation.kinds import INSTALLED_BY_DEFAULT, RAY_CLUSTER, RAY_JOB
from tests.unit.simulation.requests import asking
from tests.unit.simulation.world import simulated

SEEDS = range(int(os.environ.get("ONE_ANSWER_SEEDS", "60")))
FAULTS = {TYPO: w.invalid_image, SECRET: w.missing_secret, "ExitCode": lambda: b.with_helper(w.exits(42))}
# Those that are named twice are needed twice as often, for the rarer outcomes to come about.
SHAPES = ["Pod", "Job", "wide Job", "CronJob", "Deployment", "StatefulSet", *["JobSet", "Ray", "gang"] * 2]
OWNER_KINDS = ["Job", "CronJob", "JobSet", "Deployment", "StatefulSet", "RayCluster", "RayJob", "RayJob"]
ACTIONS = ["Report", "FailPod", "FailJob", "Skip", *["FailJobSet", "FailGang"] * 2]
POD_FIELDS = {"minRequests": {"cpu": 0.5}, "images": ["^other/", "/busybox:"], "priorityClasses": ["high"]}
KINDS = (*INSTALLED_BY_DEFAULT, RAY_CLUSTER, RAY_JOB)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def explain(sim, policies, *args, unreadable=()):
    """Run `explain` on the objects that the controller may read."""
    dump = json.loads(sim.dump())
    dump["items"] = [each for each in dump["items"] if each["kind"] not in unreadable]
    Path("incident.dump").write_text(json.dumps(dump))
    Path("rules.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": policies}))
    result = triage("explain", "-f", "incident.dump", "--rules=rules.json", f"--now={sim.now.isoformat()}", *args)
    assert result.exit_code == 0, result.output
    return result.stdout


def entries(sim, policies, **options):
    return json.loads(explain(sim, policies, "-o", "json", **options))


def ended_objects(network):
    """What the controller has ended. A pod or Job that is stopped as a step in ending its owner does not count."""
    taken = {(resource.removesuffix("s"), name) for _, resource, name in steps(network)}
    owners = tuple(f"{name}-" for kind, name in taken if kind != "pod")
    return {f"{kind}/{name}" for kind, name in taken if not name.startswith(owners)}


@dataclass
class Workload:
    """It has one pod at fault, and the names of all its objects begin with its own."""

    name: str
    cause: str
    labels: dict
    given: dict | None = field(default_factory=dict)  # as a short case of `triage test`, if it can be written so


def create_workload(ns, name, chance):
    shape = chance.choice(SHAPES)
    causes = [TYPO, SECRET] if shape in ("Deployment", "StatefulSet") else list(FAULTS)  # a crash loop is never still
    workload = Workload(name, chance.choice(causes), chance.choice([{}, {"tier": "gold"}]))
    spec, labels, skipped = FAULTS[workload.cause](), workload.labels, chance.random() < 0.25
    on_pod = {"labels": labels, "annotations": SKIP if skipped else {}}
    cpu, priority = chance.choice(["100m", "1", "1"]), chance.choice(["low", "high", "high"])
    spec["containers"][0]["resources"], spec["priorityClassName"] = {"requests": {"cpu": cpu}}, priority
    match shape:
        case "Pod":
            ns.create(w.pod(name, spec, **on_pod))
            workload.given = {"owners": [], **on_pod}
        case "Job" | "wide Job":
            job = ns.create(w.job(name, spec, backoffLimit=0, **on_pod))
            if shape == "wide Job":
                ns.patch("Job", name, {"spec": {"parallelism": 2, "completions": 2}})
                ns.create(b.owned_by(job, w.pod(f"{name}-ready", w.healthy(), labels={"job-name": name})))
            workload.given = {"othersStarted": shape == "wide Job", **on_pod}
        case "CronJob":
            template = {"spec": w.job(name, spec, backoffLimit=0, **on_pod)["spec"]}
            b.cron_run(ns, ns.create(w.cron_job(name, spec, jobTemplate=template)))
            workload.given = {"owners": ["CronJob"], **on_pod}
        case "JobSet":
            job_set = b.job_set(ns, name, suspend=(suspended := chance.random() < 0.2))
            ns.annotate("JobSet", name, SKIP if skipped else {})
            b.child_job(ns, job_set, spec, labels=labels, backoffLimit=0)
            workload.given = None if skipped or suspended else {"owners": ["JobSet"], "labels": labels}
        case "Deployment" | "StatefulSet":
            b.replica(ns, shape, name, spec, labels)
            workload.given = None  # what lies above it depends on the controller's rights
        case "Ray":
            cluster = b.custom(RAY_CLUSTER, name)
            cluster = ns.create(b.owned_by(ns.create(b.custom(RAY_JOB, name)), cluster) if not skipped else cluster)
            ns.create(b.owned_by(cluster, w.pod(f"{name}-0", spec, labels=labels)))
            workload.given = {"owners": ["RayCluster"] if skipped else ["RayCluster", "RayJob"], "labels": labels}
        case "gang":
            group = {b.POD_GROUP: name}
            ns.create(w.pod(f"{name}-0", spec, labels=labels | group))
            ns.create(w.pod(f"{name}-1", w.healthy(), labels=group, annotations=on_pod["annotations"]))
            ns.create(w.job(f"{name}-2", w.healthy(), labels=group | chance.choice([{}, {"tier": "gold"}])))
            workload.given = None
    if workload.given is not None:
        workload.given |= {"image": spec["containers"][0]["image"], "requests": {"cpu": cpu}, "priorityClass": priority}
    return workload


def random_rule(chance):
    match = chance.choice([{"causes": list(FAULTS)}, {"causes": list(FAULTS)}, {"categories": ["ConfigIssue"]}])
    if chance.random() < 0.4:
        match["ownerKinds"] = sorted(set(chance.sample(OWNER_KINDS, 2)))
    if chance.random() < 0.2:
        match["othersStarted"] = chance.random() < 0.5
    if chance.random() < 0.2:
        match["selector"] = {"matchLabels": {"tier": "gold"}}
    for name, value in POD_FIELDS.items():
        if chance.random() < 0.15:
            match[name] = value
    action = chance.choice(ACTIONS)
    return {"match": match, "action": action} | ({} if action == "Skip" else {"after": chance.choice(["0s", "40s"])})


def random_world(sim, seed, mode):
    """Return the workloads once they are stuck, the policies, and the kinds that the controller may not read."""
    chance, ns = random.Random(seed), sim.namespace("ml")
    workloads = [create_workload(ns, name, chance) for name in ("ant", "bee", "cat", "dog", "eel")]
    rules = [random_rule(chance) for _ in range(chance.randint(2, 4))]
    if chance.random() < 0.3:
        rules.insert(
            0, {"match": {"ownerKinds": ["RayJob"]}, "action": chance.choice(["Skip", "Report"]), "after": "0s"}
        )
    policies = [policy(rules, "ml", name="team", mode=mode, paused=chance.random() < 0.1)]
    if chance.random() < 0.5:
        policies.append(policy([random_rule(chance)], None, name="must", mandatory=True, mode=mode))
    unreadable = chance.choice([(), ("RayCluster", "Deployment", "StatefulSet")])
    for kind in unreadable:
        sim.network.forbid(f"{kind.lower()}s", "get")
    sim.run(60)
    return workloads, policies, unreadable


def told(ns, reason, beginning=""):
    """The workload and the rule of each Event with this reason."""
    events = (each for each in ns.events(reason=reason) if each["message"].startswith(beginning))
    return {(each["involvedObject"]["name"][:3], re.search(r"\(rule (\S+)\)$", each["message"])[1]) for each in events}


@pytest.mark.parametrize("seed", SEEDS)
def test_the_controllers_writes_audits_report_explain_and_test_follow_from_one_plan(seed):
    with simulated(seed, KINDS) as sim:
        workloads, policies, unreadable = random_world(sim, seed, "Enforce")
        predicted = {entry["name"][:3]: entry for entry in entries(sim, policies, unreadable=unreadable)}
        assert {name: entry["cause"] for name, entry in predicted.items()} == {
            each.name: each.cause for each in workloads
        }
        text = explain(sim, policies, *(f"pod/{entry['name']}" for entry in predicted.values()), unreadable=unreadable)
        named = {name for row in re.findall(r"(?m)^  Ends +(.*)", text) for name in row.split(", ")}
        assert_test_agrees(workloads, predicted, unreadable)

        sim.start(policies=policies)
        sim.run(200)

        ns = sim.namespace("ml")
        endings = {(name, entry["rule"]) for name, entry in predicted.items() if entry["outcome"] == "end"}
        assert ended_objects(sim.network) == named
        assert told(ns, "TriageEnded") == endings
        given = filter(None, (verdict(each) for kind in ("Pod", "Job") for each in ns.list(kind)))
        assert {(each["pod"][:3], each["action"]) for each in given} == {
            (n, predicted[n]["effect"]) for n, _ in endings
        }
        for outcome, reason in (("report", "TriageReport"), ("held", "TriageHeld")):
            assert {(n, entry["rule"]) for n, entry in predicted.items() if entry["outcome"] == outcome} <= told(
                ns, reason
            )
        silent = {name for name, entry in predicted.items() if entry["outcome"] in ("skip", "none")}
        assert not silent & {name for reason in ("TriageReport", "TriageHeld") for name, _ in told(ns, reason)}

    with simulated(seed, KINDS) as sim:
        sim.start(policies=random_world(sim, seed, "Audit")[1])
        sim.run(200)

        audited = told(sim.namespace("ml"), "TriageAudit", "Audit mode")
        assert ended_objects(sim.network) == set()
        assert endings <= audited  # it also tells of a later rule, which the first ending leaves nothing to do
        paused = {name for name, entry in predicted.items() if "is paused" in (entry["note"] or "")}
        assert {name for name, _ in audited} == {name for name, _ in endings} | paused


def test_the_random_cases_reach_every_outcome_and_every_kind_of_ending():
    unseen = {"none", "skip", "report", "protected", "held", "FailPod", "FailJob", "FailJobSet", "FailGang"}
    for seed in SEEDS:
        with simulated(seed, KINDS) as sim:
            _, policies, unreadable = random_world(sim, seed, "Enforce")
            unseen -= {entry["effect"] or entry["outcome"] for entry in entries(sim, policies, unreadable=unreadable)}
        if not unseen:
            break

    assert unseen == set()


def assert_test_agrees(workloads, predicted, unreadable):
    cases = []
    for workload in workloads:
        entry = predicted[workload.name]
        expect = {key: entry[key] or "None" for key in ("rule", "effect", "outcome")}
        expect["action"] = entry["action"] if entry["outcome"] in ("end", "report", "skip") else "None"
        forms = [{"dump": "incident.dump", "object": f"pod/{entry['name']}"}]
        # The short form of an exit has no helper, so its pod has already failed.
        if workload.given is not None and not unreadable and workload.cause != "ExitCode":
            forms.append({"cause": workload.cause} | {key: each for key, each in workload.given.items() if each != {}})
        cases += [{"name": workload.name, "given": given, "after": "1h", "expect": expect} for given in forms]
    Path("all.test.yaml").write_text(json.dumps({"rules": ["rules.json"], "namespace": "ml", "tests": cases}))
    result = triage("test", "all.test.yaml")
    assert result.exit_code == 0, result.output


def outcome(sim, policies):
    [entry] = entries(sim, policies)
    return entry["outcome"], entry["rule"]


@pytest.mark.parametrize("with_mandatory", [True, False])
def test_an_ending_that_is_never_carried_out_does_not_displace_one_that_is(sim, ns, with_mandatory):
    must = on(TYPO, "FailPod", match={"ownerKinds": ["Deployment"]}, after="1m")
    policies = [policy([on(TYPO, after="0s")], "ml", name="team")]
    policies += [policy([must], None, name="must", mandatory=True)] * with_mandatory
    pod = b.replica(ns, "Deployment", "web", w.invalid_image())
    sim.run(5)
    assert outcome(sim, policies) == (("end", "must/rule-1") if with_mandatory else ("protected", "team/rule-1"))

    sim.start(policies=policies)
    sim.run(55)
    assert_left_alone(ns, "Pod", pod)
    sim.run(600)

    assert ended_objects(sim.network) == ({f"pod/{pod}"} if with_mandatory else set())


def test_a_gang_that_cannot_be_ended_does_not_displace_a_mandatory_ending_of_its_job(sim, ns):
    must = policy([on(SECRET, after="1m")], None, name="must", mandatory=True)
    policies = [policy([on(SECRET, "FailGang", after="0s")], "ml", name="team"), must]
    ns.create(w.pod("member", w.healthy(), labels={b.POD_GROUP: "one"}, annotations=SKIP))
    b.gang(ns, "one", jobs={"doomed": w.missing_secret()})
    sim.run(5)
    assert outcome(sim, policies) == ("end", "must/rule-1")

    sim.start(policies=policies)

    assert ended(ns, "doomed", SECRET, timeout=80)["rule"] == "must/rule-1"
    assert_left_alone(ns, "Pod", "member")


@pytest.mark.parametrize("skipped", [True, False])
def test_a_gang_with_a_skipped_member_is_spared_by_both(sim, ns, skipped):
    policies = [policy([on(TYPO, "FailGang")], "ml")]
    ns.create(w.pod("member", w.healthy(), labels={b.POD_GROUP: "one"}, annotations=SKIP if skipped else {}))
    b.gang(ns, "one", pods={"culprit": w.invalid_image()})
    sim.run(5)
    [entry] = entries(sim, policies)

    sim.start(policies=policies)
    sim.run(600)

    assert entry["outcome"] == ("protected" if skipped else "end")
    assert ended_objects(sim.network) == (set() if skipped else {"pod/member", "pod/culprit"})
    assert [entry["note"] in each["message"] for each in ns.events(reason="TriageReport")] == [True] * skipped


@pytest.mark.parametrize("sibling_is_ready", [True, False])
def test_a_ready_sibling_counts_for_both_while_the_jobs_status_lags(sim, ns, sibling_is_ready):
    policies = [policy([on(TYPO, match={"othersStarted": False}), on(TYPO, "Report")], "ml")]
    job = ns.create(w.job("train", w.invalid_image(), parallelism=1, completions=2))
    sim.run(5)
    sim.job_controller.syncing.off()
    sibling = w.healthy() if sibling_is_ready else b.gated()
    ns.create(b.owned_by(job, w.pod("sibling", sibling, labels={"job-name": "train"})))
    sim.run(5)
    assert not ns.get("Job", "train")["status"]["ready"]
    [predicted] = [entry["outcome"] for entry in entries(sim, policies) if entry["cause"] == TYPO]

    sim.start(policies=policies)
    sim.run(600)

    assert predicted == ("report" if sibling_is_ready else "end")
    assert ended_objects(sim.network) == (set() if sibling_is_ready else {"job/train"})
    assert len(ns.events(reason="TriageReport")) == sibling_is_ready


@pytest.mark.parametrize("skipped", [True, False])
def test_a_job_sets_skip_annotation_silences_a_report_for_both(sim, ns, skipped):
    policies = [policy([on(TYPO, "Report")], "ml")]
    b.child_job(ns, b.job_set(ns, "run"), w.invalid_image())
    ns.annotate("JobSet", "run", SKIP if skipped else {})
    sim.run(5)
    assert outcome(sim, policies)[0] == ("skip" if skipped else "report")

    sim.start(policies=policies)
    sim.run(600)

    assert len(ns.events(reason="TriageReport")) == (not skipped)


@pytest.mark.parametrize("member", [w.exits(0), w.healthy()], ids=["finished", "running"])
def test_a_gang_with_nothing_left_to_end_is_neither_predicted_nor_audited_nor_listed_again(sim, ns, network, member):
    rule, left = on("ExitCode", "FailGang"), member == w.healthy()
    b.gang(ns, "one", pods={"culprit": w.exits(42), "member": member})
    sim.run(5)
    assert outcome(sim, [policy([rule], "ml")])[0] == ("end" if left else "none")
    sim.start(rule | {"mode": "Audit"})
    sim.run(5)
    assert len(ns.events(reason="TriageAudit")) == left
    sim.controllers[0].kill()

    sim.start(rule)
    sim.run(70)
    began = sim.loop.time()
    sim.run(400)

    assert ended_objects(network) == ({"pod/member"} if left else set())
    assert network.seen(asking("list", "pods"), since=began) == []


@pytest.mark.parametrize("exists", [True, False])
def test_a_claim_that_exists_by_now_is_seen_by_both(sim, ns, exists):
    policies = [policy([on("MissingVolumeClaim", after="0s")], "ml")]
    ns.create(w.pod("train", b.missing_claim()))
    sim.run(5)
    sim.scheduler.placing.off()
    ns.create(b.plain("PersistentVolumeClaim", "data" if exists else "other"))
    assert outcome(sim, policies)[0] == ("none" if exists else "end")

    sim.start(policies=policies)
    sim.run(600)

    assert ended_objects(sim.network) == (set() if exists else {"pod/train"})


def test_a_dry_run_counts_only_the_ending_that_enforcing_would_make(sim, ns):
    must = policy([on(TYPO, after="1m")], None, name="must", mandatory=True)
    running = sim.start(policies=[policy([on(TYPO)], "ml", name="team"), must], dry_run=True)
    ns.create(w.job("train", w.invalid_image()))
    sim.run(600)

    assert (
        running.metric("triage_audit_endings_total")
        == running.metric("triage_audit_endings_total", rule="team/rule-1")
        == 1
    )


@pytest.mark.parametrize(("image", "spared"), [("/busybox:", True), ("/other:", False)])
def test_a_skip_on_the_image_of_a_gangs_member_counts_for_both(sim, ns, image, spared):
    policies = [policy([{"match": {"images": [image]}, "action": "Skip"}, on(TYPO, "FailGang")], "ml")]
    member = w.pod_spec(w.container(name="db", image=w.BUSYBOX))
    b.gang(ns, "one", pods={"culprit": w.invalid_image(), "member": member})
    sim.run(5)
    assert outcome(sim, policies)[0] == ("protected" if spared else "end")

    sim.start(policies=policies)
    sim.run(600)

    assert ended_objects(sim.network) == (set() if spared else {"pod/member", "pod/culprit"})

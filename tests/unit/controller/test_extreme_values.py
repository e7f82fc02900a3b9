"""No time or number that a user can put on an object stops the controller or `explain`."""

import json
import re
from functools import cache
from unittest import mock

import pytest

from testcluster import workloads as w
from testcluster.controller import policy
from tests.e2e.faults.checks import doom, ended_once
from tests.e2e.outcomes import DIAGNOSED, VERDICT, assert_left_alone, diagnosed
from tests.unit.cli.dumping import triage
from tests.unit.controller.scenario import SECRET, TYPO, on, on_exit
from tests.unit.simulation import builders as b
from tests.unit.simulation.world import simulated
from triage.plan import make_plans
from triage.plan.verdict import VERDICT_CONDITION, _condition_message

RULES = [on(TYPO), on_exit(42), {"match": {"categories": ["ConfigIssue", "ContainerFailure"]}, "action": "FailJob"}]
TIMES = [
    "0001-01-01T00:00:01Z",
    "0001-01-01T00:00:00+23:59",
    "9999-12-31T23:59:59Z",
    "9999-12-31T23:59:59-23:59",
    # The API server writes these, and Python has no such years.
    "0000-01-01T00:00:00Z",
    "-0001-12-31T00:01:00Z",
    "10000-01-01T23:58:59Z",
]
TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")
NUMBERS = [2**63 - 1, -(2**63)]
NUMERIC_TEXTS = ["9" * 5000, "9" * 30, "1e308", "-1e308", "NaN", "²", "5-", "0-" + "9" * 30]
NUMERIC_FIELDS = ("nvidia.com/gpu", "job-completion-index", "restart-attempt", "completedIndexes", "exit-codes")
KINDS = ("JobSet", "CronJob", "Job", "Pod", "Event")


@cache
def scenes():
    """The objects of workloads in every state: stuck, restarting, failed, disrupted, half ended and ended."""
    with simulated() as sim:
        ns = sim.namespace("ml")
        sim.start(*RULES[:2])
        resources = {"limits": {"nvidia.com/gpu": "1"}}
        two = w.pod_spec(*(w.container(name=name, image=b.ABSENT_IMAGE, resources=resources) for name in "ab"))
        specs = [two, w.missing_secret(), w.missing_secret_volume(), b.unschedulable(), b.missing_account()]
        for number, spec in enumerate([*specs, w.exits(1), w.invalid_image(), b.with_helper(w.exits(42), 3600)]):
            ns.create(w.job(f"job-{number}", spec, annotations={"podtriage.io/abort-on-exit-codes": "7"}))
        ns.create(w.pod("restarting", w.exits(1), restartPolicy="OnFailure"))
        ns.create(w.pod("failed", w.exits(1)))
        ns.create(w.pod("ended", w.invalid_image()))
        b.cron_run(ns, ns.create(w.cron_job("nightly", w.missing_secret())))
        b.child_job(ns, b.job_set(ns, "set"), w.missing_secret())
        success = {"rules": [{"succeededIndexes": "0-2"}]}
        ns.create(w.job("indexed", w.succeeds(), completionMode="Indexed", completions=1, successPolicy=success))
        sim.run(45)
        objects = json.loads(json.dumps([each for kind in KINDS for each in ns.list(kind)]))
    # The Job controller has yet to count the success, and another pod of the Job is stuck.
    job, done, stuck = (named(objects, *each) for each in (("Job", "indexed"), ("Pod", "indexed"), ("Pod", "job-1")))
    job["spec"]["completions"] = 4
    job["status"] = {"startTime": job["status"]["startTime"], "active": 2, "completedIndexes": "1"}
    done["metadata"]["finalizers"] = ["batch.kubernetes.io/job-tracking"]
    done["metadata"]["annotations"] = {"batch.kubernetes.io/job-completion-index": "0"}
    return [*objects, stuck | {"metadata": done["metadata"] | {"name": "indexed-stuck", "uid": "indexed-stuck"}}]


def named(objects, kind, prefix):
    return next(each for each in objects if each["kind"] == kind and each["metadata"]["name"].startswith(prefix))


def with_extreme(value, extreme, field, key=""):
    """A copy that has `extreme` wherever it fits: in the fields of one name, or with no `field` in all."""
    if isinstance(value, dict):
        return {name: with_extreme(item, extreme, field, name) for name, item in value.items()}
    if isinstance(value, list):
        return [with_extreme(item, extreme, field, key) for item in value]
    if key == VERDICT:
        return json.dumps(with_extreme(json.loads(value), extreme, field))
    if isinstance(extreme, int):
        fits = type(value) is int
    else:
        fits = TIME.fullmatch(str(value)) if extreme in TIMES else key.endswith(NUMERIC_FIELDS)
    return extreme if fits and field in ("", key) else value


def altered(extreme, field=""):
    """Whoever can write a status can also make a verdict's condition fit its annotation."""
    objects = with_extreme(scenes(), extreme, field)
    for obj in objects:
        for condition in obj.get("status", {}).get("conditions", ()):
            if condition["type"] == VERDICT_CONDITION:
                condition["message"] = _condition_message(obj["metadata"]["annotations"][VERDICT])
    return objects


TIME_FIELDS = ("creationTimestamp", "lastTransitionTime", "startTime", "startedAt", "finishedAt", "lastTimestamp")
CASES = pytest.mark.parametrize(
    ("extreme", "field"),
    [
        *((extreme, "") for extreme in TIMES + NUMBERS + NUMERIC_TEXTS),
        *((extreme, field) for extreme in (TIMES[0], TIMES[2]) for field in (*TIME_FIELDS, "time")),
        *((extreme, "terminationGracePeriodSeconds") for extreme in NUMBERS),
    ],
    ids=lambda value: str(value)[:25],
)


@CASES
def test_explain_reads_every_object(tmp_path, extreme, field):
    (rules := tmp_path / "rules.yaml").write_text(json.dumps(policy(RULES, None)))
    objects = altered(extreme, field)
    dump = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    names = [f"{each['kind'].lower()}/{each['metadata']['name']}" for each in objects if each["kind"] != "Event"]

    for arguments in ([], ["-o", "json"], ["-v", *names]):
        result = triage("explain", "-f", "-", f"--rules={rules}", "--now=2026-01-01T00:01:00Z", *arguments, stdin=dump)
        assert result.exit_code == 0, result.output
        assert "left out" not in result.output.lower()


@CASES
def test_the_controller_reads_every_object(extreme, field):
    objects = altered(extreme, field)
    with simulated() as sim:  # it fails if the controller dies, or logs an exception
        sim.namespace("ml")
        with mock.patch.object(sim.storage, "listeners", []):  # the simulated kubelet could not read them
            for obj in objects:
                sim.storage.restore(obj)
            running = sim.start(*RULES)
            sim.run(400)

            assert not running.logs(event="object passed over")
            assert running.logs(event="diagnosed") or running.logs(event="ended")
            assert 0 <= running.metric("triage_stuck_resources") < 1e30
            running.stop()


@pytest.mark.parametrize("time", TIMES)
def test_a_diagnosed_condition_with_an_extreme_time_starts_the_clock_again(sim, ns, time):
    running = sim.start(on(SECRET, after="5m"))
    ns.create(w.job("train", w.missing_secret()))
    diagnosed(ns, "train", SECRET)
    running.kill()
    patch = {"status": {"conditions": [{"type": DIAGNOSED, "lastTransitionTime": time}]}}
    ns.patch("Pod", ns.pods()[0]["metadata"]["name"], patch, how="strategic", status=True)

    running.start()
    sim.run(290)

    assert_left_alone(ns, "Job", "train")
    ended_once(ns, "train", cause=SECRET)


def failing_for_odd(snapshot, *arguments):
    if snapshot.subject.metadata.name == "odd":
        raise OverflowError("only this pod brings it out")
    return make_plans(snapshot, *arguments)


@pytest.fixture
def _beside_an_odd_pod(sim, ns):
    ns.create(w.pod("odd", w.missing_secret()))
    doom(ns)
    sim.run(5)


@pytest.mark.usefixtures("_beside_an_odd_pod")
def test_an_object_that_cannot_be_planned_for_does_not_stop_a_start(sim, ns):
    with mock.patch("triage.controller.reconcile.make_plans", failing_for_odd):
        running = sim.start(on(TYPO))
        ended_once(ns, "doomed")

    assert {record["name"] for record in running.records if record.pop("exception", None)} == {"odd"}


@pytest.mark.usefixtures("_beside_an_odd_pod")
def test_explain_leaves_out_an_object_that_cannot_be_planned_for(sim):
    with mock.patch("triage.explain.explainer.make_plans", failing_for_odd):
        result = triage("explain", "-f", "-", stdin=sim.dump())

    assert TYPO in result.stdout
    assert "Left out pod/odd in namespace ml" in result.stderr

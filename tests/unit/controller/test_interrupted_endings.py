"""An ending that is interrupted at any of its writes is finished whole and once."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from testcluster import workloads as w
from testcluster.api import condition
from tests.e2e.faults.checks import assert_no_step_repeated, succeeded
from tests.e2e.outcomes import verdict
from tests.unit.controller.each_write import at_each_write
from tests.unit.controller.scenario import (
    TYPO,
    announced,
    assert_never_touched,
    endings,
    on,
    on_exit,
    records,
    steps,
    told,
)
from tests.unit.simulation import builders as b
from tests.unit.simulation.requests import writing

WITH_LOGS = b.with_helper(w.exits(42))


@dataclass
class Scene:
    action: str
    create: Callable
    ends: dict  # by kind and name: the reason that each fails with, if it is ours to give
    told: tuple = ("doomed",)
    keeps_pod: bool = False

    @property
    def rules(self):
        waits = [on(cause, self.action, after="1s") for cause in ("Unschedulable", "PodRejected")]
        return on(TYPO, self.action), on_exit(42, self.action), *waits

    def begin(self, sim):
        """Start a controller, and create the workload beside a look-alike that no rule matches."""
        ns, running = sim.namespace("ml"), sim.start(*self.rules)
        b.gang(ns, "spared", jobs={"spared": b.with_helper(w.exits(7))})
        self.create(ns)
        return ns, running

    def is_over(self, ns):
        return len(announced(ns)) >= len(self.told) and all(_has_failed(ns.get(*key)) for key in self.ends)

    def check(self, ns, network):
        objects = {key: ns.get(*key) for key in self.ends}
        (_, pod), *others = {(verdict(obj)["time"], verdict(obj)["pod"]) for obj in objects.values()}
        assert not others, "there was more than one ending"
        for key, reason in self.ends.items():
            assert not reason or condition(objects[key], "Failed")["reason"] == reason
        assert not self.keeps_pod or ns.get("Pod", pod)["status"]["phase"] == "Failed"
        assert sorted(name for _, name in announced(ns)) == sorted(self.told)
        # With no standby, a record is lost if the crash comes as the only object with the verdict is deleted.
        may_lack_record = self.action == "FailPod" and not ns.find("Pod", pod)
        recorded = [(each["outcome"], each["state"]) for each in records(ns)]
        assert recorded == [("Ended", "Over")] or (may_lack_record and not recorded)
        assert_no_step_repeated(network)
        assert_never_touched(network, "spared")
        assert len(network.seen(writing)) <= 3 * len(network.seen(succeeded)) + 3
        stopped = [name for step, _, name in steps(network) if step == "deadline"]
        assert ("Pod", "executor") not in self.ends or stopped[0] == "doomed"


def _has_failed(obj):
    return condition(obj, "Failed") or obj.get("status", {}).get("phase") == "Failed"


def job(spec, **fields):
    return lambda ns: ns.create(w.job("doomed", spec, **fields))


def pod(spec):
    return lambda ns: ns.create(w.pod("doomed", spec))


def job_set(spec, **fields):
    return lambda ns: b.child_job(ns, b.job_set(ns, "doomed", **fields), spec)


def gang(**culprit):
    def create(ns):
        b.gang(ns, "one", pods={"loner": w.healthy()}, jobs={"sibling": w.healthy()})
        b.gang(ns, "one", **culprit)

    return create


def spark(driver_spec, culprit_spec):
    def create(ns):
        driver = b.spark_driver(ns, "doomed", driver_spec, "app")
        b.spark_executor(ns, driver, "executor", w.healthy())
        b.spark_executor(ns, driver, "culprit", culprit_spec)

    return create


JOB, POD, JOB_SET = (("Job", "doomed"), ("Pod", "doomed"), ("JobSet", "doomed"))
CHILD = {("Job", "doomed-workers-0"): "PodFailurePolicy"}
LONER, SIBLING = {("Pod", "loner"): ""}, ("Job", "sibling")
SPARK = {POD: "", ("Pod", "executor"): ""}
MEMBERS = ("doomed", "loner", "sibling")
RESTARTS = {"maxRestarts": 3}

SCENES = {
    "FailJob without logs": Scene("FailJob", job(w.invalid_image()), {JOB: TYPO}),
    "FailJob with logs": Scene("FailJob", job(WITH_LOGS), {JOB: "ExitCode"}, keeps_pod=True),
    "FailJob with a failed pod": Scene("FailJob", job(w.exits(42)), {JOB: "ExitCode"}, keeps_pod=True),
    "FailJob with no pod": Scene("FailJob", job(b.missing_account()), {JOB: "PodRejected"}),
    "FailJob in a JobSet": Scene("FailJob", job_set(w.invalid_image(), failurePolicy=RESTARTS), CHILD),
    "FailPod without logs": Scene("FailPod", job(w.invalid_image(), backoffLimit=0), {JOB: ""}),
    "FailPod with logs": Scene("FailPod", job(WITH_LOGS, backoffLimit=0), {JOB: ""}, keeps_pod=True),
    "a bare pod": Scene("FailPod", pod(w.invalid_image()), {POD: ""}),
    "a bare pod with no node": Scene("FailPod", pod(b.unschedulable()), {POD: ""}),
    "FailJobSet with logs": Scene("FailJobSet", job_set(WITH_LOGS), CHILD | {JOB_SET: "ExitCode"}, keeps_pod=True),
    "FailJobSet without logs": Scene("FailJobSet", job_set(w.invalid_image()), CHILD | {JOB_SET: TYPO}),
    "FailJobSet that may restart": Scene(
        "FailJobSet", job_set(w.invalid_image(), failurePolicy=RESTARTS), CHILD | {JOB_SET: TYPO}
    ),
    "a gang, from a Job": Scene(
        "FailGang", gang(jobs={"doomed": w.invalid_image()}), LONER | {JOB: TYPO, SIBLING: TYPO}, MEMBERS
    ),
    "a gang, from a pod": Scene(
        "FailGang", gang(pods={"doomed": WITH_LOGS}), LONER | {POD: "", SIBLING: "ExitCode"}, MEMBERS
    ),
    "a gang, from a failed pod": Scene(
        "FailGang", gang(pods={"doomed": w.exits(42)}), LONER | {SIBLING: "ExitCode"}, MEMBERS[1:]
    ),
    "Spark, from an executor": Scene(
        "FailGang", spark(w.healthy(), w.invalid_image()), SPARK | {("Pod", "culprit"): ""}
    ),
    "Spark, from a failed executor": Scene("FailGang", spark(w.healthy(), w.exits(42)), SPARK),
    "Spark, from the driver": Scene("FailGang", spark(WITH_LOGS, w.healthy()), SPARK),
}
each_scene = pytest.mark.parametrize("scene", SCENES.values(), ids=SCENES)


def interrupt_each_write(scene, interrupt, check):
    """`interrupt` aims a fault at the write that it is given a test for."""

    def run(sim, write):
        ns, running = scene.begin(sim)
        interrupt(sim, running, write)
        play(sim, ns, running, scene, down_for=5)
        check(running)

    at_each_write(run, more_than=1)


def play(sim, ns, running, scene, down_for):
    def revive():
        if not running.running:
            sim.run(down_for)
            running.start(wait=False)

    sim.wait_for("the ending", lambda: revive() or scene.is_over(ns))
    for _ in range(2):  # nothing more may follow
        sim.run(7)
        revive()
    scene.check(ns, sim.network)
    assert [result for _, result in told(*sim.controllers)].count("ended") <= 1


@each_scene
def test_after_a_crash_at_any_write_the_next_controller_finishes_the_ending(scene):
    def crash(sim, running, write):
        sim.network.after(write, running.kill)

    def check(running):
        assert len(running.logs(event="ended")) <= 1  # a crash can lose the count

    interrupt_each_write(scene, crash, check)


@each_scene
def test_when_the_answer_to_any_write_is_lost_the_ending_is_finished_and_counted_once(scene):
    def lose(sim, _, write):
        sim.network.lose_answer(write)

    def check(running):
        assert endings(running) == 1

    interrupt_each_write(scene, lose, check)


@each_scene
def test_a_controller_killed_after_every_write_finishes_the_ending(sim, network, scene):
    ns, running = scene.begin(sim)
    kills = network.after(succeeded, running.kill, times=math.inf)

    play(sim, ns, running, scene, down_for=1)

    assert kills.hits == len(network.seen(succeeded)) >= 2


@each_scene
def test_an_ending_is_finished_though_every_write_fails_once_and_then_loses_its_answer(sim, network, scene):
    ns, running = scene.begin(sim)
    turns = itertools.cycle([True, False])
    network.answer(lambda request: writing(request) and next(turns), 500)
    network.lose_answer(succeeded)

    play(sim, ns, running, scene, down_for=0)

    assert endings(running) == 1


@each_scene
def test_two_controllers_with_no_election_end_a_workload_once(sim, scene):
    ns, running = scene.begin(sim)
    rival = sim.start(*scene.rules)

    play(sim, ns, running, scene, down_for=0)

    assert endings(running) + endings(rival) == 1


def test_a_missing_event_is_made_up_for_only_by_a_controller_that_starts_within_ten_minutes(sim, ns, network):
    running = sim.start(on(TYPO))
    with network.forbid("events", "create"):
        for name, seconds in (("old", 400), ("recent", 1)):
            ns.create(w.job(name, w.invalid_image()))
            ns.wait_for_condition("Job", name, "Failed")
            sim.run(seconds)
        running.kill()
    sim.run(300)

    running.start()
    sim.run(60)

    assert announced(ns) == [("Job", "recent")]

"""An ending that is interrupted after any of its writes is finished once, with one Event."""

import math

import pytest

from testcluster import workloads
from testcluster.api import condition
from tests.e2e.faults.checks import TYPO, assert_no_step_repeated, doom, ended_once, struck, succeeded, writing_verdict
from tests.e2e.faults.scenes import SCENES
from tests.e2e.outcomes import ended
from tests.e2e.workloads.conftest import crd_lock, job_set_crd  # noqa: F401  # pytest finds fixtures by name

pytestmark = pytest.mark.real_node


@pytest.fixture(params=SCENES)
def scene(request):
    if "JobSet" in request.param:
        request.getfixturevalue("job_set_crd")
    return SCENES[request.param]


def assert_ended_whole_and_once(ns, scene, proxy, meanwhile=lambda: None):
    ns.create(workloads.job("control", workloads.invalid_image(), labels={"role": "control"}))
    ns.wait_for("the control's end", lambda: meanwhile() or condition(ns.get("Job", "control"), "Failed"))
    ended_once(ns, "control")
    scene.check(ns)
    events = [(each["involvedObject"]["name"], each["count"]) for each in ns.events(reason="TriageEnded")]
    assert sorted(events) == [("control", 1), ("doomed", 1)]
    assert_no_step_repeated(proxy)
    assert len(proxy.seen(lambda request: request.write)) <= 6 * (scene.writes + 2)


def test_a_controller_killed_after_every_write_finishes_the_ending(ns, proxy, proxied):
    scene = SCENES["FailJob"]
    running = proxied(rules=scene.rules)

    def revive():
        if not running.running:
            running.start(wait=False)

    with proxy.after(succeeded, running.kill, times=math.inf) as kills:
        scene.create(ns)
        ns.wait_for("the ending", lambda: revive() or scene.is_over(ns), 400)
        ns.wait_for("a kill for each write", lambda: revive() or kills.hits >= scene.writes)
    assert_ended_whole_and_once(ns, scene, proxy, revive)  # a write shows before the kill that follows it has landed


def test_an_ending_is_finished_though_the_answer_to_every_write_is_lost(ns, proxy, proxied, scene):
    running = proxied(rules=scene.rules)
    with proxy.lose_answer(succeeded) as losses:
        scene.create(ns)
        ns.wait_for("the ending", lambda: scene.is_over(ns))
        struck(losses, scene.writes)
    assert_ended_whole_and_once(ns, scene, proxy)
    assert running.metric("triage_actions_total", result="ended") == 2


@pytest.mark.parametrize(
    "step",
    [
        pytest.param(lambda request: writing_verdict(request) and request.resource == "jobs", id="verdict"),
        pytest.param(lambda request: b"activeDeadlineSeconds" in request.body, id="deadline"),
        pytest.param(lambda request: b"FailureTarget" in request.body, id="failure"),
    ],
)
def test_a_job_suspended_just_before_a_step_is_not_wedged(ns, proxy, proxied, step):
    def suspend():
        ns.patch("Job", "doomed", {"spec": {"suspend": True}})

    scene = SCENES["FailJob"]
    proxied(rules=[*scene.rules[1:], {"match": {"causes": [TYPO]}, "action": "FailJob"}])
    suspension = proxy.before(step, suspend)
    scene.create(ns)
    struck(suspension)
    ns.wait_for_condition("Job", "doomed", "Suspended")
    ended_once(ns, doom(ns, "control"))
    assert not condition(ns.get("Job", "doomed"), "FailureTarget")

    ns.patch("Job", "doomed", {"spec": {"suspend": False}})
    ended(ns, "doomed", "ExitCode")

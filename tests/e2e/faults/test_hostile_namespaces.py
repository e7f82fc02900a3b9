"""Real webhooks and real values in one namespace, beside an ending in another. `make bench` measures the delay."""

import pytest

from testcluster import workloads as w
from testcluster.controller import policy
from testcluster.webhooks import TOO_MANY_REQUESTS, obstructing
from tests.e2e.faults.checks import RULES, doom, ended_once, write_policy
from tests.e2e.outcomes import DIAGNOSED
from triage.controller.queue import WORKERS_PER_NAMESPACE

GATED = w.healthy() | {"schedulingGates": [{"name": "example.com/queue"}]}
# A pod that is gated needs no node, and gets the Diagnosed condition while a rule is timing it.
TIMING_GATES = {"match": {"causes": ["Gated"]}, "action": "Report", "after": "1h"}


@pytest.fixture
def team(new_namespace):
    return new_namespace("team")


@pytest.fixture
def running(ns, team, controller):
    started = controller(RULES, namespaces=[ns, team])
    write_policy(started, policy([TIMING_GATES], team.name, name="gates"))
    return started


def test_a_job_is_ended_and_sigterm_is_obeyed_while_another_namespaces_webhook_hangs(ns, team, running):
    with obstructing([team], "pods/status") as writes:
        for number in range(WORKERS_PER_NAMESPACE * 3):
            team.create(w.pod(f"pod-{number}", GATED))
        team.wait_for("the writes to hang", lambda: len(writes) >= WORKERS_PER_NAMESPACE)

        ended_once(ns, doom(ns))

        assert running.metric("triage_queue_depth") > 0
        assert running.stop() == 0  # a process that is still there after five seconds exits with 1


def test_a_webhooks_429_holds_only_its_own_namespace(ns, team, running):
    with obstructing([team], "pods/status", TOO_MANY_REQUESTS) as writes:
        team.create(w.pod("first", GATED))
        team.wait_for("the refusal", lambda: running.metric("triage_api_errors_total", code="429"))
        team.create(w.pod("second", GATED))
        team.wait_for("a write to be held", lambda: "not sent" in running.output())

        ended_once(ns, doom(ns))

        assert len(writes) == 1


@pytest.mark.parametrize("time", ["0000-01-01T00:00:00Z", "0001-01-01T00:00:01Z", "9999-12-31T23:59:59Z"])
def test_a_condition_with_an_extreme_time_does_not_stop_a_start(ns, controller, time):
    running = controller([*RULES, TIMING_GATES])
    ns.create(w.pod("gated", GATED))
    ns.wait_for_condition("Pod", "gated", DIAGNOSED)
    running.stop()
    patch = {"status": {"conditions": [{"type": DIAGNOSED, "lastTransitionTime": time}]}}
    ns.patch("Pod", "gated", patch, how="strategic", status=True)
    assert ns.wait_for_condition("Pod", "gated", DIAGNOSED)["lastTransitionTime"] == time

    running.start()

    ended_once(ns, doom(ns))
    assert not running.logs(level="error")
    assert not running.logs(event="object passed over")

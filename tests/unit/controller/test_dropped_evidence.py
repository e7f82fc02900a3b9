"""An exit that the kubelet caused is no failure, even if its Event did not fit in memory."""

from unittest import mock

import pytest

from testcluster import workloads as w
from tests.e2e.faults.checks import assert_one_event
from tests.e2e.outcomes import assert_left_alone, ended, only_pod
from tests.unit import builders as b
from tests.unit.controller.scenario import name_of, on_exit
from tests.unit.simulation.clock import stamp
from triage.controller.early_evidence import EarlyEvidence
from triage.objects.evidence import Topic, evidence_in

ROOM = 20


@pytest.fixture(autouse=True)
def _small_cache():
    with mock.patch("triage.controller.early_evidence.MOST_OBJECTS", ROOM):
        yield


def running_pod(sim, ns, job):
    ns.create(w.job(job, w.healthy(), restart_policy="OnFailure"))
    return ns.wait_for_phase(name_of(only_pod(ns, job)), "Running")


def overflow(sim, ns):
    for number in range(2 * ROOM):
        metadata = {"namespace": ns.name, "name": f"other-{number}", "uid": f"uid-{number}"}
        other = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata}
        ns.record_event(other, "Killing", "Stopping container main", container="main", type_="Normal")
    sim.run(2)


def exit_with_143(ns, pod):
    [status] = pod["status"]["containerStatuses"]
    ended_ = {"exitCode": 143, "reason": "Error", "startedAt": status["state"]["running"]["startedAt"]}
    restarted = {"state": {"running": {"startedAt": stamp()}}, "restartCount": 1}
    changed = status | restarted | {"lastState": {"terminated": ended_ | {"finishedAt": stamp()}}}
    ns.patch("Pod", name_of(pod), {"status": {"containerStatuses": [changed]}}, status=True)


def test_a_restart_from_outside_survives_an_overflow_and_the_programs_own_exit_does_not(sim, ns):
    sim.start(on_exit(143))
    stopped, failing = running_pod(sim, ns, "stopped"), running_pod(sim, ns, "failing")
    ns.record_event(stopped, "Killing", "Container main definition changed", container="main", type_="Normal")
    overflow(sim, ns)

    exit_with_143(ns, stopped)
    exit_with_143(ns, failing)

    ended(ns, "failing", "ExitCode")
    sim.run(120)
    assert_left_alone(ns, "Job", "stopped")


def test_an_exit_whose_events_may_have_expired_is_left_unproven(sim, ns):
    running = sim.start(on_exit(143, after="55m"))
    ns.create(w.job("train", w.pod_spec(w.container(), w.container(name="helper"))))
    pod = ns.wait_for_phase(name_of(only_pod(ns, "train")), "Running")
    sim.run(2)
    overflow(sim, ns)
    main, helper = ns.get("Pod", name_of(pod))["status"]["containerStatuses"]
    state = {"terminated": {"exitCode": 143, "startedAt": main["state"]["running"]["startedAt"], "finishedAt": stamp()}}
    ns.patch("Pod", name_of(pod), {"status": {"containerStatuses": [main | {"state": state}, helper]}}, status=True)

    sim.run(3600)

    assert "have expired" in assert_one_event(ns, "train", "TriageHeld")["message"]
    assert running.metric("triage_held_endings", reason="unproven") == 1
    assert_left_alone(ns, "Job", "train")


def test_a_stop_that_was_dropped_is_remembered_however_many_namespaces_come_and_go():
    early, stop = EarlyEvidence(), evidence_in(b.event("Killing", container="main"))
    for number in range(5 * ROOM):
        early.keep(f"namespace-{number}/pod", stop)

    assert early.take("namespace-0/pod")[Topic.STOP_DROPPED, ""].last == stop.last

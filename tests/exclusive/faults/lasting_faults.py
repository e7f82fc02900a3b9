"""The workloads of the soak whose fault lasts for a whole wave. Each is checked at the end of its block."""

from contextlib import contextmanager

from testcluster import workloads as w
from testcluster.webhooks import obstructing
from tests.e2e.outcomes import DIAGNOSED, assert_left_alone, completes, diagnosed


@contextmanager
def slow_pull(ns, registry, name):
    """Its Secret has come, and its status shows the fault until the pull is over."""
    ns.create(w.job(name, w.always_pulling(w.missing_secret(name), registry.serve(name))))
    diagnosed(ns, name, "MissingSecret")
    registry.replace(name)
    ns.create(w.secret(name))
    yield
    registry.release(name)
    completes(ns, name, timeout=400)


@contextmanager
def mended_network(ns, node, name):
    """Its sandbox has failed once, and then it runs on for longer than its rule waits."""
    node.break_network()
    ns.create(w.job(name, node.place(w.healthy())))
    pod = diagnosed(ns, name, "SandboxFailed")
    node.mend_network()
    yield
    ns.wait_for_phase(pod["metadata"]["name"], "Running")
    assert_left_alone(ns, "Job", name)


@contextmanager
def replacing_owner(ns, name):
    ns.create(w.deployment(name, w.invalid_image()))
    yield
    ns.wait_for("the report", lambda: ns.events(name, reason="TriageReport"))
    phases = [pod["status"]["phase"] for pod in ns.list("Pod", labels=f"app={name}")]
    assert sorted(phases) == ["Failed", "Failed", "Pending"]
    ns.delete("Deployment", name)


@contextmanager
def hostile_team(team, prefix):
    """Its webhook hangs on the controller's writes to pods, and one of its conditions has an extreme time."""
    extreme = {
        "type": DIAGNOSED,
        "status": "True",
        "reason": "MissingKey",
        "lastTransitionTime": "9999-12-31T23:59:59Z",
    }
    team.create(w.pod("extreme", w.healthy(), schedulingGates=[{"name": "example.com/queue"}]))
    team.patch("Pod", "extreme", {"status": {"conditions": [extreme]}}, how="strategic", status=True)
    names = [f"{prefix}-{number}" for number in range(20)]
    with obstructing([team], "pods/status") as writes:
        for name in names:
            team.create(w.pod(name, w.missing_key()))
        team.wait_for("the writes to hang", lambda: writes)
        yield
    for name in names:
        team.wait_for_phase(name, "Failed")

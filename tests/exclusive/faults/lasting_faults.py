"""The workloads of the soak whose fault lasts for a whole wave. Each is checked at the end of its block."""

import subprocess
from contextlib import contextmanager

from testcluster import workloads as w
from testcluster.webhooks import obstructing
from tests.e2e.interruptions import resume_command, retries, suspended
from tests.e2e.outcomes import DIAGNOSED, assert_left_alone, completes, diagnosed, only_pod
from tests.exclusive.faults.sorts import REPORT_CUDA_ERROR, SUSPEND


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
def working_sibling(ns, name):
    """One pod fails once as a Retry rule describes, beside another whose work a Retry would throw away."""
    spec = w.fails_once(name)
    script = spec["containers"][0]["command"]
    script[-1] = f'[ "$JOB_COMPLETION_INDEX" = 1 ] || {{ {w.UNTIL_STOPPED}; }}; {REPORT_CUDA_ERROR}; {script[-1]}'
    ns.create(w.job(name, spec, completionMode="Indexed", completions=2, parallelism=1))
    worker = ns.wait_for_phase(only_pod(ns, name)["metadata"]["name"], "Running")
    ns.patch("Job", name, {"spec": {"parallelism": 2}})
    yield
    assert [pod["status"]["phase"] for pod in ns.pods(name)].count("Failed") == 1
    assert ns.get("Pod", worker["metadata"]["name"])["status"]["phase"] == "Running"
    assert retries(ns.get("Job", name)) == 0
    assert_left_alone(ns, "Job", name)


@contextmanager
def resumed_unmended(ns, name):
    """Its owner resumes it with the fault still there, which starts a second episode."""

    def outcomes():
        return [
            each["spec"]["outcome"] for each in ns.list("TriageRecord") if each["spec"]["workload"] == f"job/{name}"
        ]

    ns.create(w.job(name, w.invalid_image(), labels=SUSPEND))
    subprocess.run(resume_command(suspended(ns, name)), shell=True, check=True, stdout=subprocess.DEVNULL)
    yield
    suspended(ns, name)
    assert len(ns.events(name, reason="TriageSuspended")) == 2
    assert outcomes() == ["Suspended", "Suspended"]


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

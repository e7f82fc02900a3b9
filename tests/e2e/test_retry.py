"""Retry and suspect nodes, with a real node that is broken."""

import math
import os
import signal

from testcluster import workloads as w
from testcluster.api import condition
from testcluster.controller import policy
from tests.e2e.faults.checks import succeeded, write_policy
from tests.e2e.faults.conftest import new_proxy, proxied, proxy  # noqa: F401  # pytest finds fixtures by name
from tests.e2e.interruptions import BAD_NODE, CUDA, is_settled, retries, told
from tests.e2e.outcomes import completes, diagnosed, ended, only_pod

RETRY = {"match": BAD_NODE, "action": "Retry", "after": "2s"}
FAIL = {"match": BAD_NODE, "action": "FailJob", "after": "0s"}
TAINT = "podtriage.io/suspect"


def completes_after_one_retry(ns, name, bad_node):
    completes(ns, name)
    job = ns.wait_for("the last step", lambda: is_settled(job := ns.get("Job", name)) and job)
    assert retries(job) == 1
    [message] = told(ns, name, "TriageRetried")
    assert f"Retry 1 of 3: the work runs again, away from node {bad_node.name}" in message
    return job


def test_three_teams_jobs_complete_elsewhere_and_the_bad_node_is_tainted_for_a_time(
    api, cluster, ns, new_namespace, controller, spare_node
):
    def tainted():
        nodes = api.list("Node")
        return [n["metadata"]["name"] for n in nodes if any(t["key"] == TAINT for t in n["spec"].get("taints", ()))]

    teams = [ns, new_namespace(), new_namespace()]
    running = controller(namespaces=teams, flags=["--quarantine-nodes", "--quarantine-duration=15s"], wait=False)
    running.kill()
    write_policy(running, policy([RETRY, FAIL], None))
    running.start()
    spare_node.break_network()
    for team in teams:
        team.create(w.job("train", spare_node.prefer(w.succeeds()), backoffLimit=0))
        team.create(w.job("typo", w.invalid_image()))  # three teams' own mistakes say nothing of the first node

    assert ns.wait_for("a taint", tainted) == [spare_node.name]
    assert running.metric("triage_suspect_nodes", node=spare_node.name, cause="SandboxFailed") == 1
    assert running.metric("triage_suspect_nodes") == 1
    events = api.list("Event", "default", fields=f"involvedObject.name={spare_node.name},reason=TriageSuspectNode")
    assert events
    for team in teams:
        job = completes_after_one_retry(team, "train", spare_node)
        assert (job["spec"]["backoffLimit"], job["status"].get("failed", 0)) == (0, 0)
        assert only_pod(team, "train")["spec"]["nodeName"] == cluster.node_name
    ns.wait_for("the taint to go", lambda: not tainted())
    assert running.metric("triage_actions_total", action="Retry", result="retried") == 3
    assert running.metric("triage_workloads_ended_total") == 0


def test_bad_hardware_is_left_and_a_job_that_fails_everywhere_falls_to_the_next_rule(
    cluster, ns, controller, spare_node
):
    def fails_if(test):
        script = f"if {test}; then echo 'CUDA error: unspecified launch failure' >/dev/termination-log; exit 1; fi"
        node = {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}
        return spare_node.prefer(w.pod_spec(w.container(script, env=[node])))

    controller([{"match": CUDA, "action": "Retry", "retries": 2}, {"match": CUDA, "action": "FailJob"}])
    ns.create(w.job("unlucky", fails_if(f'[ "$NODE" = {spare_node.name} ]'), backoffLimit=1))
    looping = fails_if(f'[ "$NODE" = {spare_node.name} ]') | {"restartPolicy": "OnFailure"}
    ns.create(w.job("looping", looping, completions=2, parallelism=2, backoffLimit=6))
    ns.create(w.job("everywhere", fails_if("true"), backoffLimit=1))
    ns.create(w.job("pinned", fails_if("true") | {"nodeName": spare_node.name}))

    completes(ns, "unlucky")
    job = ns.get("Job", "unlucky")
    assert (retries(job), job["spec"]["backoffLimit"] - job["status"]["failed"]) == (1, 1)

    completes(ns, "looping")
    assert retries(ns.get("Job", "looping")) == 1

    assert ended(ns, "pinned", "ExitCode")["rule"] == "test/rule-2"
    assert f"Not retried: nodeName pins it to node {spare_node.name}" in told(ns, "pinned", "TriageReport")[0]

    assert ended(ns, "everywhere", "ExitCode")["rule"] == "test/rule-2"
    pods = sorted(ns.pods("everywhere"), key=lambda each: each["metadata"]["creationTimestamp"])
    assert [each["spec"]["nodeName"] for each in pods] == [spare_node.name, cluster.node_name, spare_node.name]
    assert len(told(ns, "everywhere", "TriageRetried")) == 2
    assert "it has been retried 2 times" in told(ns, "everywhere", "TriageReport")[0]


def test_a_controller_killed_after_every_write_retries_once_and_keeps_finished_and_running_work(
    api,
    cluster,
    ns,
    proxy,  # noqa: F811
    proxied,  # noqa: F811
    spare_node,
):
    def indexed(name):
        """Return its first pod once that runs, which it does until it gets SIGTERM."""
        script = "[ $JOB_COMPLETION_INDEX = 1 ] || { trap 'exit 0' TERM; sleep 86400 & wait; }"
        spec = spare_node.prefer(w.pod_spec(w.container(script)))
        ns.create(w.job(name, spec, completionMode="Indexed", completions=2, parallelism=1, backoffLimit=0))
        return ns.wait_for_phase(only_pod(ns, name)["metadata"]["name"], "Running")["metadata"]["name"]

    def revive():
        if not running.running:
            running.start(wait=False)

    def done(name):
        job = ns.get("Job", name)
        return revive() or (is_settled(job) and "1" in job["status"].get("completedIndexes", ""))

    worker = indexed("beside")
    api.patch("Node", spare_node.name, {"spec": {"unschedulable": True}})
    ns.create(w.pod("probe", spare_node.place(w.succeeds())))  # it shows what the scheduler knows of the node
    ns.wait_for_condition("Pod", "probe", "PodScheduled", "False")
    ns.create(w.job("later", spare_node.prefer(w.succeeds()), suspend=True, backoffLimit=0))
    first = indexed("after")  # on the first node, and its second index comes once the spare is open again
    api.patch("Node", spare_node.name, {"spec": {"unschedulable": None}})
    ns.wait_for_phase("probe", "Succeeded")
    spare_node.break_network()
    ns.patch("Job", "beside", {"spec": {"parallelism": 2}})
    os.kill(cluster.container_pid(ns.get("Pod", first)), signal.SIGTERM)

    running = proxied(rules=[RETRY])
    with proxy.after(lambda r: succeeded(r) and r.resource in ("jobs", "pods", "events"), running.kill, math.inf):
        ns.wait_for("the retry after a finished index", lambda: done("after"), 400)
        ns.wait_for("the reason", lambda: revive() or ns.events("beside", reason="TriageReport"))
        assert "other pods of the Job are at work" in told(ns, "beside", "TriageReport")[0]
        diagnosed(ns, "beside", "SandboxFailed")
        api.patch("Node", spare_node.name, {"spec": {"unschedulable": True}})
        ns.wait_for("the retry beside a worker", lambda: done("beside"), 400)

    completes_after_one_retry(ns, "after", spare_node)
    assert len(ns.pods("after")) == 2
    assert first in [each["metadata"]["name"] for each in ns.pods("after")]

    job = ns.get("Job", "beside")
    assert (retries(job), job["spec"]["backoffLimit"], job["status"]["failed"]) == (1, 1, 1)
    assert not condition(job, "Suspended", "False")
    assert ns.get("Pod", worker)["status"]["phase"] == "Running"
    assert len(told(ns, "beside", "TriageRetried")) == 1
    assert ns.get("Job", "later")["spec"]["suspend"]


def test_an_evicted_pod_does_not_spend_the_backoff_limit_and_is_not_run_twice_at_once(
    cluster, ns, controller, spare_node
):
    controller([{"match": {"causes": ["Evicted"]}, "action": "Retry"}])
    slow_to_stop = w.pod_spec(w.container("sleep 3600"), terminationGracePeriodSeconds=12)
    ns.create(w.job("train", spare_node.prefer(slow_to_stop), backoffLimit=1))
    first = ns.wait_for_phase(only_pod(ns, "train")["metadata"]["name"], "Running")["metadata"]["name"]

    ns.evict(first)

    pods = ns.wait_for(
        "a new pod", lambda: (pods := ns.pods("train")) and {p["metadata"]["name"] for p in pods} - {first} and pods
    )
    assert [each["status"]["phase"] for each in pods if each["metadata"]["name"] == first] in ([], ["Failed"])
    job = ns.wait_for("the last step", lambda: is_settled(job := ns.get("Job", "train")) and job)
    assert (retries(job), job["spec"]["backoffLimit"] - job["status"]["failed"]) == (1, 1)
    ns.wait_for("the first node", lambda: [p["spec"].get("nodeName") for p in ns.pods("train")] == [cluster.node_name])

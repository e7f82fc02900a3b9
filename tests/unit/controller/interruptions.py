"""Rules, workloads and checks that the tests of Retry and Suspend share."""

import json
import shlex

from testcluster import workloads as w
from testcluster.api import condition
from tests.e2e.interruptions import BAD_NODE, CUDA, INTERRUPTED, is_settled, resume_command, retries
from tests.unit.controller.scenario import SECRET, on
from tests.unit.simulation import builders as b
from tests.unit.simulation.kinds import QUEUED
from tests.unit.simulation.storage import is_finished

RETRY = {"match": BAD_NODE, "action": "Retry", "after": "30s"}
RETRY_CUDA = {"match": CUDA, "action": "Retry"}
FAIL = {"match": BAD_NODE, "action": "FailJob", "after": "6m"}
FAIL_CUDA = {"match": CUDA, "action": "FailJob"}
SUSPEND = on(SECRET, "Suspend", after="30s")
CORDON = {"spec": {"taints": [{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}]}}


def add_bad_node(sim, *others, gpu=False):
    """The scheduler likes `bad` best, and then the others."""
    sim.add_nodes("bad", *(others or ["good"]))
    (sim.kubelet.bad_gpus if gpu else sim.kubelet.broken_networks).add("bad")


def beside_a_worker(sim, ns, name="train", spec=None, **fields):
    """Create an indexed Job whose first pod runs on `good`, and whose second comes to `bad`. Return the first."""
    sim.scheduler.nodes.remove("bad")
    job = {"completionMode": "Indexed", "completions": 2, "parallelism": 1, "backoffLimit": 0} | fields
    ns.create(w.job(name, spec or w.healthy(), **job))
    [worker] = ns.wait_for("a pod", lambda: ns.pods(name))
    ns.wait_for_phase(worker["metadata"]["name"], "Running")
    sim.scheduler.nodes.insert(0, "bad")
    ns.patch("Job", name, {"spec": {"parallelism": 2}})
    ns.wait_for("a pod on the bad node", lambda: "bad" in nodes_of(ns, name))
    return worker["metadata"]["name"]


def mark_for_eviction(sim, ns, pod):
    """Kubernetes does this just before it deletes the pod."""
    target = {"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"}
    status = {"conditions": [target | {"lastTransitionTime": sim.now.isoformat()}]}
    ns.patch("Pod", pod["metadata"]["name"], {"status": status}, how="strategic", status=True)


def queue(ns, job):
    """Create the Workload with which Kueue would admit the job, and return its name."""
    name = f"job-{job['metadata']['name']}-1a2b3"
    workload = b.with_metadata(b.custom(QUEUED, name, active=True), labels={"kueue.x-k8s.io/job-uid": uid_of(job)})
    ns.create(b.owned_by(job, workload))
    return name


def uid_of(obj):
    return obj["metadata"]["uid"]


def pod_versions(sim, job):
    changes = (each for each in sim.storage.history if each.kind.name == "Pod")
    return [each for each in changes if each.object["metadata"].get("labels", {}).get("job-name") == job]


def nodes_of(ns, job):
    return sorted(pod["spec"].get("nodeName", "") for pod in ns.pods(job))


def nodes_tried(sim, job):
    """The node of each pod that the Job has had, in order."""
    placed = (each.object for each in pod_versions(sim, job) if each.object["spec"].get("nodeName"))
    return list({uid_of(pod): pod["spec"]["nodeName"] for pod in placed}.values())


def most_running_at_once(sim, job):
    """A pod counts from when a container has started until it has finished, also if its object has been removed."""
    running, most = set(), 0
    for pod in (each.object for each in pod_versions(sim, job)):
        if is_finished(pod):
            running.discard(uid_of(pod))
        elif any("running" in each["state"] for each in pod["status"].get("containerStatuses", ())):
            running.add(uid_of(pod))
        most = max(most, len(running))
    return most


def settled(ns, name):
    return ns.wait_for(f"the last step on {name}", lambda: is_settled(job := ns.get("Job", name)) and job)


def reasons_given(ns, name):
    """Why the workload was not retried or suspended."""
    return [each["message"] for each in ns.events(name, reason="TriageReport") if each["message"].startswith("Not ")]


def assert_not_interrupted(ns, name):
    for job in ns.versions("Job", name):
        assert (job["spec"].get("suspend", False), retries(job)) == (False, 0), ns.describe()
    assert not condition(ns.get("Job", name), INTERRUPTED)
    assert not ns.events(name, reason="TriageRetried") + ns.events(name, reason="TriageSuspended")


def resume(ns, kind, name):
    """Apply the patch of the command that is written on the object, and return the resource that it names."""
    words = shlex.split(resume_command(ns.get(kind, name)))
    assert words[:2] == ["kubectl", "patch"]
    assert name in words or any(word.endswith(f"/{name}") for word in words)
    ns.patch(kind, name, json.loads(words[-1]))
    return words[2]

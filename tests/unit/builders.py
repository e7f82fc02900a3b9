"""Small builders of Kubernetes objects and policies. Times are given in seconds after T0."""

import json
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from triage.actions.budgets import Budgets
from triage.actions.gate import Gate
from triage.diagnosis.diagnose import diagnose
from triage.explain.contents import Contents
from triage.kube.client import Client
from triage.kube.credentials import Access
from triage.objects import Event, Job, Pod, convert
from triage.objects.evidence import evidence_in, keep_latest
from triage.plan.breaker import Breaker
from triage.plan.planner import make_plans
from triage.policy.library import Library
from triage.policy.reading import read_text
from triage.workloads.job_sets import JobSet
from triage.workloads.snapshot import snapshot_of

T0 = datetime(2026, 1, 1, tzinfo=UTC)
IMAGE = "registry.example.com/team/app:1"

NO_SECRET = 'secret "db" not found'
NO_SECRET_VOLUME = f'MountVolume.SetUp failed for volume "data" : {NO_SECRET}'
BAD_NAME = f'Failed to apply default image tag "{IMAGE}": invalid reference format'
NOT_FOUND = f'rpc error: code = NotFound desc = failed to resolve reference "{IMAGE}": {IMAGE}: not found'
LIMITED = f'failed to resolve reference "{IMAGE}": unexpected status from HEAD request: 429 Too Many Requests'
NO_COMMAND = 'unable to start container process: exec: "app": executable file not found in $PATH: unknown'


def at(seconds):
    return T0 + timedelta(seconds=seconds)


def owner(kind, name=None, api_version=None):
    versions = {"Job": "batch/v1", "CronJob": "batch/v1", "JobSet": JobSet.API_VERSION, "Pod": "v1", "Node": "v1"}
    name = name or kind.lower()
    version = api_version or versions.get(kind, "apps/v1")
    return {"apiVersion": version, "kind": kind, "name": name, "uid": f"uid-{name}", "controller": True}


def metadata(name, namespace="ml", owner=None, **fields):
    identity = {"name": name, "namespace": namespace, "uid": f"uid-{name}", "creationTimestamp": T0}
    return identity | {"ownerReferences": [owner] if owner else []} | fields


def condition(type_, status="True", reason="", message="", since=0):
    return {"type": type_, "status": status, "reason": reason, "message": message, "lastTransitionTime": at(since)}


def exited(code, reason="Error", message="", started=1, finished=5):
    times = {"startedAt": at(started), "finishedAt": at(finished)}
    return {"terminated": {"exitCode": code, "reason": reason, "message": message, **times}}


def waiting(reason, message=""):
    return {"waiting": {"reason": reason, "message": message}}


def running(started=1):
    return {"running": {"startedAt": at(started)}}


def status(state, name="main", last=None, restarts=None):
    restarts = int(bool(last)) if restarts is None else restarts
    return {"name": name, "state": state, "lastState": last or {}, "restartCount": restarts}


def pod(*states, phase="Pending", init=(), sidecars=(), conditions=(), spec=None, extra=None, name="pod", **meta):
    """Each of `states` is a container's status, or only its state for the container `main`."""
    main = [each if "state" in each else status(each) for each in states]
    containers = {
        "containers": [{"name": each["name"], "image": IMAGE} for each in main] or [{"name": "main", "image": IMAGE}],
        "initContainers": [{"name": each["name"], "image": IMAGE} for each in init]
        + [{"name": each["name"], "image": IMAGE, "restartPolicy": "Always"} for each in sidecars],
    }
    body = {
        "metadata": metadata(name, **meta),
        "spec": {"nodeName": "node" if main else "", "restartPolicy": "Never", **containers, **(spec or {})},
        "status": {
            "phase": phase,
            "conditions": list(conditions),
            "containerStatuses": main,
            "initContainerStatuses": [*init, *sidecars],
            **(extra or {}),
        },
    }
    return convert(body, Pod)


def job(*conditions, spec=None, name="job", counts=None, **meta):
    state = {"startTime": T0, "active": 1, "conditions": list(conditions), **(counts or {})}
    return convert(
        {"metadata": metadata(name, **meta), "spec": {"completions": 1, **(spec or {})}, "status": state}, Job
    )


def job_set(*conditions, spec=None, counts=None, **meta):
    state = {"conditions": list(conditions), **(counts or {})}
    return convert({"metadata": metadata("jobset", **meta), "spec": spec or {}, "status": state}, JobSet)


def event(reason, message="", last=10, first=None, container=None, count=1, about="pod", namespace="ml"):
    involved = {"uid": f"uid-{about}", "fieldPath": f"spec.containers{{{container}}}" if container else ""}
    times = {"firstTimestamp": at(last if first is None else first), "lastTimestamp": at(last)}
    body = {"involvedObject": involved, "reason": reason, "message": message, "count": count, **times}
    return convert({"metadata": {"namespace": namespace}, **body}, Event)


def pull_failed(why, last=10):
    return event("Failed", f'Failed to pull image "{IMAGE}": {why}', last, container="main")


def snapshot(subject, *events, **around):
    """An event counts as listed, and an (event, seconds) pair as watched at that time.

    `around` holds the subject's owners. A pod that names no owner is given the Job that is there.
    """
    inventory, latest = Contents(), {}
    for each in events:
        happened, seen = (each[0], at(each[1])) if isinstance(each, tuple) else (each, None)
        if evidence := evidence_in(happened, seen):
            keep_latest(latest, evidence)
    inventory.watched_evidence[subject.key] = latest
    if "job" in around and isinstance(subject, Pod) and around["job"] and not subject.owner:
        reference = replace(around["job"].reference, controller=True)
        subject = replace(subject, metadata=replace(subject.metadata, owner_references=(reference,)))
    for obj in filter(None, (subject, *around.values())):
        inventory.add(obj)
    return snapshot_of(subject, inventory)


def plans(seen, *policies, now=20, labels=None, clocks=None):
    return make_plans(seen, scope(*policies, labels=labels), {"kube-system"}, clocks, at(now))


def diagnosis(seen, now=20):
    [found] = diagnose(seen, at(now))
    return found


def policy(*rules, namespace="ml", name="team", **spec):
    document = {
        "apiVersion": "podtriage.io/v1alpha1",
        "kind": "TriagePolicy" if namespace else "ClusterTriagePolicy",
        "metadata": {"name": name} | ({"namespace": namespace} if namespace else {}),
        "spec": spec | {"rules": [{"name": f"r{number}", **rule} for number, rule in enumerate(rules, 1)]},
    }
    loaded = read_text(json.dumps(document), f"{namespace}-{name}.yaml")
    assert not loaded.errors, loaded.errors
    return loaded


def scope(*policies, namespace="ml", labels=None):
    return Library(policies).scope(namespace, labels)


def gate(**changes):
    """A gate with no limits, and no cluster behind it."""
    limits = {"budgets": Budgets(0, 0), "breaker": Breaker(0, timedelta(0), T0), "staleness": lambda namespace: ""}
    usual = {"dry_run": False, "protected_namespaces": set(), "leading": lambda: True, **limits}
    return Gate(Client(Access()), **usual | changes)

"""Rules and readers that the tests of the whole controller share."""

from datetime import datetime
from pathlib import Path

import yaml

from testcluster import workloads as w
from testcluster.api import condition
from tests.e2e.outcomes import DIAGNOSED, VERDICT, assert_left_alone
from tests.unit.simulation.requests import writing
from triage.objects import convert
from triage.objects.record import RecordSpec
from triage.policy.reading.workload_kinds import SHIPPED, read_kinds
from triage.workloads import WorkloadKinds

TYPO = "InvalidImageName"  # needs no new failure, so it is due the moment that it is seen
SECRET = "MissingSecret"
SKIP = {"podtriage.io/skip": "true"}
DEFAULT_POLICY = yaml.safe_load((Path(__file__).parents[3] / "rules/default.yaml").read_bytes())

GPU = "nvidia.com/gpu"
AUDIT = {"match": {"causes": [SECRET]}, "action": "FailJob", "after": "2m", "mode": "Audit"}
WARNING = {"match": {"causes": [SECRET]}, "action": "FailJob", "warnAfter": "2m", "after": "10m"}

_STEPS = {
    "verdict": b'"podtriage.io/Verdict"',
    "deadline": b'"activeDeadlineSeconds"',
    "phase": b'"phase"',
    "FailureTarget": b'"FailureTarget"',
    "terminalState": b'"terminalState"',
}


def on(cause, action="FailJob", *, labels=None, match=None, **fields):
    """A rule for one cause, and only for pods with these labels if there are any."""
    selector = {"selector": {"matchLabels": labels}} if labels else {}
    return {"match": {"causes": [cause]} | selector | (match or {}), "action": action, **fields}


def on_exit(code, action="FailJob", **fields):
    return {"match": {"exitCodes": {"operator": "In", "values": [code]}}, "action": action, **fields}


def enabled(*names):
    """For `workload_kinds`: these shipped kinds."""
    sources = [read_kinds(SHIPPED[name]) for name in names]
    assert [source.errors for source in sources if source.errors] == []
    return WorkloadKinds(kind for source in sources for kind in source.kinds)


def set_template(ns, job, spec):
    """The simulated API server lets a Job's template change, which stands for a program whose next run differs."""
    ns.patch("Job", job, {"spec": {"template": {"spec": spec}}})


def name_of(obj):
    return obj["metadata"]["name"]


def clock_of(obj):
    return datetime.fromisoformat(condition(obj, DIAGNOSED)["lastTransitionTime"])


def time_of(verdict):
    return datetime.fromisoformat(verdict["time"])


def endings(running):
    return running.metric("triage_actions_total", result="ended")


def announced(ns):
    """The kind and name of each object that has a TriageEnded Event, once for each time that it was told."""
    events = ns.events(reason="TriageEnded")
    return sorted((e["involvedObject"]["kind"], e["involvedObject"]["name"]) for e in events for _ in range(e["count"]))


def records(ns):
    """The spec of each record, but for those that sum up what was left out."""
    return [each["spec"] for each in ns.list("TriageRecord") if each["spec"]["outcome"] != "LeftOut"]


def outcomes(ns):
    return sorted((each["workload"], each["outcome"], each["state"]) for each in records(ns))


def told(*controllers):
    """The workload and result of each message that has left the cluster."""
    return [(each.workload, each.result) for running in controllers for each in running.messages]


def steps(network):
    """The writes that took an ending further, in order, as the step, the resource and the object's name."""
    taken = []
    for request in network.seen(lambda each: writing(each) and each.status == 200):
        names = [step for step, mark in _STEPS.items() if mark in request.body]
        taken += [(step, request.resource, request.name) for step in (["delete"] * (request.verb == "delete") + names)]
    return taken


def writing_of(mark, resource=None):
    return lambda each: each.write and f'"{mark}"'.encode() in each.body and resource in (None, each.resource)


def deny_deadlines(network):
    return network.answer(writing_of("activeDeadlineSeconds"), 403, message="exceeded quota: full")


def assert_still_running(ns, *pods):
    for pod in pods:
        assert_left_alone(ns, "Pod", pod)
        assert ns.get("Pod", pod)["status"]["phase"] == "Running"


def assert_never_touched(network, *names):
    """No write of an ending went through on these objects, or on pods whose names begin so. They may be gone."""
    noted = network.seen(lambda each: each.status == 200 and f'"{VERDICT}"'.encode() in each.body)
    touched = [name for *_, name in steps(network)] + [request.name for request in noted]
    assert [name for name in touched if name.startswith(names)] == []


def with_gpus(spec, count=2):
    spec["containers"][0]["resources"] = {"requests": {"cpu": "500m", GPU: str(count)}}
    return spec


def gpu_minutes(sim, ns):
    specs = [convert(each, RecordSpec) for each in records(ns)]
    return sum(each.resource_seconds(each.since, sim.now).get(GPU, 0) for each in specs) / 60


def warning_of(sim, running):
    return sim.wait_for("a warning", lambda: next((m for m in running.messages if m.result == "warned"), None), 3600)


def runs_then_exits(seconds, code=42):
    return w.pod_spec(w.container(f"sleep {seconds}; exit {code}"))


def results(*running):
    return [result for _, result in told(*running)]


def about_records(each):
    return each.resource == "triagerecords"


def staying_up(spec):
    """Once its fault is mended it runs on, and does not exit."""
    spec["containers"][0]["command"] = w.healthy()["containers"][0]["command"]
    return spec

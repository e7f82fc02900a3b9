"""One workload for each way of ending, with the state that a whole ending leaves."""

from collections.abc import Callable
from dataclasses import dataclass, field

from testcluster import workloads
from testcluster.api import condition
from tests.e2e.faults.checks import TYPO, doom
from tests.e2e.outcomes import verdict
from tests.e2e.workloads import job_sets

FATAL = {"exitCodes": {"operator": "In", "values": [42]}}


@dataclass
class Scene:
    action: str
    create: Callable
    ends: dict[tuple[str, str], str]  # by kind and name: the reason that each fails with, if it is ours to give
    writes: int  # the fewest that the ending takes
    announced: list[str] = field(default_factory=lambda: ["doomed"])
    keeps_logs: bool = False

    @property
    def rules(self):
        own = {"action": self.action} | ({"gangLabel": "gang"} if self.action == "FailGang" else {})
        control = {"match": {"causes": [TYPO], "selector": {"matchLabels": {"role": "control"}}}, "action": "FailJob"}
        return [control, {"match": {"causes": [TYPO]}, **own}, {"match": FATAL, **own}]

    def is_over(self, ns):
        announced = {event["involvedObject"]["name"] for event in ns.events(reason="TriageEnded")}
        return announced >= set(self.announced) and all(_failed(ns.get(*key)) for key in self.ends)

    def check(self, ns):
        objects = {key: ns.get(*key) for key in self.ends}
        assert len({verdict(obj)["time"] for obj in objects.values()}) == 1
        for key, reason in self.ends.items():
            assert not reason or condition(objects[key], "Failed")["reason"] == reason
        if self.keeps_logs:
            assert "exiting with 42" in ns.logs(verdict(next(iter(objects.values())))["pod"], "main")


def _failed(obj):
    return condition(obj, "Failed") or obj.get("status", {}).get("phase") == "Failed"


def exits_beside_a_helper():
    """The pod goes on running after its fatal exit, so it has to be stopped."""
    spec = workloads.exits(42)
    spec["containers"].append(workloads.container(name="helper"))
    return spec


def _job(spec, **fields):
    return lambda ns: ns.create(workloads.job("doomed", spec, **fields))


def _job_set(spec, **fields):
    return lambda ns: job_sets.add_child(ns, job_sets.create(ns, "doomed", **fields), spec)


def _gang(ns):
    labels = {"gang": "one"}
    ns.create(workloads.job("sibling", workloads.healthy(), labels=labels))
    ns.create(workloads.pod("loner", workloads.healthy(), labels=labels))
    ns.wait_for("the members to run", lambda: len(ns.list("Pod", fields="status.phase=Running")) == 2)
    ns.create(workloads.job("doomed", workloads.invalid_image(), labels=labels))


_JOB = ("Job", "doomed")
_SET = {("Job", "doomed-workers-0"): "PodFailurePolicy"}

SCENES = {
    "FailJob-without-logs": Scene("FailJob", doom, {_JOB: TYPO}, 2),
    "FailJob-with-logs": Scene("FailJob", _job(exits_beside_a_helper()), {_JOB: "ExitCode"}, 5, keeps_logs=True),
    "FailPod-without-logs": Scene("FailPod", _job(workloads.invalid_image(), backoffLimit=0), {_JOB: ""}, 4),
    "FailPod-with-logs": Scene(
        "FailPod", _job(exits_beside_a_helper(), backoffLimit=0), {_JOB: ""}, 4, keeps_logs=True
    ),
    "bare-pod": Scene(
        "FailPod", lambda ns: ns.create(workloads.pod("doomed", workloads.invalid_image())), {("Pod", "doomed"): ""}, 3
    ),
    "FailJobSet-with-logs": Scene(
        "FailJobSet", _job_set(exits_beside_a_helper()), _SET | {("JobSet", "doomed"): "ExitCode"}, 7, keeps_logs=True
    ),
    "FailJobSet-that-may-restart": Scene(
        "FailJobSet",
        _job_set(workloads.invalid_image(), failurePolicy={"maxRestarts": 3}),
        _SET | {("JobSet", "doomed"): TYPO},
        5,
    ),
    "FailGang": Scene(
        "FailGang",
        _gang,
        {_JOB: TYPO, ("Job", "sibling"): TYPO, ("Pod", "loner"): ""},
        8,
        announced=["doomed", "loner", "sibling"],
    ),
}

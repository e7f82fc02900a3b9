"""One workload for each way of ending that keeps the logs, with the state that a whole ending leaves."""

from collections.abc import Callable
from dataclasses import dataclass

from testcluster import workloads
from testcluster.api import condition
from tests.e2e.faults.checks import TYPO
from tests.e2e.outcomes import verdict
from tests.e2e.workloads import job_sets

FATAL = {"exitCodes": {"operator": "In", "values": [42]}}


@dataclass
class Scene:
    action: str
    create: Callable
    ends: dict[tuple[str, str], str]  # by kind and name: the reason that each fails with, if it is ours to give
    writes: int  # the fewest that the ending takes

    @property
    def rules(self):
        control = {"match": {"causes": [TYPO], "selector": {"matchLabels": {"role": "control"}}}, "action": "FailJob"}
        return [control, {"match": FATAL, "action": self.action}]

    def is_over(self, ns):
        announced = ns.events("doomed", reason="TriageEnded")
        return bool(announced) and all(condition(ns.get(*key), "Failed") for key in self.ends)

    def check(self, ns):
        objects = {key: ns.get(*key) for key in self.ends}
        assert len({verdict(obj)["time"] for obj in objects.values()}) == 1
        for key, reason in self.ends.items():
            assert not reason or condition(objects[key], "Failed")["reason"] == reason
        assert "exiting with 42" in ns.logs(verdict(next(iter(objects.values())))["pod"], "main")


def exits_beside_a_helper():
    """The pod goes on running after its fatal exit, so it has to be stopped."""
    spec = workloads.exits(42)
    spec["containers"].append(workloads.container(name="helper"))
    return spec


def _job(spec, **fields):
    return lambda ns: ns.create(workloads.job("doomed", spec, **fields))


def _job_set(spec):
    return lambda ns: job_sets.add_child(ns, job_sets.create(ns, "doomed"), spec)


_JOB = ("Job", "doomed")
_SET = {("Job", "doomed-workers-0"): "PodFailurePolicy"}

SCENES = {
    "FailJob": Scene("FailJob", _job(exits_beside_a_helper()), {_JOB: "ExitCode"}, 5),
    "FailPod": Scene("FailPod", _job(exits_beside_a_helper(), backoffLimit=0), {_JOB: ""}, 4),
    "FailJobSet": Scene("FailJobSet", _job_set(exits_beside_a_helper()), _SET | {("JobSet", "doomed"): "ExitCode"}, 7),
}

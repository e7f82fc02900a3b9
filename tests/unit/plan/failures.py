"""Small builders of failures on nodes. Times are given in seconds after T0."""

from tests.unit.builders import at
from triage.plan.node_faults import Failure
from triage.plan.suspect_nodes import SuspectNodes

SANDBOX, VOLUME, REGISTRY = "SandboxFailed", "VolumeUnavailable", "RegistryUnavailable"


def failure(workload, node="bad", cause=SANDBOX, time=0):
    """A workload's name begins with the letter that is its namespace."""
    return Failure(node, workload[0], workload, cause, at(time), at(time))


def failures(workloads, node="bad", cause=SANDBOX, time=0):
    return [failure(each, node, cause, time) for each in workloads.split()]


def suspects_among(some, nodes=100, now=0):
    judge = SuspectNodes()
    judge.update(some, nodes, at(now))
    return judge.suspects

"""An ending that a released controller left half done is finished, to the same result as that release reached."""

import json
from datetime import datetime

import pytest
import yaml

from testcluster.api import condition
from tests.e2e.outcomes import verdict
from tests.released.recordings import recorded
from tests.unit.simulation.requests import writing
from tests.unit.simulation.scheduler import NODE
from tests.unit.simulation.world import simulated


def restore(sim, namespace, path):
    ns = sim.namespace(namespace)
    for obj in json.loads(path.read_text())["items"]:
        if obj["kind"] == "Pod":
            obj["spec"]["nodeName"] = NODE
        sim.storage.restore(obj)
    return ns


def state(obj):
    if obj is None:
        return None
    status, failed = obj.get("status", {}), condition(obj, "Failed")
    found = {"verdictCondition": bool(condition(obj, "podtriage.io/Verdict")), "verdict": verdict(obj)}
    if obj["kind"] == "Pod":
        return found | {"phase": status["phase"], "reason": status.get("reason")}
    found |= {"failed": bool(failed), "reason": failed["reason"] if failed else None}
    return found | ({"terminalState": status.get("terminalState")} if obj["kind"] == "JobSet" else {})


@pytest.mark.parametrize("rules", ["the same", "none"])
@pytest.mark.parametrize(("folder", "name", "expected"), recorded("cut-off/expected.json"))
def test_an_ending_that_was_cut_off_is_finished(folder, name, expected, rules):
    policy = yaml.safe_load((folder.parent / "objects/policy.yaml").read_text())
    policy["metadata"]["namespace"] = name
    with simulated(start=datetime.fromisoformat(expected["savedAt"])) as sim:
        ns = restore(sim, name, folder / f"{name}.json")

        sim.start(policies=[policy] if rules == "the same" else [])
        sim.run(120)

        assert {key: state(ns.find(*key.split("/"))) for key in expected["final"]} == expected["final"]
        told = [each["involvedObject"] for each in ns.events(reason="TriageEnded")]
        assert sorted(f"{each['kind']}/{each['name']}" for each in told) == expected["announced"]
        written = {request.name for request in sim.network.seen(writing)}
        assert not written & {key.partition("/")[2] for key in expected["survivors"] if key.startswith("Job")}

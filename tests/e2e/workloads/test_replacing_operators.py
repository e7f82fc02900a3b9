"""A small operator that replaces each failed pod gets two endings and then a report, unless its kind is known."""

import threading
from contextlib import contextmanager
from itertools import count

import pytest

from testcluster import workloads as w
from tests.e2e.faults.checks import assert_one_event
from tests.e2e.outcomes import assert_left_alone, verdict
from tests.e2e.workloads import operators as o
from tests.e2e.workloads.objects import TYPO, endings, owned_by

RULES = [{"match": TYPO, "action": "FailJob"}]
KIND = """
apiVersion: podtriage.io/v1alpha1
kind: WorkloadKind
spec:
  apiVersion: example.com/v1
  kind: Simulation
  resource: simulations
  replacesPods: true
  end: {spec: {cancelled: true}}
  finished: {field: status.phase, values: [Cancelled]}
"""

pytestmark = pytest.mark.real_node


@contextmanager
def operator(ns, simulation):
    """Keep one pod going, and delete each that fails, until the Simulation is cancelled. Yield the pods' names."""
    made, stop = [], threading.Event()

    def run():
        for number in count():
            made.append(name := f"worker-{number}")
            ns.create(owned_by(simulation.get(), w.pod(name, w.invalid_image())))
            while ns.get("Pod", name)["status"]["phase"] != "Failed":
                if simulation.get()["spec"].get("cancelled"):
                    simulation.set_status({"phase": "Cancelled"})
                    return
                if stop.wait(0.2):
                    return
            ns.delete("Pod", name, grace=0)

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield made
    finally:
        stop.set()
        thread.join()


def test_two_endings_and_then_a_report_also_after_a_restart(ns, controller):
    running = controller(RULES)

    with operator(ns, o.Custom(ns, o.SIMULATION, "run")) as made:
        assert "has replaced 2 pods" in assert_one_event(ns, "run", "TriageReport")["message"]
        assert (endings(running), len(ns.events("run", reason="TriageEnded"))) == (2, 2)

        running.kill()
        ns.api.delete("Event", ns.events("run", reason="TriageReport")[0]["metadata"]["name"], ns.name)
        running.start()

        assert_one_event(ns, "run", "TriageReport")
        assert made == ["worker-0", "worker-1", "worker-2"]
        assert_left_alone(ns, "Pod", "worker-2")


def test_with_its_kind_in_a_file_the_job_itself_is_ended_once(ns, controller, tmp_path):
    (tmp_path / "kinds.yaml").write_text(KIND)
    running = controller(RULES, flags=["--workload-kinds", tmp_path / "kinds.yaml"])
    simulation = o.Custom(ns, o.SIMULATION, "run")

    with operator(ns, simulation) as made:
        ns.wait_for_phase("worker-0", "Failed")

    assert verdict(simulation.get())["cause"] == "InvalidImageName"
    assert (made, endings(running)) == (["worker-0"], 1)

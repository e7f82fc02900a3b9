"""One run of the benchmark of suspect nodes, whose figures are in docs/nodes.md."""

from benchmarks.simulated_cluster import BAD_NODES, SimulatedCluster
from triage.plan.suspect_nodes import SuspectNodes


def test_among_a_thousand_nodes_the_bad_ones_are_tainted_and_no_good_one():
    result = SimulatedCluster(0).run()

    assert min(result.failures[blame] for blame in ("mistake", "team", "outage", "blip")) > 100
    assert len(result.bad) == BAD_NODES
    assert (set(result.tainted), result.good_tainted) == (set(result.bad), set())


def test_the_same_run_taints_good_nodes_if_every_failure_counts(monkeypatch):
    monkeypatch.setattr(SuspectNodes, "_counted", lambda _self, here, _causes: tuple(here))

    assert SimulatedCluster(0).run().good_tainted

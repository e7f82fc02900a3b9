"""What spare nodes do without a cluster: placing, lending, and the option that starts them."""

from contextlib import suppress
from ipaddress import ip_network
from itertools import combinations
from unittest.mock import Mock

import pytest

from testcluster import workloads
from testcluster.__main__ import parser
from testcluster.node_layout import MAX_NODES, SPARE_KEY, NodeLayout
from testcluster.spare_node import SpareNode, borrow
from testcluster.state import State


@pytest.fixture
def spares(tmp_path):
    made = []
    for index in (1, 2):
        layout = NodeLayout(State(tmp_path), index)
        layout.folder.mkdir(parents=True)
        made.append(SpareNode(Mock(), layout))
        made[-1].restore = Mock()
    return made


def test_placing_adds_to_a_copy_of_the_spec(spares):
    spec = workloads.healthy() | {"nodeSelector": {"pool": "a"}, "tolerations": [{"key": "own"}]}
    placed = spares[0].place(spec)
    assert placed["nodeSelector"] == {"pool": "a", SPARE_KEY: "spare-1"}
    assert placed["tolerations"] == [{"key": "own"}, {"key": SPARE_KEY, "value": "spare-1", "effect": "NoSchedule"}]
    assert (spec["nodeSelector"], spec["tolerations"]) == ({"pool": "a"}, [{"key": "own"}])


def test_a_node_has_one_borrower_at_a_time(spares):
    with borrow(spares) as first, borrow(spares) as second:
        assert (first.name, second.name) == ("spare-1", "spare-2")
        assert [spare.try_lock() for spare in spares] == [None, None]
    with borrow(spares) as again:
        assert again is first


def test_a_node_is_restored_before_it_is_lent_and_after_a_failure(spares):
    with suppress(RuntimeError), borrow(spares) as spare:
        assert spare.restore.call_count == 1
        raise RuntimeError("the test failed")
    assert spare.restore.call_count == 2


def test_no_two_nodes_share_pod_addresses(tmp_path):
    ranges = [ip_network(NodeLayout(State(tmp_path), index).pod_range) for index in range(MAX_NODES)]
    assert not any(one.overlaps(other) for one, other in combinations(ranges, 2))


@pytest.mark.parametrize("count", ["0", "-1", str(MAX_NODES + 1), "many"])
def test_an_impossible_number_of_nodes_is_refused(count, capsys):
    with pytest.raises(SystemExit):
        parser().parse_args(["run", "--nodes", count, "--", "true"])
    assert "argument --nodes: invalid" in capsys.readouterr().err

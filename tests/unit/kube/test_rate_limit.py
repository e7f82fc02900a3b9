"""How namespaces share the limit on requests, on a paused clock."""

import asyncio

import pytest

from tests.unit.simulation.clock import paused_loop
from triage.kube.pacing import CLUSTER, RateLimit


@pytest.fixture
def loop():
    with paused_loop() as paused:
        yield paused
        for task in asyncio.all_tasks(paused):
            task.cancel()
        paused.advance(0.1)


def test_a_quiet_namespace_goes_ahead_of_thousands_of_anothers_writes(loop):
    limit = RateLimit(10)
    writes = [loop.create_task(limit.wait_to_write("busy")) for _ in range(2000)]
    loop.advance(1)

    reads = [loop.create_task(limit.wait_to_read("quiet")) for _ in range(5)]
    loop.advance(0.6)

    assert all(each.done() for each in reads)
    assert sum(each.done() for each in writes) <= 20 + 11


def test_busy_namespaces_get_equal_shares_however_much_each_asks_for(loop):
    limit = RateLimit(10)
    many = [loop.create_task(limit.wait_to_write("many")) for _ in range(1000)]
    few = [loop.create_task(limit.wait_to_read("few")) for _ in range(200)]

    loop.advance(18)

    assert sum(each.done() for each in many) == pytest.approx(100, abs=2)
    assert sum(each.done() for each in few) == pytest.approx(100, abs=2)


def test_a_request_that_is_given_up_uses_no_turn(loop):
    limit = RateLimit(1)
    *given_up, last = (loop.create_task(limit.wait_to_read("ml")) for _ in range(50))
    loop.advance(0.1)

    for each in given_up:
        each.cancel()
    loop.advance(1)

    assert last.done()


@pytest.mark.parametrize(("held", "passed"), [("ml", [False, True]), (CLUSTER, [False, False])])
def test_a_hold_reaches_only_its_namespace_unless_it_is_the_clusters(loop, held, passed):
    limit = RateLimit(10)
    limit.hold(held, 5)
    reads = [loop.create_task(limit.wait_to_read(namespace)) for namespace in ("ml", "web")]

    loop.advance(4)
    assert [each.done() for each in reads] == passed
    loop.advance(2)
    assert all(each.done() for each in reads)

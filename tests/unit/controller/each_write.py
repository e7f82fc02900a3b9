"""Runs a scene once for each of its writes, with a fault aimed at that write."""

import itertools

from tests.e2e.faults.checks import succeeded
from tests.unit.simulation.fixtures import SEED
from tests.unit.simulation.world import simulated


def nth(number, when):
    """Picks the request of this number among those that `when` picks."""
    counter = itertools.count(1)
    return lambda request: when(request) and next(counter) == number


def at_each_write(run, *, more_than):
    """Call `run` with a new simulation and a test that picks one write. The scene must have `more_than` writes."""
    for number in itertools.count(1):
        with simulated(SEED) as sim:
            try:
                run(sim, nth(number, succeeded))
            except AssertionError as error:
                error.add_note(f"The fault was aimed at write {number}.")
                raise
            if number >= len(sim.network.seen(succeeded)):
                assert number > more_than
                return

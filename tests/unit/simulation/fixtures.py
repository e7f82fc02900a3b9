"""Fixtures for tests that use the simulation. SIMULATION_SEED chooses another run of them all."""

import os

import pytest

from tests.unit.simulation.world import simulated

SEED = int(os.environ.get("SIMULATION_SEED", "0"))


@pytest.fixture
def sim():
    with simulated(SEED) as simulation:
        yield simulation


@pytest.fixture
def ns(sim):
    return sim.namespace("ml")


@pytest.fixture
def network(sim):
    return sim.network

"""Fixtures for tests that use the simulation. SIMULATION_SEED chooses another run of them all."""

import os

import pytest

from tests.unit.simulation.world import simulated


@pytest.fixture
def sim():
    with simulated(int(os.environ.get("SIMULATION_SEED", "0"))) as simulation:
        yield simulation


@pytest.fixture
def ns(sim):
    return sim.namespace("ml")


@pytest.fixture
def network(sim):
    return sim.network

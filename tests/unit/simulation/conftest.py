from tests.unit.simulation.fixtures import network, ns, sim  # noqa: F401  # pytest finds fixtures by name

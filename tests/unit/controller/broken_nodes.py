"""Nodes on which no sandbox can be made, and the teams whose Jobs land there."""

from testcluster import workloads as w

SANDBOX = "SandboxFailed"
BAD, GOOD = "bad", "good"


def add_nodes(sim, *broken):
    """The scheduler prefers the broken nodes. Beside them the cluster has GOOD and the simulation's first node."""
    sim.add_nodes(*broken, GOOD)
    sim.kubelet.broken_networks.update(broken)


def pinned(node, spec=None):
    return (spec or w.healthy()) | {"nodeName": node}


def submit(sim, node, teams="abc", name="train"):
    """Create a Job on the node for each letter of `teams`, and return their namespaces.

    A team's first Job has this name, and its further ones have a number after it.
    """
    namespaces = [sim.namespace(f"team-{team}") for team in teams]
    for position, each in enumerate(namespaces):
        earlier = teams[:position].count(teams[position])
        each.create(w.job(f"{name}-{earlier}" if earlier else name, pinned(node)))
    return namespaces


def suspects(running, **labels):
    return running.metric("triage_suspect_nodes", **labels)


def wait_for_suspicion(sim, running, node=BAD):
    sim.wait_for(f"{node} to be suspect", lambda: suspects(running, node=node, cause=SANDBOX), 60)

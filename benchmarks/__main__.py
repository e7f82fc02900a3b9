"""`make bench`. It runs inside a test cluster, which has a node only for `lateness`."""

import asyncio
import compileall
from pathlib import Path

import click

import triage
from benchmarks import commands, hostile, lateness, mass, nodes, reaction, replayed
from benchmarks.footprint import HealthyPods
from benchmarks.load import connected
from benchmarks.stored import Copies
from testcluster.cluster import Cluster
from testcluster.crds import install_output_crds

# `mass` leaves thousands of stuck pods behind, so it is best given a cluster of its own, as `make bench` does.
PARTS = ("commands", "replayed", "nodes", "footprint", "latency", "largest", "mass", "hostile", "lateness")


@click.command()
@click.argument("parts", nargs=-1, required=True, type=click.Choice(PARTS))
@click.option("--scale", default=1.0, type=click.FloatRange(0.01, 1), help="Shrink every count by this factor.")
def main(parts: tuple[str, ...], scale: float) -> None:
    """Run the named parts of the benchmark."""
    # An installed package has its bytecode, as the other watchers do. A checkout may have to compile at every start.
    compileall.compile_dir(Path(triage.__file__).parent, quiet=1)
    asyncio.run(_run(Cluster.current(), parts, scale))


async def _run(cluster: Cluster, parts: tuple[str, ...], scale: float) -> None:
    def scaled(count: int) -> int:
        return round(count * scale)

    print(f"Kubernetes {cluster.version}")
    install_output_crds(cluster.api)
    copies = Copies(cluster)
    if "commands" in parts:
        commands.command_line(copies, scaled(20_000))
    if "lateness" in parts:
        lateness.lateness(cluster)
    if "replayed" in parts:
        await replayed.at_the_limit(copies, scaled(150_000))
        await replayed.cost_of_each(copies, scaled(20_000))
        await replayed.churn(copies, scaled(108_000))  # ten a second for three hours
    if "nodes" in parts:
        await nodes.cost_of_nodes(scaled(5_000))
    async with connected(cluster) as load:
        if "mass" in parts:
            await mass.mass_ending(cluster, load, scaled(5_000))
        if "hostile" in parts:
            await hostile.beside_each(cluster, load, scaled(2_500))
        healthy = HealthyPods(cluster, load)
        if "footprint" in parts:
            await healthy.grow_to(scaled(5_000))
            await healthy.memory()
            await healthy.grow_to(scaled(20_000))
            await healthy.compare(scaled(10_000))
        if "latency" in parts:
            await healthy.grow_to(scaled(20_000))
            await reaction.latency(cluster, load, scaled(300))
        if "largest" in parts:
            await healthy.grow_to(scaled(50_000))
            await healthy.memory()


main()

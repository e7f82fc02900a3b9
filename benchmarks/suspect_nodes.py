"""`python -m benchmarks.suspect_nodes`: how well bad nodes are told from good ones. It needs no cluster."""

from collections import Counter
from statistics import median, quantiles

import click

from benchmarks.simulated_cluster import NODES, SimulatedCluster


@click.command()
@click.option("--seeds", default=100, type=click.IntRange(1), show_default=True, help="How many runs to make.")
@click.option("--first", default=0, show_default=True, help="The first run's seed.")
def main(seeds: int, first: int) -> None:
    """Simulate a cluster with bad nodes, users' mistakes and an outage, and count the nodes that are tainted."""
    results = {seed: SimulatedCluster(seed).run() for seed in range(first, first + seeds)}
    for seed, each in results.items():
        for name in sorted(each.bad.keys() - each.tainted.keys()):
            print(f"seed {seed}: missed {name}, which failed {each.lost[name]} pods with {each.bad[name].cause}")
        for name in sorted(each.good_tainted):
            print(f"seed {seed}: tainted {name}, which was good")
    runs = list(results.values())
    bad = [(each, name) for each in runs for name in each.bad]
    found = [(each, name) for each, name in bad if name in each.tainted]
    failures = sum((each.failures for each in runs), Counter[str]())
    print(f"{seeds} runs of {NODES:,} nodes, with {sum(each.pods for each in runs):,} pods; failed: {dict(failures)}")
    print(f"Bad nodes tainted: {len(found)} of {len(bad)}")
    for cause, number in sorted(Counter(each.bad[name].cause for each, name in bad).items()):
        print(f"  {cause}: {sum(each.bad[name].cause == cause for each, name in found)} of {number}")
    if len(found) > 1:
        print(
            "Seconds from the first failure:", _spread([r.tainted[name] - r.first_failure[name] for r, name in found])
        )
        print("Pods that failed there until then:", _spread([each.lost[name] for each, name in found]))
    print("Good nodes tainted:", sum(len(each.good_tainted) for each in runs))
    print("Good nodes reported as suspect:", sum(len(each.good_confirmed) for each in runs))
    print("Good nodes suspect for any time:", sum(len(each.good_suspected) for each in runs))
    print("Most nodes tainted at once:", max(each.most_tainted for each in runs))


def _spread(values: list[float]) -> str:
    ninetieth = quantiles(values, n=10, method="inclusive")[-1]
    return f"median {median(values):.0f}, 90th percentile {ninetieth:.0f}, most {max(values):.0f}"


if __name__ == "__main__":
    main()

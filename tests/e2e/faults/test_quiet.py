"""What the controller costs while nothing happens."""

import time

from testcluster import workloads
from testcluster.waiting import wait_for
from tests.e2e.faults.checks import assert_no_hot_loop, doom, ended_once, watching
from tests.e2e.outcomes import diagnosed

WATCH_SECONDS = 4


def requests_during_renewals(proxy, count=4):
    since = time.monotonic()
    wait_for("the watches to be renewed", lambda: len(proxy.seen(watching("pods"), since)) > count)
    return proxy.seen(since=since)


def test_a_quiet_cluster_costs_only_watches_and_the_lease(ns, proxy, proxied):
    election = ["--leader-elect", f"--lease-namespace={ns.name}"]
    proxied(f"--watch-timeout={WATCH_SECONDS}s", "--no-policy-resources", *election)
    ns.create(workloads.job("healthy", workloads.healthy()))
    ns.create(workloads.job("stuck", workloads.missing_secret()))
    ended_once(ns, doom(ns), proxy)
    diagnosed(ns, "stuck", "MissingSecret")
    requests_during_renewals(proxy, 1)  # the ending's last reads

    requests = requests_during_renewals(proxy)
    assert [each for each in requests if not each.watch and each.resource != "leases"] == []
    assert_no_hot_loop([each for each in requests if each.resource == "leases"])
    assert_no_hot_loop([each for each in requests if each.watch], streams=3)

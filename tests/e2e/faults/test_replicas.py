"""Leaders, standbys, and replicas that know nothing of each other."""

import json
import threading
from contextlib import suppress

import pytest

from testcluster.waiting import wait_for
from tests.e2e.faults.checks import RULES, assert_no_step_repeated, doom, ended_once, writing_verdict


@pytest.fixture
def electing(ns):
    return lambda seconds: ["--leader-elect", f"--lease-namespace={ns.name}", f"--lease-duration={seconds}s"]


def wait_until_leading(running, timeout=120):
    wait_for("triage_leader to be 1", lambda: running.metric("triage_leader") == 1, timeout)


def renewing(request):
    return request.resource == "leases" and request.method != "GET"


def test_a_standby_writes_nothing_and_takes_over_on_sigterm_before_the_lease_runs_out(
    ns, proxy, proxied, new_proxy, controller, electing
):
    leader = proxied(*electing(60))
    wait_until_leading(leader)
    other = new_proxy()
    standby = controller(RULES, flags=electing(60), kubeconfig=other.kubeconfig)
    ended_once(ns, doom(ns, "first"), proxy)
    assert not other.seen(lambda request: request.method != "GET")

    assert leader.stop() == 0
    assert json.loads(proxy.seen(renewing)[-1].body)["spec"]["holderIdentity"] == ""
    wait_until_leading(standby, timeout=45)
    ended_once(ns, doom(ns, "second"), other)
    ended_once(ns, "first")
    assert_no_step_repeated(proxy, other)


def test_a_lease_namespace_that_does_not_exist_is_named_in_the_log(controller):
    running = controller(flags=["--leader-elect", "--lease-namespace=no-such-namespace"])
    warnings = wait_for("a warning", lambda: running.logs(event="cannot create the lease"))
    assert "no-such-namespace" in warnings[0]["error"]


def test_two_replicas_with_no_election_end_each_workload_once(ns, new_proxy, controller):
    proxies = [new_proxy(), new_proxy()]
    replicas = [controller(RULES, kubeconfig=each.kubeconfig) for each in proxies]
    both_decided = threading.Barrier(2)

    def meet():
        with suppress(threading.BrokenBarrierError):
            both_decided.wait(60)

    for each in proxies:
        each.before(writing_verdict, meet)
    ended_once(ns, doom(ns, "raced"))
    assert not both_decided.broken
    for name in [doom(ns, f"doomed-{number}") for number in range(5)]:
        ended_once(ns, name)
    assert_no_step_repeated(*proxies)
    assert sum(each.metric("triage_actions_total", result="ended") for each in replicas) == 6

"""The API server restarts, and etcd forgets its history."""

import asyncio
import time

import pytest

from testcluster import workloads
from testcluster.waiting import wait_for
from tests.e2e.faults.checks import assert_no_hot_loop, doom, ended_once, watching
from tests.e2e.outcomes import assert_left_alone, only_pod
from tests.unit.kube.scripted import Recorder, until
from triage.kube import watch
from triage.kube.client import Client
from triage.kube.credentials import Access
from triage.kube.listing import Query
from triage.kube.resources import EVENTS


def test_what_happened_unseen_before_a_restart_and_a_compaction_is_found_by_a_new_list(cluster, ns, proxy, proxied):
    running = proxied("--leader-elect", f"--lease-namespace={ns.name}", "--lease-duration=6s")
    ended_once(ns, doom(ns, "before"), proxy)
    with proxy.silence(watching()):
        ns.create(workloads.job("healthy", workloads.healthy()))
        only_pod(ns, doom(ns, "unseen"))
        ns.wait_for("the kubelet's word", lambda: len(ns.events(reason="InspectFailed")) >= 2)
        began = time.monotonic()
        with cluster.api_server_down():
            proxy.cut()
            cluster.compact_etcd()
            wait_for("the lease to lapse", lambda: running.metric("triage_leader") == 0)
            assert running.http("/healthz").status == 200
    during = proxy.seen(since=began)
    proxy.cut()  # a watch that came back during the silence would stay silent until it timed out

    def listed():
        return {each.resource for each in proxy.seen(lambda each: each.listing, began)}

    ended_once(ns, "unseen", proxy)
    wait_for("the new lists", lambda: {"pods", "jobs", "events"} <= listed())
    assert_no_hot_loop(during, streams=8)
    assert_left_alone(ns, "Job", "healthy")
    ended_once(ns, "before", proxy)
    assert running.metric("triage_actions_total", result="ended") == 2


@pytest.mark.parametrize(("oldest_place", "lists"), [(0, 1), (3600, 2)], ids=["keeping its place", "control"])
async def test_a_quiet_watch_on_events_that_keeps_its_place_needs_no_list_after_a_compaction(
    cluster, ns, proxy, monkeypatch, oldest_place, lists
):
    """As the API server does, this compacts what was history a while ago."""
    monkeypatch.setattr(watch, "OLDEST_PLACE_SECONDS", oldest_place)

    async def renewals(count):
        total = len(proxy.seen(watching())) + count
        await until(lambda: len(proxy.seen(watching())) >= total)

    sink = Recorder()
    async with Client(Access(str(proxy.kubeconfig))) as client:
        task = asyncio.create_task(watch.Watcher(client, Query(EVENTS, ns.name), sink, seconds=1).run())
        await renewals(1)
        for name in ("time", "passes"):
            revision = ns.create(workloads.config_map(name))["metadata"]["resourceVersion"]
        await renewals(3)
        cluster.compact_etcd(int(revision))
        await renewals(3)
        about = {"kind": "Pod", "namespace": ns.name, "name": "it"}
        ns.create({"apiVersion": "v1", "kind": "Event", "metadata": {"name": "news"}, "involvedObject": about})
        await until(lambda: "put news" in sink.calls)
        task.cancel()
    assert sink.calls.count("begin") == lists

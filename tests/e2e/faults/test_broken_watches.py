"""Watches that break, lag or carry something odd. A stale view ends nothing."""

import pytest

from testcluster import workloads
from testcluster.controller import policy
from testcluster.waiting import wait_for
from tests.e2e.faults.checks import (
    TYPO,
    assert_no_hot_loop,
    assert_one_event,
    doom,
    ended_once,
    struck,
    watching,
    write_policy,
)
from tests.e2e.outcomes import assert_left_alone, diagnosed, only_pod


def pod_lists(proxy):
    return proxy.seen(lambda request: request.listing and request.resource == "pods")


def test_a_silent_watch_is_replaced_and_misses_nothing(ns, proxy, proxied):
    running = proxied("--watch-timeout=4s")
    silence = proxy.silence(watching("pods"), times=2)
    struck(silence)
    ended_once(ns, doom(ns), proxy)
    assert any("timed out" in each["error"] for each in running.logs(event="watch failed", resource="pods"))
    assert len(pod_lists(proxy)) == 1
    assert_no_hot_loop(proxy.seen(watching("pods")))


def test_a_stream_cut_in_the_middle_of_a_line_goes_on_from_the_last_whole_one(ns, proxy, proxied):
    proxied()
    tears = [proxy.tear(watching(resource), times=3) for resource in ("pods", "jobs")]
    ended_once(ns, doom(ns), proxy)
    assert [tear.hits for tear in tears] == [3, 3]
    assert len(pod_lists(proxy)) == 1
    assert_no_hot_loop(proxy.seen(watching("pods")))


def test_the_list_after_a_410_finds_what_came_and_forgets_what_went(ns, proxy, proxied):
    running = proxied()
    ns.create(workloads.job("goes", workloads.never_pull()))
    diagnosed(ns, "goes", "ErrImageNeverPull")
    with proxy.answer(lambda request: request.resource == "pods", 410) as gone:
        proxy.cut(watching("pods"))
        struck(gone)
        assert running.metric("triage_stuck_pods", cause="ErrImageNeverPull") == 1
        ns.delete("Job", "goes")
        only_pod(ns, doom(ns))
        ns.wait_for("the pod to go", lambda: not ns.pods("goes"))
    ended_once(ns, "doomed", proxy)
    wait_for("the pod to be forgotten", lambda: running.metric("triage_stuck_pods") == 0)
    assert_no_hot_loop(pod_lists(proxy))


def test_nothing_is_ended_while_a_watch_is_broken(ns, proxy, proxied):
    running, resource = proxied(), "events"
    with proxy.answer(watching(resource), 503) as broken:
        proxy.cut(watching(resource))
        struck(broken)
        doom(ns)
        wait_for("the ending to be held", lambda: running.metric("triage_held_endings", reason="stale") == 1)
        wait_for("/readyz to name the watch", lambda: resource in running.http("/readyz").data.decode())
        assert running.http("/healthz").status == 200
        assert_left_alone(ns, "Job", "doomed")
    ended_once(ns, "doomed", proxy)
    assert_no_hot_loop(proxy.seen(watching(resource)), streams=2)


@pytest.mark.real_node
def test_a_pod_whose_repair_a_lagging_watch_has_yet_to_show_is_not_ended(ns, proxy, proxied):
    running = proxied()
    write_policy(running, policy([], ns.name, name="pause", paused=True))
    wait_for("the pause", lambda: running.logs(event="policies reloaded"))
    for name in ("repaired", "control"):
        ns.create(workloads.job(name, workloads.healthy("localhost/Typo")))
        assert_one_event(ns, name, "TriageHeld")
    name = diagnosed(ns, "repaired", TYPO)["metadata"]["name"]

    with proxy.stall(watching()):
        ns.patch("Pod", name, {"spec": {"containers": [{"name": "main", "image": workloads.BUSYBOX}]}}, how="strategic")
        ns.wait_for_phase(name, "Running")
        (running.rules_dir / "pause.yaml").unlink()
        ended_once(ns, "control", proxy)
        wait_for("the last look", lambda: proxy.seen(lambda each: each.method == "GET" and each.path.endswith(name)))
        assert running.stop() == 0
    assert_left_alone(ns, "Job", "repaired")


def test_a_pod_of_one_and_a_half_megabytes_is_watched_listed_and_ended(ns, proxy, proxied):
    spec = workloads.invalid_image()
    spec["containers"][0]["env"] = [{"name": "BALLAST", "value": "x" * 1_500_000}]
    ns.create(workloads.job("listed", spec))
    only_pod(ns, "listed")
    running = proxied()
    ns.create(workloads.job("watched", spec))
    ended_once(ns, "listed", proxy)
    ended_once(ns, "watched", proxy)
    assert not running.logs(event="object passed over")

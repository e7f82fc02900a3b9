"""Requests that are throttled, fail, conflict, or are not allowed."""

import math
from itertools import pairwise

import pytest

from testcluster import workloads
from testcluster.api import condition
from testcluster.waiting import wait_for
from tests.e2e.faults.account import Account
from tests.e2e.faults.checks import assert_no_hot_loop, doom, ended_once, sealing, struck, touch
from tests.e2e.outcomes import assert_left_alone, only_pod

WATCHES = 7  # policies, CronJobs, Jobs, pods, two of Events, and the namespace


def test_a_429_is_not_tried_again_before_its_retry_after(ns, proxy, proxied):
    running = proxied()
    proxy.answer(sealing, 429, retry_after=3, times=3)
    ended_once(ns, doom(ns), proxy)
    tries = proxy.seen(sealing)
    assert [each.status for each in tries[:3]] == [429] * 3
    assert all(later.at - earlier.at >= 3 for earlier, later in pairwise(tries[:4]))
    assert running.metric("triage_api_errors_total", code="429") == 3


@pytest.mark.parametrize("status", [429, 503])
def test_a_server_that_refuses_everything_is_asked_ever_less_often(ns, proxy, proxied, status):
    proxied()
    with proxy.answer(bool, status) as outage:
        proxy.cut()
        doom(ns)
        struck(outage, 4 * WATCHES)
    assert_no_hot_loop(proxy.seen(lambda request: request.status == status), streams=WATCHES + 1)
    ended_once(ns, "doomed", proxy)


def test_a_controller_that_starts_during_an_outage_waits_for_its_end(ns, proxy, proxied):
    with proxy.answer(bool, 503) as outage:
        running = proxied(wait=False)
        doom(ns)
        struck(outage, 12)
        assert (running.http("/healthz").status, running.http("/readyz").status) == (200, 503)
    ended_once(ns, "doomed", proxy)


def test_writes_that_fail_are_tried_again_with_back_off(ns, proxy, proxied):
    running = proxied()
    with proxy.answer(lambda request: request.write, 500):
        doom(ns)
        wait_for("five tries", lambda: len(proxy.seen(sealing)) >= 5)
        assert_left_alone(ns, "Job", "doomed")
    ended_once(ns, "doomed", proxy)
    assert_no_hot_loop(proxy.seen(sealing))
    assert running.metric("triage_actions_total", result="error") >= 4
    assert running.metric("triage_actions_total", result="ended") == 1


def test_an_event_that_cannot_be_written_follows_the_ending(ns, proxy, proxied):
    proxied()
    with proxy.answer(lambda request: request.method == "POST", 403) as refusal:
        ns.wait_for_condition("Job", doom(ns), "Failed")
        struck(refusal, 3)
    ended_once(ns, "doomed", proxy)
    assert_no_hot_loop(proxy.seen(lambda request: request.method == "POST"))


def test_conflicts_cost_no_budget_and_only_delay_the_ending(api, ns, proxy, proxied):
    running = proxied("--namespace-budget=1")
    proxy.before(sealing, lambda: touch(api, proxy.seen(sealing)[-1]), times=6)
    ended_once(ns, doom(ns), proxy)
    assert [each.status for each in proxy.seen(sealing)[:6]] == [409] * 6
    assert_no_hot_loop(proxy.seen(sealing), streams=2)
    assert not ns.events(reason="TriageHeld")
    assert running.metric("triage_actions_total", result="error") == 0


def test_refused_writes_cost_no_budget(ns, proxy, proxied):
    proxied("--namespace-budget=1")
    proxy.answer(sealing, 403, times=2)
    doom(ns)
    ns.wait_for("an Event", lambda: ns.events(reason="TriageHeld") or ns.events(reason="TriageEnded"))
    assert not ns.events(reason="TriageHeld")
    ended_once(ns, "doomed", proxy)


@pytest.mark.parametrize(("kind", "build"), [("Job", workloads.job), ("Pod", workloads.pod)])
def test_a_namesake_that_comes_between_decision_and_write_is_not_ended(ns, proxy, proxied, kind, build):
    def replace():
        ns.delete(kind, "same", grace=0)
        ns.create(build("same", workloads.healthy()))

    proxied()
    proxy.before(sealing, replace)
    ns.create(build("same", workloads.invalid_image()))
    [write] = wait_for("the write", lambda: proxy.seen(lambda request: sealing(request) and request.status))
    assert write.status in (409, 422)
    ended_once(ns, doom(ns, "control"), proxy)
    assert_left_alone(ns, kind, "same")
    assert len(proxy.seen(lambda request: sealing(request) and request.path == write.path)) == 1


def test_a_job_suspended_between_decision_and_write_is_not_ended(ns, proxy, proxied):
    proxied()
    proxy.before(sealing, lambda: ns.patch("Job", "doomed", {"spec": {"suspend": True}}))
    ns.wait_for_condition("Job", doom(ns), "Suspended")
    ended_once(ns, doom(ns, "control"), proxy)
    assert not condition(ns.get("Job", "doomed"), "FailureTarget")
    ns.patch("Job", "doomed", {"spec": {"suspend": False}})
    ended_once(ns, "doomed", proxy)


def test_a_rotated_token_is_picked_up_without_a_restart(ns, proxy, proxied):
    account = Account(ns)
    proxy.use_token(account.new_token())
    proxied("--namespaced", "--watch-timeout=4s")
    account.revoke_token()
    wait_for("refusals", lambda: len(proxy.seen(lambda request: request.status == 401)) >= 4 * WATCHES)
    doom(ns)
    proxy.use_token(token := account.new_token())
    ended_once(ns, "doomed", proxy)
    assert proxy.seen(sealing)[-1].token == token
    assert_no_hot_loop(proxy.seen(lambda request: request.status == 401), streams=2 * WATCHES)


def test_work_goes_on_when_rights_that_were_removed_are_restored(ns, proxy, proxied):
    account = Account(ns)
    proxy.use_token(account.new_token())
    running = proxied("--namespaced", "--watch-timeout=4s")
    account.deny()
    wait_for("/readyz to fail", lambda: running.http("/readyz").status == 503)
    only_pod(ns, doom(ns))
    assert any("forbidden" in each["error"] for each in running.logs(event="watch failed"))
    account.grant()
    ended_once(ns, "doomed", proxy)
    assert_no_hot_loop(proxy.seen(lambda request: request.status == 403), streams=WATCHES)
    running.wait_until_ready()


def test_the_request_limit_slows_endings_down_and_loses_none(ns, proxy, proxied):
    names = [doom(ns, f"doomed-{number}") for number in range(8)]
    proxied("--requests-per-second=4")
    for name in names:
        ended_once(ns, name, proxy)
    sent = proxy.seen(lambda request: not request.watch)
    assert len(sent) >= 4 * len(names)
    assert len(sent) <= math.ceil(4 * (sent[-1].at - sent[0].at)) + 2 * 4 + 2

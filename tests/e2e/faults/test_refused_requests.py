"""Requests that are throttled, fail, conflict, or are not allowed."""

from itertools import pairwise

import pytest

from testcluster import workloads
from testcluster.api import condition
from testcluster.waiting import wait_for
from tests.e2e.faults.account import Account
from tests.e2e.faults.checks import assert_no_hot_loop, doom, ended_once, writing_verdict
from tests.e2e.outcomes import assert_left_alone, only_pod

WATCHES = 7  # policies, CronJobs, Jobs, pods, two of Events, and the namespace


def test_a_429_is_not_tried_again_before_its_retry_after(ns, proxy, proxied):
    running = proxied()
    proxy.answer(writing_verdict, 429, retry_after=3, times=3)
    ended_once(ns, doom(ns), proxy)
    tries = proxy.seen(writing_verdict)
    assert [each.status for each in tries[:3]] == [429] * 3
    assert all(later.at - earlier.at >= 3 for earlier, later in pairwise(tries[:4]))
    assert running.metric("triage_api_errors_total", code="429") == 3


@pytest.mark.parametrize(("kind", "build"), [("Job", workloads.job), ("Pod", workloads.pod)])
def test_a_namesake_that_comes_between_decision_and_write_is_not_ended(ns, proxy, proxied, kind, build):
    def replace():
        ns.delete(kind, "same", grace=0)
        ns.create(build("same", workloads.healthy()))

    proxied()
    proxy.before(writing_verdict, replace)
    ns.create(build("same", workloads.invalid_image()))
    [write] = wait_for("the write", lambda: proxy.seen(lambda request: writing_verdict(request) and request.status))
    assert write.status in (409, 422)
    ended_once(ns, doom(ns, "control"), proxy)
    assert_left_alone(ns, kind, "same")
    assert len(proxy.seen(lambda request: writing_verdict(request) and request.path == write.path)) == 1


def test_a_job_suspended_between_decision_and_write_is_not_ended(ns, proxy, proxied):
    proxied()
    proxy.before(writing_verdict, lambda: ns.patch("Job", "doomed", {"spec": {"suspend": True}}))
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
    assert proxy.seen(writing_verdict)[-1].token == token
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

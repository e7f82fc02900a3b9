"""Storms, pacing and retries, on a paused clock."""

import asyncio
import time
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.notices.messages import NOON, counted, message, new_metrics
from tests.unit.simulation.clock import paused_loop
from triage.notices.notice import Result
from triage.notices.outside import backlog
from triage.notices.outside.delivery import BURST, Delivery
from triage.notices.outside.sender import DURING_A_ROTATION, DURING_AN_OUTAGE, Failure


class Destination:
    """A sender that keeps what it is sent, with its delivery."""

    most_per_request, seconds_per_request = 1, 1.0

    def __init__(self, loop):
        self.run, self.loop, self.metrics, self.start = loop.advance, loop, new_metrics(), time.monotonic()
        self.got, self.times, self.answer = [], [], lambda _: None
        self.delivery = Delivery("webhook", self, self.metrics)

    async def send(self, summaries):
        self.times.append(time.monotonic() - self.start)
        await asyncio.sleep(0.01)
        if not (failure := self.answer(summaries[0])):
            self.got += summaries
        return failure

    async def close(self):
        pass

    def put(self, *messages):
        for each in messages:
            self.delivery.put(each, time.monotonic())

    def counts(self):
        return [summary.count for summary in self.got]


@pytest.fixture
def chat():
    with paused_loop() as loop:
        destination = Destination(loop)
        task = loop.create_task(destination.delivery.run())
        yield destination
        assert task.cancel()
        loop.advance(1)


def storm(size, namespace="ml", **fields):
    return [message(f"run-{n}", namespace, **fields) for n in range(size)]


def test_a_lone_message_goes_out_at_once_and_so_does_each_of_a_trickle(chat):
    for sent in range(1, 30):
        chat.put(message())
        chat.run(0.05)
        assert chat.counts() == [1] * sent
        chat.run(10)


def test_a_storm_is_a_few_messages_and_a_summary_and_delays_no_other_namespace_or_team(chat):
    chat.put(*storm(5000))
    chat.run(0.01)
    chat.put(message(namespace="etl"), message(labels={"team": "b"}))
    chat.run(0.2)
    assert chat.counts() == [1] * 7
    chat.run(30)
    assert chat.counts() == [1] * 7 + [4995]
    assert [counted(chat.metrics, result) for result in ("sent", "summarised", "dropped")] == [7, 4995, 0]


def test_a_long_storm_has_ever_fewer_summaries_and_then_ends(chat):
    for _ in range(900):
        chat.put(message())
        chat.run(1)
    chat.run(600)
    assert [round(each) for each in chat.times[5:]] == [30, 90, 210, 450, 750, 1050]
    chat.put(message())
    chat.run(0.05)
    assert sum(chat.counts()) == 901


def test_a_warning_waits_a_minute_at_most_in_a_long_storm(chat):
    for _ in range(230):
        chat.put(message())
        chat.run(1)
    chat.put(message(result=Result.WARNED, not_before=NOON))
    chat.run(61)
    assert chat.got[-1].not_before == NOON


def test_an_outage_in_hundreds_of_namespaces_is_a_few_messages_for_each_team(chat):
    for n in range(300):
        chat.put(*storm(10, f"ns-{n}", labels={"team": f"team-{n % 3}"}))
    chat.put(lone := message(cause="MissingKey", labels={"team": "team-0"}))
    chat.run(1)
    assert (lone, 1) in [(summary.first, summary.count) for summary in chat.got]
    chat.run(31)
    assert sum(chat.counts()) == 3001
    assert len(chat.got) <= BURST
    assert all(len({int(name[3:]) % 3 for name in each.namespaces}) == 1 for each in chat.got if each.count > 1)


def test_after_a_burst_the_pace_is_one_request_a_second(chat):
    chat.put(*(message(namespace=f"ns-{n}", labels={"team": str(n)}) for n in range(100)))
    chat.run(100)
    assert chat.counts() == [1] * 100
    assert min(later - earlier for earlier, later in pairwise(chat.times[BURST:])) > 0.99


def test_a_destination_that_comes_back_gets_everything_in_order(chat):
    chat.answer = lambda _: Failure("HTTP 503")
    chat.put(warning := message(result=Result.WARNED), recovery := message(result=Result.RECOVERED))
    chat.run(600)
    assert 20 < counted(chat.metrics, "failed") < 50
    assert chat.metrics.registry.get_sample_value("triage_notices_queued", {"destination": "webhook"}) == 2
    chat.answer = lambda _: None
    chat.run(31)
    assert [summary.first for summary in chat.got] == [warning, recovery]


def test_a_message_that_always_fails_does_not_block_another_namespace(chat):
    chat.answer = lambda summary: Failure("HTTP 500") if summary.namespace == "ml" else None
    chat.put(message(), message(namespace="etl"))
    chat.run(1)
    assert [summary.namespace for summary in chat.got] == ["etl"]


def test_a_refusal_at_the_end_of_an_outage_is_retried_too(chat):
    chat.answer = lambda _: Failure("down", DURING_AN_OUTAGE)
    chat.put(message())
    chat.run(600)
    before, chat.answer = len(chat.times), lambda _: Failure("not found", DURING_A_ROTATION)
    chat.run(120)

    assert len(chat.times) > before + 2


@pytest.mark.parametrize("patience", [0, DURING_A_ROTATION, DURING_AN_OUTAGE])
def test_nothing_is_retried_for_ever(chat, patience):
    chat.answer = lambda _: Failure("no", patience)
    chat.put(message())
    chat.run(patience + 600)
    assert patience <= chat.times[-1] + 0.1 < patience + 31
    assert counted(chat.metrics, "dropped") == 1


def test_retry_after_is_obeyed_even_in_a_flush(chat):
    chat.answer = lambda _: Failure("HTTP 429", retry_after=120) if len(chat.times) == 1 else None
    chat.put(message())
    chat.run(1)
    flush = chat.loop.create_task(chat.delivery.flush())
    chat.run(125)
    assert [round(each) for each in chat.times] == [0, 120]
    assert flush.done()


def test_a_flush_waits_for_neither_a_window_nor_a_back_off_nor_the_pace(chat):
    chat.answer = lambda _: Failure("HTTP 503")
    chat.put(message())
    chat.run(600)
    chat.answer = lambda _: None
    chat.put(*storm(100), *storm(100, "etl"), *storm(100, "web"))
    flush = chat.loop.create_task(chat.delivery.flush())
    chat.run(0.5)
    assert flush.done()
    assert sum(chat.counts()) == 301


def test_the_queue_is_bounded_and_one_namespace_cannot_fill_it(chat, monkeypatch):
    monkeypatch.setattr(backlog, "MOST_STREAMS", 30)
    chat.put(*(message(labels={"team": str(n)}) for n in range(1000)), message(namespace="etl"))
    assert counted(chat.metrics, "dropped") == 0
    chat.put(*(message(namespace=f"ns-{n}") for n in range(10)))
    assert counted(chat.metrics, "dropped") == 2
    chat.run(600)
    assert sum(chat.counts()) == 1009
    chat.put(message(namespace="later"))
    chat.run(1)
    assert chat.got[-1].namespace == "later"


@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from("xy"), st.integers(0, 9), st.integers(0, 99))))
def test_every_message_is_taken_once_under_its_own_labels_however_requests_fail(steps):
    queue, now, added, taken = backlog.Backlog(), 0, [], []
    for namespace, team, size, seconds in steps:
        for each in storm(size, namespace, labels={"team": team}, cause=team):
            assert queue.add(each, now)
            added.append(each)
        queue.close_windows(now := now + seconds)
        for summary in queue.take(1):
            if seconds % 3 == 0:
                queue.merge_into(summary)
            queue.put_back(summary, now) if seconds % 2 else taken.append(summary)
        assert queue.ready <= 4 * (backlog.SINGLES + 2)
    queue.release_all()
    taken += queue.take(1000)
    assert sum(summary.count for summary in taken) == len(added)
    assert all(summary.causes == {summary.first.labels["team"]} for summary in taken)
    assert queue.close_windows(now + 1000) is None

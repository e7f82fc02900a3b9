import asyncio

from triage.controller.queue import WorkQueue


def queue_of(*keys):
    queue = WorkQueue()
    for key in keys:
        queue.add(key)
    return queue


async def test_a_key_waits_once_however_often_it_is_added():
    queue = queue_of("a/1", "a/2", "a/1")
    assert [await queue.take() for _ in range(len(queue))] == ["a/1", "a/2"]


async def test_namespaces_take_turns():
    queue = queue_of(*(f"busy/{number}" for number in range(5000)), "other/1", "other/2")
    assert [await queue.take() for _ in range(5)] == ["busy/0", "other/1", "busy/1", "other/2", "busy/2"]


async def test_a_key_that_changes_in_a_workers_hands_waits_until_it_is_handed_back():
    queue = queue_of("a/1")
    await queue.take()
    queue.add("a/1")
    queue.add("a/2")
    assert await queue.take() == "a/2"
    queue.done("a/1", again_in=3600)
    assert await asyncio.wait_for(queue.take(), 60) == "a/1"


async def test_keys_come_back_when_their_time_has_come():
    queue = queue_of("a/never", "a/later", "a/soon")
    for delay in (None, 3600, 0.01):
        queue.done(await queue.take(), delay)
    assert await queue.take() == "a/soon"
    assert len(queue) == 0


async def test_a_look_cancels_the_timer_that_was_set_before_it():
    queue = queue_of("a/early", "a/control")
    queue.done(await queue.take(), 0.01)
    queue.done(await queue.take(), 0.05)
    queue.add("a/early")
    queue.done(await queue.take())
    assert await queue.take() == "a/control"


async def test_a_worker_that_is_cancelled_while_it_waits_loses_no_key():
    queue = WorkQueue()
    cancelled, other = asyncio.create_task(queue.take()), asyncio.create_task(queue.take())
    await asyncio.sleep(0)
    queue.add("a/1")
    cancelled.cancel()
    assert await asyncio.wait_for(other, 60) == "a/1"


async def test_a_key_that_waits_in_the_slow_lane_keeps_its_deadline():
    queue = queue_of("a/timed")
    await queue.take()
    for number in range(10_000):
        queue.add_slowly(f"a/{number}")

    queue.done("a/timed", again_in=0.02, slowly_in=0.01)

    async with asyncio.timeout(60):
        while (key := await queue.take()) != "a/timed":
            queue.done(key)
    assert key == "a/timed"

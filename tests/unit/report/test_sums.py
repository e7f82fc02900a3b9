import random
from collections import Counter
from datetime import datetime, timedelta

import pytest

from tests.unit.report.records import GPU, NOW, ago, left_out, record, summed
from triage.objects import convert
from triage.objects.record import Record
from triage.report.timeline import MOST_BUCKETS

HOUR = 3600


@pytest.mark.parametrize(
    ("times", "episodes", "hours"),
    [
        pytest.param({"since": "3h", "time": "2h", "until": "1h"}, 1, 2, id="within"),
        pytest.param({"since": "30h", "time": "29h", "until": "20h"}, 1, 4, id="begun before"),
        pytest.param({"since": "9d", "time": "9d", "state": "Stuck"}, 1, 24, id="stuck throughout"),
        pytest.param({"since": "30h", "time": "29h", "until": "25h"}, 0, 0, id="over before"),
        pytest.param({"since": "30h", "time": "2h", "until": "25h"}, 1, 0, id="only its outcome within"),
        pytest.param({"since": "1h", "time": -HOUR, "until": -2 * HOUR}, 1, 1, id="over after"),
        pytest.param({"since": -HOUR, "time": -HOUR, "state": "Stuck"}, 0, 0, id="begun after"),
        pytest.param({"since": "1h", "time": "1h", "until": "2h"}, 1, 0, id="over before it began"),
    ],
)
def test_what_was_held_is_clipped_to_the_period(times, episodes, hours):
    made = summed([record(**times)], "1d")

    assert (made.totals.episodes, made.outside) == (episodes, 1 - episodes)
    assert (made.totals.gpu_seconds, made.totals.cpu_seconds) == (8 * hours * HOUR, 0.5 * hours * HOUR)


def test_gpus_of_every_maker_count_and_their_memory_and_impossible_amounts_do_not():
    held = {GPU: 1, "amd.com/gpu": 2, "nvidia.com/gpumem": 8000, "nvidia.com/mig-1g.5gb": -4, "cpu": 1e308}

    totals = summed([record(held=held)]).totals

    assert (totals.gpu_seconds, totals.cpu_seconds) == (3 * 2 * HOUR, 0)


def test_a_record_without_a_beginning_is_not_taken_to_have_held_anything_since_1970():
    edited = record()
    del edited["spec"]["since"]

    assert summed([edited]).totals.gpu_seconds == 8 * HOUR


def test_only_a_would_be_ending_that_recovered_is_a_wrong_one():
    made = summed(
        [
            record("soon", "WouldEnd", "Recovered", until="110m"),
            record("late", "WouldEnd", "Recovered", until="1h"),
            record("unsure", "WouldEnd", "Cleared"),
            record("stuck", "WouldEnd", "Stuck"),
            record("warned", "Warned", "Recovered"),
        ]
    )

    assert [(each.spec.workload, each.recovered_after) for each in made.wrong_endings] == [
        ("job/late", timedelta(hours=1)),
        ("job/soon", timedelta(minutes=10)),
    ]
    assert [each.spec.workload for each in made.other_recoveries] == ["job/warned"]
    totals = made.totals
    assert (totals.would_end_recovered, totals.recovered, totals.stuck, totals.stuck_gpus) == (2, 3, 1, 8)


@pytest.mark.parametrize(
    ("day", "since", "counted", "in_chart"),
    [
        ("2026-03-08", "7d", 4500, 4500),
        ("2026-03-02", "7d", 4500, 4500),
        ("2026-03-01", "7d", 0, 0),
        ("2026-03-10", "7d", 0, 0),
        ("2026-03-09", "5m", 4500, 0),
        ("2026-03-08", "9h", 0, 0),
    ],
)
def test_a_day_that_was_left_out_counts_whole_if_it_touches_the_period(day, since, counted, in_chart):
    made = summed([left_out(day)], since)

    assert (made.totals.episodes, made.totals.left_out, made.totals.outcomes["WouldEnd"]) == (counted,) * 3
    assert (made.totals.gpu_seconds, made.totals.would_end_recovered) == ((7200, 2) if counted else (0, 0))
    assert sum(each.outcomes.total() for each in made.timeline.buckets) == in_chart


@pytest.mark.parametrize(
    ("since", "busy_for", "episodes", "step"),
    [
        ("7d", 7 * 24 * HOUR, 50, timedelta(hours=6)),
        ("7d", 7 * 24 * HOUR, 5, timedelta(hours=12)),
        ("5m", 60, 5, timedelta(seconds=5)),
        ("7d", 60, 5, timedelta(seconds=5)),
        ("365d", 365 * 24 * HOUR, 5, timedelta(days=28)),
        ("1s", 60, 5, timedelta(seconds=1)),
    ],
)
def test_buckets_suit_the_period_and_what_happened_in_it(since, busy_for, episodes, step):
    assert summed([record(since=busy_for, time=0, until=0)] * episodes, since).timeline.step == step


@pytest.mark.parametrize(
    ("since", "until", "hours"), [("5h", 0, 3 * 2 + 2 * 1), ("150m", 0, 0.5 * 2 + 2 * 1), ("5h", "4h", 2), ("1h", 0, 1)]
)
def test_what_was_counted_is_spread_evenly_and_what_is_held_now_counts_from_then_on(since, until, hours):
    counted = {"heldSeconds": {GPU: 6 * 3600}, "countedAt": ago("2h"), "holding": {GPU: 1}}
    spec = convert(record(state="Stuck", since="5h", **counted), Record).spec

    assert spec.resource_seconds(*(datetime.fromisoformat(ago(each)) for each in (since, until))) == {GPU: hours * 3600}


def random_record(chance, length):
    names = {"namespace": chance.choice("abc"), "cause": chance.choice(["X", "Y", ""]), "rule": chance.choice("pq")}
    outcome = chance.choice(["Ended", "WouldEnd", "Held", "Warned", "Reported", "Suspended"])
    if chance.random() < 0.03:
        return left_out(ago(chance.uniform(0, 2 * length))[:10], outcome=outcome, count=chance.randint(2, 99), **names)
    until, time, since = sorted(round(chance.uniform(-0.1, 2) * length) for _ in range(3))
    state = chance.choice(["Stuck", "Cleared", "Recovered", "Over", "Retrying"])
    held = {GPU: chance.choice([0, 1, 8]), "cpu": chance.uniform(0, 64)}
    return record("x", outcome, state, since, time, until, held=held, **names)


def figures(sums):
    names = ("episodes", "left_out", "would_end_recovered", "stuck", "recovered", "gpu_seconds", "cpu_seconds")
    return Counter({name: getattr(sums, name) for name in (*names, "stuck_gpus")}) + sums.outcomes


@pytest.mark.parametrize("seed", range(40))
def test_every_grouping_the_lists_and_the_buckets_add_up_to_the_totals(seed):
    chance = random.Random(seed)
    length = round(10 ** chance.uniform(0.5, 7.4))
    records = [random_record(chance, length) for _ in range(chance.randint(0, 80))]

    made = summed(records, f"{length}s")

    totals, timeline = made.totals, made.timeline
    for groups in (made.by_namespace, made.by_cause, made.by_rule):
        assert sum(map(figures, groups.values()), Counter()) == pytest.approx(figures(totals))
    for namespace, sums in made.by_namespace.items():
        assert summed(records, f"{length}s", namespace).totals == sums
    lists = (made.wrong_endings, made.other_recoveries, made.still_stuck, made.others)
    assert sum(map(len, lists)) + totals.left_out == totals.episodes == totals.outcomes.total()
    assert len(made.episodes) + len(made.unnamed) + made.outside == len(records)
    assert 1 <= len(timeline.buckets) <= MOST_BUCKETS
    charted = sum(each.outcomes.total() for each in timeline.buckets)
    assert charted + timeline.earlier + timeline.untimed == totals.episodes
    untimed = sum(each.gpu_seconds for each in made.unnamed) if timeline.untimed else 0
    assert sum(each.gpu_seconds for each in timeline.buckets) + untimed == pytest.approx(totals.gpu_seconds)


@pytest.mark.parametrize("seed", range(20))
def test_two_periods_that_meet_held_as_much_as_the_whole(seed):
    chance = random.Random(seed)
    records = [each for _ in range(50) if "leftOut" not in (each := random_record(chance, 1000))["spec"]]
    cut = chance.randint(1, 999)

    parts = summed(records, f"{cut}s"), summed(records, f"{1000 - cut}s", now=NOW - timedelta(seconds=cut))

    assert sum(each.totals.cpu_seconds for each in parts) == pytest.approx(summed(records, "1000s").totals.cpu_seconds)

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from triage.diagnosis.causes import Category
from triage.diagnosis.model import Diagnosis
from triage.objects import Pod
from triage.plan.breaker import Breaker, Sighting, sightings
from triage.plan.model import Outcome, Plan
from triage.policy.model import Action, Match, Rule
from triage.policy.rule_order import RuleMatch
from triage.workloads.snapshot import Snapshot

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)
CAUSE = "MissingSecret"


def at(minute):
    return NOON + timedelta(minutes=minute)


def stuck(namespace, minute=0, cause=CAUSE, category=Category.CONFIG, seen_at=None, action=Action.FAIL_JOB):
    words = dict.fromkeys(("reason", "message", "fix", "episode"), "")
    diagnosis = Diagnosis(category=category, cause=cause, began=at(minute), since=seen_at or at(minute), **words)
    match = RuleMatch(diagnosis, Rule("team", "rule", Match(), action))
    outcome = Outcome.SKIP if action is Action.SKIP else Outcome.NONE
    return sightings(namespace, [Plan(Snapshot(Pod()), diagnosis, match, outcome, decides=True)])


def breaker_with(pods, namespaces=5):
    breaker = Breaker(namespaces, timedelta(minutes=10), NOON)
    for pod in pods:
        breaker.update((), pod)
    return breaker


def holds(breaker, began=0, now=None, cause=CAUSE):
    return breaker.holds(cause, int(at(began).timestamp()), at(began if now is None else now))


def test_it_opens_for_one_cause_at_the_fifth_namespace_and_closes_when_one_recovers():
    breaker = breaker_with(stuck(namespace) for namespace in "abcd")
    breaker.update((), stuck("e", cause="MissingKey"))
    assert breaker.open_causes(NOON) == []
    breaker.update((), stuck("e"))
    assert breaker.open_causes(NOON) == [CAUSE]
    breaker.update(stuck("a"), ())
    assert not holds(breaker)


def test_one_teams_thousands_of_jobs_are_no_outage():
    assert not holds(breaker_with(stuck("a", number / 600) for number in range(5000)))


@pytest.mark.parametrize(
    ("cause", "category"), [("InvalidImageName", Category.CONFIG), ("ExitCode", Category.CONTAINER)]
)
def test_typos_and_exits_never_open_it(cause, category):
    assert not holds(breaker_with(stuck(namespace, 0, cause, category) for namespace in "abcdefg"), cause=cause)


def test_faults_that_are_skipped_do_not_count():
    assert not holds(breaker_with(stuck(namespace, action=Action.SKIP) for namespace in "abcde"))
    assert holds(breaker_with(stuck(namespace, action=Action.REPORT) for namespace in "abcde"))


@pytest.mark.parametrize(("last", "is_open"), [(10, True), (10.1, False)])
def test_the_faults_must_have_begun_within_the_window(last, is_open):
    assert holds(breaker_with(map(stuck, "abcde", (0, 2, 4, 6, last))), last) is is_open


@pytest.mark.parametrize(("began", "held"), [(-10.1, False), (-10, True), (2, True), (14, True), (14.1, False)])
def test_a_burst_holds_the_faults_within_a_window_of_it_for_as_long_as_it_is_stuck(began, held):
    breaker = breaker_with(map(stuck, "abcdef", (0, 1, 2, 3, 4, began)))

    assert holds(breaker, began, now=10_000) is held
    assert holds(breaker, 0, now=10_000)


def test_new_faults_are_held_while_a_burst_goes_on():
    breaker = breaker_with(stuck(f"team-{minute}", minute) for minute in range(0, 300, 2))

    assert all(holds(breaker, minute, now=300) for minute in range(301))


@pytest.mark.parametrize(("is_to_be_ended", "alarm"), [(True, [CAUSE]), (False, [])])
def test_an_old_burst_raises_an_alarm_only_while_it_holds_an_ending(is_to_be_ended, alarm):
    breaker = breaker_with((Sighting(CAUSE, name, int(NOON.timestamp()), is_to_be_ended),) for name in "abcde")

    assert breaker.open_causes(at(10)) == [CAUSE]
    assert breaker.open_causes(at(11)) == alarm


def busy_breaker(*, clears):
    """For two hours, six namespaces have had the fault in each window."""
    breaker = breaker_with([])
    for minute in range(0, 120, 10):
        for number in range(6):
            breaker.update((), fault := stuck(f"team-{minute}-{number}", minute))
            breaker.update(fault, () if clears else fault)
    return breaker


@pytest.mark.parametrize(("spread", "clears", "held"), [(12, True, False), (13, True, True), (5, False, True)])
def test_a_burst_is_more_than_twice_the_usual_rate_and_an_outage_never_becomes_usual(spread, clears, held):
    breaker = busy_breaker(clears=clears)
    for number in range(spread):
        breaker.update((), stuck(f"new-{number}", 125))

    assert holds(breaker, 125) is held


def test_one_outage_that_has_cleared_does_not_hide_the_next():
    breaker = breaker_with([])
    for number in range(100):
        breaker.update((), fault := stuck(f"team-{number}"))
        breaker.update(fault, ())
    for namespace in "abcde":
        breaker.update((), stuck(namespace, 15))

    assert holds(breaker, 15)


def test_a_restart_does_not_make_old_faults_look_like_one_outage():
    pods = [stuck(namespace, 60 * hour, seen_at=at(1440)) for hour, namespace in enumerate("abcde")]
    assert not any(holds(breaker_with(pods), began, now=1440) for began in (0, 240, 1440))


@pytest.mark.parametrize("cause", ["Gated", "Queued", "Unschedulable", "QuotaExceeded"])
def test_waiting_in_many_namespaces_holds_endings_but_raises_no_alarm(cause):
    breaker = breaker_with(stuck(namespace, 0, cause, Category.WAITING) for namespace in "abcde")
    assert holds(breaker, cause=cause)
    assert breaker.open_causes(NOON) == []


def test_waiting_pods_that_no_rule_would_end_do_not_count():
    pods = (stuck(namespace, 0, "Gated", Category.WAITING, action=Action.REPORT) for namespace in "abcde")
    assert not holds(breaker_with(pods), cause="Gated")


def test_zero_namespaces_turns_it_off():
    assert not holds(breaker_with(map(stuck, "abcdefg"), namespaces=0))


@given(st.lists(st.tuples(st.integers(0, 7), st.none() | st.tuples(st.sampled_from("abcd"), st.integers(0, 25)))))
def test_until_it_has_learnt_a_usual_rate_it_depends_only_on_what_is_stuck_now(changes):
    breaker, pods = breaker_with([], namespaces=3), {}
    for pod, fault in changes:
        before, pods[pod] = pods.get(pod), fault
        breaker.update(stuck(*before) if before else (), stuck(*fault) if fault else ())
        faults = list(filter(None, pods.values()))
        windows = [[(name, minute) for name, minute in faults if last - 10 <= minute <= last] for _, last in faults]
        in_burst = [minute for each in windows if len(dict(each)) >= 3 for _, minute in each]
        for began in range(-12, 38, 3):
            assert holds(breaker, began, now=25) == any(abs(began - minute) <= 10 for minute in in_burst)

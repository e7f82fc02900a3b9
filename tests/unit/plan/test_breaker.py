from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from triage.diagnosis.causes import Category
from triage.diagnosis.model import Diagnosis
from triage.objects import Pod
from triage.plan.breaker import Breaker, sightings
from triage.plan.model import Plan
from triage.policy.model import Action, Match, Rule
from triage.policy.rule_order import RuleMatch
from triage.workloads.snapshot import Snapshot

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)
CAUSE = "MissingSecret"


def stuck(namespace, minute=0, cause=CAUSE, category=Category.CONFIG, seen_at=None, action=Action.FAIL_JOB):
    began = NOON + timedelta(minutes=minute)
    words = dict.fromkeys(("reason", "message", "fix", "episode"), "")
    diagnosis = Diagnosis(category=category, cause=cause, began=began, since=seen_at or began, **words)
    match = RuleMatch(diagnosis, Rule("team", "rule", Match(), action))
    return sightings(namespace, [Plan(Snapshot(Pod()), diagnosis, match, decides=True)])


def breaker_with(pods, namespaces=5):
    breaker = Breaker(namespaces, timedelta(minutes=10))
    for pod in pods:
        breaker.update((), pod)
    return breaker


def test_it_opens_for_one_cause_at_the_fifth_namespace_and_closes_when_one_recovers():
    breaker = breaker_with(stuck(namespace) for namespace in "abcd")
    breaker.update((), stuck("e", cause="MissingKey"))
    assert breaker.open_causes() == []
    breaker.update((), stuck("e"))
    assert breaker.open_causes() == [CAUSE]
    breaker.update(stuck("a"), ())
    assert not breaker.is_open(CAUSE)


def test_one_teams_thousands_of_jobs_are_no_outage():
    assert not breaker_with(stuck("a", number / 600) for number in range(5000)).is_open(CAUSE)


@pytest.mark.parametrize(
    ("cause", "category"), [("InvalidImageName", Category.CONFIG), ("ExitCode", Category.CONTAINER)]
)
def test_typos_and_exits_never_open_it(cause, category):
    assert not breaker_with(stuck(namespace, 0, cause, category) for namespace in "abcdefg").is_open(cause)


@pytest.mark.parametrize(("last", "is_open"), [(10, True), (10.1, False)])
def test_the_faults_must_have_begun_within_the_window(last, is_open):
    assert breaker_with(map(stuck, "abcde", (0, 2, 4, 6, last))).is_open(CAUSE) is is_open


def test_a_restart_does_not_make_old_faults_look_like_one_outage():
    pods = [stuck(namespace, 60 * hour, seen_at=NOON + timedelta(days=1)) for hour, namespace in enumerate("abcde")]
    assert not breaker_with(pods).is_open(CAUSE)


@pytest.mark.parametrize("cause", ["Gated", "Queued", "Unschedulable", "QuotaExceeded"])
def test_waiting_in_many_namespaces_holds_endings_but_raises_no_alarm(cause):
    breaker = breaker_with(stuck(namespace, 0, cause, Category.WAITING) for namespace in "abcde")
    assert breaker.is_open(cause)
    assert breaker.open_causes() == []


def test_waiting_pods_that_no_rule_would_end_do_not_count():
    pods = (stuck(namespace, 0, "Gated", Category.WAITING, action=Action.REPORT) for namespace in "abcde")
    assert not breaker_with(pods).is_open("Gated")


def test_zero_namespaces_turns_it_off():
    assert not breaker_with(map(stuck, "abcdefg"), namespaces=0).is_open(CAUSE)


@given(st.lists(st.tuples(st.integers(0, 7), st.none() | st.tuples(st.sampled_from("abcd"), st.integers(0, 25)))))
def test_it_depends_only_on_what_is_stuck_now(changes):
    breaker, pods = breaker_with([], namespaces=3), {}
    for pod, fault in changes:
        before, pods[pod] = pods.get(pod), fault
        breaker.update(stuck(*before) if before else (), stuck(*fault) if fault else ())
        faults = list(filter(None, pods.values()))
        spreads = [{name for name, minute in faults if first <= minute <= first + 10} for _, first in faults]
        assert breaker.is_open(CAUSE) == any(len(spread) >= 3 for spread in spreads)

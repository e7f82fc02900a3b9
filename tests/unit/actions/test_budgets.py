import pytest
from hypothesis import given
from hypothesis import strategies as st

from triage.actions.budgets import Budgets


def end_all_allowed(budgets, namespace, now):
    count = 0
    while not budgets.wait(namespace, now):
        budgets.spend(namespace, now)
        count += 1
    return count


def test_a_minutes_worth_can_be_spent_at_once_and_comes_back_evenly():
    budgets = Budgets(6, 0)
    assert end_all_allowed(budgets, "a", 100) == 6
    assert budgets.wait("a", 100) == budgets.interval == 10
    assert budgets.wait("a", 104) == pytest.approx(6)
    assert end_all_allowed(budgets, "a", 131) == 3


def test_a_quiet_day_saves_up_no_more_than_a_minutes_worth():
    budgets = Budgets(6, 0)
    end_all_allowed(budgets, "a", 0)
    assert end_all_allowed(budgets, "a", 86400) == 6


def test_namespaces_have_their_own_budgets_and_share_the_clusters():
    budgets = Budgets(3, 7)
    assert [end_all_allowed(budgets, namespace, 0) for namespace in "abcd"] == [3, 3, 1, 0]


def test_zero_is_no_limit():
    budgets = Budgets(0, 0)
    budgets.spend("a", 0, 10**6)
    assert budgets.wait("a", 0) == budgets.interval == 0


def test_what_is_given_back_can_be_spent_again_but_never_raises_the_limit():
    budgets = Budgets(2, 2)
    end_all_allowed(budgets, "a", 0)
    budgets.spend("a", 0, -1)
    assert end_all_allowed(budgets, "a", 0) == 1
    budgets.spend("a", 600, -1)
    assert end_all_allowed(budgets, "a", 600) == 2


@given(st.integers(1, 20), st.integers(1, 50), st.lists(st.tuples(st.sampled_from("abc"), st.floats(0, 30))))
def test_endings_keep_to_both_rates_and_the_wait_that_is_named_is_enough(per_namespace, per_cluster, tries):
    budgets, now, ended = Budgets(per_namespace, per_cluster), 0.0, dict.fromkeys("abc", 0)
    for namespace, pause in tries:
        now += pause
        now += budgets.wait(namespace, now) + 1e-6
        count = end_all_allowed(budgets, namespace, now)
        assert count
        ended[namespace] += count
        assert ended[namespace] <= per_namespace * (1 + now / 60)
        assert sum(ended.values()) <= per_cluster * (1 + now / 60)

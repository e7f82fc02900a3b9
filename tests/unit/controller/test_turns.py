import pytest

from triage.controller.turns import Turns


def test_a_workloads_second_pod_is_turned_away_and_woken_however_the_first_fares():
    woken = []
    turns = Turns(woken.append)

    def first_fails():
        with turns.take("gang", "a") as first, turns.take("gang", "b") as second, turns.take("other", "c") as other:
            assert (first, second, other, woken) == (True, False, True, [])
            raise TimeoutError

    with pytest.raises(TimeoutError):
        first_fails()

    assert woken == ["b"]
    with turns.take("gang", "b") as second:
        assert second

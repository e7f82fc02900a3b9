from hypothesis import given
from hypothesis import strategies as st

from triage.kube.pacing import backoff


@given(st.integers(-5, 10**6))
def test_back_off_is_never_zero_and_never_beyond_its_limit(failures):
    assert 0 < backoff(failures, 15) <= 15


def test_back_off_grows_with_each_failure_up_to_its_limit():
    waits = [backoff(failures, 100) for failures in range(9)]
    assert waits == sorted(waits)
    assert backoff(1000, 100) >= 50


def test_back_off_keeps_callers_out_of_step():
    assert len({backoff(3) for _ in range(20)}) > 10

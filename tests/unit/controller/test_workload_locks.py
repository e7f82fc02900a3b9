import pytest

from triage.controller.workload_locks import WorkloadLocks


def test_a_workloads_second_pod_gets_no_lock_and_is_woken_however_the_first_fares():
    woken = []
    locks = WorkloadLocks(woken.append)

    def first_fails():
        with (
            locks.try_lock("gang", "a") as first,
            locks.try_lock("gang", "b") as second,
            locks.try_lock("other", "c") as other,
        ):
            assert (first, second, other, woken) == (True, False, True, [])
            raise TimeoutError

    with pytest.raises(TimeoutError):
        first_fails()

    assert woken == ["b"]
    with locks.try_lock("gang", "b") as second:
        assert second

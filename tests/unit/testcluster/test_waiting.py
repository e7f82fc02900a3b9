import pytest

from testcluster.waiting import WaitTimeoutError, wait_for


def test_the_first_true_result_is_returned():
    assert wait_for("a value", iter([None, [], "here"]).__next__) == "here"


def test_a_timeout_shows_the_last_error_and_the_dump():
    with pytest.raises(WaitTimeoutError, match=r"(?s)for a pod.*KeyError.*Pending"):
        wait_for("a pod", lambda: {}["status"], 0, dump=lambda: {"phase": "Pending"}, tolerate=(KeyError,))


def test_other_errors_are_not_waited_out():
    with pytest.raises(KeyError):
        wait_for("a pod", lambda: {}["status"])

import pytest

from tests.e2e.ordering import slow_first


def test_each_slow_test_begins_a_workers_share_and_the_others_keep_their_order():
    assert "".join(slow_first([*"abcdeXfgYh"], str.isupper, 3)) == "Xab" + "Ycd" + "efgh"


@pytest.mark.parametrize("workers", [1, 2, 3, 14])
@pytest.mark.parametrize("tests", ["", "a", "X", "XYZ", "aXYZW", "abcdeXfgYh"])
def test_no_test_is_lost_or_repeated(tests, workers):
    assert sorted(slow_first([*tests], str.isupper, workers)) == sorted(tests)

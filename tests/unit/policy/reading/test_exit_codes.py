import pytest

from triage.policy.model import ExitCodes
from triage.policy.reading.exit_codes import parse_exit_codes


@pytest.mark.parametrize("text", ["42,64-78", " 42, 64 - 78\n"])
def test_numbers_and_ranges_are_read(text):
    assert parse_exit_codes(text) == ExitCodes(((42, 42), (64, 78)))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "lacks an exit code"),
        ("42,", "lacks an exit code"),
        ("1 2", "not an exit code"),
        ("-1", "not an exit code"),
        ("256", "not an exit code"),
        ("1-", "not an exit code"),
        ("\uff14\uff12", "not an exit code"),
        ("042", "octal"),
        ("78-64", "backwards"),
        ("1," * 64 + "1", "limit of 64"),
    ],
)
def test_anything_else_is_refused_whole(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_exit_codes(text)

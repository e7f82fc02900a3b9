"""Reading policies where the RE2 library cannot load."""

import sys

import pytest

from tests.unit.policy.reading.samples import match
from triage.policy.reading import read_text


@pytest.fixture(autouse=True)
def broken_re2(tmp_path, monkeypatch):
    (tmp_path / "re2.py").write_text("raise ImportError('libstdc++.so.6: cannot open shared object file')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "re2", raising=False)


def test_a_message_is_an_error_that_names_the_library_and_the_reason():
    loaded = read_text(match("message: denied"), "p.yaml")
    [error] = loaded.errors
    assert error.message.startswith("spec.rules[0].match.message: ")
    assert "google-re2 (libstdc++.so.6: cannot open shared object file)" in error.message
    assert loaded.scope == {"ml"}


def test_a_policy_without_a_message_is_valid():
    assert not read_text(match("causes: [MissingSecret]"), "p.yaml").errors

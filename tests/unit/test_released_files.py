"""Policies, test cases and objects that an earlier release read or wrote still mean the same."""

import json
import re
from contextlib import chdir

import pytest
from click.testing import CliRunner

from tests.released.recordings import recorded
from triage.cli.main import main


def triage(folder, command):
    with chdir(folder):
        return CliRunner().invoke(main, command.split(), catch_exceptions=False)


def outline(lines):
    """The lines that were pointed at, what kind of remark each got, and the summary. The wording may change."""
    remarks = (re.match(r"(\S+:\d+): (?:(warning):|.*: (passed|FAILED)$)?", line) for line in lines)
    return [remark.groups() for remark in remarks if remark], lines[-1]


@pytest.mark.parametrize(("folder", "command", "then"), recorded("policies/expected.json"))
def test_check_and_test_come_to_the_same_results(folder, command, then):
    result = triage(folder, command)

    assert outline(result.stdout.splitlines()) == outline(then["output"])
    assert result.exit_code == then["status"]


@pytest.mark.parametrize(("folder", "command", "then"), recorded("objects/expected.json"))
def test_explain_gives_the_same_value_for_every_key_that_it_had(folder, command, then):
    result = triage(folder, command)

    assert result.exit_code == 0, result.output
    keys = {key for entry in then for key in entry}
    assert [{key: entry[key] for key in keys} for entry in json.loads(result.stdout)] == then

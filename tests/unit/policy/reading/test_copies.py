"""The copy of a policy or kind, which the controller publishes, reads back as the same."""

from dataclasses import replace
from pathlib import Path

import pytest

from testcluster.controller import policy
from triage.policy.reading import read_paths, read_resource, read_text
from triage.policy.reading.workload_kinds import SHIPPED, read_kinds

ROOT = Path(__file__).parents[4]
ODD = """
apiVersion: podtriage.io/v1alpha1
kind: TriagePolicy
metadata: {name: "null"}
spec:
  paused: Yes
  rules:
    - name: "1"
      match:
        selector: &labels {matchLabels: {version: 1.10, "null": "null", on: no, example.com/empty: ""}}
        message: 'a: \\d+, "b" #c {d}'
      action: Report
      hint: >
        Two
        lines, ünï \U0001f680
    - {name: b, match: {selector: *labels, exitCodes: {operator: In, values: [1, 3-5]}}, action: Skip}
"""


def assert_reads_back(loaded):
    assert loaded.errors == ()
    for original in loaded.policies:
        [again] = read_text(original.copy, "copy").policies
        patterns = [
            [rule.match.message and rule.match.message.pattern for rule in each.rules] for each in (original, again)
        ]
        assert patterns[0] == patterns[1]
        assert without_regexes(again) == without_regexes(replace(original, namespace_selector=None))


def without_regexes(given):
    return replace(given, rules=tuple(replace(rule, match=replace(rule.match, message=None)) for rule in given.rules))


def test_the_shipped_and_the_released_policies():
    folders = [ROOT / "rules", *ROOT.glob("tests/released/*/policies/valid")]
    files = [loaded for folder in folders for loaded in read_paths([folder])]
    assert len(files) > 8
    for loaded in files:
        assert_reads_back(loaded)


def test_scalars_whose_meaning_depends_on_their_quotes():
    assert_reads_back(read_text(ODD, "odd.yaml", "no"))


def test_characters_that_yaml_takes_for_line_breaks_or_refuses():
    rule = {"match": {"message": "a\n\t\x7f\x85\u2028\ufeff  b\\\\"}, "action": "Report"}
    assert_reads_back(read_resource(policy([rule], None, mandatory=True)))


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_kind(name):
    for kind in read_kinds(SHIPPED[name]).kinds:
        assert read_text(kind.copy, "copy", or_kinds=True).kinds == (kind,)

import pytest

from tests.unit.diagnosis.messages.corpus import CASES
from triage.diagnosis.causes import CATEGORY_OF, Category
from triage.diagnosis.messages import Names, Stage, classify
from triage.diagnosis.messages.classifier import lookup
from triage.diagnosis.messages.tables import TABLES

NAMES = Names("ml", "main", "app:1")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.place)
def test_case(case):
    found = classify(case.stage, case.reason, case.message(), NAMES)
    if case.cause == "Unknown":
        assert (found.category, found.cause) == (Category.UNKNOWN, case.reason)
    else:
        assert (found.category, found.cause) == (CATEGORY_OF[case.cause], case.cause)


@pytest.mark.parametrize("stage", Stage)
def test_every_entry_has_a_case(stage):
    hit = {lookup(stage, case.reason, case.message())[0] for case in CASES if case.stage is stage}
    assert [entry for entry in TABLES[stage] if entry not in hit] == []


@pytest.mark.parametrize("names", [NAMES, Names()])
def test_every_fix_is_one_sentence(names):
    for case in CASES:
        fix = classify(case.stage, case.reason, case.message(), names).fix
        assert fix[0].isupper(), case.place
        assert fix.endswith("."), case.place
        assert not any(flaw in fix for flaw in (". ", "  ", " ,", " .", "{")), case.place


def test_a_retry_changes_nothing():
    for case in CASES:
        first = classify(case.stage, case.reason, case.message(), NAMES)
        assert classify(case.stage, case.reason, case.message(id="f" * 64, suffix="bq9zt"), NAMES) == first, case.place

import msgspec
import pytest

from tests.unit import builders as b
from triage.plan.verdict import ANNOTATION, Verdict, verified_verdict, written_verdict

# As the first release stores it. Every later one must read it whole.
STORED = (
    '{"apiVersion":"podtriage.io/v1alpha1","category":"ContainerFailure","cause":"ExitCode","reason":"Error",'
    '"pod":"train-x","uid":"uid-pod","node":"n1","container":"main","exitCode":42,"evidence":"exit code 42",'
    '"rule":"team/bad-input","action":"FailGang","fix":"Read the logs.","hint":"See the runbook.",'
    '"time":"2026-01-01T00:00:05.250000Z","jobStarted":"2026-01-01T00:00:00Z",'
    '"gang":{"kind":"label","id":"run-7","label":"run","until":"2026-01-01T00:00:01Z"}}'
)
VERDICT = msgspec.json.decode(STORED, type=Verdict)
CONDITION = msgspec.to_builtins(VERDICT.condition())


def test_a_stored_verdict_is_read_whole():
    read = written_verdict(b.job(annotations={ANNOTATION: STORED}))

    assert msgspec.json.decode(STORED).items() <= msgspec.json.decode(read.text).items()


def test_the_message_has_the_documented_form():
    assert VERDICT.message == (
        "ContainerFailure ExitCode: pod train-x, container main: exit code 42. "
        "Read the logs. See the runbook. (rule team/bad-input)"
    )


def test_a_verdict_with_its_condition_stands():
    assert verified_verdict(b.job(CONDITION, annotations={ANNOTATION: VERDICT.text})) == VERDICT


@pytest.mark.parametrize(
    "job",
    [
        b.job(annotations={ANNOTATION: VERDICT.text}),
        b.job(CONDITION),
        b.job(CONDITION, annotations={ANNOTATION: VERDICT.text.replace("run-7", "run-8")}),
        b.job(CONDITION, annotations={ANNOTATION: VERDICT.text}, counts={"startTime": b.at(60)}),
    ],
    ids=["copied", "removed", "edited", "suspended and resumed since"],
)
def test_any_other_does_not(job):
    assert verified_verdict(job) is None


@pytest.mark.parametrize("text", ["", "{", "[]", '{"cause": 1}', pytest.param('{"a":' * 9000, id="deep")])
def test_an_annotation_that_is_no_verdict_is_passed_over(text):
    assert written_verdict(b.job(annotations={ANNOTATION: text})) is None

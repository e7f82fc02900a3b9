"""`triage test`."""

import json
import re
from pathlib import Path

import pytest

from tests.unit import builders as b
from tests.unit.cli.dumping import BROKEN, listed, rules, stuck, triage
from triage.diagnosis.causes import CATEGORY_OF
from triage.explain.cases.symptoms import SYMPTOMS

ROOT = Path(__file__).parents[3]
FAILS = "{rule: team/broken, action: FailJob}"


def run(given, expect=FAILS, after="5m"):
    Path("a.test.yaml").write_text(f"tests:\n- name: case\n  given: {given}\n  after: {after}\n  expect: {expect}\n")
    result = triage("test", ".")
    return result.exit_code, result.output


def test_the_shipped_policies_pass_their_cases_and_each_rule_has_one():
    assert triage("test", str(ROOT / "rules")).exit_code == 0
    cases = "".join(path.read_text() for path in ROOT.glob("rules/**/*.test.yaml"))
    for path in set(ROOT.glob("rules/**/*.yaml")) - set(ROOT.glob("rules/**/*.test.yaml")):
        for name in re.findall(r"- name: (\S+)", path.read_text()):
            assert f"/{name}," in cases, f"{path.name}: {name}"


def test_the_manuals_example_passes():
    policy, cases = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/testing-policies.md").read_text(), re.DOTALL)[:2]
    Path("training.yaml").write_text(policy)
    Path("training.test.yaml").write_text(cases)
    assert triage("test", ".").output == "OK: 3 cases passed\n"


@pytest.mark.parametrize("cause", [*CATEGORY_OF, "Unknown"])
@pytest.mark.parametrize(
    "more", [{}, {"containerType": "init"}, {"restartPolicy": "OnFailure", "owners": ["JobSet"]}], ids=str
)
def test_every_cause_can_be_given_in_each_of_its_forms(cause, more):
    for reason in SYMPTOMS[cause]:
        match = {"categories": [CATEGORY_OF.get(cause, cause)], "reasons": [reason]}
        rules(BROKEN | {"match": match | ({"causes": [cause]} if cause in CATEGORY_OF else {})})
        given = {"cause": cause, "reason": reason} | ({"exitCode": 1} if cause == "ExitCode" else {})
        assert run(json.dumps(given | more)) == (0, "OK: 1 case passed\n")


@pytest.mark.parametrize("wanted", [True, False])
@pytest.mark.parametrize("given", [True, False, None])
def test_can_ever_fit_can_be_set(wanted, given):
    rules(BROKEN | {"match": {"canEverFit": wanted}})
    fit = {} if given is None else {"canEverFit": given}
    assert run(json.dumps({"cause": "Unschedulable", "requests": ["nvidia.com/gpu"]} | fit))[0] == (given != wanted)


@pytest.mark.parametrize(
    ("match", "given"),
    [
        ({"message": "CUDA"}, {"message": "CUDA error"}),
        ({"exitCodes": {"operator": "In", "values": [42]}}, {"exitCode": 42}),
        ({"reasons": ["CrashLoopBackOff"]}, {"restarts": 1}),
        ({"containers": ["trainer"]}, {"container": "trainer"}),
        ({"containers": ["proxy"]}, {"container": "proxy", "containerType": "sidecar"}),
        ({"selector": {"matchLabels": {"team": "no"}}}, {"labels": {"team": "no"}}),
        ({"ownerKinds": ["CronJob"]}, {"owners": ["CronJob"]}),
        ({"ownerKinds": ["TrainJob"]}, {"owners": ["JobSet", "TrainJob"]}),
        ({"ownerKinds": ["Deployment"]}, {"owners": ["Deployment"]}),
        ({"requests": ["nvidia.com/gpu"]}, {"requests": ["nvidia.com/gpu"]}),
        ({"requests": ["cpu"]}, {"requests": {"cpu": "1m"}}),
        ({"minRequests": {"cpu": 1}}, {"requests": ["cpu"]}),
        ({"minRequests": {"cpu": 0.5, "memory": "64Gi"}}, {"requests": {"cpu": "500m", "memory": "64Gi"}}),
        ({"images": ["^nvcr"]}, {"image": "nvcr.io/nvidia/pytorch:25.01"}),
        ({"priorityClasses": ["high"]}, {"priorityClass": "high"}),
        ({"minFailures": 3}, {"restarts": 3}),
        ({"minFailures": 3}, {"failedPods": 3}),
        ({"othersStarted": True}, {"othersStarted": True}),
        ({"superseded": True}, {"superseded": True}),
    ],
    ids=str,
)
def test_all_that_a_match_looks_at_can_be_set(match, given):
    rules(BROKEN | {"match": {"causes": ["ExitCode"], **match}})
    assert run(json.dumps({"exitCode": 1} | given))[0] == 0
    status, output = run("{exitCode: 1}")
    assert status == 1
    assert f"because   team/broken does not match on {next(iter(match))}" in output


@pytest.mark.parametrize("cause", [*CATEGORY_OF, "Unknown"])
def test_every_cause_can_be_given_with_an_image_amounts_and_a_priority_class(cause):
    match = {"images": ["^nvcr"], "minRequests": {"memory": "1Ti"}, "priorityClasses": ["changed"]}
    rules(BROKEN | {"match": match | {"categories": [CATEGORY_OF.get(cause, cause)], "superseded": True}})
    given = {"cause": cause, "image": "nvcr.io/torch:1", "requests": {"memory": "1Ti"}, "priorityClass": "changed"}
    given |= {"superseded": True, "containerType": "init"} | ({"exitCode": 1} if cause == "ExitCode" else {})
    assert run(json.dumps(given)) == (0, "OK: 1 case passed\n")


def test_the_node_of_a_pod_that_can_fit_has_room_for_any_amount():
    rules(BROKEN | {"match": {"canEverFit": True}})
    assert run("{cause: Unschedulable, canEverFit: true, requests: {cpu: 96, memory: 1Ti}}")[0] == 0


def test_namespace_labels_can_be_set():
    rules(namespace=None, namespaceSelector={"matchLabels": {"tier": "gold"}})
    assert run("{cause: MissingKey, namespaceLabels: {tier: gold}}")[0] == 0
    assert "does not apply to namespace default" in run("{cause: MissingKey}")[1]


def test_a_failure_says_what_was_expected_what_happened_and_why():
    rules()
    assert run("{cause: MissingSecret}", after="4m59s") == (
        1,
        "a.test.yaml:2: case: FAILED\n"
        "  expected  rule team/broken, action FailJob\n"
        "  got       rule team/broken, action None\n"
        "  because   team/broken acts after 5m, and the fault has lasted 4m59s\n"
        "Failed: 1 of 1 case\n",
    )


def test_an_audit_rule_does_nothing():
    rules(mode="Audit")
    assert "but the rule is in Audit mode" in run("{cause: MissingSecret}")[1]
    assert run("{cause: MissingSecret}", "{rule: team/broken, action: None, outcome: audit}")[0] == 0


def test_a_dump_can_be_given_and_after_counts_from_its_fault():
    rules()
    Path("stuck.dump").write_text(json.dumps(listed(stuck(), b.job(), b.job(name="fine"))))
    assert run("{dump: stuck.dump}")[0] == 0
    assert run("{dump: stuck.dump, object: job/job}", after="4m")[0] == 1
    assert run("{dump: stuck.dump, object: job/fine}", "{cause: None, action: None}")[0] == 0
    assert "stuck.dump has no job/gone" in run("{dump: stuck.dump, object: job/gone}")[1]
    assert "shows no OOMKilled" in run("{dump: stuck.dump, cause: OOMKilled}")[1]


@pytest.mark.parametrize(
    ("case", "error"),
    [
        ({"given": "{cause: MissingSecrt}"}, ':3: tests[0].given.cause: unknown cause "MissingSecrt"; did you mean'),
        ({"given": "{exitcode: 1}"}, ':3: tests[0].given: unknown field "exitcode"; did you mean "exitCode"?'),
        ({"given": "{container: a}"}, "give a cause, an exitCode or a dump"),
        ({"given": "{dump: a, restarts: 1}"}, "a dump takes only object and cause"),
        ({"given": "{dump: absent}"}, "absent cannot be read"),
        ({"given": "{cause: MissingSecret, exitCode: 1}"}, "MissingSecret has no exit code"),
        ({"given": "{cause: SandboxFailed, restarts: 1}"}, "there are no restarts"),
        ({"given": "{cause: PodRejected, owners: []}"}, "need a Job"),
        ({"given": "{cause: ImageNotFound, message: 429 Too Many Requests}"}, "diagnosed as RegistryUnavailable"),
        ({"given": "{exitCode: 1, requests: {cpu: lots}}"}, 'given.requests.cpu: "lots" is not a quantity'),
        ({"given": "{exitCode: 1, retries: 100}"}, 'given.retries: "100" is not a whole number from 0 to 99'),
        ({"after": "5"}, ":4: tests[0].after: 5 has no unit"),
        ({"expect": "{rule: team/broken}"}, 'the field "action" is missing'),
        ({"expect": "{rule: broken, action: FailJob}"}, 'did you mean "team/broken"?'),
    ],
)
def test_a_mistake_in_a_case_is_named_with_its_place(case, error):
    rules()
    status, output = run(**{"given": "{cause: MissingSecret}"} | case)
    assert status == 1
    assert output.startswith("a.test.yaml:")
    assert error in output


def test_a_run_that_tests_nothing_is_an_error():
    def fails(*paths):
        result = triage("test", *paths)
        assert result.exit_code == 1
        return result.output

    assert "has no test cases" in fails(".")
    assert "cannot be read" in fails("absent")
    assert "no policies to test" in run("{exitCode: 1}", "{action: None}")[1]
    rules()
    assert "this is a policy" in fails("team.yaml")
    Path("a.test.yaml").write_text("# nothing yet\n")
    assert "has no test cases" in fails(".")


def test_an_invalid_policy_fails_the_run():
    rules(BROKEN | {"action": "Fail"})
    status, output = run("{exitCode: 1}", "{action: None}")
    assert status == 1
    assert output.startswith("team.yaml:1: ")


def test_a_manifest_beside_the_policy_gives_the_remedy_which_works():
    rules()
    Path("job.yaml").write_text("{apiVersion: batch/v1, kind: Job, metadata: {name: train}}")
    status, output = run("{cause: MissingSecret}")
    assert status == 1
    assert "list the policy files under `rules:`" in output
    cases = Path("a.test.yaml").read_text()
    Path("a.test.yaml").write_text(f"rules: [team.yaml]\n{cases}")
    assert triage("test", "a.test.yaml").exit_code == 0
    Path("a.test.yaml").write_text(f"rules: [job.yaml]\n{cases}")
    assert "whole folder" not in triage("test", "a.test.yaml").output


def test_a_case_says_when_its_dump_lacks_the_namespace_that_a_policy_selects_by():
    rules(namespace=None, namespaceSelector={"matchLabels": {"tier": "a"}})
    Path("a.dump").write_text(json.dumps(listed(stuck())))
    assert "the dump lacks the Namespace" in run("{dump: a.dump}")[1]


@pytest.mark.parametrize(
    ("given", "code"),
    [
        ("reason: FailedScheduling", 0),
        ("reason: FailedScheduling, message: 'Pod not supported on Fargate: invalid SecurityContext fields'", 0),
        ("reason: ApplicationFailed", 0),
        ("reason: FailedScheduling, message: '0/3 nodes are available'", 1),
    ],
)
def test_a_pod_that_its_scheduler_rejects(given, code):
    rules()
    exit_code, output = run(f"{{cause: PodRejected, {given}}}")
    assert exit_code == code, output

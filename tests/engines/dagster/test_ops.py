"""Dagster's `execute_k8s_job`, which is the body of `k8s_job_op`, and its `PipesK8sClient`."""

from pathlib import Path

import pytest

from tests.engines.cases import RULES, Engine, check_job, check_pod, faults, healthy

pytestmark = pytest.mark.real_node

JOB = Path(__file__).with_name("job.py")
GIVES_UP_ON = ("image", "exit")  # Dagster fails the op by itself when it sees one of these in the pod


@pytest.fixture
def dagster(controller, tmp_path):
    controller(RULES)
    with Engine("dagster", tmp_path, {"DAGSTER_DISABLE_TELEMETRY": "1"}) as engine:
        yield engine


def test_a_job_op_fails_and_logs_our_message(ns, registry, dagster, subtests):
    cases = [*faults(registry, in_job=True), healthy(ns)]
    for case in cases:
        if case.name in GIVES_UP_ON:
            case.spec["restartPolicy"] = "OnFailure"  # Dagster then follows only the Job
        dagster.start_case(ns, case, JOB, "job")

    for case in cases:
        with subtests.test(case.name):
            assert dagster.wait(case.name) == (1 if case.cause else 0), dagster.log(case.name)
            check_job(ns, case)
            if case.cause:
                assert f" {case.cause}: pod " in dagster.log(case.name)


def test_a_job_that_dagster_gives_up_on_is_ended_too(ns, registry, dagster, subtests):
    cases = [case for case in faults(registry, in_job=True) if case.name in GIVES_UP_ON]
    for case in cases:
        dagster.start_case(ns, case, JOB, "job")

    for case in cases:
        with subtests.test(case.name):
            assert dagster.wait(case.name) == 1, dagster.log(case.name)
            check_job(ns, case)
            assert "RUN_FAILURE" in dagster.log(case.name)


def test_a_pipes_op_fails(ns, registry, dagster, subtests):
    """Pipes cannot be kept from giving up on the bad image, so there we end the pod that it leaves behind."""
    cases = [*faults(registry, in_job=False), healthy(ns)]
    for case in cases:
        dagster.start_case(ns, case, JOB, "pipes")

    for case in cases:
        with subtests.test(case.name):
            assert dagster.wait(case.name) == (1 if case.cause else 0), dagster.log(case.name)
            check_pod(ns, case)
            assert ("RUN_FAILURE" if case.cause else "RUN_SUCCESS") in dagster.log(case.name)
    # Pipes shows only a container's own message, which the kubelet writes once the pod has a node.
    assert " Unschedulable: pod " in dagster.log("unschedulable")

"""Dagster's `execute_k8s_job`, which is the body of `k8s_job_op`, and its `PipesK8sClient`."""

from pathlib import Path

import pytest

from tests.engines.cases import RULES, Engine, check_job, check_pod, faults, healthy

pytestmark = pytest.mark.real_node

JOB = Path(__file__).with_name("job.py")


@pytest.fixture
def dagster(controller, tmp_path):
    controller(RULES)
    with Engine("dagster", tmp_path, {"DAGSTER_DISABLE_TELEMETRY": "1"}) as engine:
        yield engine


def test_a_job_op_fails_and_logs_our_message(ns, registry, dagster, subtests):
    image, *others = faults(registry, in_job=True)
    # Dagster gives up on a failed pull by itself, except under OnFailure, where it follows only the Job.
    image.spec["restartPolicy"] = "OnFailure"
    cases = [image, *others, healthy(ns)]
    for case in cases:
        dagster.start_case(ns, case, JOB, "job")

    for case in cases:
        with subtests.test(case.name):
            assert dagster.wait(case.name) == (1 if case.cause else 0), dagster.log(case.name)
            check_job(ns, case)
            if case.cause:
                assert f" {case.cause}: pod " in dagster.log(case.name)


def test_pipes_fails(ns, registry, dagster, subtests):
    cases = [*faults(registry, in_job=False), healthy(ns)]
    for case in cases:
        dagster.start_case(ns, case, JOB, "pipes")

    for case in cases:
        with subtests.test(case.name):
            assert dagster.wait(case.name) == (1 if case.cause else 0), dagster.log(case.name)
            check_pod(ns, case)
            if case.cause:
                assert f" {case.cause}: pod " in dagster.log(case.name)

"""Prefect's KubernetesJob block. Its pods have none of Prefect's labels."""

from pathlib import Path

import pytest

from tests.engines.cases import check_job, faults, healthy

pytestmark = pytest.mark.real_node

FLOW = Path(__file__).with_name("flow.py")


def test_the_flow_fails_with_our_cause(ns, registry, prefect, subtests):
    cases = [*faults(registry, in_job=True), healthy(ns)]
    for case in cases:
        prefect.start_case(ns, case, FLOW)

    for case in cases:
        with subtests.test(case.name):
            assert prefect.wait(case.name) == (1 if case.cause else 0), prefect.log(case.name)
            check_job(ns, case)
            if case.cause:
                assert f"failed due to ['{case.cause}']" in prefect.log(case.name)

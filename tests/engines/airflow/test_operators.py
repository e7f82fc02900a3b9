"""Airflow's Kubernetes operators. One Dag run has all the cases, since starting Airflow takes longer than a case."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.engines.cases import RULES, Engine, check_job, check_pod, faults, healthy

pytestmark = pytest.mark.real_node

SETTINGS = {
    "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
    "AIRFLOW__CORE__DAGS_FOLDER": str(Path(__file__).with_name("dag.py")),
    "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "0",  # a busy machine needs more than the default of 30 s
}


@pytest.fixture
def run_dag(ns, controller, tmp_path):
    """`run_dag(operator, cases)` returns the state of each task, and the run's log."""
    controller(RULES)

    def run(operator, cases):
        with Engine("airflow", tmp_path, SETTINGS) as airflow:
            airflow.start("migrate", "airflow", "db", "migrate")
            assert airflow.wait("migrate") == 0, airflow.log("migrate")
            described = json.dumps([case.described(ns) for case in cases])
            airflow.start("dag", "airflow", "dags", "test", "cases", OPERATOR=operator, CASES=described)
            airflow.wait("dag", timeout=420)
        with closing(sqlite3.connect(tmp_path / "airflow" / "airflow.db")) as database:
            states = dict(database.execute("SELECT task_id, state FROM task_instance"))
        assert states, airflow.log("dag")
        return states, airflow.log("dag")

    return run


def test_the_job_operator_fails_and_logs_our_cause(ns, registry, run_dag, subtests):
    cases = [*faults(registry, in_job=True), healthy(ns)]

    states, log = run_dag("job", cases)

    for case in cases:
        with subtests.test(case.name):
            assert states[case.name] == ("failed" if case.cause else "success"), log
            check_job(ns, case)
            if case.name in ("image", "secret"):
                # The kubelet refuses the logs of a container that never ran. Airflow raises that, and logs the pod.
                assert f'"cause":"{case.cause}"' in log
            elif case.cause:
                assert f"is failed with error '{case.cause}'" in log


def test_the_pod_operator_fails_and_logs_our_message(ns, registry, run_dag, subtests):
    cases = [*faults(registry, in_job=False), healthy(ns)]

    states, log = run_dag("pod", cases)

    for case in cases:
        with subtests.test(case.name):
            assert states[case.name] == ("failed" if case.cause else "success"), log
            check_pod(ns, case)
            if case.cause:
                assert f" {case.cause}: pod {case.name}-" in log

"""Runs a Dagster job whose one op runs the pod in CASE, as a Job or through Pipes. Dagster's interpreter runs this."""

import json
import os
import sys

from dagster import OpExecutionContext, job, op
from dagster_k8s import PipesK8sClient, execute_k8s_job

case = json.loads(os.environ["CASE"])
labels = {"case": case["name"]}


@op
def as_job(context: OpExecutionContext):
    [container] = case["spec"]["containers"]
    execute_k8s_job(
        context,
        image=container.pop("image"),
        image_pull_policy="IfNotPresent",
        namespace=case["namespace"],
        labels=labels,
        container_config=container,
        pod_spec_config={"restart_policy": case["spec"]["restartPolicy"]},
        job_spec_config={"backoff_limit": 3},
        load_incluster_config=False,
        delete_failed_k8s_jobs=False,  # the test reads its verdict
    )


@op
def through_pipes(context: OpExecutionContext):
    PipesK8sClient(poll_interval=1.0).run(
        context=context,
        namespace=case["namespace"],
        base_pod_meta={"labels": labels},
        base_pod_spec=case["spec"],
        enable_multi_container_logs=len(case["spec"]["containers"]) > 1,
        delete_pod_on_completion=False,  # the test reads its verdict
    )


@job
def run_case():
    {"job": as_job, "pipes": through_pipes}[sys.argv[1]]()


sys.exit(not run_case.execute_in_process(raise_on_error=False).success)

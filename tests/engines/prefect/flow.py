"""Runs a flow that runs the pod in CASE with the KubernetesJob block. Prefect's interpreter runs this."""

import json
import os

from prefect import flow
from prefect_kubernetes.jobs import KubernetesJob

case = json.loads(os.environ["CASE"])
template = {"metadata": {"labels": {"case": case["name"]}}, "spec": case["spec"]}
manifest = {"metadata": {"name": case["name"]}, "spec": {"backoffLimit": 3, "template": template}}


@flow(name=case["name"])
def run_case():
    block = KubernetesJob(
        v1_job=manifest,
        namespace=case["namespace"],
        interval_seconds=1,
        delete_after_completion=False,  # the test reads it
    )
    block.trigger().wait_for_completion()


run_case()

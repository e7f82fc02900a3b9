"""A Dag with a task for each pod in CASES, under the operator in OPERATOR. Airflow's interpreter reads this file."""

import json
import os

from airflow.providers.cncf.kubernetes.operators.job import KubernetesJobOperator
from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
from airflow.sdk import DAG

with DAG("cases") as dag:
    for case in json.loads(os.environ["CASES"]):
        task = {
            "task_id": case["name"],
            "namespace": case["namespace"],
            "labels": {"case": case["name"]},
            "pod_template_dict": {"apiVersion": "v1", "kind": "Pod", "metadata": {}, "spec": case["spec"]},
            "base_container_name": "main",
            "kubernetes_conn_id": None,
            "in_cluster": False,
            "on_finish_action": "keep_pod",  # the test reads its verdict
        }
        if os.environ["OPERATOR"] == "job":
            KubernetesJobOperator(
                **task,
                backoff_limit=3,
                wait_until_job_complete=True,
                job_poll_interval=1,
                # Airflow looks for the Job's pod without a pause, and by default fails the task after four looks.
                discover_pods_retry_number=10_000,
            )
        else:
            KubernetesPodOperator(
                **task,
                startup_timeout_seconds=3600,
                startup_check_interval_seconds=1,
                # Without this it logs the Events that it happens to see while the pod is Pending.
                log_events_on_failure=True,
            )

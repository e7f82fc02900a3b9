"""The engines that watch their own pods or Jobs, known by the labels that they put on the pods."""

from triage.objects import Meta


def is_followed(pod: Meta) -> bool:
    """Whether Airflow, Dagster or Prefect waits on this very pod, and would hang or lose the reason if it vanished."""
    labels = pod.labels
    is_dagster = "dagster/run-id" in labels or labels.get("app.kubernetes.io/part-of") == "dagster"
    return is_dagster or "airflow_version" in labels or bool(engine_counting_failures(pod))


def engine_counting_failures(pod: Meta) -> str:
    """The engine, if any, that takes the pod's Job as failed only once more pods have failed than its backoffLimit."""
    return "Prefect" if "prefect.io/flow-run-id" in pod.labels else ""

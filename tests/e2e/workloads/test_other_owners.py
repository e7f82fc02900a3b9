"""Pods of workflow engines end as Failed and are kept. The engines do not run; the pods are shaped like theirs."""

import uuid

import pytest

from testcluster import workloads
from testcluster.api import condition
from tests.e2e.workloads.objects import EXIT_42, TYPO, endings, failed_with_verdict, owned_by, with_helper


def owner(api_version, kind):
    """Of a kind that the cluster does not know, so that the garbage collector leaves its pods alone."""
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "pipeline", "uid": str(uuid.uuid4())}}


def test_the_pods_of_other_engines_end_as_failed_and_are_kept(ns, controller):
    running = controller(
        [
            {"match": TYPO, "action": "FailJob"},
            {"match": {"causes": ["Unschedulable"], "ownerKinds": ["Workflow"]}, "action": "FailJob", "after": "1s"},
        ]
    )
    broken, workflow = workloads.invalid_image(), owner("argoproj.io/v1alpha1", "Workflow")
    pods = [
        owned_by(workflow, workloads.pod("argo", broken)),
        owned_by(workflow, workloads.pod("argo-unplaced", workloads.healthy(), nodeSelector={"pool": "none"})),
        owned_by(owner("tekton.dev/v1", "TaskRun"), workloads.pod("tekton", broken, activeDeadlineSeconds=5400)),
        owned_by(owner("batch.example.com/v1", "Job"), workloads.pod("other-job", broken)),
        workloads.pod("airflow", broken, labels={"dag_id": "pipeline", "kubernetes_pod_operator": "True"}),
    ]
    for pod in pods:
        ns.create(pod)

    for pod in pods:
        assert failed_with_verdict(ns, pod["metadata"]["name"])["action"] == "FailPod"
    assert condition(ns.get("Pod", "argo"), "ConfigIssue")["reason"] == "InvalidImageName"
    told = sorted(event["involvedObject"]["kind"] for event in ns.events(reason="TriageEnded"))
    assert told == ["Job", "Pod", "TaskRun", "Workflow", "Workflow"]  # the Workflow's pods have different faults
    assert endings(running) == len(pods) == len(ns.pods())


@pytest.mark.real_node
def test_a_step_whose_helper_outlives_it_fails_and_keeps_its_logs(ns, controller):
    controller([{"match": EXIT_42, "action": "FailJob"}])
    step = workloads.pod("step", with_helper(workloads.exits(42)))

    ns.create(owned_by(owner("argoproj.io/v1alpha1", "Workflow"), step))

    assert failed_with_verdict(ns, "step")["exitCode"] == 42
    assert "exiting with 42" in ns.logs("step", "main")

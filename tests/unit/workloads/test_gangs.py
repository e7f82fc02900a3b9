"""Which pods form a gang. YuniKorn's keys and generated ids are those of its k8shim source."""

import pytest

from triage.objects import Job, Pod
from triage.objects.meta import convert
from triage.workloads.gangs import gang_of

APP_ID = "yunikorn.apache.org/app-id"
LONG_NAMESPACE = "n" * 50


def pod(labels=None, annotations=None, *, uid="pod", owner=None, scheduler="yunikorn", namespace="ml"):
    owners = [{"apiVersion": "v1", "kind": "Pod", "uid": owner, "controller": True}] if owner else []
    metadata = {"namespace": namespace, "uid": uid, "labels": labels, "annotations": annotations}
    return convert({"metadata": metadata | {"ownerReferences": owners}, "spec": {"schedulerName": scheduler}}, Pod)


def test_ids_are_read_in_yunikorns_order():
    labels = {APP_ID: "first", "applicationId": "third", "spark-app-selector": "fourth"}
    annotations = {APP_ID: "second"}
    found = []
    for source, key in (
        (labels, APP_ID),
        (annotations, APP_ID),
        (labels, "applicationId"),
        (labels, "spark-app-selector"),
    ):
        found.append(gang_of(pod(labels, annotations), None).id)
        del source[key]
    assert found == ["first", "second", "third", "fourth"]
    assert gang_of(pod(labels, annotations), None) is None


@pytest.mark.parametrize(
    ("namespace", "generated"),
    [
        ("ml", "yunikorn-ml-autogen"),
        ("ml", "ml-uniqueautogen"),
        (LONG_NAMESPACE, f"yunikorn-{LONG_NAMESPACE}-aut"),
        ("n" * 63, "yunikorn-" + "n" * 54),
    ],
)
def test_a_generated_id_names_no_gang(namespace, generated):
    labels = {APP_ID: generated, "applicationId": generated}
    assert gang_of(pod(labels, namespace=namespace), None) is None


def test_a_generated_id_does_not_hide_a_pod_group():
    gang = gang_of(pod({APP_ID: "yunikorn-ml-autogen", "scheduling.x-k8s.io/pod-group": "train"}), None)
    assert (gang.kind, gang.id) == ("coscheduling", "train")


def test_away_from_yunikorn_application_id_neither_makes_nor_joins_a_gang():
    stranger = pod({"applicationId": "billing"}, scheduler="default-scheduler")
    assert gang_of(stranger, None) is None
    assert not gang_of(pod({"applicationId": "billing"}), None).includes(stranger)


def test_a_companys_label_does_not_hide_a_spark_application():
    labels = {"applicationId": "billing", "spark-app-selector": "spark-1"}
    assert gang_of(pod(labels, scheduler="default-scheduler"), None).id == "spark-1"


def test_an_executors_gang_holds_the_pod_that_owns_it_whatever_its_labels():
    gang = gang_of(pod({"spark-role": "executor", "spark-app-selector": "a"}, owner="driver"), None)
    assert gang.includes(pod(uid="driver"))
    assert gang.includes(pod({"spark-role": "executor"}, owner="driver"))
    assert not gang.includes(pod({"spark-role": "executor"}, owner="another"))
    assert not gang.includes(pod(owner="driver"))


@pytest.mark.parametrize("key", ["internal.yunikorn.apache.org/placeholder", "yunikorn.apache.org/placeholder"])
def test_a_placeholder_is_no_member(key):
    labels = {APP_ID: "train", "spark-role": "executor"}
    gang = gang_of(pod(labels, owner="driver"), None)
    assert gang.includes(pod(labels, owner="driver"))
    assert not gang.includes(pod(labels, {key: "true"}, owner="driver"))


def test_a_named_label_is_the_only_thing_that_counts():
    gang = gang_of(pod({"run": "1", APP_ID: "train", "spark-role": "executor"}, owner="driver"), "run")
    assert gang.includes(pod({"run": "1"}))
    assert not gang.includes(pod({"run": "2", APP_ID: "train"}))
    assert not gang.includes(pod(uid="driver"))
    assert gang_of(pod({APP_ID: "train"}), "run") is None
    assert gang_of(pod({"run": ""}), "run") is None


def test_equal_names_of_different_kinds_are_different_gangs():
    gang = gang_of(pod(annotations={"scheduling.k8s.io/group-name": "train"}), None)
    assert gang.includes(pod(annotations={"scheduling.volcano.sh/group-name": "train"}))
    assert not gang.includes(pod({"scheduling.x-k8s.io/pod-group": "train"}))


def test_a_job_is_in_the_gang_of_its_template_and_not_of_its_own_labels():
    template = {"metadata": {"labels": {APP_ID: "pods"}}}
    job = convert({"metadata": {"labels": {APP_ID: "job"}}, "spec": {"template": template}}, Job)
    assert gang_of(job, None).id == "pods"
    assert not gang_of(pod({APP_ID: "job"}), None).includes(job)


@pytest.mark.parametrize(
    ("field", "value", "other"),
    [
        ("schedulingGroup", {"podGroupName": "a"}, {"podGroupName": "b"}),
        ("workloadRef", {"name": "w", "podGroup": "a"}, {"name": "w", "podGroup": "b"}),
        ("workloadRef", {"name": "w", "podGroup": "a"}, {"name": "w", "podGroup": "a", "podGroupReplicaKey": "1"}),
    ],
)
def test_kubernetes_own_pod_groups_are_gangs(field, value, other):
    member, stranger = (convert({"spec": {field: each}}, Pod) for each in (value, other))
    gang = gang_of(member, None)
    assert (gang.kind, gang.includes(member), gang.includes(stranger)) == ("podGroup", True, False)

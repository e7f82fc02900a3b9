"""The comparison's edges. tests/e2e/workloads/test_superseded.py runs it on the API server's own managed fields."""

import pytest

from triage.diagnosis.superseded import superseded
from triage.objects import CronJob, Job
from triage.objects.meta import convert

BEFORE, CREATED, AFTER = (f"2026-01-01T00:0{minute}:00Z" for minute in range(3))
MAIN = {"name": "main", "image": "app:1"}
MAIN_FIELDS = {'k:{"name":"main"}': {".": {}, "f:name": {}, "f:image": {}}}


def template(*containers, **fields):
    return {"spec": {"containers": list(containers or [MAIN]), **fields}}


def job(pods, *, manager="kube-controller-manager", also_set=None):
    fields = {"f:spec": {"f:template": {"f:spec": {"f:containers": MAIN_FIELDS, **(also_set or {})}}}}
    metadata = {"creationTimestamp": CREATED, "managedFields": [{"manager": manager, "fieldsV1": fields}]}
    return convert({"metadata": metadata, "spec": {"template": pods}}, Job)


def edit(time, field="f:template"):
    return {"manager": "kubectl", "time": time, "fieldsV1": {"f:spec": {"f:jobTemplate": {"f:spec": {field: {}}}}}}


def cron_job(pods, *edits, generation=2):
    metadata = {"generation": generation, "managedFields": list(edits)}
    return convert({"metadata": metadata, "spec": {"jobTemplate": {"spec": {"template": pods}}}}, CronJob)


MIRRORED = job(template(MAIN | {"image": "mirror/app:1"}))


def test_a_new_value_supersedes():
    assert superseded(job(template()), cron_job(template(MAIN | {"image": "app:2"}), edit(AFTER)))


def test_an_edit_that_was_taken_back_does_not():
    assert not superseded(job(template()), cron_job(template(), edit(AFTER), generation=3))


def test_what_was_added_to_the_job_is_no_change():
    added = template({"name": "proxy", "image": "proxy:1"}, MAIN | {"env": [{"name": "A"}]}, nodeSelector={"a": "b"})
    assert not superseded(job(added), cron_job(template(), edit(AFTER)))


@pytest.mark.parametrize(
    "owner",
    [
        cron_job(template(), edit(AFTER), generation=1),
        cron_job(template(), edit(BEFORE)),
        cron_job(template(), edit(CREATED)),
        cron_job(template(), edit(BEFORE), edit(AFTER, "f:backoffLimit")),
        cron_job(template(), edit(BEFORE), edit(AFTER) | {"subresource": "status"}),
    ],
    ids=["never edited", "edited earlier", "in the same second", "another field", "its status"],
)
def test_a_rewritten_value_is_no_change_unless_the_template_was_edited_since(owner):
    assert not superseded(MIRRORED, owner)


def test_a_removal_supersedes_although_it_leaves_no_time():
    volumes = {"f:volumes": {'k:{"name":"data"}': {"f:name": {}}}}
    run = job(template(volumes=[{"name": "data"}]), also_set=volumes)
    assert superseded(run, cron_job(template(), edit(BEFORE)))
    assert superseded(run, cron_job(template(volumes=[{"name": "other"}]), edit(BEFORE)))
    assert not superseded(run, cron_job(template(volumes=[{"name": "data"}]), edit(AFTER)))


def test_what_a_person_added_to_a_run_by_hand_is_not_a_removal():
    run = job(template(hostname="debug"), manager="kubectl-create", also_set={"f:hostname": {}})
    assert not superseded(run, cron_job(template(), edit(AFTER)))


@pytest.mark.parametrize(("image", "changed"), [("app:1", False), ("app:2", True)])
def test_a_dump_without_managed_fields_is_compared_by_value(image, changed):
    run = convert({"spec": {"template": template()}}, Job)
    assert superseded(run, cron_job(template(MAIN | {"image": image}))) is changed


@pytest.mark.parametrize("owner", [cron_job(None), cron_job([]), cron_job(template(), "not a manager")])
def test_what_cannot_be_read_is_no_change(owner):
    assert not superseded(MIRRORED, owner)

"""`superseded` against the managed fields that the real API server and CronJob controller write."""

import json
import subprocess

import pytest

from testcluster import workloads
from tests.e2e.outcomes import assert_left_alone, diagnosed, ended
from tests.e2e.workloads.objects import next_second, start_cron_job
from tests.e2e.workloads.webhook import mutating_jobs

RULES = [{"match": {"categories": ["ConfigIssue"], "superseded": True}, "action": "FailJob", "after": "0s"}]
CAUSE = "ErrImageNeverPull"


def cron_job(name, edit=None, image="localhost/absent:1"):
    """Yearly, so that it has one run. It is stuck on its image, and has one of everything that can be removed."""
    spec = workloads.never_pull(image)
    optional = [{"configMap": {"name": each, "optional": True}} for each in "ab"]
    spec["volumes"] = [{"name": "all", "projected": {"sources": optional}}, {"name": "scratch", "emptyDir": {}}]
    spec["containers"][0] |= {
        "env": [{"name": each, "value": "1"} for each in "AB"],
        "envFrom": [{"configMapRef": {"name": each, "optional": True}} for each in "ab"],
        "ports": [{"containerPort": 80}],
        "resources": {"requests": {"cpu": "0.001"}},
    }
    made = workloads.cron_job(name, spec, schedule="0 0 1 1 *", concurrencyPolicy="Forbid")
    if edit:
        edit(made["spec"])
    return made


def pod(spec):
    return spec["jobTemplate"]["spec"]["template"]["spec"]


def main(spec):
    return pod(spec)["containers"][0]


CHANGES = {
    "image": lambda spec: main(spec).update(image=workloads.BUSYBOX),
    "added-pull-secret": lambda spec: pod(spec).update(imagePullSecrets=[{"name": "registry"}]),
    "removed-volume": lambda spec: pod(spec)["volumes"].pop(),
    "removed-source": lambda spec: pod(spec)["volumes"][0]["projected"]["sources"].pop(),
    "removed-env": lambda spec: main(spec)["env"].pop(),
    "removed-env-from": lambda spec: main(spec)["envFrom"].pop(),
    "removed-command": lambda spec: main(spec).pop("command"),
}
OTHER_EDITS = {
    "untouched": None,
    "schedule": lambda spec: spec.update(schedule="0 0 1 1 0-6"),
    "suspended": lambda spec: spec.update(suspend=True),
    "backoff-limit": lambda spec: spec["jobTemplate"]["spec"].update(backoffLimit=2),
}


def apply(ns, objects, *flags):
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    subprocess.run(["kubectl", "apply", "-n", ns.name, "-f", "-", *flags], input=text, text=True, check=True)


def stuck_runs(ns, names):
    jobs = {name: start_cron_job(ns, name) for name in names}
    for job in jobs.values():
        diagnosed(ns, job, CAUSE)
    next_second(ns)
    return jobs


def assert_still_current(ns, jobs):
    """Each is left alone even after a new failure, which is all that the rule waits for."""

    def failures(job):
        events = ns.events(ns.pods(job)[0]["metadata"]["name"], reason=CAUSE)
        return sum(event["count"] for event in events)

    for job in jobs:
        assert_left_alone(ns, "Job", job)
    before = {job: failures(job) for job in jobs}
    for job in jobs:
        ns.wait_for(f"{job} to be retried", lambda job=job: not ns.pods(job) or failures(job) > before[job])
        assert_left_alone(ns, "Job", job)


@pytest.mark.parametrize("flags", [(), ("--server-side",)], ids=["client-side", "server-side"])
def test_only_an_applied_change_to_the_pod_template_supersedes_a_run(ns, controller, flags):
    controller(RULES)
    edits = OTHER_EDITS | CHANGES
    apply(ns, [cron_job(name) for name in edits], *flags)
    jobs = stuck_runs(ns, edits)

    apply(ns, [cron_job(name, edit) for name, edit in edits.items()], *flags)

    for name in CHANGES:
        ended(ns, jobs[name], CAUSE)
    assert_still_current(ns, [jobs[name] for name in OTHER_EDITS])


@pytest.mark.real_node
def test_what_a_webhook_adds_or_rewrites_is_no_change(ns, controller):
    controller(RULES)
    mirrored, template = "localhost/mirror/absent:1", "/spec/template/spec"
    patch = [
        {"op": "replace", "path": f"{template}/containers/0/image", "value": mirrored},
        {"op": "add", "path": f"{template}/containers/-", "value": workloads.container(name="proxy")},
        {"op": "add", "path": f"{template}/nodeSelector", "value": {"kubernetes.io/os": "linux"}},
    ]
    changes = {name: CHANGES[name] for name in ("image", "removed-volume")}
    edits = OTHER_EDITS | changes
    # An edit from before the run began is no change either.
    apply(ns, [cron_job(name, image="localhost/earlier:1") for name in edits])
    apply(ns, [cron_job(name) for name in edits])
    with mutating_jobs(ns, patch):
        jobs = stuck_runs(ns, edits)
    containers = ns.get("Job", jobs["untouched"])["spec"]["template"]["spec"]["containers"]
    assert [each["image"] for each in containers] == [mirrored, workloads.BUSYBOX]

    apply(ns, [cron_job(name, edit) for name, edit in edits.items()])

    for name in changes:
        ended(ns, jobs[name], CAUSE)
    assert_still_current(ns, [jobs[name] for name in OTHER_EDITS])

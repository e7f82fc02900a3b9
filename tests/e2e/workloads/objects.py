"""Builders and readers that the tests of this folder share."""

from pathlib import Path

import yaml

from testcluster import workloads
from testcluster.api import condition
from tests.e2e.outcomes import verdict

ROOT = Path(__file__).parents[3]
TYPO = {"causes": ["InvalidImageName"]}
EXIT_42 = {"exitCodes": {"operator": "In", "values": [42]}}


def owned_by(owner, obj):
    identity = {key: owner["metadata"][key] for key in ("name", "uid")}
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], **identity, "controller": True}
    return {**obj, "metadata": {**obj["metadata"], "ownerReferences": [reference]}}


def with_helper(spec):
    """Add a container that keeps the pod running after `main` has exited."""
    return {**spec, "containers": [*spec["containers"], workloads.container(name="helper")]}


def shipped_rules(path, **changes):
    """The rules of a policy under rules/."""
    return [rule | changes for rule in yaml.safe_load((ROOT / "rules" / path).read_bytes())["spec"]["rules"]]


def failed_with_verdict(ns, pod):
    """The verdict on a pod that has no Job, once the pod has failed."""
    live = ns.wait_for_phase(pod, "Failed")
    assert "deletionTimestamp" not in live["metadata"]
    assert verdict(live), ns.describe()
    return verdict(live)


def endings(running):
    return running.metric("triage_actions_total", result="ended")


def next_second(ns):
    """Wait until the API server's stamps, which are in whole seconds, tell what follows from what came before."""

    def stamp():
        return ns.create({**workloads.config_map(), "metadata": {"generateName": "clock-"}})["metadata"][
            "creationTimestamp"
        ]

    now = stamp()
    ns.wait_for("the next second", lambda: stamp() > now)


def start_cron_job(ns, name):
    """Make the CronJob controller believe that it has missed a run, and return the Job that it starts for it."""
    ns.patch("CronJob", name, {"status": {"lastScheduleTime": _last_year(ns.get("CronJob", name))}}, status=True)
    return ns.wait_for(f"a run of CronJob {name}", lambda: runs(ns, name))[0]["metadata"]["name"]


def runs(ns, cron_job):
    """Oldest first."""
    jobs = [job for job in ns.list("Job") if job["metadata"]["name"].rpartition("-")[0] == cron_job]
    return sorted(jobs, key=lambda job: job["metadata"]["name"])


def completed_run(ns, cron_job):
    return ns.wait_for("a run to complete", lambda: [job for job in runs(ns, cron_job) if condition(job, "Complete")])


def _last_year(obj):
    created = obj["metadata"]["creationTimestamp"]
    return f"{int(created[:4]) - 1}-01-01T00:00:00Z"

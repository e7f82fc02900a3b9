"""A stuck run neither blocks a schedule nor piles up."""

import pytest

from testcluster import workloads
from testcluster.api import condition
from tests.e2e.outcomes import assert_left_alone, diagnosed, ended
from tests.e2e.workloads.objects import ROOT, completed_run, endings, next_second, runs, start_cron_job


@pytest.mark.real_node
@pytest.mark.slow
def test_the_default_policy_frees_a_forbid_cron_job_once_its_image_is_corrected(ns, controller, registry):
    running = controller(flags=["--rules", ROOT / "rules/default.yaml"])
    ns.create(workloads.cron_job("report", workloads.succeeds(registry.fail("typo", 404)), concurrencyPolicy="Forbid"))
    stuck = start_cron_job(ns, "report")
    diagnosed(ns, stuck, "ImageNotFound")
    assert_left_alone(ns, "Job", stuck)

    next_second(ns)
    image = "/spec/jobTemplate/spec/template/spec/containers/0/image"
    ns.patch("CronJob", "report", [{"op": "replace", "path": image, "value": workloads.BUSYBOX}], how="json")

    assert ended(ns, stuck, "ImageNotFound")["rule"] == "default/superseded-run"
    assert completed_run(ns, "report")
    [event] = ns.events(reason="TriageEnded")
    about = event["involvedObject"]
    assert (about["kind"], about["uid"]) == ("CronJob", ns.get("CronJob", "report")["metadata"]["uid"])
    assert event["type"] == "Warning"
    assert event["message"].startswith(f"ConfigIssue ImageNotFound: pod {stuck}-")
    assert endings(running) == 1


@pytest.mark.slow
def test_the_stuck_runs_of_an_allow_cron_job_stay_bounded(ns, controller):
    running = controller([{"match": {"categories": ["ConfigIssue"]}, "action": "FailJob", "after": "2s"}])
    ns.create(workloads.cron_job("sync", workloads.never_pull(), concurrencyPolicy="Allow", failedJobsHistoryLimit=9))
    start_cron_job(ns, "sync")
    most_at_once = 0

    def three_have_failed():
        nonlocal most_at_once
        jobs = runs(ns, "sync")
        failed = [job for job in jobs if condition(job, "Failed")]
        most_at_once = max(most_at_once, len(jobs) - len(failed))
        return len(failed) == len(jobs) >= 3 and failed

    failed = ns.wait_for("three runs to fail", three_have_failed, timeout=200)

    assert most_at_once <= 2  # the first run starts off the minute, so the second may follow within seconds
    assert {condition(job, "Failed")["reason"] for job in failed} == {"ErrImageNeverPull"}
    assert endings(running) == len(failed)
    ns.wait_for("their pods to go", lambda: not ns.pods())

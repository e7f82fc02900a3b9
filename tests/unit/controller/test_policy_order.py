"""Which rule decides, as the running controller applies the policies."""

import pytest

from testcluster import workloads as w
from testcluster.controller import policy
from tests.e2e.faults.checks import doom
from tests.e2e.outcomes import assert_left_alone, diagnosed, ended
from tests.unit.controller.scenario import SECRET, SKIP, TYPO, announced, on
from tests.unit.simulation import builders as b


def test_annotations_come_first_then_the_namespaces_policies_then_the_clusters(sim, ns):
    spare = on(TYPO, "Skip", labels={"spare": "yes"})
    sim.start(policies=[policy([on(TYPO)], None, name="a-cluster"), policy([spare], ns.name, name="z-team")])
    ns.create(w.job("annotated", w.invalid_image(), annotations=SKIP))
    ns.create(w.job("spared", w.invalid_image(), labels={"spare": "yes"}))

    assert ended(ns, doom(ns), TYPO)["rule"] == "a-cluster/rule-1"

    for job in ("annotated", "spared"):
        diagnosed(ns, job, TYPO)
        assert_left_alone(ns, "Job", job)


def test_a_mandatory_policy_cannot_be_opted_out_of_and_its_skip_vetoes(sim, ns):
    rules = [on(TYPO, "Skip", labels={"precious": "yes"}), on(TYPO, name="typo")]
    sim.start(policies=[policy(rules, None, name="platform", mandatory=True), policy([on(TYPO)], ns.name)])
    ns.create(w.job("precious", w.invalid_image(), labels={"precious": "yes"}))
    diagnosed(ns, "precious", TYPO)
    ns.create(w.job("opted-out", w.invalid_image(), annotations=SKIP))

    assert ended(ns, "opted-out", TYPO)["rule"] == "platform/typo"
    assert_left_alone(ns, "Job", "precious")


def test_the_first_match_decides_even_while_its_after_still_runs(sim, ns):
    sim.start(on(TYPO, name="patient", labels={"patient": "yes"}, after="5m"), on(TYPO))
    ns.create(w.job("patient", w.invalid_image(), labels={"patient": "yes"}))

    ended(ns, doom(ns), TYPO)
    sim.run(280)

    assert_left_alone(ns, "Job", "patient")
    assert ended(ns, "patient", TYPO)["rule"] == "test/patient"


def test_of_two_faults_that_are_due_the_widest_action_wins(sim, ns):
    spec = w.pod_spec(w.container(name="narrow", image="localhost/Narrow"), w.container(image="localhost/Wide"))
    ns.create(w.job("train", spec))
    sim.run(5)

    running = sim.start(on(TYPO, "FailPod", match={"containers": ["narrow"]}), on(TYPO, name="wide"))

    assert ended(ns, "train", TYPO)["rule"] == "test/wide"
    assert running.metric("triage_actions_total") == 1


def test_a_running_sibling_keeps_a_rule_on_others_started_from_matching(sim, ns):
    sim.start(on(SECRET, match={"othersStarted": False}, after="5s"))
    spec = w.missing_secret()
    spec["containers"][0]["command"] = ["sh", "-c", w.UNTIL_STOPPED]
    ns.create(w.secret())
    ns.create(w.job("train", spec, parallelism=1, completions=2))
    ns.wait_for("a running pod", lambda: ns.get("Job", "train")["status"].get("ready"))
    ns.delete("Secret", "credentials")
    ns.patch("Job", "train", {"spec": {"parallelism": 2}})
    diagnosed(ns, "train", SECRET)
    ns.create(w.job("control", spec, parallelism=2, completions=2))

    ended(ns, "control", SECRET)

    assert_left_alone(ns, "Job", "train")


@pytest.mark.parametrize(("image", "superseded"), [(w.BUSYBOX, True), ("localhost/Trainer:v1", False)])
def test_an_edit_of_a_cron_job_supersedes_its_run_only_if_the_template_changes(sim, ns, image, superseded):
    sim.start(on(TYPO, match={"superseded": True}))
    run = b.cron_run(ns, ns.create(w.cron_job("nightly", w.invalid_image())))
    diagnosed(ns, run, TYPO)
    sim.run(5)

    ns.patch("CronJob", "nightly", {"spec": w.cron_job("", w.succeeds(image), schedule="0 0 * * *")["spec"]})
    sim.run(10)

    assert announced(ns) == [("CronJob", "nightly")] * superseded

"""Order, modes and protections, as the running controller applies them."""

import json

import pytest

from testcluster import workloads as w
from testcluster.api import condition
from testcluster.controller import policy
from tests.e2e.outcomes import DIAGNOSED, VERDICT, assert_left_alone, diagnosed, ended, verdict

TYPO = {"name": "typo", "match": {"causes": ["InvalidImageName"]}, "action": "FailJob"}
SKIP = {"podtriage.io/skip": "true"}


def start_with(controller, *policies, **options):
    running = controller(None, wait=False, **options)
    running.kill()
    (running.rules_dir / "all.yaml").write_text("\n---\n".join(map(json.dumps, policies)))
    return running.start()


def deployment(name, spec):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": spec | {"restartPolicy": "Always"}}
    body = {"selector": {"matchLabels": labels}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": body}


def test_annotations_come_first_then_the_namespaces_policies_then_the_clusters(ns, controller):
    spare = {"match": {"selector": {"matchLabels": {"spare": "yes"}}}, "action": "Skip"}
    start_with(controller, policy([TYPO], None, name="a-cluster"), policy([spare], ns.name, name="z-team"))
    ns.create(w.job("annotated", w.invalid_image(), annotations=SKIP))
    ns.create(w.job("spared", w.invalid_image(), labels={"spare": "yes"}))
    for job in ("annotated", "spared"):
        diagnosed(ns, job, "InvalidImageName")
    ns.create(w.job("control", w.invalid_image()))

    assert ended(ns, "control", "InvalidImageName")["rule"] == "a-cluster/typo"
    for job in ("annotated", "spared"):
        assert_left_alone(ns, "Job", job)


def test_a_mandatory_policy_cannot_be_opted_out_of_and_its_skip_vetoes(ns, controller):
    veto = {"match": {"selector": {"matchLabels": {"precious": "yes"}}}, "action": "Skip"}
    start_with(controller, policy([veto, TYPO], None, name="platform", mandatory=True), policy([TYPO], ns.name))
    ns.create(w.job("precious", w.invalid_image(), labels={"precious": "yes"}))
    diagnosed(ns, "precious", "InvalidImageName")
    ns.create(w.job("opted-out", w.invalid_image(), annotations=SKIP))

    assert ended(ns, "opted-out", "InvalidImageName")["rule"] == "platform/typo"
    assert_left_alone(ns, "Job", "precious")


def test_audit_reports_what_it_would_do_once_and_ends_nothing(ns, controller):
    running = controller([TYPO], mode="Audit")
    ns.create(w.job("train", w.invalid_image(), parallelism=3))
    ns.wait_for("three diagnoses", lambda: sum(bool(condition(pod, DIAGNOSED)) for pod in ns.pods("train")) == 3)
    [event] = ns.wait_for("the audit", lambda: ns.events("train", reason="TriageAudit"))
    assert event["message"].startswith("Audit mode: FailJob would happen now. ConfigIssue InvalidImageName")

    running.stop()
    running.start()
    ns.create(w.job("later", w.invalid_image()))
    ns.wait_for("the next audit", lambda: running.metric("triage_actions_total", result="audit") == 1)

    assert len(ns.events("train", reason="TriageAudit")) == 1
    assert_left_alone(ns, "Job", "train")


def test_an_audit_rule_does_not_use_up_the_match(ns, controller):
    controller([TYPO | {"name": "trial", "mode": "Audit"}, TYPO | {"after": "3s"}])
    ns.create(w.job("train", w.invalid_image()))

    assert ended(ns, "train", "InvalidImageName")["rule"] == "test/typo"
    [event] = ns.events("train", reason="TriageAudit")
    assert event["message"].endswith("(rule test/trial)")


def test_the_first_match_decides_even_while_its_after_still_runs(ns, controller):
    patient = {"match": TYPO["match"] | {"selector": {"matchLabels": {"patient": "yes"}}}, "after": "1h"}
    controller([TYPO | patient | {"name": "patient"}, TYPO])
    ns.create(w.job("patient", w.invalid_image(), labels={"patient": "yes"}))
    diagnosed(ns, "patient", "InvalidImageName")
    ns.create(w.job("control", w.invalid_image()))

    ended(ns, "control", "InvalidImageName")

    assert_left_alone(ns, "Job", "patient")


def test_a_protected_namespace_is_diagnosed_and_never_ended(ns, controller):
    running = controller([TYPO], flags=[f"--protected-namespace={ns.name}"])
    ns.create(w.job("train", w.invalid_image()))

    diagnosed(ns, "train", "InvalidImageName")

    ns.wait_for("the refusal", lambda: running.metric("triage_actions_total", result="protected") == 1)
    assert_left_alone(ns, "Job", "train")


@pytest.mark.real_node
def test_a_deployments_pod_is_ended_only_by_a_rule_that_names_the_kind(ns, controller):
    named = {"ownerKinds": ["Deployment"], "selector": {"matchLabels": {"app": "named"}}}
    running = controller([TYPO | {"name": "named", "match": TYPO["match"] | named, "after": "5s"}, TYPO])
    ns.create(deployment("unnamed", w.invalid_image()))
    ns.create(deployment("named", w.invalid_image()))

    event = ns.wait_for("an ending", lambda: ns.events("named", reason="TriageEnded"))[0]

    assert event["involvedObject"]["kind"] == "Deployment"
    ns.wait_for("the refusal", lambda: running.metric("triage_actions_total", result="protected") == 1)
    [pod] = ns.list("Pod", labels="app=unnamed")
    assert_left_alone(ns, "Pod", pod["metadata"]["name"])


def test_a_verdict_that_a_user_wrote_or_copied_ends_nothing(ns, controller):
    controller([TYPO])
    ns.create(w.job("first", w.invalid_image()))
    copied = {VERDICT: json.dumps(ended(ns, "first", "InvalidImageName"))}
    job = w.job("copy", w.succeeds(), annotations=copied)
    job["metadata"]["annotations"] = copied
    ns.create(job)

    ns.wait_for_condition("Job", "copy", "Complete")

    job = w.job("broken-copy", w.invalid_image())
    job["metadata"]["annotations"] = copied
    ns.create(job)
    assert ended(ns, "broken-copy", "InvalidImageName")["pod"].startswith("broken-copy")
    assert verdict(ns.get("Job", "first"))["pod"].startswith("first")

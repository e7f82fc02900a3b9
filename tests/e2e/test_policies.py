"""Order, modes and protections, as the running controller applies them."""

import json

import pytest

from testcluster import workloads as w
from tests.e2e.outcomes import VERDICT, assert_left_alone, ended, verdict

TYPO = {"name": "typo", "match": {"causes": ["InvalidImageName"]}, "action": "FailJob"}


@pytest.mark.real_node
def test_a_deployments_pod_is_ended_only_by_a_rule_that_names_the_kind(ns, controller):
    named = {"ownerKinds": ["Deployment"], "selector": {"matchLabels": {"app": "named"}}}
    running = controller([TYPO | {"name": "named", "match": TYPO["match"] | named, "after": "5s"}, TYPO])
    ns.create(w.deployment("unnamed", w.invalid_image()))
    ns.create(w.deployment("named", w.invalid_image()))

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

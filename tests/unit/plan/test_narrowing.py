import pytest

from tests.unit import builders as b
from tests.unit.builders import condition, exited, job, job_set, owner, pod, snapshot, waiting
from triage.diagnosis.causes import Category
from triage.plan.model import Ending
from triage.plan.narrowing import ending_for
from triage.plan.verdict import ANNOTATION, Verdict
from triage.policy.model import Action
from triage.policy.rule_order import RuleMatch

BAD = waiting("InvalidImageName", b.BAD_NAME)
IN_JOB = pod(BAD, owner=owner("Job"))
CHILD = job(owner=owner("JobSet"), labels={"jobset.sigs.k8s.io/restart-attempt": "0"})
DEPLOYED = pod(BAD, owner=owner("ReplicaSet"), labels={"pod-template-hash": "abc"})


def outcome(seen, action="FailJob", **match):
    [rule] = b.policy({"match": {"categories": list(Category), **match}, "action": action}).policies[0].rules
    found = ending_for(seen, RuleMatch(b.diagnosis(snapshot(IN_JOB)), rule), {"kube-system"})
    return found.effect if isinstance(found, Ending) else "reported" if found.tell_owner else found.outcome


@pytest.mark.parametrize(
    ("seen", "action", "expected"),
    [
        (snapshot(IN_JOB, job=job()), "FailPod", "FailPod"),
        (snapshot(IN_JOB, job=job()), "FailJob", "FailJob"),
        (snapshot(IN_JOB, job=job()), "FailJobSet", "FailJob"),
        (snapshot(IN_JOB, job=job()), "FailGang", "FailJob"),
        (snapshot(IN_JOB, job=CHILD, job_set=job_set()), "FailJobSet", "FailJobSet"),
        (snapshot(pod(BAD)), "FailGang", "FailPod"),
        (snapshot(pod(BAD, owner=owner("Job", api_version="batch.volcano.sh/v1alpha1"))), "FailJob", "FailPod"),
        (snapshot(pod(BAD, owner=owner("Job") | {"controller": False})), "FailJob", "FailPod"),
        (snapshot(pod(exited(1), phase="Failed")), "FailJob", "none"),
        (snapshot(pod(exited(1), phase="Failed", owner=owner("Job")), job=job()), "FailPod", "none"),
        (snapshot(job()), "FailJob", "FailJob"),
        (snapshot(job()), "FailPod", "reported"),
    ],
)
def test_an_action_narrows_to_the_owners_that_there_are(seen, action, expected):
    assert outcome(seen, action) == expected


@pytest.mark.parametrize(
    "seen",
    [
        snapshot(pod(BAD, namespace="kube-system")),
        snapshot(pod(BAD, annotations={"kubernetes.io/config.mirror": "abc"})),
        snapshot(pod(BAD, annotations={"yunikorn.apache.org/placeholder": "true"})),
        snapshot(DEPLOYED),
        *(snapshot(pod(BAD, owner=owner(kind))) for kind in ("StatefulSet", "DaemonSet", "ReplicaSet")),
        snapshot(IN_JOB, job=job(spec={"suspend": True})),
        snapshot(IN_JOB, job=job(condition("Suspended"))),
        snapshot(IN_JOB, job=job(deletionTimestamp=b.T0)),
        snapshot(IN_JOB, job=job(spec={"managedBy": "kueue.x-k8s.io/multikueue"})),
        snapshot(IN_JOB, job=CHILD, job_set=job_set(spec={"suspend": True})),
        snapshot(IN_JOB, job=CHILD, job_set=job_set(spec={"managedBy": "example.com/other"})),
        snapshot(IN_JOB, job=CHILD, job_set=job_set(counts={"restarts": 1})),
    ],
)
@pytest.mark.parametrize("action", ["FailPod", "FailJob", "FailJobSet", "FailGang"])
def test_what_is_never_ended(seen, action):
    assert outcome(seen, action) == "protected"


@pytest.mark.parametrize(
    "decided",
    [
        *(job(condition(type_)) for type_ in ("Complete", "Failed", "FailureTarget", "SuccessCriteriaMet")),
        job(counts={"uncountedTerminatedPods": {"succeeded": ["uid"]}}),
    ],
)
def test_a_job_whose_end_is_decided_is_left_to_it(decided):
    assert outcome(snapshot(IN_JOB, job=decided)) == "none"


@pytest.mark.parametrize(("attempt", "expected"), [(1, "none"), (0, "FailJob")])
def test_a_verdict_on_the_set_decides_only_its_own_attempt(attempt, expected):
    given = Verdict(category="c", cause="c", rule="r", action=Action.FAIL_JOB_SET, time=b.T0, attempt=attempt)
    restarted = job_set(counts={"restarts": 1}, annotations={ANNOTATION: given.text})
    child = job(owner=owner("JobSet"), labels={"jobset.sigs.k8s.io/restart-attempt": "1"})

    assert outcome(snapshot(IN_JOB, job=child, job_set=restarted)) == expected


@pytest.mark.parametrize(("kinds", "expected"), [(["Deployment"], "FailPod"), (["StatefulSet"], "protected")])
def test_a_rule_reaches_a_deployments_pod_only_by_naming_the_kind(kinds, expected):
    assert outcome(snapshot(DEPLOYED), ownerKinds=kinds) == expected


def on_codes(action, operator, *values, **fields):
    return {"action": action, "onExitCodes": {"operator": operator, "values": values, **fields}}


def on_condition(action, type_):
    return {"action": action, "onPodConditions": [{"type": type_, "status": "True"}]}


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([on_codes("Ignore", "In", 137)], "reported"),
        ([on_codes("Ignore", "NotIn", 1)], "reported"),
        ([on_condition("Ignore", "ConfigIssue")], "reported"),
        ([on_codes("Ignore", "In", 143)], "FailPod"),
        ([on_codes("Ignore", "In", 137, containerName="helper")], "FailPod"),
        ([on_condition("Ignore", "DisruptionTarget")], "FailPod"),
        ([on_condition("FailJob", "ConfigIssue"), on_codes("Ignore", "In", 137)], "FailPod"),
    ],
)
def test_fail_pod_is_only_reported_where_the_job_would_ignore_it(rules, expected):
    assert outcome(snapshot(IN_JOB, job=job(spec={"podFailurePolicy": {"rules": rules}})), "FailPod") == expected

import pytest

from tests.unit import builders as b
from tests.unit.builders import condition, exited, owner, pod, running, snapshot, status, waiting
from triage.policy.match import mismatch

BAD = waiting("InvalidImageName", b.BAD_NAME)
TYPO = snapshot(pod(BAD, labels={"team": "ml"}))
EXIT = snapshot(pod(exited(42, message="disk\nfull"), phase="Failed"))
LOOP = pod(status(waiting("CrashLoopBackOff"), last=exited(1), restarts=2), phase="Running")
PULL = snapshot(pod(waiting("ErrImagePull", b.NOT_FOUND)))
SIDECAR = snapshot(pod(running(), phase="Running", sidecars=[status(exited(1), "proxy")]))
SCHEDULED = snapshot(pod(BAD, owner=owner("Job")), job=b.job(owner=owner("CronJob")))
DEPLOYED = snapshot(pod(BAD, owner=owner("ReplicaSet"), labels={"pod-template-hash": "abc"}))
TRAINING = snapshot(
    pod(BAD, owner=owner("Job")), job=b.job(owner=owner("JobSet")), job_set=b.job_set(owner=owner("TrainJob"))
)


def with_gpus(**resources):
    return snapshot(pod(BAD, spec={"containers": [{"name": "main", "resources": resources}]}))


def in_job(subject=None, **counts):
    return snapshot(subject or pod(BAD), job=b.job(spec={"completions": 9}, counts=counts))


@pytest.mark.parametrize(
    ("match", "seen", "fails_on"),
    [
        ({"categories": ["Waiting", "ConfigIssue"]}, TYPO, None),
        ({"categories": ["Waiting"]}, TYPO, "categories"),
        ({"categories": ["ConfigIssue"], "causes": ["MissingKey"]}, TYPO, "causes"),
        ({"reasons": ["InvalidImageName"]}, TYPO, None),
        ({"reasons": ["FailedMount"]}, TYPO, "reasons"),
        ({"reasons": ["ImagePullBackOff"]}, PULL, None),
        ({"reasons": ["CrashLoopBackOff"]}, snapshot(LOOP), None),
        ({"message": "(?m)^full$"}, EXIT, None),
        ({"message": "invalid reference"}, TYPO, None),
        ({"message": "quota"}, EXIT, "message"),
        ({"exitCodes": {"operator": "In", "values": ["40-42"]}}, EXIT, None),
        ({"exitCodes": {"operator": "In", "values": [41, "43-50"]}}, EXIT, "exitCodes"),
        ({"exitCodes": {"operator": "NotIn", "values": [1]}}, EXIT, None),
        ({"exitCodes": {"operator": "NotIn", "values": [42]}}, EXIT, "exitCodes"),
        ({"exitCodes": {"operator": "NotIn", "values": [42]}}, TYPO, "exitCodes"),
        ({"containers": ["main"]}, EXIT, None),
        ({"containers": ["helper"]}, EXIT, "containers"),
        ({"causes": ["ExitCode"]}, SIDECAR, "containers"),
        ({"causes": ["ExitCode"], "containers": ["proxy"]}, SIDECAR, None),
        ({"selector": {"matchLabels": {"team": "ml"}}}, TYPO, None),
        ({"selector": {"matchLabels": {"team": "web"}}}, TYPO, "selector"),
        ({"selector": {"matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["a"]}]}}, TYPO, None),
        ({"selector": {"matchExpressions": [{"key": "team", "operator": "DoesNotExist"}]}}, TYPO, "selector"),
        ({"ownerKinds": ["Job"]}, SCHEDULED, None),
        ({"ownerKinds": ["CronJob"]}, SCHEDULED, None),
        ({"ownerKinds": ["Deployment"]}, DEPLOYED, None),
        ({"ownerKinds": ["TrainJob"]}, TRAINING, None),
        ({"ownerKinds": ["Job"]}, TYPO, "ownerKinds"),
        ({"requests": ["nvidia.com/gpu"]}, with_gpus(requests={"nvidia.com/gpu": "1"}), None),
        ({"requests": ["nvidia.com/gpu"]}, with_gpus(limits={"nvidia.com/gpu": 2}), None),
        ({"requests": ["nvidia.com/gpu"]}, with_gpus(requests={"nvidia.com/gpu": "0", "cpu": "1"}), "requests"),
        ({"minFailures": 2}, snapshot(LOOP), None),
        ({"minFailures": 3}, snapshot(LOOP), "minFailures"),
        ({"minFailures": 4}, in_job(LOOP, failed=1, uncountedTerminatedPods={"failed": ["uid"]}), None),
        ({"othersStarted": False}, TYPO, None),
        ({"othersStarted": False}, in_job(failed=3), None),
        ({"othersStarted": False}, in_job(ready=1), "othersStarted"),
        ({"othersStarted": False}, in_job(succeeded=1), "othersStarted"),
        ({"othersStarted": True}, in_job(pod(BAD, conditions=[condition("Ready")]), ready=1), "othersStarted"),
        ({"superseded": False}, TYPO, None),
        ({"superseded": True}, SCHEDULED, "superseded"),
    ],
)
def test_each_field_fits_or_says_why_not(match, seen, fails_on):
    [rule] = b.policy({"match": match, "action": "Report"}).policies[0].rules

    why = mismatch(rule, b.diagnosis(seen), seen)

    assert (why and why.partition(":")[0]) == fails_on

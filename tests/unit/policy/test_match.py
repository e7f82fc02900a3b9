import pytest

from tests.unit import builders as b
from tests.unit.builders import condition, exited, owner, pod, running, snapshot, status, waiting
from triage.controller.store_filter import compact_job, compact_pod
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


def with_requests(name, *amounts):
    others = [{"name": f"c{n}", "resources": {"requests": {name: each}}} for n, each in enumerate(amounts)]
    return snapshot(pod(BAD, spec={"containers": [{"name": "main"}, *others]}))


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
        ({"minRequests": {"nvidia.com/gpu": 8}}, with_gpus(limits={"nvidia.com/gpu": "8"}), None),
        ({"minRequests": {"nvidia.com/gpu": 8}}, with_gpus(limits={"nvidia.com/gpu": "7"}), "minRequests"),
        ({"minRequests": {"cpu": 0.5, "memory": "1Gi"}}, with_gpus(requests={"cpu": "500m", "memory": "1024Mi"}), None),
        ({"minRequests": {"cpu": 0.5, "memory": "1Gi"}}, with_gpus(requests={"cpu": "64"}), "minRequests"),
        ({"minRequests": {"cpu": 0.8}}, with_requests("cpu", "0.7", "0.1"), None),
        ({"minRequests": {"cpu": 1}}, with_requests("cpu", *["100m"] * 10), None),
        ({"minRequests": {"cpu": 1}}, with_requests("cpu", *["333m"] * 3), "minRequests"),
        ({"minRequests": {"memory": "1Ti"}}, with_requests("memory", str(2**40 - 1)), "minRequests"),
        ({"minRequests": {"memory": "64Gi"}}, with_requests("memory", "64G"), "minRequests"),
        ({"priorityClasses": ["low", "high"]}, snapshot(pod(BAD, spec={"priorityClassName": "high"})), None),
        ({"priorityClasses": ["high"]}, snapshot(pod(BAD, spec={"priorityClassName": "higher"})), "priorityClasses"),
        ({"priorityClasses": ["high"]}, TYPO, "priorityClasses"),
        ({"images": ["^other/", "/team/"]}, TYPO, None),
        ({"images": ["^team/", "app$"]}, TYPO, "images"),
        ({"images": ["(?i)OTHER", "APP"]}, TYPO, "images"),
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


def why_not(match, seen, action="FailJob", now=20):
    fault = b.diagnosis(seen, now)
    [rule] = b.policy({"match": {"causes": [fault.cause], **match}, "action": action}).policies[0].rules
    return mismatch(rule, fault, seen)


def test_a_mismatch_says_what_the_pod_has():
    seen = with_requests("memory", "32Gi", "512Mi")
    assert (
        why_not({"minRequests": {"memory": "64G"}}, seen) == "minRequests: the pod requests 33280Mi of memory, not 64G"
    )
    assert why_not({"minRequests": {"cpu": "500m"}}, seen) == "minRequests: the pod requests 0 of cpu, not 0.5"
    assert why_not({"priorityClasses": ["high"]}, seen) == "priorityClasses: the pod has none"
    assert why_not({"images": ["torch"]}, TYPO) == f"images: the image is {b.IMAGE}"


IMAGES = {
    "containers": [{"name": "main", "image": "trainer:1"}, {"name": "proxy", "image": "envoy:1"}],
    "initContainers": [{"name": "fetch", "image": "curl"}],
    "volumes": [{"name": "weights", "image": {"reference": "db"}}],
}
CREATING = waiting("ContainerCreating")


def stored(state, *events):
    return snapshot(compact_pod(pod(state, spec=IMAGES)), *events)


def not_found(image):
    return waiting("ErrImagePull", b.NOT_FOUND.replace(b.IMAGE, image))


@pytest.mark.parametrize("action", ["Skip", "FailJob"])
@pytest.mark.parametrize(
    ("seen", "at_fault"),
    [
        (stored(not_found("trainer:1")), "trainer"),
        (stored(status(not_found("envoy:1"), "proxy")), "envoy"),
        (stored(not_found("db")), "db"),
        (stored(waiting("CreateContainerConfigError", b.NO_SECRET)), "trainer"),  # the Secret is named db too
        (stored(CREATING, b.event("Pulling", 'Pulling image "db"')), "db"),
        (stored(CREATING, b.event("Pulling", 'Pulling image "trainer:1"', container="main")), "trainer"),
    ],
)
def test_only_the_image_at_fault_counts(seen, at_fault, action):
    names = ["trainer", "envoy", "curl", "db"]
    assert [name for name in names if not why_not({"images": [name]}, seen, action, now=3600)] == [at_fault]


@pytest.mark.parametrize("image", ["trainer", "envoy", "curl", "db"])
def test_with_no_one_container_at_fault_one_image_spares_the_pod_and_only_all_stop_it(image):
    seen = stored(CREATING, b.event("FailedMount", b.NO_SECRET_VOLUME))
    others = sorted({"trainer", "envoy", "curl", "db"} - {image})

    for action in ("Skip", "Report"):
        assert why_not({"images": [image]}, seen, action) is None
        assert why_not({"images": ["torch"]}, seen, action) == "images: none of the pod's images matches"
    for action in ("Retry", "Suspend", "FailJob"):
        assert f"so all must match, and {image}" in why_not({"images": others}, seen, action)
        assert why_not({"images": [*others, image]}, seen, action) is None


@pytest.mark.parametrize("owned_by", [None, owner("CronJob")])
def test_a_stored_job_with_no_pod_is_matched_by_its_template(owned_by):
    container = {"name": "main", "image": "trainer:1", "resources": {"limits": {"nvidia.com/gpu": 8}}}
    template = {"spec": {"containers": [container], "priorityClassName": "high"}}
    job = compact_job(b.job(spec={"template": template}, counts={"active": 0}, owner=owned_by))
    refusal = 'Error creating: pods "job-" is forbidden: no PriorityClass with name high was found'
    seen = snapshot(job, b.event("FailedCreate", refusal, about="job"))
    fitting = {"minRequests": {"nvidia.com/gpu": 8}, "images": ["^trainer:"], "priorityClasses": ["high"]}

    assert why_not(fitting, seen) is None
    for field, value in {"minRequests": {"nvidia.com/gpu": 9}, "images": ["envoy"], "priorityClasses": ["low"]}.items():
        assert why_not(fitting | {field: value}, seen).startswith(f"{field}: ")


def test_a_retry_has_three_retries_unless_it_says_otherwise():
    retry = {"match": {"causes": ["SandboxFailed"]}, "action": "Retry"}
    assert [rule.retries for rule in b.policy(retry, retry | {"retries": 99}).policies[0].rules] == [3, 99]

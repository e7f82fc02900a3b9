"""Diagnosis, and all that is derived from it, takes any object that decodes."""

import msgspec
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.unit import builders as b
from triage.diagnosis.causes import CATEGORY_OF, Category
from triage.diagnosis.episodes import DIAGNOSED, Clocks, diagnosed_condition
from triage.objects import Event, Job, Pod, convert
from triage.plan.planner import make_plans
from triage.plan.steps import first_step


def some(**fields):
    """An object that may lack any field, or have null for it."""
    return st.fixed_dictionaries({}, optional={name: value | value | st.none() for name, value in fields.items()})


def few(item):
    return st.lists(item, max_size=3)


def word(*known):
    return st.sampled_from(known) | st.sampled_from(known) | st.text(max_size=8)


TIME = st.sampled_from(["0001-01-01T00:00:00Z", "1970-01-01T00:00:00Z", "9999-12-31T23:59:59Z", b.at(0), b.at(15)])
NUMBER = st.sampled_from([0, 1, 42, 137, -1, 2**62])
NAME = word("main", "init")
TEXT = word(b.NO_SECRET, b.NO_SECRET_VOLUME, b.NOT_FOUND, b.NO_COMMAND, "Stopping container main", "\x1b[2J{0}%s")
REASON = word(
    *("Failed", "FailedMount", "FailedCreate", "Pulling", "Killing", "Evicted", "Unschedulable", "Nominated"),
    *("ErrImagePull", "ImagePullBackOff", "CrashLoopBackOff", "CreateContainerConfigError", "StartError", "Unknown"),
)
CONDITION = some(
    type=word("PodScheduled", "DisruptionTarget", "Ready", "Failed", DIAGNOSED, "podtriage.io/Verdict"),
    status=word("True", "False"),
    reason=REASON,
    message=TEXT,
    lastTransitionTime=TIME,
)
STATE = some(
    waiting=some(reason=REASON, message=TEXT),
    running=some(startedAt=TIME),
    terminated=some(exitCode=NUMBER, reason=REASON, message=TEXT, startedAt=TIME, finishedAt=TIME),
)
STATUSES = few(some(name=NAME, state=STATE, lastState=STATE, restartCount=NUMBER))
REQUESTS = st.dictionaries(word("cpu"), word("1", "1e999", "1.2.3Gi", "500m"), max_size=2)
CONTAINERS = few(some(name=NAME, image=TEXT, restartPolicy=word("Always"), resources=some(requests=REQUESTS)))
ANNOTATIONS = st.dictionaries(
    word("podtriage.io/abort-on-exit-codes", "podtriage.io/verdict"), word("42", "{}"), max_size=2
)
META = some(
    name=NAME,
    creationTimestamp=TIME,
    annotations=ANNOTATIONS,
    ownerReferences=few(st.sampled_from([b.owner("Job"), b.owner("ReplicaSet"), {}])),
)
SPEC = some(nodeName=NAME, restartPolicy=word("Never"), containers=CONTAINERS, initContainers=CONTAINERS)
POD_STATUS = some(
    phase=word("Pending", "Running", "Failed"),
    reason=REASON,
    message=TEXT,
    startTime=TIME,
    conditions=few(CONDITION),
    containerStatuses=STATUSES,
    initContainerStatuses=STATUSES,
    ephemeralContainerStatuses=STATUSES,
)
PODS = st.fixed_dictionaries({"metadata": META, "spec": SPEC, "status": POD_STATUS}).map(
    lambda body: convert(body, Pod)
)
JOBS = some(
    metadata=META,
    spec=some(parallelism=NUMBER, completions=NUMBER, template=some(metadata=META, spec=SPEC) | st.integers()),
    status=some(startTime=TIME, active=NUMBER, succeeded=NUMBER, conditions=few(CONDITION)),
).map(lambda body: convert(body, Job))
EVENTS = some(
    reason=REASON,
    message=TEXT,
    count=NUMBER,
    firstTimestamp=TIME,
    lastTimestamp=TIME,
    series=some(lastObservedTime=TIME),
    involvedObject=some(fieldPath=word("spec.containers{main}")),
).map(lambda body: convert(body, Event))

SCOPE = b.scope(
    b.policy(
        {"match": {"requests": ["cpu"], "minFailures": 1}, "action": "Report"},
        {"match": {"categories": list(Category)}, "action": "FailGang"},
    )
)


@settings(derandomize=True, max_examples=500, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(PODS | PODS | JOBS, few(EVENTS | st.tuples(EVENTS, st.just(15))), JOBS | st.none())
def test_nothing_raises_and_all_that_is_written_is_plain_text(subject, events, job):
    now = b.at(20)
    seen = b.snapshot(subject, *events, **({"job": job} if isinstance(subject, Pod) else {}))

    for plan in make_plans(seen, SCOPE, frozenset(), Clocks(b.T0), now):
        found = plan.diagnosis
        assert CATEGORY_OF.get(found.cause, Category.UNKNOWN) == found.category or found.category is Category.UNKNOWN
        assert found.cause.isalnum()
        assert found.since <= now
        assert diagnosed_condition(found).message.isprintable()
        if step := first_step(plan, now):
            given = step.verdict
            assert given.message.isprintable()
            assert msgspec.json.decode(given.text, type=type(given)) == given

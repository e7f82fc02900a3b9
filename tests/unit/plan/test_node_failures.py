"""Which faults count against a node, and for how long."""

import random

import pytest

from tests.unit import builders as b
from tests.unit.builders import at
from tests.unit.plan.failures import REGISTRY, SANDBOX, VOLUME, failure
from triage.diagnosis.causes import CATEGORY_OF
from triage.diagnosis.diagnose import diagnose
from triage.plan.node_failures import MOST_PER_NAMESPACE, NodeFailures
from triage.plan.node_faults import can_be_nodes_fault, failure_in

CREATING = b.waiting("ContainerCreating")
NO_SANDBOX = b.event("FailedCreatePodSandBox", "Failed to create pod sandbox: failed to setup network")


def rejected(reason, message="Pod was rejected: no"):
    return b.snapshot(b.pod(phase="Failed", spec={"nodeName": "node"}, extra={"reason": reason, "message": message}))


def stuck(**fields):
    return b.snapshot(b.pod(CREATING, **fields), NO_SANDBOX, job=b.job())


def observe(known, snapshot, now=20):
    return known.observe("key", snapshot, diagnose(snapshot, at(now)), at(now))


def test_of_the_known_causes_only_these_can_be_a_nodes_fault():
    counted = {cause for cause, category in CATEGORY_OF.items() if can_be_nodes_fault(category, cause, "")}

    # AdmissionUnavailable keeps a pod from being created, so it is never found on a node.
    assert counted == {SANDBOX, VOLUME, REGISTRY, "RuntimeFailure", "NodeRejected", "AdmissionUnavailable"}


@pytest.mark.parametrize(
    ("snapshot", "cause"),
    [
        (stuck(), SANDBOX),
        (b.snapshot(b.pod(b.waiting("ErrImagePull", b.LIMITED))), REGISTRY),
        (b.snapshot(b.pod(b.waiting("CreateContainerError", "never heard of"))), "CreateContainerError"),
        (rejected("UnexpectedAdmissionError"), "NodeRejected"),
        (rejected("SysctlForbidden"), None),
        (b.snapshot(b.pod(b.waiting("ErrImagePull", "never heard of"))), None),
        (b.snapshot(b.pod(b.waiting("ErrImagePull", b.NOT_FOUND))), None),
        (b.snapshot(b.pod(b.waiting("CreateContainerConfigError", b.NO_SECRET))), None),
        (b.snapshot(b.pod(b.exited(1), phase="Failed")), None),
    ],
)
def test_a_pods_failure_counts_only_if_it_can_be_the_nodes(snapshot, cause):
    found = failure_in(snapshot, [b.diagnosis(snapshot)])

    assert (found and found.cause) == cause


@pytest.mark.parametrize("skew", [-86400, 86400])
def test_a_nodes_wrong_clock_puts_no_failure_before_its_pod_or_after_its_diagnosis(skew):
    snapshot = stuck(extra={"startTime": at(skew)})
    diagnosis = b.diagnosis(snapshot)

    found = failure_in(snapshot, [diagnosis])

    assert at(0) <= found.arrived <= found.onset <= diagnosis.since


@pytest.mark.parametrize(
    ("later", "counts"),
    [
        (b.snapshot(b.pod(b.running(), phase="Running")), False),
        (b.snapshot(b.pod(b.exited(0, "Completed"), phase="Succeeded")), False),
        (b.snapshot(b.pod(b.exited(1), phase="Failed")), False),
        (b.snapshot(b.pod(b.waiting("CreateContainerConfigError", b.NO_SECRET))), False),
        (b.snapshot(b.pod(CREATING, deletionTimestamp=at(25))), True),
        (b.snapshot(b.pod(CREATING), job=b.job(spec={"suspend": True})), True),
    ],
    ids=["runs", "succeeded", "ran and failed", "got further", "is deleted", "is suspended"],
)
def test_a_failure_outlasts_a_pod_that_is_stopped_and_not_one_that_gets_past_it(later, counts):
    known = NodeFailures()
    assert observe(known, stuck())
    assert not observe(known, stuck())

    assert observe(known, later, 30)

    assert len(known.current(at(629))) == counts
    assert known.recoveries(at(629)) == (set() if counts else {("node", SANDBOX)})
    assert known.next_expiry() == at(630)
    assert (known.current(at(630)), known.recoveries(at(630)), known.next_expiry()) == ([], set(), None)


@pytest.mark.parametrize(("now", "count"), [(20, 1), (3600, 0)])
def test_a_refused_pod_counts_from_its_refusal_however_often_it_is_seen(now, count):
    known = NodeFailures()

    changes = [observe(known, rejected("UnexpectedAdmissionError"), now + later) for later in (0, 100)]

    assert changes == [bool(count), False]
    assert len(known.current(at(now + 100))) == count
    assert known.current(at(now + 600)) == []


def test_a_stuck_pod_counts_for_ever_and_keeps_its_first_onset_until_its_cause_changes():
    known = NodeFailures()
    known.put("key", failure("a1"))

    known.put("key", failure("a1", time=50))
    assert known.current(at(86400)) == [failure("a1")]

    known.put("key", failure("a1", cause=VOLUME, time=60))
    assert known.current(at(86400)) == [failure("a1", cause=VOLUME, time=60)]


def test_a_recovery_clears_the_pods_that_went_before_it_with_that_node_and_cause():
    known, kept = NodeFailures(), [failure("b1", "other"), failure("c1", cause=VOLUME)]
    for each in (failure("a1"), *kept):
        known.remember(each, at(10))
    known.put("key", failure("d1"))

    known.recover("key", at(20))
    known.remember(failure("e1"), at(30))

    assert known.current(at(40)) == [*kept, failure("e1")]


@pytest.mark.parametrize("seed", range(3))
def test_one_teams_storm_is_bounded_and_pushes_out_nothing_of_another(seed):
    known, dice = NodeFailures(), random.Random(seed)
    known.remember(failure("a1"), at(0))

    for number in range(4 * MOST_PER_NAMESPACE):
        known.put(str(number), failure(f"z{dice.randrange(500)}", f"node-{dice.randrange(50)}"))
        known.leave(str(number), at(1))

    assert failure("a1") in known.current(at(2))
    assert len(known.current(at(2))) == 1 + MOST_PER_NAMESPACE

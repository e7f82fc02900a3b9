import pytest

from tests.unit import builders as b
from tests.unit.builders import condition, event, exited, owner, pod, running, status, waiting
from triage.controller.store import Store
from triage.workloads.snapshot import snapshot_of

MOUNTING = pod(waiting("ContainerCreating"))
FAILED = pod(exited(1), phase="Failed", owner=owner("Job"))


def snapshot(store, key):
    tracked = store.tracked[key]
    return snapshot_of(tracked.subject, store.inventory(tracked.subject, tracked))


@pytest.fixture
def woken():
    return []


@pytest.fixture
def store(woken, time_machine):
    time_machine.move_to(b.at(3600))
    return Store(woken.append)


@pytest.mark.parametrize(
    "healthy",
    [
        pod(running(), phase="Running"),
        pod(running(), phase="Running", init=[status(exited(0), "init")]),
        pod(status(running(), last=exited(1)), phase="Running"),
        pod(running(), phase="Running", conditions=[condition("podtriage.io/Diagnosed", "False")]),
        pod(exited(0), phase="Succeeded"),
        pod(exited(1), phase="Failed"),
        FAILED,
    ],
)
def test_nothing_is_kept_for_a_pod_that_is_healthy_or_long_over(store, woken, healthy):
    store.put_pod(healthy, True)

    assert (store.tracked, woken) == ({}, [])


def test_a_failed_pod_is_kept_for_as_long_as_its_job_is_active(store, woken):
    store.put_job(b.job(), False)
    store.put_pod(FAILED, False)
    woken.clear()

    store.put_job(b.job(condition("Failed")), True)

    assert woken == [FAILED.key]
    store.forget(FAILED.key)
    assert store.job_keys() == []


def test_an_event_that_comes_before_its_pod_is_not_lost(store):
    store.put_event(event("FailedMount", b.NO_SECRET_VOLUME), True)
    store.put_pod(MOUNTING, True)

    assert b.diagnosis(snapshot(store, MOUNTING.key)).cause == "MissingSecret"


def test_a_refusal_that_comes_before_its_job_is_not_lost(store):
    store.put_event(event("FailedCreate", "Error creating: no", about="job"), True)
    store.put_job(b.job(counts={"active": 0}), True)

    assert list(store.tracked) == [b.job().key]


@pytest.mark.parametrize("stranger", [{"about": "an-earlier-pod"}, {"namespace": "web"}])
def test_an_event_reaches_only_that_very_pod_and_only_from_its_own_namespace(store, stranger):
    store.put_pod(MOUNTING, True)

    store.put_event(event("FailedMount", b.NO_SECRET_VOLUME, **stranger), True)

    assert store.tracked[MOUNTING.key].evidence == {}


def test_a_pod_cannot_claim_a_job_in_another_namespace(store):
    store.put_job(b.job(namespace="web"), True)
    store.put_pod(pod(waiting("InvalidImageName"), owner=owner("Job")), True)

    assert snapshot(store, MOUNTING.key).job is None


APPLIED = {"kubectl.kubernetes.io/last-applied-configuration": "x" * 2000}


@pytest.mark.parametrize("annotations", [{}, APPLIED], ids=["created", "applied"])
@pytest.mark.parametrize(
    ("change", "wakes"),
    [
        ({"counts": {"active": 2}}, False),
        ({"annotations": {"example.com/progress": "50%"}}, False),
        ({"annotations": {"podtriage.io/skip": "true"}}, True),
        ({"counts": {"ready": 1}}, True),
        ({"spec": {"suspend": True}}, True),
        ({"owner": owner("JobSet")}, True),
    ],
    ids=str,
)
def test_an_update_of_a_job_wakes_its_pods_only_if_it_bears_on_them(store, woken, annotations, change, wakes):
    store.put_job(b.job(annotations=annotations), False)
    store.put_pod(FAILED, False)
    woken.clear()

    store.put_job(b.job(**change | {"annotations": annotations | change.get("annotations", {})}), True)

    assert woken == ([FAILED.key] if wakes else [])

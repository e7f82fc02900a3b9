from dataclasses import replace

import msgspec
import pytest

from tests.unit import builders as b
from tests.unit.builders import at, exited, pod, snapshot, status, waiting
from triage.diagnosis.episodes import Clocks, JobClock, diagnosed_condition, with_clocks

NO_SECRET = waiting("CreateContainerConfigError", b.NO_SECRET)


def marked(state, since):
    """The condition that a controller wrote on a pod in this state."""
    [found] = with_clocks([b.diagnosis(snapshot(pod(state)))], snapshot(pod(state)), Clocks(b.T0, {}), at(since))
    return msgspec.to_builtins(diagnosed_condition(found))


def clock(subject, clocks=None, now=500):
    [found] = with_clocks([b.diagnosis(snapshot(subject), now)], snapshot(subject), Clocks(b.T0, clocks), at(now))
    return found.since


def test_a_clock_starts_when_the_controller_first_sees_the_fault_however_old_the_pod():
    assert clock(pod(NO_SECRET)) == at(500)


def test_a_pull_and_its_back_off_are_one_episode():
    failed = b.diagnosis(snapshot(pod(waiting("ErrImagePull", b.NOT_FOUND))))
    back_off = pod(waiting("ImagePullBackOff", f'Back-off pulling image "{b.IMAGE}": ErrImagePull: {b.NOT_FOUND}'))

    assert clock(back_off, {failed.episode: at(7)}) == at(7)


def test_a_restart_takes_the_clock_from_the_condition_and_rounds_it_up():
    assert clock(pod(NO_SECRET, conditions=[marked(NO_SECRET, 100.9)])) == at(101)


def test_explain_takes_the_condition_as_it_stands_or_else_guesses():
    stored = pod(NO_SECRET, conditions=[marked(NO_SECRET, 100)])
    unmarked = snapshot(pod(waiting("ContainerCreating")), b.event("FailedMount", b.NO_SECRET_VOLUME, 90, first=30))

    assert with_clocks([b.diagnosis(snapshot(stored))], snapshot(stored), None, at(500))[0].since == at(100)
    assert with_clocks([b.diagnosis(unmarked)], unmarked, None, at(500))[0].since == at(30)


@pytest.mark.parametrize(
    "subject",
    [
        pod(waiting("CreateContainerConfigError", 'secret "other" not found'), conditions=[marked(NO_SECRET, 100)]),
        pod(waiting("CreateContainerConfigError", 'configmap "db" not found'), conditions=[marked(NO_SECRET, 100)]),
        pod(status(NO_SECRET, "other"), conditions=[marked(NO_SECRET, 100)]),
        pod(NO_SECRET, conditions=[marked(NO_SECRET, 100) | {"status": "False"}]),
        pod(status(NO_SECRET, last=exited(1, started=200, finished=300)), conditions=[marked(NO_SECRET, 100)]),
        pod(NO_SECRET, conditions=[marked(NO_SECRET, 9000)]),
    ],
    ids=["another Secret", "another cause", "another container", "recovered", "ran meanwhile", "from the future"],
)
def test_when_in_doubt_the_clock_starts_again(subject):
    assert clock(subject) == at(500)


def test_a_condition_that_has_yet_to_be_cleared_does_not_revive_a_clock():
    assert clock(pod(NO_SECRET, conditions=[marked(NO_SECRET, 100)]), clocks={}) == at(500)


CANNOT_START = pod(
    exited(128, "StartError", b.NO_COMMAND, started=400, finished=400), phase="Failed", creationTimestamp=at(390)
)
EPISODE = {b.diagnosis(snapshot(each)).episode: at(100) for each in (pod(NO_SECRET), CANNOT_START)}


@pytest.mark.parametrize(
    ("subject", "clocks"),
    [
        (pod(NO_SECRET), Clocks(b.T0, EPISODE)),
        (pod(NO_SECRET, conditions=[marked(NO_SECRET, 99)]), Clocks(b.T0)),
        (CANNOT_START, Clocks(b.T0, {}, of_job={episode: JobClock(at(100), at(380)) for episode in EPISODE})),
    ],
    ids=["a pod's", "a stored one", "a Job's"],
)
@pytest.mark.parametrize("seen_by", ["the Job's condition", "the watch"])
@pytest.mark.parametrize(("resumed", "since"), [(50, 100), (200, 500)])
def test_no_clock_runs_on_from_before_the_job_was_resumed(subject, clocks, seen_by, resumed, since):
    if seen_by == "the watch":
        seen, clocks = snapshot(subject, job=b.job()), replace(clocks, resumed_at=at(resumed))
    else:
        seen = snapshot(subject, job=b.job(b.condition("Suspended", "False", since=resumed)))

    assert with_clocks([b.diagnosis(seen)], seen, clocks, at(500))[0].since == at(since)


def failed_pod(created, ran_for):
    state = exited(1, started=created, finished=created + ran_for)
    return snapshot(pod(state, phase="Failed", creationTimestamp=at(created)), job=b.job(counts={"failed": 7}))


@pytest.mark.parametrize(
    ("created", "ran_for", "since"),
    [(210, 5, 100), (210, 599, 100), (210, 600, 2000), (860, 5, 100), (861, 5, 2000), (50, 5, 2000)],
    ids=["at once", "soon", "after it ran well", "the longest back-off", "too late to replace it", "a sibling"],
)
def test_a_jobs_clock_passes_to_a_replacement_that_fails_in_the_same_way(created, ran_for, since):
    seen = failed_pod(created, ran_for)
    found = b.diagnosis(seen, 2000)
    clocks = Clocks(b.T0, of_job={found.episode: JobClock(at(100), failed_at=at(200))})

    assert with_clocks([found], seen, clocks, at(2000))[0].since == at(since)


@pytest.mark.parametrize(("succeeded", "since"), [(0, 106), (1, 500)])
def test_a_new_controller_takes_a_jobs_clock_from_its_failed_pod_unless_another_has_succeeded(succeeded, since):
    job = b.job(spec={"completions": 3}, counts={"succeeded": succeeded})
    seen = snapshot(failed_pod(100, 5).pod, job=job)

    assert with_clocks([b.diagnosis(seen, 500)], seen, Clocks(at(499)), at(500))[0].since == at(since)

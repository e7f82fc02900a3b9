import msgspec
import pytest

from tests.unit import builders as b
from tests.unit.builders import at, exited, pod, snapshot, status, waiting
from triage.diagnosis.episodes import diagnosed_condition, with_clocks, with_stored_clocks

NO_SECRET = waiting("CreateContainerConfigError", b.NO_SECRET)


def marked(state, since):
    """The condition that a controller wrote on a pod in this state."""
    [found] = with_clocks([b.diagnosis(snapshot(pod(state)))], pod(state), {}, at(since))
    return msgspec.to_builtins(diagnosed_condition(found))


def clock(subject, clocks=None, now=500):
    [found] = with_clocks([b.diagnosis(snapshot(subject), now)], subject, clocks, at(now))
    return found.since


def test_a_clock_starts_when_the_controller_first_sees_the_fault_however_old_the_pod():
    assert clock(pod(NO_SECRET)) == at(500)


def test_a_pull_and_its_back_off_are_one_episode():
    failed = b.diagnosis(snapshot(pod(waiting("ErrImagePull", b.NOT_FOUND))))
    back_off = pod(waiting("ImagePullBackOff", f'Back-off pulling image "{b.IMAGE}": ErrImagePull: {b.NOT_FOUND}'))

    assert clock(back_off, {failed.episode: at(7)}) == at(7)


def test_a_restart_takes_the_clock_from_the_condition_and_rounds_it_up():
    assert clock(pod(NO_SECRET, conditions=[marked(NO_SECRET, 100.9)])) == at(101)


def test_an_onlooker_takes_the_condition_as_it_stands_or_else_guesses():
    stored = pod(NO_SECRET, conditions=[marked(NO_SECRET, 100)])
    unmarked = snapshot(pod(waiting("ContainerCreating")), b.event("FailedMount", b.NO_SECRET_VOLUME, 90, first=30))

    assert with_stored_clocks([b.diagnosis(snapshot(stored))], stored, at(500))[0].since == at(100)
    assert with_stored_clocks([b.diagnosis(unmarked)], unmarked.subject, at(500))[0].since == at(30)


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

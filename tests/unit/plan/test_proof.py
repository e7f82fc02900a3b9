"""In each case the episode began at 0 s and the rule waits 100 s, unless it says otherwise."""

import pytest
from msgspec.structs import replace

from tests.unit import builders as b
from tests.unit.builders import at, condition, event, exited, pod, running, snapshot, status, waiting
from triage.diagnosis.causes import Category
from triage.diagnosis.episodes import Clocks
from triage.diagnosis.inference import evidence_in_update
from triage.objects.evidence import keep_latest

MOUNTING = pod(waiting("ContainerCreating"))
CONFIG = pod(waiting("CreateContainerConfigError", b.NO_SECRET))
PULL = pod(waiting("ErrImagePull", b.NOT_FOUND))
BACK_OFF = pod(waiting("ImagePullBackOff", f'Back-off pulling image "{b.IMAGE}": ErrImagePull: {b.NOT_FOUND}'))
NO_ROOM = [condition("PodScheduled", "False", "Unschedulable", "0/1 nodes are available: 1 Insufficient cpu.")]
ON_FAILURE = {"phase": "Running", "spec": {"restartPolicy": "OnFailure"}}


def mount(last, message=b.NO_SECRET_VOLUME):
    return event("FailedMount", message, last)


def config(last, message=b.NO_SECRET):
    return event("Failed", f"Error: {message}", last, container="main")


def pulling(last):
    return event("Pulling", last=last, container="main")


def flipped(when, *events, before=BACK_OFF, watched=True):
    seen = snapshot(PULL, *events)
    latest = dict(seen.evidence)
    for evidence in evidence_in_update(before, PULL, at(when), watched=watched):
        keep_latest(latest, evidence)
    return replace(seen, evidence=latest)


def plan_for(seen, now, after="100s", since=0, unproven_before=-1):
    clocks = Clocks(at(unproven_before), {b.diagnosis(seen, now).episode: at(since)})
    policy = b.policy({"match": {"categories": list(Category)}, "action": "FailJob", "after": after})
    [plan] = b.plans(seen, policy, now=now, clocks=clocks)
    return plan


def is_ready(*arguments, **options):
    return plan_for(*arguments, **options).is_due


CASES = {
    "a mount fails again after the deadline": (snapshot(MOUNTING, (mount(110), 110.2)), 111, True),
    "silence": (snapshot(MOUNTING, (mount(90), 90)), 101, False),
    "a failure from before the deadline that reaches us after it": (snapshot(MOUNTING, (mount(99), 101)), 101, False),
    "a node whose clock is ahead": (snapshot(MOUNTING, (mount(700), 95)), 101, False),
    "the same node, after the deadline": (snapshot(MOUNTING, (mount(710), 105)), 106, True),
    "a node whose clock is behind": (snapshot(MOUNTING, (mount(50), 110)), 111, False),
    "a failure that a list found": (snapshot(MOUNTING, mount(110)), 111, False),
    "a failure that has gone stale": (snapshot(MOUNTING, (mount(110), 110)), 140, False),
    "config fails again": (snapshot(CONFIG, (config(110), 110.2)), 111, True),
    "and the image was found first, as each time": (
        snapshot(CONFIG, (pulling(110), 110.1), (config(110), 110.2)),
        111,
        True,
    ),
    "and then a new try began": (snapshot(CONFIG, (config(105), 105), (pulling(110), 110)), 111, False),
    "and then one began within the second": (snapshot(CONFIG, (config(110), 110.1), (pulling(110), 110.2)), 111, False),
    "config fails for another Secret": (snapshot(CONFIG, (config(110, 'secret "b" not found'), 110)), 111, False),
    "config fails for a passing reason": (
        snapshot(CONFIG, (config(110, "failed to sync secret cache"), 110)),
        111,
        False,
    ),
    "a pull fails again": (snapshot(BACK_OFF, (b.pull_failed(b.NOT_FOUND, 110), 110)), 111, True),
    "a pull fails for a passing reason": (snapshot(BACK_OFF, (b.pull_failed(b.LIMITED, 110), 110)), 111, False),
    "a back-off is no new try": (snapshot(BACK_OFF, (config(110, "ImagePullBackOff"), 110)), 111, False),
    "a flip well after the deadline": (flipped(140), 141, True),
    "a flip that may be from before it": (flipped(112), 113, False),
    "a flip with its own try's Pulling event": (flipped(140, (pulling(126), 126)), 141, True),
    "a flip as a new try begins": (flipped(140, (pulling(140), 139.9)), 141, False),
    "a flip that a list found": (flipped(140, watched=False), 141, False),
    "a first sight is no flip": (flipped(140, before=None), 141, False),
    "a bad name needs no repeat": (snapshot(pod(waiting("InvalidImageName", b.BAD_NAME))), 100, True),
    "but not before the deadline": (snapshot(pod(waiting("InvalidImageName", b.BAD_NAME))), 99.9, False),
    "nor once the image is corrected": (snapshot(pod(waiting("InvalidImageName", 'tag "Old": invalid'))), 101, False),
    "a crash loop needs no repeat": (
        snapshot(pod(status(waiting("CrashLoopBackOff"), last=exited(1)), **ON_FAILURE)),
        100,
        True,
    ),
    "but not while it runs again": (
        snapshot(pod(status(running(95), last=exited(1, finished=94)), **ON_FAILURE)),
        100,
        False,
    ),
    "no room": (snapshot(pod(conditions=NO_ROOM)), 100, True),
    "a node is on its way": (snapshot(pod(conditions=NO_ROOM), event("TriggeredScaleUp", last=50)), 100, False),
    "a node never came": (snapshot(pod(conditions=NO_ROOM), event("TriggeredScaleUp", last=50)), 1000, True),
    "room is being made": (snapshot(pod(conditions=NO_ROOM, extra={"nominatedNodeName": "n"})), 100, False),
}


@pytest.mark.parametrize(("seen", "now", "ready"), CASES.values(), ids=CASES)
def test_an_ending_needs_its_deadline_and_its_proof(seen, now, ready):
    assert is_ready(seen, now) is ready


def present(last):
    return event("Pulled", f'Container image "{b.IMAGE}" already present on machine', last, container="main"), last


def pulled(last):
    return event("Pulled", f'Successfully pulled image "{b.IMAGE}" in 2s', last, container="main"), last


def no_pull_secret(last):
    return event("FailedToRetrieveImagePullSecret", "Unable to retrieve some image pull secrets (absent)", last), last


def config_with(*others, **container):
    state = waiting("CreateContainerConfigError", b.NO_SECRET)
    containers = [{"name": "main", "image": b.IMAGE, **container}, *({"name": each["name"]} for each in others)]
    return pod(state, *others, spec={"containers": containers})


NEVER = pod(waiting("ErrImageNeverPull", f'Container image "{b.IMAGE}" is not present with pull policy of Never'))
THROTTLED = {
    "the image is there, and the status stays": (CONFIG, present(140), 149, True),
    "but the try's outcome may yet show": (CONFIG, present(140), 141, False),
    "a try from before the deadline": (CONFIG, present(95), 104, False),
    "a try that has gone stale": (CONFIG, present(140), 170, False),
    "a pull that has begun": (CONFIG, (pulling(140), 140), 149, False),
    "a pull that has ended": (CONFIG, pulled(140), 149, False),
    "a postStart hook could be running": (config_with(lifecycle={"postStart": {}}), present(140), 149, False),
    "a later container could be pulling": (
        config_with(status(waiting("ContainerCreating"), "second")),
        present(140),
        149,
        False,
    ),
    "a later container runs": (config_with(status(running(), "second")), present(140), 149, True),
    "a sync of a pod whose image is never pulled": (NEVER, no_pull_secret(140), 149, True),
    "a sync of a pod that may pull": (config_with(imagePullPolicy="Always"), no_pull_secret(140), 149, False),
}


@pytest.mark.parametrize(("subject", "sign", "now", "ready"), THROTTLED.values(), ids=THROTTLED)
def test_under_throttling_a_try_that_changes_nothing_is_proof_if_nothing_can_hold_it_up(subject, sign, now, ready):
    assert is_ready(snapshot(subject, sign), now) is ready


def test_a_try_whose_failure_would_have_been_reported_proves_nothing():
    assert not is_ready(snapshot(CONFIG, (config(128), 128), present(140)), 149)


@pytest.mark.parametrize(("now", "unproven"), [(99, False), (119, False), (120, True)])
def test_an_ending_counts_as_unproven_once_the_kubelets_next_try_is_overdue(now, unproven):
    assert plan_for(snapshot(CONFIG, (config(20), 20)), now).is_unproven is unproven


@pytest.mark.parametrize("config_first", [True, False])
def test_another_containers_flip_dates_a_config_fault(config_first):
    def with_pull(state):
        statuses = [status(waiting("CreateContainerConfigError", b.NO_SECRET)), status(state, "second")]
        return pod(*(statuses if config_first else reversed(statuses)))

    before, after = with_pull(waiting("ErrImagePull", b.NOT_FOUND)), with_pull(waiting("ImagePullBackOff"))

    [found] = evidence_in_update(before, after, at(140), watched=True)

    assert (found.about, found.last, found.seen) == ("main", at(110), at(148))


@pytest.mark.parametrize(
    ("was", "now", "proves"),
    [
        (running(), running(), True),
        (waiting("ImagePullBackOff"), waiting("ImagePullBackOff"), True),
        (waiting("ImagePullBackOff"), running(), False),
        (waiting("ContainerCreating"), waiting("ContainerCreating"), False),
        (waiting("ErrImagePull"), waiting("ErrImagePull"), False),
    ],
)
def test_a_flip_proves_nothing_if_a_later_containers_pull_may_have_held_it_back(was, now, proves):
    before = pod(waiting("ImagePullBackOff"), status(was, "second"))
    after = pod(waiting("ErrImagePull", b.NOT_FOUND), status(now, "second"))

    [flip] = evidence_in_update(before, after, at(140), watched=True)

    assert (flip.seen is not None) is proves


def test_a_restart_that_cannot_start_is_a_new_failure_even_with_no_event():
    def looping(finished):
        last = exited(128, "StartError", b.NO_COMMAND, finished=finished)
        return pod(status(waiting("CrashLoopBackOff"), last=last), **ON_FAILURE)

    [failure] = evidence_in_update(looping(50), looping(110), at(111), watched=True)

    assert is_ready(replace(snapshot(looping(110)), evidence={(failure.topic, "main"): failure}), 112)
    assert not list(evidence_in_update(looping(110), looping(110), at(111), watched=True))


def test_a_failure_from_before_a_hold_was_lifted_proves_nothing():
    assert not is_ready(snapshot(MOUNTING, (mount(110), 110)), 112, unproven_before=111)


def test_an_exit_on_an_unfinished_pod_must_stand_for_a_moment():
    seen = snapshot(pod(exited(1), status(running(), "helper"), phase="Running"))

    assert [is_ready(seen, now, "0s", since=5) for now in (6, 9)] == [False, True]


def test_a_rule_with_no_wait_ends_a_restarted_container_only_for_an_exit_that_was_watched():
    seen = snapshot(pod(status(running(6), last=exited(42, finished=5)), **ON_FAILURE))

    assert is_ready(seen, 6, "0s", since=5)
    assert not is_ready(seen, 20, "0s", since=20, unproven_before=19)


def test_a_failed_pod_that_could_not_start_waits_for_its_replacement_to_fail_too():
    failed = pod(exited(128, "StartError", b.NO_COMMAND), phase="Failed", owner=b.owner("Job"))

    assert not is_ready(snapshot(failed, (config(1, b.NO_COMMAND), 1)), 101)
    assert is_ready(snapshot(failed, (config(110, b.NO_COMMAND), 110)), 111)
    assert is_ready(snapshot(failed), 1, "0s")

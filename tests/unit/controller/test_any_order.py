"""Feeds the store and the planner any history of updates, and checks each ending that they would let through."""

import time_machine
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from tests.unit import builders as b
from tests.unit.builders import event, exited, pod, running, status, waiting
from triage.controller.key_states import KeyStates
from triage.controller.known_obstacles import KnownObstacles
from triage.controller.promises import Promises
from triage.controller.store import Store
from triage.notices.stuck_pods import StuckPods
from triage.plan.planner import first_to_end, make_plans
from triage.telemetry.metrics import Metrics
from triage.workloads.snapshot import snapshot_of

AFTER = 60
RULE = {"match": {"categories": ["ConfigIssue", "ContainerFailure"]}, "action": "FailJob", "after": f"{AFTER}s"}

# Each state of the pod, with the fault that it shows for all to see. None is healthy; "" shows nothing either way.
STATES = {
    "creating": (waiting("ContainerCreating"), ""),
    "running": (running(-1000), None),
    "bad name": (waiting("InvalidImageName", b.BAD_NAME), "InvalidImageName"),
    "no secret": (waiting("CreateContainerConfigError", b.NO_SECRET), "MissingSecret"),
    "not found": (waiting("ErrImagePull", b.NOT_FOUND), "ImageNotFound"),
    "limited": (waiting("ErrImagePull", b.LIMITED), None),
    "back-off": (waiting("ImagePullBackOff", f'Back-off pulling image "{b.IMAGE}"'), ""),
    "crashing": (status(waiting("CrashLoopBackOff"), last=exited(1)), "ExitCode"),
}
EVENTS = {
    "mount": ("FailedMount", b.NO_SECRET_VOLUME, None),
    "config": ("Failed", f"Error: {b.NO_SECRET}", "main"),
    "pull": ("Failed", f'Failed to pull image "{b.IMAGE}": {b.NOT_FOUND}', "main"),
    "pulling": ("Pulling", "", "main"),
}
STEP = st.tuples(
    st.sampled_from([0, 1, 14, 31, 59, 61]),  # seconds since the step before
    st.sampled_from([*STATES, *EVENTS, *EVENTS]),
    st.sampled_from([0, 0, 0, -600, 600]),  # the skew of the node's clock
    st.sampled_from([True, True, True, False]),  # watched, or found by a list
)
MOUNT_FAILS_TWICE = [(0, "creating", 0, True), (0, "mount", 0, True), (61, "mount", 0, True)]

checked = settings(
    derandomize=True, max_examples=400, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)


def endings(history, *policies):
    """Yield each ending that is due and proven, with the steps up to it as (time, name, watched)."""
    store = Store(lambda key: None)
    states, scope = (
        KeyStates(store, b.gate(), Metrics(lambda: None), StuckPods(), Promises(), KnownObstacles(str), b.at(-1)),
        b.scope(*policies),
    )
    now, past = 0, []
    with time_machine.travel(b.T0, tick=False) as clock:
        for count, (pause, name, skew, watched) in enumerate(history):
            now += pause
            clock.move_to(b.at(now))
            past.append((now, name, watched))
            if name in STATES:
                store.put_pod(pod(STATES[name][0], phase="Running" if name == "running" else "Pending"), watched)
            else:
                reason, message, container = EVENTS[name]
                store.put_event(event(reason, message, now + skew, container=container, count=count), watched)
            for key, tracked in store.tracked.items():
                seen = snapshot_of(tracked.subject, store.inventory(tracked.subject, tracked))
                plans = make_plans(seen, scope, set(), states.clocks(key, None), b.at(now))
                states.observe(key, seen, plans, b.at(now))
                if ending := first_to_end(plans):
                    yield ending, list(past)


def test_the_histories_can_end_a_pod_at_all():
    assert len(list(endings(MOUNT_FAILS_TWICE, b.policy(RULE)))) == 1


@checked
@given(st.lists(STEP, min_size=3, max_size=12))
@example(MOUNT_FAILS_TWICE)
def test_no_order_ends_a_pod_with_no_rule_or_by_another_namespaces(history):
    elsewhere = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "web"}}}
    policies = [
        b.policy(RULE, namespace="web"),
        b.policy(RULE, namespace=None, **elsewhere),
        b.policy(RULE, name="trial", mode="Audit"),
        b.policy(RULE | {"action": "Report"}),
    ]

    assert list(endings(history)) == []
    assert list(endings(history, *policies)) == []


@checked
@given(st.lists(STEP, min_size=3, max_size=12))
@example(MOUNT_FAILS_TWICE)
def test_no_order_ends_a_pod_before_it_has_had_the_fault_for_the_whole_wait(history):
    for ending, past in endings(history, b.policy(RULE)):
        now, cause = past[-1][0], ending.diagnosis.cause
        states = [(time, STATES[name][1]) for time, name, _ in past if name in STATES]
        # A state lasts until the next. Each that reached into the wait must have shown this fault, or nothing.
        ends = [time for time, _ in states[1:]] + [now + 1]
        during = [shown for (_, shown), end in zip(states, ends, strict=True) if end > now - AFTER]
        assert states[0][0] <= now - AFTER
        assert all(shown in (cause, "") for shown in during)
        if cause not in ("InvalidImageName", "ExitCode"):
            within = {"mount": 15, "config": 15, "pull": 15, "not found": 15, "pulling": 23}
            assert any(watched and now - time <= within.get(name, -1) for time, name, watched in past)

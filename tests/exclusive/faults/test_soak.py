"""Every fault, in a seeded order, over workloads that are doomed, recovering or healthy.

SOAK_SEED chooses the faults' order and strength and the workloads; it cannot fix the cluster's own timing.
SOAK_WORKLOADS is rounded up to whole waves, each of which meets every fault once.
"""

import math
import os
import time
from collections import Counter
from random import Random

import pytest

from testcluster import workloads
from testcluster.api import condition
from testcluster.controller import policy
from testcluster.waiting import wait_for
from tests.e2e.faults.account import Account
from tests.e2e.faults.checks import RULES, TYPO, assert_no_step_repeated, write_policy
from tests.e2e.faults.scenes import FATAL, exits_beside_a_helper
from tests.e2e.outcomes import verdict
from tests.exclusive.faults.chaos import Chaos

WAVE = 208  # 16 for each fault. The node holds about 240 pods.
WAVE_SECONDS = 900


def setting(name, default):
    text = os.environ.get(name) or str(default)
    if not text.isdecimal() or not int(text):
        raise pytest.UsageError(f"{name} must be a whole number above 0, not {text!r}")
    return int(text)


SEED = setting("SOAK_SEED", 1)
WAVES = math.ceil(setting("SOAK_WORKLOADS", WAVE) / WAVE)

SOAK_RULES = [
    *RULES,
    {"match": FATAL, "action": "FailJob"},
    {"match": {"causes": ["MissingKey"]}, "action": "FailJob", "after": "1s"},
    {"match": {"causes": ["MissingSecret"]}, "action": "FailJob", "after": "60s"},
]
# By sort: how common it is, how it is made from its name, and the cause that must end it, if one must.
SORTS = {
    "typo": (5, lambda name: workloads.job(name, workloads.invalid_image()), TYPO),
    "bare": (2, lambda name: workloads.pod(name, workloads.invalid_image()), TYPO),
    "key": (2, lambda name: workloads.job(name, workloads.missing_key()), "MissingKey"),
    "fatal": (1, lambda name: workloads.job(name, exits_beside_a_helper()), "ExitCode"),
    "recovering": (3, lambda name: workloads.job(name, workloads.missing_secret(name)), None),
    "healthy": (3, lambda name: workloads.job(name, workloads.succeeds()), None),
    "huge": (0, lambda name: workloads.job(name, huge_spec()), TYPO),
}


def huge_spec():
    spec = workloads.invalid_image()
    spec["containers"][0]["env"] = [{"name": "BALLAST", "value": "x" * 1_500_000}]
    return spec


def cause_for(name):
    sort = name.partition("-")[0]
    return None if sort == "namesake" else SORTS[sort][2]


def workloads_in(namespaces):
    found = (obj for ns in namespaces for obj in ns.list("Job") + ns.list("Pod", labels="!job-name"))
    return {obj["metadata"]["name"]: obj for obj in found}


def outcome(obj):
    status = obj.get("status", {})
    return next((each for each in ("Failed", "Complete") if condition(obj, each) or status.get("phase") == each), None)


def run_wave(random, chaos, namespaces, wave):
    """Return the names of the workloads that were made."""
    faults, names = chaos.shuffled(), []
    weights = [weight for weight, _, _ in SORTS.values()]
    for step, (fault, inflict) in enumerate(faults):
        began = time.monotonic()
        sorts = ["typo"] * 3 + random.choices(list(SORTS), weights, k=WAVE // len(faults) - 3)
        sorts[-1] = sorts[-1] if step else "huge"
        batch = [(random.choice(namespaces), f"{sort}-{wave}-{step}-{n}") for n, sort in enumerate(sorts)]
        with inflict():
            for (ns, name), sort in zip(batch, sorts, strict=True):
                ns.create(SORTS[sort][1](name))
            repair(batch)
        # Or else the next fault would meet a controller that is still backing off from this one.
        batch[0][0].wait_for_condition("Job", batch[0][1], "FailureTarget", timeout=180)
        names += [name for _, name in batch]
        print(f"seed {SEED}, wave {wave}: {fault}, {time.monotonic() - began:.0f} s")
    return names


def repair(batch):
    """Create each missing Secret once the kubelet has missed it, and well before its rule's deadline."""
    deadline = time.monotonic() + 3
    for ns, name in batch:
        if name.startswith("recovering"):
            wait_for(name, lambda ns=ns, name=name: time.monotonic() > deadline or is_missed(ns, name))
            ns.create(workloads.secret(name))


def is_missed(ns, job):
    return any("CreateContainerConfigError" in str(pod["status"]) for pod in ns.pods(job))


def check_wave(namespaces, names):
    def unsettled():
        live = workloads_in(namespaces)
        return [name for name in names if not outcome(live[name])]

    def announced():
        return Counter(each["involvedObject"]["name"] for ns in namespaces for each in ns.events(reason="TriageEnded"))

    doomed = Counter(filter(cause_for, names))
    wait_for("every workload to finish", lambda: not unsettled(), 400, dump=unsettled, interval=2)
    wait_for("every Event", lambda: announced() >= doomed, dump=lambda: doomed - announced(), interval=2)
    assert Counter({name: count for name, count in announced().items() if name in names}) == doomed
    live = workloads_in(namespaces)
    for name in names:
        obj, cause = live[name], cause_for(name)
        assert (outcome(obj), (verdict(obj) or {}).get("cause")) == ("Failed" if cause else "Complete", cause), name
        if cause and obj["kind"] == "Job":
            assert condition(obj, "Failed")["reason"] == cause, name
    for ns in namespaces:
        for pod in ns.pods():
            assert cause_for(pod["metadata"]["name"]) or not verdict(pod), pod["metadata"]["name"]


@pytest.mark.real_node
@pytest.mark.timeout(WAVES * WAVE_SECONDS)
def test_through_every_fault_the_doomed_are_ended_once_and_nothing_else_is(cluster, ns, new_namespace, proxy, proxied):
    random, namespaces = Random(SEED), [ns, new_namespace()]
    account = Account(*namespaces)
    proxy.use_token(account.new_token())
    flags = ["--namespaced", "--watch-timeout=6s", "--namespace-budget=120"]
    flags += ["--leader-elect", f"--lease-namespace={ns.name}", "--lease-duration=6s"]
    replicas = [proxied(*flags, rules=None, namespaces=namespaces) for _ in range(2)]
    for replica in replicas:
        write_policy(replica, policy(SOAK_RULES, None, name="soak"))
        wait_for("the policy", lambda replica=replica: replica.logs(event="policies reloaded"))
    chaos = Chaos(random, cluster, proxy, account, replicas, ns)

    for wave in range(WAVES):
        began = time.monotonic()
        names = run_wave(random, chaos, namespaces, wave) + chaos.namesakes[-1:]
        check_wave(namespaces, names)
        assert_no_step_repeated(proxy)
        requests, seconds = proxy.seen(since=began), time.monotonic() - began
        print(f"seed {SEED}, wave {wave}: {len(names)} workloads, {len(requests)} requests, {seconds:.0f} s")
        assert len(requests) <= 15 * len(names) + 15 * seconds  # 24 watches and two electors account for 8 a second
        assert all(replica.running for replica in replicas)
        assert not [line for replica in replicas for line in replica.logs(level="error")]
        for each in namespaces:
            for kind in ("Job", "Pod", "Event"):
                cluster.api.request("DELETE", cluster.api.path(kind, namespace=each.name))

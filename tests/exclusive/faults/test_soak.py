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
from testcluster.crds import install_output_crds
from testcluster.waiting import wait_for
from tests.e2e.faults.account import Account
from tests.e2e.faults.checks import assert_no_step_repeated, write_policy
from tests.e2e.outcomes import verdict, verdict_anywhere
from tests.exclusive.faults.chaos import Chaos
from tests.exclusive.faults.lasting_faults import hostile_team, mended_network, replacing_owner, slow_pull
from tests.exclusive.faults.sorts import QUOTA, SOAK_RULES, SORTS, cause_for

WAVE = 208  # 16 for each fault. The node holds about 240 pods.
WAVE_SECONDS = 900


def setting(name, default):
    text = os.environ.get(name) or str(default)
    if not text.isdecimal() or not int(text):
        raise pytest.UsageError(f"{name} must be a whole number above 0, not {text!r}")
    return int(text)


SEED = setting("SOAK_SEED", 1)
WAVES = math.ceil(setting("SOAK_WORKLOADS", WAVE) / WAVE)


def workloads_in(namespaces):
    found = (obj for ns in namespaces for obj in ns.list("Job") + ns.list("Pod", labels="!job-name"))
    return {obj["metadata"]["name"]: obj for obj in found}


def outcome(obj):
    status = obj.get("status", {})
    return next((each for each in ("Failed", "Complete") if condition(obj, each) or status.get("phase") == each), None)


def run_wave(random, chaos, namespaces, wave):
    """Return the names of the workloads that were made."""
    faults, names = chaos.shuffled(), []
    weights = [sort.weight for sort in SORTS.values()]
    for step, (fault, inflict) in enumerate(faults):
        began = time.monotonic()
        sorts = ["typo"] * 3 + random.choices(list(SORTS), weights, k=WAVE // len(faults) - 3)
        sorts[-2:] = sorts[-2:] if step else ["huge", "failing"]
        batch = [(random.choice(namespaces), f"{sort}-{wave}-{step}-{n}") for n, sort in enumerate(sorts)]
        with inflict():
            for (ns, name), sort in zip(batch, sorts, strict=True):
                ns.create(SORTS[sort].make(name))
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

    def states():
        live, pods = workloads_in(namespaces), [pod for ns in namespaces for pod in ns.pods()]
        own = {name: [pod for pod in pods if pod["metadata"]["name"].startswith(f"{name}-")] for name in unsettled()}
        return {name: [each["status"] for each in (live[name], *own[name])] for name in own}

    def recorded():
        specs = (each["spec"] for ns in namespaces for each in ns.list("TriageRecord"))
        names_of_ended = (spec["workload"].partition("/")[2] for spec in specs if spec["outcome"] == "Ended")
        return Counter(name for name in names_of_ended if name in names)

    doomed = Counter(filter(cause_for, names))
    wait_for("every workload to finish", lambda: not unsettled(), 400, dump=states, interval=2)
    wait_for("every Event", lambda: announced() >= doomed, dump=lambda: doomed - announced(), interval=2)
    assert Counter({name: count for name, count in announced().items() if name in names}) == doomed
    wait_for(
        "one record of each", lambda: recorded() == doomed, dump=lambda: (doomed - recorded(), recorded() - doomed)
    )
    live = workloads_in(namespaces)
    for name in names:
        obj, cause = live[name], cause_for(name)
        given = (verdict_anywhere(obj) or {}).get("cause")
        assert (outcome(obj), given) == ("Failed" if cause else "Complete", cause), name
        if cause and obj["kind"] == "Job":
            assert condition(obj, "Failed")["reason"] == cause, name
    for ns in namespaces:
        for pod in ns.list("Pod", labels="!app"):
            assert cause_for(pod["metadata"]["name"]) or not verdict(pod), pod["metadata"]["name"]


@pytest.mark.real_node
@pytest.mark.timeout(WAVES * WAVE_SECONDS)
def test_through_every_fault_the_doomed_are_ended_once_and_nothing_else_is(
    cluster, ns, new_namespace, proxy, proxied, registry, spare_node
):
    install_output_crds(cluster.api)  # an earlier test may have removed them
    random, namespaces, team = Random(SEED), [ns, new_namespace()], new_namespace("team")
    account = Account(*namespaces, team)
    for each in namespaces:
        each.create(QUOTA)
        each.wait_for("the quota", lambda each=each: each.get("ResourceQuota", "full").get("status", {}).get("used"))
    proxy.use_token(account.new_token())
    flags = ["--namespaced", "--watch-timeout=6s", "--namespace-budget=120"]
    flags += ["--leader-elect", f"--lease-namespace={ns.name}", "--lease-duration=6s"]
    replicas = [proxied(*flags, rules=None, namespaces=[*namespaces, team]) for _ in range(2)]
    for replica in replicas:
        write_policy(replica, policy(SOAK_RULES, None, name="soak"))
        wait_for("the policy", lambda replica=replica: replica.logs(event="policies reloaded"))
    chaos = Chaos(random, cluster, proxy, account, replicas, ns)

    for wave in range(WAVES):
        began = time.monotonic()
        with (
            slow_pull(ns, registry, f"slow-{wave}"),
            mended_network(ns, spare_node, f"network-{wave}"),
            replacing_owner(ns, f"web-{wave}"),
            hostile_team(team, f"stuck-{wave}"),
        ):
            names = run_wave(random, chaos, namespaces, wave) + chaos.namesakes[-1:]
            check_wave(namespaces, names)
        assert_no_step_repeated(proxy)
        requests, seconds = proxy.seen(since=began), time.monotonic() - began
        print(f"seed {SEED}, wave {wave}: {len(names)} workloads, {len(requests)} requests, {seconds:.0f} s")
        assert len(requests) <= 15 * len(names) + 20 * seconds  # 30 watches and two electors account for 10 a second
        assert all(replica.running for replica in replicas)
        assert not [line for replica in replicas for line in replica.logs(level="error")]
        for each in (*namespaces, team):
            for kind in ("Job", "Pod", "Event", "TriageRecord"):
                cluster.api.request("DELETE", cluster.api.path(kind, namespace=each.name))

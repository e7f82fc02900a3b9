"""Every fault, in a seeded order, over workloads that are doomed, retried, suspended, recovering or healthy.

SOAK_SEED chooses the faults' order and strength and the workloads; it cannot fix the cluster's own timing.
SOAK_WORKLOADS is rounded up to whole waves, each of which meets every fault once.
"""

import math
import os
import time
from collections import Counter
from random import Random

import pytest

from testcluster.api import condition
from testcluster.controller import policy
from testcluster.crds import install_output_crds
from testcluster.waiting import wait_for
from tests.e2e.faults.account import Account
from tests.e2e.faults.checks import assert_no_step_repeated, write_policy
from tests.e2e.interruptions import INTERRUPTED, resume_command, retries
from tests.e2e.outcomes import verdict, verdict_anywhere
from tests.exclusive.faults.chaos import Chaos
from tests.exclusive.faults.duplicated_pods import no_duplicated_pods
from tests.exclusive.faults.lasting_faults import (
    hostile_team,
    mended_network,
    replacing_owner,
    resumed_unmended,
    slow_pull,
    working_sibling,
)
from tests.exclusive.faults.sorts import QUOTA, RETRY, SOAK_RULES, SORTS, sort_of, workload

WAVE = 210  # 15 for each fault. The node holds about 240 pods.
WAVE_SECONDS = 900
# Whatever the seed, each of these faults meets each of these sorts.
CRASHES = ("SIGKILL in a Retry or Suspend", "restart and compaction")
INTERRUPTED_SORTS = ["suspended", "everywhere", "unlucky"]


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
    """None while the workload runs, or a Retry or Suspend has steps left."""
    if condition(obj, INTERRUPTED):
        return None
    phase = obj.get("status", {}).get("phase")
    states = ("Failed", "Complete", "Suspended") if obj["spec"].get("suspend") else ("Failed", "Complete")
    return next((each for each in states if condition(obj, each) or phase == each), None)


def run_wave(random, chaos, namespaces, spare_node, wave):
    """Return the names of the workloads that were made."""
    faults, names = chaos.shuffled(), []
    weights = [sort.weight for sort in SORTS.values()]
    for step, (fault, inflict) in enumerate(faults):
        began = time.monotonic()
        sorts = ["typo"] * 3 + (INTERRUPTED_SORTS if fault in CRASHES else [])
        sorts += random.choices(list(SORTS), weights, k=WAVE // len(faults) - len(sorts))
        sorts[-2:] = sorts[-2:] if step else ["huge", "failing"]
        batch = [(random.choice(namespaces), f"{sort}-{wave}-{step}-{n}") for n, sort in enumerate(sorts)]
        with inflict():
            for ns, name in batch:
                ns.create(workload(name, spare_node))
            repair(batch)
        # Or else the next fault would meet a controller that is still backing off from this one.
        batch[0][0].wait_for_condition("Job", batch[0][1], "FailureTarget", timeout=180)
        names += [name for _, name in batch]
        print(f"seed {SEED}, wave {wave}: {fault}, {time.monotonic() - began:.0f} s")
    return names


def repair(batch):
    """Create each missing Secret or ConfigMap once the kubelet has missed it, and well before its rule's deadline."""
    deadline = time.monotonic() + 3
    for ns, name in batch:
        if missing := sort_of(name).repair:
            wait_for(name, lambda ns=ns, name=name: time.monotonic() > deadline or is_missed(ns, name))
            ns.create(missing(name))


def is_missed(ns, job):
    return any("CreateContainerConfigError" in str(pod["status"]) for pod in ns.pods(job))


def check_wave(namespaces, names):
    def unsettled():
        live = workloads_in(namespaces)
        return [name for name in names if not outcome(live[name])]

    def states():
        live, pods = workloads_in(namespaces), [pod for ns in namespaces for pod in ns.pods()]
        own = {name: [pod for pod in pods if pod["metadata"]["name"].startswith(f"{name}-")] for name in unsettled()}
        return {name: [each["status"] for each in (live[name], *own[name])] for name in own}

    wait_for("every workload to finish or be suspended", lambda: not unsettled(), 400, dump=states, interval=2)
    live = workloads_in(namespaces)
    for name in names:
        check_workload(live[name], sort_of(name))
    for ns in namespaces:
        for pod in ns.list("Pod", labels="!app"):
            assert sort_of(pod["metadata"]["name"]).cause or not verdict(pod), pod["metadata"]["name"]
    check_events(namespaces, names)
    check_records(namespaces, names)


def check_workload(obj, sort):
    name, namespace = obj["metadata"]["name"], obj["metadata"]["namespace"]
    given = (verdict_anywhere(obj) or {}).get("cause")
    assert (outcome(obj), given, retries(obj)) == (sort.outcome, sort.cause, sort.retries), name
    assert obj["spec"].get("suspend", False) == bool(sort.suspended_by), name
    if sort.cause and obj["kind"] == "Job":
        assert condition(obj, "Failed")["reason"] == sort.cause, name
    reason = obj["metadata"].get("annotations", {}).get("podtriage.io/suspended")
    if sort.suspended_by == "rule":
        assert "localhost/Trainer:v1" in reason, name
        assert f"/{name} -n {namespace} " in resume_command(obj)
        assert not obj["status"].get("active"), name
    else:
        assert reason is None, name


def check_events(namespaces, names):
    wanted = Counter({(name, reason): count for name in names for reason, count in sort_of(name).events.items()})

    def announced():
        reasons = {reason for _, reason in wanted}
        events = (each for ns in namespaces for reason in reasons for each in ns.events(reason=reason))
        return Counter(key for each in events if (key := (each["involvedObject"]["name"], each["reason"])) in wanted)

    wait_for("every Event", lambda: announced() >= wanted, dump=lambda: str(wanted - announced()), interval=2)
    assert not announced() - wanted


def check_records(namespaces, names):
    wanted = Counter((name, record) for name in names if (record := sort_of(name).record))

    def recorded():
        specs = (each["spec"] for ns in namespaces for each in ns.list("TriageRecord"))
        found = ((spec["workload"].partition("/")[2], spec["outcome"]) for spec in specs)
        return Counter((name, how) for name, how in found if name in names and how in ("Ended", "Retried", "Suspended"))

    def difference():
        return f"missing: {wanted - recorded()}, extra: {recorded() - wanted}"

    wait_for("one record of each episode", lambda: recorded() == wanted, dump=difference)


@pytest.mark.real_node
@pytest.mark.timeout(WAVES * WAVE_SECONDS)
def test_through_every_fault_workloads_are_ended_retried_or_suspended_as_ruled_and_nothing_else_is(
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
            working_sibling(ns, f"sibling-{wave}"),
            resumed_unmended(ns, f"resumed-{wave}"),
            no_duplicated_pods(cluster.api, RETRY),
            replacing_owner(ns, f"web-{wave}"),
            hostile_team(team, f"stuck-{wave}"),
        ):
            names = run_wave(random, chaos, namespaces, spare_node, wave) + chaos.namesakes[-1:]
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

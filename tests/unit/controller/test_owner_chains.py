"""Rules on `ownerKinds` see through owners of any kind that the controller may read."""

import pytest

from testcluster import workloads as w
from testcluster.controller import policy
from tests.e2e.outcomes import assert_left_alone, verdict
from tests.unit.controller.scenario import TYPO, announced, on
from tests.unit.simulation import builders as b
from tests.unit.simulation.kinds import RAY_CLUSTER, RAY_JOB, Kind
from tests.unit.simulation.requests import asking


def under(*kinds, action="Skip", **fields):
    return on(TYPO, action, match={"ownerKinds": list(kinds)}, **fields)


@pytest.fixture(autouse=True)
def ray(sim):
    sim.storage.install(RAY_CLUSTER, RAY_JOB)


def chain(ns, name, *kinds):
    """Create a pod with a mistyped image under owners of these kinds, the nearest first."""
    *owners, pod = [b.custom(kind, name) for kind in reversed(kinds)] + [w.pod(name, w.invalid_image())]
    above = None
    for obj in (*owners, pod):
        above = ns.create(b.owned_by(above, obj) if above else obj)
    return above


def is_ended(ns, pod):
    return verdict(ns.get("Pod", pod)) is not None


def test_a_skip_reaches_a_pod_through_the_owner_between_and_spares_no_other(sim, ns):
    sim.start(under("RayJob"), on(TYPO))
    chain(ns, "spared", RAY_CLUSTER, RAY_JOB)
    chain(ns, "doomed", RAY_CLUSTER)

    ns.wait_for_phase("doomed", "Failed")
    sim.run(600)

    assert_left_alone(ns, "Pod", "spared")
    assert announced(ns) == [("RayCluster", "doomed")]


def test_an_ending_reaches_a_pod_through_the_owner_between_and_tells_the_top_owner(sim, ns):
    sim.start(under("RayJob", action="FailPod"))
    chain(ns, "spared", RAY_CLUSTER)
    chain(ns, "doomed", RAY_CLUSTER, RAY_JOB)

    ns.wait_for_phase("doomed", "Failed")
    sim.run(600)

    assert_left_alone(ns, "Pod", "spared")
    assert announced(ns) == [("RayJob", "doomed")]


def test_without_the_right_nothing_is_ended_and_the_right_is_named_until_it_is_granted(sim, ns, network):
    running = sim.start(under("RayJob"), on(TYPO))
    with network.forbid("rayclusters", "get"):
        chain(ns, "spared", RAY_CLUSTER, RAY_JOB)
        chain(ns, "doomed", RAY_CLUSTER)
        sim.run(600)

        assert not is_ended(ns, "doomed")
        [event] = ns.events("doomed", "TriageHeld")
        assert "rule test/rule-1 applies if the owners include RayJob" in event["message"]
        assert "the right to get rayclusters.ray.io is missing" in event["message"]
        assert running.metric("triage_held_endings", reason="access") == 2
        assert running.metric("triage_api_errors_total") == 0

    ns.wait_for_phase("doomed", "Failed", timeout=125)
    sim.run(600)
    assert_left_alone(ns, "Pod", "spared")
    assert running.metric("triage_held_endings") == 0


def team(*rules):
    return policy(rules, "ml", name="team")


def mandatory(*rules):
    return policy(rules, None, name="must", mandatory=True)


@pytest.mark.parametrize(
    ("policies", "ended_within"),
    [
        ([team(on(TYPO))], 5),
        ([team(on(TYPO), under("RayJob"))], 5),
        ([team(under("Deployment", "CronJob", "Job"), on(TYPO))], 5),
        ([team(under("RayJob", labels={"tier": "gold"}), on(TYPO))], 5),
        ([team(under("RayJob", mode="Audit"), on(TYPO))], 5),
        ([team(under("RayJob")), mandatory(on(TYPO))], 5),
        ([team(under("RayJob", action="FailJob"), on(TYPO))], 5),
        ([team(under("RayJob", action="FailJob", after="5m"), on(TYPO))], 400),
        ([team(under("RayJob", action="Report"), on(TYPO))], None),
        ([team(under("Pod"), on(TYPO))], None),
        ([team(on(TYPO)), mandatory(under("RayJob"))], None),
    ],
    ids=[
        "no rule on owners",
        "a Skip that comes later",
        "kinds that own only pods and Jobs",
        "a Skip for other pods",
        "an Audit Skip",
        "a team's Skip against a mandatory ending",
        "a rule that would end as much",
        "a rule that would wait longer",
        "a Report that comes first",
        "a pod, which can own anything",
        "a mandatory Skip",
    ],
)
def test_a_missing_right_holds_an_ending_only_while_a_rule_could_spare_the_pod(
    sim, ns, network, policies, ended_within
):
    sim.start(policies=policies)
    network.forbid("rayclusters", "get")
    chain(ns, "worker", RAY_CLUSTER)

    sim.run(ended_within - 110 if ended_within and ended_within > 110 else 0)
    assert not is_ended(ns, "worker")
    sim.run(min(ended_within, 110) if ended_within else 900)
    assert is_ended(ns, "worker") is bool(ended_within)


def test_an_audit_says_that_the_ending_would_be_held_and_does_not_count_it(sim, ns, network):
    running = sim.start(under("RayJob", mode="Audit"), on(TYPO, mode="Audit"))
    network.forbid("rayclusters", "get")
    chain(ns, "worker", RAY_CLUSTER, RAY_JOB)
    sim.run(600)

    [event] = [each for each in ns.events() if each["reason"].startswith("Triage")]
    assert event["message"].startswith("FailJob would be held")
    assert running.metric("triage_audit_endings_total") == 0


@pytest.mark.parametrize(("forbidden", "reason"), [(False, "TriageReport"), (True, "TriageHeld")])
def test_a_gang_is_spared_for_a_member_whose_owners_a_skip_names_or_might(sim, ns, network, forbidden, reason):
    sim.start(under("RayJob"), on(TYPO, "FailGang"))
    network.forbid("rayclusters" if forbidden else "others", "get")
    cluster = ns.create(b.owned_by(ns.create(b.custom(RAY_JOB, "job")), b.custom(RAY_CLUSTER, "cluster")))
    ns.create(b.owned_by(cluster, w.pod("member", w.healthy(), labels={b.POD_GROUP: "spared"})))
    b.gang(ns, "spared", pods={"culprit": w.invalid_image()})
    b.gang(ns, "other", pods={"doomed": w.invalid_image()})
    sim.run(600)

    assert [is_ended(ns, pod) for pod in ("member", "culprit", "doomed")] == [False, False, True]
    assert len(ns.events("culprit", reason)) == 1


@pytest.mark.parametrize("kind", ["Secret", "ConfigMap"])
def test_a_chain_ends_at_a_secret_or_config_map_which_is_never_read(sim, ns, network, kind):
    sim.start(under("RayJob"), on(TYPO))
    between = ns.create(b.owned_by(ns.create(b.custom(RAY_JOB, "job")), b.plain(kind, "between")))
    ns.create(b.owned_by(between, w.pod("worker", w.invalid_image())))

    ns.wait_for_phase("worker", "Failed")

    assert network.seen(lambda request: request.resource in ("secrets", "configmaps")) == []


@pytest.mark.parametrize("api_version", ["../../api/v1", "ray.io/../../api/v1", "ray.io/v1?watch=1", "/v1", "a b/v1"])
def test_an_owners_api_version_cannot_steer_a_request(sim, ns, network, api_version):
    sim.start(under("RayJob"), on(TYPO))
    began = sim.loop.time()
    ns.create(b.owned_by(b.unknown_owner(api_version, "RayCluster"), w.pod("worker", w.invalid_image())))

    ns.wait_for_phase("worker", "Failed")

    asked = {request.path for request in network.seen(asking("discover"), since=began)}
    assert asked <= {"/apis/podtriage.io/v1alpha1"}


def test_an_owner_with_no_namespace_is_read_where_it_is(sim, ns):
    sim.storage.install(fleet := Kind("example.com/v1", "Fleet", "fleets", namespaced=False))
    sim.storage.install(region := Kind("example.com/v1", "Region", "regions", namespaced=False))
    sim.start(under("Region"), on(TYPO))
    chain(ns, "spared", fleet, region)
    chain(ns, "doomed", fleet)
    sim.run(600)

    assert (is_ended(ns, "spared"), is_ended(ns, "doomed")) == (False, True)


def test_owners_that_own_each_other_end_the_walk(sim, ns):
    sim.start(under("Workflow"), on(TYPO))
    pod = chain(ns, "worker", RAY_CLUSTER, RAY_JOB)
    circle = b.owned_by(ns.get("RayCluster", "worker"), pod)["metadata"]["ownerReferences"]
    ns.patch("RayJob", "worker", {"metadata": {"ownerReferences": circle}})

    assert ns.wait_for_phase("worker", "Failed", timeout=5)


def test_a_fault_of_an_operators_api_holds_only_what_a_rule_depends_on(sim, ns, network):
    sim.start(under("RayJob", labels={"tier": "gold"}), on(TYPO))
    network.answer(asking("get", "rayclusters"), 500)
    cluster = ns.create(b.custom(RAY_CLUSTER, "cluster"))
    for name, labels in (("held", {"tier": "gold"}), ("doomed", {})):
        ns.create(b.owned_by(cluster, w.pod(name, w.invalid_image(), labels=labels)))
    sim.run(600)

    assert (is_ended(ns, "held"), is_ended(ns, "doomed")) == (False, True)


def test_the_pods_of_one_owner_share_one_read_of_it_and_healthy_ones_cost_none(sim, ns, network):
    sim.start(under("RayJob"), on(TYPO))
    job = ns.create(b.custom(RAY_JOB, "job"))
    for name, spec in (("stuck", w.invalid_image()), ("healthy", w.healthy())):
        cluster = ns.create(b.owned_by(job, b.custom(RAY_CLUSTER, name)))
        for number in range(40):
            ns.create(b.owned_by(cluster, w.pod(f"{name}-{number}", spec)))
    sim.run(30)

    assert [request.name for request in network.seen(asking("get", "rayclusters"))] == ["stuck"]


def test_an_operators_api_that_hangs_or_asks_us_to_wait_delays_no_other_namespace(sim, ns, network):
    sim.start(on(TYPO), namespace_budget=0)
    network.answer(asking("get", "rayclusters", "busy"), 429, retry_after=100)
    network.delay(asking("get", "rayclusters", "slow"), 60)
    for number in range(48):
        chain(ns, f"{'slow' if number else 'busy'}-{number}", RAY_CLUSTER)
    sim.run(1)
    other = sim.namespace("etl")

    other.create(w.job("train", w.invalid_image()))

    assert other.wait_for_condition("Job", "train", "FailureTarget", timeout=3)
    assert ns.wait_for_phase("slow-47", "Failed", timeout=20)


def test_an_error_on_an_owner_that_no_rule_depends_on_stops_no_ending(sim, ns, network):
    sim.start(under("Deployment", action="FailPod"))
    network.answer(asking("get", "deployments"), 500)

    assert ns.wait_for_phase(b.replica(ns, "Deployment", "web", w.invalid_image()), "Failed", timeout=5)


def test_a_report_is_sent_without_the_right_to_read_the_job_set_but_nothing_is_ended(sim, ns, network):
    sim.start(on(TYPO, "Report", labels={"only": "report"}), on(TYPO))
    network.forbid("jobsets", "get")
    b.child_job(ns, b.job_set(ns, "reported"), w.invalid_image(), labels={"only": "report"})
    spared = b.child_job(ns, b.job_set(ns, "spared"), w.invalid_image())
    sim.run(600)

    assert len(ns.events("reported", "TriageReport")) == 1
    assert_left_alone(ns, "Job", spared)


@pytest.mark.parametrize(("named", "ends"), [("CronJob", False), ("Deployment", True)])
def test_an_operators_cron_job_could_lie_above_its_job(sim, ns, network, named, ends):
    sim.storage.install(volcano_job := Kind("batch.volcano.sh/v1alpha1", "Job", "jobs"))
    sim.start(under(named), on(TYPO))
    network.answer(lambda request: request.api_version == volcano_job.api_version and request.verb == "get", 403)
    chain(ns, "worker", volcano_job)
    sim.run(600)

    assert is_ended(ns, "worker") is ends


@pytest.mark.parametrize("adopted", [True, False])
def test_the_last_look_sees_an_owner_that_was_adopted_a_moment_ago(sim, ns, adopted):
    sim.start(under("RayJob"), on(TYPO, after="30s"))
    pod = chain(ns, "worker", RAY_CLUSTER)
    sim.run(25)
    owners = b.owned_by(ns.create(b.custom(RAY_JOB, "late")), pod)["metadata"]["ownerReferences"]
    ns.patch("RayCluster", "worker", {"metadata": {"ownerReferences": owners if adopted else []}})
    sim.run(600)

    assert is_ended(ns, "worker") is not adopted

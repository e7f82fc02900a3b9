"""A retried Job keeps away from the nodes on which it failed, and always has a node left."""

import random

import msgspec
import pytest

from tests.unit import builders as b
from tests.unit.simulation.patches import patched
from triage.objects import Node, convert
from triage.plan.interruptions import Steering
from triage.plan.steering import steered_template, steering_for

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
GPU = "nvidia.com/gpu"
TAINT = {"key": "dedicated", "effect": "NoSchedule"}


def node(name, *, gpus=8, ready="True", labels=None, taints=()):
    room = {"pods": "10", GPU: str(gpus)}
    status = {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": ready}]}
    metadata = {"name": name, "labels": labels or {}}
    return convert({"metadata": metadata, "spec": {"taints": list(taints)}, "status": status}, Node)


def steer(*others, spec=None, parallelism=1, earlier=(), suspects=(), bad=None):
    container = {"name": "main", "resources": {"requests": {GPU: "8"}}}
    spec, bad = {"containers": [container]} | (spec or {}), bad or node("bad")
    pod, job = b.pod(spec=spec | {"nodeName": "bad"}), job_of(spec, parallelism=parallelism, completions=parallelism)
    inventory = b.snapshot(pod, job=job, **{each.metadata.name: each for each in (bad, *others) if others}).inventory
    inventory.suspect_nodes = dict.fromkeys(suspects)
    return steering_for(pod, job, bad, ["bad"], earlier, inventory, b.at(3600))


def job_of(spec, **fields):
    return b.job(spec={"template": msgspec.Raw(msgspec.json.encode({"spec": spec})), **fields})


def test_other_nodes_are_required_where_they_can_hold_the_job():
    assert steer(node("a"), node("b"), parallelism=2) == Steering(("bad",), required=True)


@pytest.mark.parametrize(
    "options",
    [
        {"parallelism": 2},
        {"spec": {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "local"}}]}},
        {"spec": {"topologySpreadConstraints": [{"whenUnsatisfiable": "DoNotSchedule"}]}},
        {"spec": {"affinity": {"podAntiAffinity": {REQUIRED: [{"topologyKey": "zone"}]}}}},
        {"bad": node("bad", labels={"karpenter.sh/nodepool": "gpu"})},
    ],
    ids=["too many pods", "a claim", "a spread", "anti-affinity", "Karpenter"],
)
def test_they_are_only_preferred_where_the_nodes_do_not_prove_that(options):
    assert steer(node("a"), **options) == Steering(("bad",), required=False)


def test_they_are_only_preferred_where_the_nodes_cannot_be_read():
    assert steer() == Steering(("bad",), required=False)


@pytest.mark.parametrize(
    ("other", "options"),
    [
        (node("a", gpus=4), {}),
        (node("a", ready="False"), {}),
        (node("a", taints=[TAINT]), {}),
        (node("a"), {"suspects": ["a"]}),
        (node("a"), {"spec": {"nodeSelector": {"pool": "x"}}, "bad": node("bad", labels={"pool": "x"})}),
    ],
    ids=["too small", "not Ready", "tainted", "suspect", "not selected"],
)
def test_there_is_no_retry_if_no_other_node_could_take_the_pod(other, options):
    assert steer(other, **options) is None


def test_a_taint_that_the_pod_tolerates_does_not_count():
    assert steer(node("a", taints=[TAINT]), spec={"tolerations": [{"operator": "Exists"}]}).required


def test_the_node_that_failed_longest_ago_is_the_first_to_be_allowed_again():
    assert steer(node("a"), node("b"), earlier=["a", "b"]) == Steering(("bad", "b"), required=True)
    assert steer(node("a"), node("b"), node("c"), earlier=["a", "b"]).nodes == ("bad", "b", "a")


NODES = {f"n{number}": {"zone": "ab"[number % 2], "gpu": "xyz"[number % 3]} for number in range(6)}


def random_term(chance):
    expressions = [
        {"key": key, "operator": chance.choice(["In", "NotIn"]), "values": [chance.choice(values)]}
        for key, values in (("zone", "ab"), ("gpu", "xyz"))
        if chance.random() < 0.5
    ]
    fields = [{"key": "metadata.name", "operator": "NotIn", "values": ["n5"]}] if chance.random() < 0.3 else []
    return {key: value for key, value in (("matchExpressions", expressions), ("matchFields", fields)) if value}


def matches(term, name):
    """As the scheduler has it: a term with no requirement matches no node."""
    requirements = [*term.get("matchExpressions", ()), *term.get("matchFields", ())]
    values = NODES[name] | {"metadata.name": name}
    met = ((values[each["key"]] in each["values"]) == (each["operator"] == "In") for each in requirements)
    return bool(requirements) and all(met)


def allowed(spec):
    required = spec["affinity"]["nodeAffinity"].get(REQUIRED)
    return {name for name in NODES if not required or any(matches(t, name) for t in required["nodeSelectorTerms"])}


def score(spec, name):
    preferred = spec["affinity"]["nodeAffinity"].get(PREFERRED, ())
    return sum(each["weight"] for each in preferred if matches(each["preference"], name))


@pytest.mark.parametrize("seed", range(100))
def test_steering_takes_only_the_failed_nodes_from_the_jobs_own_affinity(seed):
    chance, own, earlier = random.Random(seed), {}, set()
    if chance.random() < 0.6:
        own[REQUIRED] = {"nodeSelectorTerms": [random_term(chance) for _ in range(chance.randint(1, 3))]}
    if chance.random() < 0.6:
        own[PREFERRED] = [{"weight": 100, "preference": random_term(chance)} for _ in range(chance.randint(1, 3))]
    first = spec = {"affinity": {"nodeAffinity": own, "podAffinity": {PREFERRED: []}}}

    for _ in range(4):
        steering = Steering(tuple(chance.sample(sorted(NODES)[:5], chance.randint(1, 3))), chance.random() < 0.5)
        spec = patched({"spec": spec}, steered_template(job_of(spec), steering, earlier), strategic=False)["spec"]
        away, earlier = set(steering.nodes), earlier | set(steering.nodes)

        assert allowed(spec) == allowed(first) - (away if steering.required else set())
        gains = {score(spec, name) - score(first, name) for name in NODES.keys() - away}
        assert gains == {0 if steering.required else 100}
        assert steering.required or {score(spec, name) for name in away} == {0}
        assert spec["affinity"]["podAffinity"] == first["affinity"]["podAffinity"]

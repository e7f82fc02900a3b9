"""How `explain` joins what a controller has published with the user's own flags."""

import json

from testcluster.controller import policy
from tests.unit import builders as b
from tests.unit.cli.dumping import BROKEN, entries, explain, rules, stuck
from triage.policy.reading.workload_kinds import SHIPPED, read_kinds

WORKLOAD = [b.job(), stuck()]


def scope(*policies, name="pod-triage", namespace="ml", renewed=0, **spec):
    times = {"renewed": b.at(renewed), "expires": b.at(renewed + 900)}
    spec = times | {"policies": [json.dumps(each) for each in policies]} | spec
    header = {"apiVersion": "podtriage.io/v1alpha1", "kind": "TriageScope"}
    return header | {"metadata": b.metadata(name, namespace), "spec": spec}


def default(*given, **spec):
    return policy(given or [BROKEN], None, name="default", **spec)


def test_the_table_previews_the_controllers_rules_with_no_caveat():
    result = explain([*WORKLOAD, b.event("Pulled"), scope(default())])
    assert "default/broken" in result.stdout
    assert "and 1 later if nothing changes" in result.stdout
    assert result.stderr == ""


def test_a_file_stands_in_for_the_published_policy_of_its_name_and_joins_the_others():
    paused = default(mode="Audit", paused=True)
    dump = [*WORKLOAD, scope(paused, paused="policy default is paused")]
    assert entries(dump, rules())[0]["outcome"] == "held"
    result = explain(dump, rules(namespace=None, name="default"), "-ojson")
    assert json.loads(result.stdout)[0]["outcome"] == "end"
    assert "default.yaml stands in for ClusterTriagePolicy default" in result.stderr


def test_a_resource_that_the_controller_does_not_apply_is_not_used():
    assert entries([*WORKLOAD, policy([BROKEN], "ml"), scope()])[0]["rule"] is None
    assert entries([*WORKLOAD, policy([BROKEN], "ml"), scope(leftOut=1)])[0]["rule"] == "test/broken"


def test_a_scope_speaks_only_for_its_own_namespace():
    elsewhere = [b.job(namespace="etl"), stuck(namespace="etl")]
    dump = [*WORKLOAD, *elsewhere, scope(default(), policy([BROKEN], "etl"))]
    assert {each["namespace"]: each["rule"] for each in entries(dump)} == {"ml": "default/broken", "etl": None}
    assert "No policy was given for namespace etl" in explain(dump).stderr


def test_a_policy_from_a_newer_controller_is_left_out_and_named_while_its_pause_holds():
    newer = policy([BROKEN | {"novelty": 1}], None, name="newer", paused=True)
    result = explain([*WORKLOAD, scope(default(), newer, paused="policy newer is paused", novelty=True)])
    assert "none (held)" in result.stdout
    assert "cannot read 1 of the controller's policies" in result.stderr
    assert "novelty" in result.stderr


def test_an_old_dump_says_which_time_brings_its_policies_back():
    result = explain([*WORKLOAD, scope(default())], now="2026-01-02T00:00:00Z")
    assert "default/broken" not in result.stdout
    assert "give --now, such as 2026-01-01T00:00:00Z" in result.stderr


def test_of_several_controllers_the_last_to_write_is_shown_and_the_others_are_named():
    result = explain([*WORKLOAD, scope(name="a"), scope(default(), name="b", renewed=5), scope(name="c", renewed=-900)])
    assert "default/broken" in result.stdout
    assert "This shows what b does, and not a." in result.stderr


def test_the_controllers_stalled_after_counts_unless_the_flag_is_given():
    unready = b.pod(b.running(), phase="Running", conditions=[b.condition("Ready", "False")])
    dump = [unready, scope(stalledAfterSeconds=20)]
    assert [each["cause"] for each in entries(dump)] == ["NeverReady"]
    assert entries(dump, "--stalled-after=10m") == []


def test_the_controllers_kinds_count_also_for_objects_that_come_earlier_in_the_dump():
    kinds = [kind.copy for kind in read_kinds(SHIPPED["PyTorchJob"]).kinds]
    job = {"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "metadata": b.metadata("train"), "status": {}}
    pod, published = (
        stuck(owner=b.owner("PyTorchJob", "train", "kubeflow.org/v1")),
        scope(default(), workloadKinds=kinds),
    )
    by_flag = entries([job, pod, scope(default())], "--enable-kind=PyTorchJob")
    assert entries([job, pod, published]) == by_flag != entries([job, pod, scope(default())])
    assert entries([job, pod, published], "--enable-kind=PyTorchJob") == by_flag
    finished = job | {"status": {"conditions": [b.condition("Failed")]}}
    assert (
        entries([finished, pod, published])
        == entries([finished, pod, published], "--enable-kind=PyTorchJob")
        != by_flag
    )

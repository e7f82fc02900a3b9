"""What `explain` says of present faults."""

import json
import re
from pathlib import Path

import pytest

from tests.unit import builders as b
from tests.unit.cli.dumping import BROKEN, entries, explain, listed, rules, stuck

GPUS = {"containers": [{"name": "main", "resources": {"limits": {"nvidia.com/gpu": "2", "nvidia.com/gpumem": "8k"}}}]}


def rows(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def test_json_has_the_documented_keys_and_no_healthy_object():
    [entry] = entries([stuck(), b.job(), b.pod(b.running(), phase="Running", name="fine")], rules())
    assert dict(list(entry.items())[:13]) == {
        "kind": "Pod",
        "namespace": "ml",
        "name": "pod",
        "container": "main",
        "category": "ConfigIssue",
        "cause": "MissingSecret",
        "reason": "CreateContainerConfigError",
        "message": b.NO_SECRET,
        "since": "2026-01-01T00:00:00Z",
        "fix": "Create Secret ml/db, or mark the reference optional.",
        "rule": "team/broken",
        "action": "FailJob",
        "actAt": "2026-01-01T00:05:00Z",
    }


def test_times_are_whole_seconds_in_utc():
    pod = stuck(creationTimestamp="2026-01-01T02:00:00.75+02:00")
    assert entries([pod], now="2026-01-01T02:01:00+02:00")[0]["since"] == "2026-01-01T00:00:00Z"


def test_the_controllers_own_clock_is_used_where_it_is_on_the_pod():
    message = "container main: evidence. Create Secret ml/db, or mark the reference optional."
    pod = stuck(conditions=[b.condition("podtriage.io/Diagnosed", "True", "MissingSecret", message, since=20)])
    assert entries([pod], rules())[0]["actAt"] == "2026-01-01T00:05:20Z"


@pytest.mark.parametrize(
    ("objects", "rule", "spec", "outcome", "words"),
    [
        ([stuck()], BROKEN | {"action": "Skip"}, {}, "skip", "Skip; nothing is done"),
        ([stuck()], BROKEN, {"mode": "Audit"}, "audit", "Audit only, so nothing is ended"),
        ([stuck()], BROKEN, {"paused": True}, "held", "nothing is ended while FailJob is held: policy team is paused"),
        ([stuck(owner=b.owner("StatefulSet"))], BROKEN, {}, "protected", "would only replace it"),
        ([stuck(namespace="kube-system")], BROKEN, {}, "protected", "namespace kube-system is protected"),
        ([stuck(), b.job(spec={"suspend": True})], BROKEN, {}, "protected", "the Job is suspended"),
        ([stuck(), b.job(b.condition("FailureTarget"))], BROKEN, {}, "none", "its end is already decided"),
        (
            [stuck()],
            BROKEN | {"match": {"causes": ["OOMKilled"]}},
            {},
            "none",
            "none that can be seen from here matches",
        ),
    ],
)
def test_what_will_not_be_ended_never_reads_as_if_it_would(objects, rule, spec, outcome, words):
    given, late = rules(rule, namespace=None, **spec), {"now": "2026-01-01T01:00:00Z"}
    [entry] = entries(objects, given, "pods", **late)
    assert (entry["outcome"], entry["actAt"], entry["effect"]) == (outcome, None, None)
    assert words in explain(objects, "pod/pod", given, **late).stdout
    assert "would end 0 workloads now." in explain(objects, given, **late).stdout


def test_an_action_is_narrowed_to_the_owners_that_there_are():
    [entry] = entries([stuck(job=None)], rules())
    assert (entry["action"], entry["effect"]) == ("FailJob", "FailPod")


def test_one_workload_is_explained_in_full():
    lines = rows(
        explain([stuck(), stuck("pod-2"), b.job(counts={"active": 2})], "job/job", rules(BROKEN | {"hint": "Ask."}))
    )
    assert lines[:4] == [
        "Job ml/job is active, with 2 pods not ready.",
        "",
        "MissingSecret (ConfigIssue) in pod pod and 1 more, container main",
        'Message CreateContainerConfigError: secret "db" not found',
    ]
    assert lines[5:7] == ["Fix Create Secret ml/db, or mark the reference optional.", "Hint Ask."]
    assert lines[7].startswith("Rule team/broken: FailJob, not before ")
    assert lines[7].endswith("(in 4m); waiting for Kubernetes' next try")


def test_verbose_says_why_each_other_rule_does_not_decide():
    given = rules(
        {"name": "oom", "match": {"causes": ["OOMKilled"]}, "action": "Skip"}, BROKEN, BROKEN | {"name": "late"}
    )
    assert rows(explain([stuck()], "pod/pod", "-v", given))[-3:] == [
        "Rules team/oom: does not match on causes: the cause is MissingSecret",
        "team/broken: decides",
        "team/late: matches, but team/broken decides",
    ]


@pytest.mark.parametrize("job", ["one", "each", None])
def test_thousands_of_pods_with_one_typo_are_one_line(job):
    pods = [stuck(f"p{n}", f"j{n}" if job == "each" else job, spec=GPUS) for n in range(2000)]
    _, row, gap, *_ = rows(explain(pods))
    workload = {"one": "job/one", "each": "job/j0 and 1,999 more", None: "pod/p0 and 1,999 more"}[job]
    assert (row, gap) == (f"ml {workload} MissingSecret 2000 4000 1m - -", "")


def test_only_a_pod_with_a_node_holds_gpus_and_it_counts_once():
    refused = b.condition("PodScheduled", "False", "Unschedulable", "0/3 nodes are available")
    waiting = b.pod(name="waiting", conditions=[refused], spec=GPUS)
    state = b.waiting("CreateContainerConfigError", b.NO_SECRET)
    twice = b.pod(b.status(state), b.status(state, "helper"), name="twice", spec=GPUS)
    assert rows(explain([waiting, twice]))[1:3] == [
        "ml pod/twice MissingSecret 1 2 1m - -",
        "ml pod/waiting Unschedulable 1 - 1m - -",
    ]


def test_a_deployments_pods_are_grouped_under_its_name():
    pod = stuck(owner=b.owner("ReplicaSet", "web-5d8"), labels={"pod-template-hash": "5d8"})
    assert entries([pod])[0]["workload"] == "deployment/web"


def test_the_table_previews_what_enforcing_would_end():
    pods = [stuck("a1", "a"), stuck("a2", "a"), stuck("b1", "b", creationTimestamp=b.at(50))]
    quick = BROKEN | {"after": "30s"}
    assert "would end 1 workload now, and 1 later" in explain(pods, rules(quick)).stdout
    assert "were enforced, they would end 1 more now" in explain(pods, rules(quick, mode="Audit")).stdout


@pytest.mark.parametrize("action", ["Report", "Skip"])
def test_the_preview_counts_an_audit_ending_beside_an_enforced_rule(action):
    other = rules({"match": BROKEN["match"], "action": action}, namespace=None, name="other")

    def counted(pod, after):
        text = explain([pod], rules(BROKEN | {"after": after}, mode="Audit"), other).stdout
        return "were enforced, they would end 1 more now" in text

    assert counted(stuck(), "30s")
    assert not counted(stuck(), "5m")
    assert not counted(stuck(owner=b.owner("StatefulSet")), "30s")


@pytest.mark.parametrize("spec", [{}, {"mandatory": True}, {"paused": True}], ids=str)
@pytest.mark.parametrize("operator", ["Exists", "DoesNotExist"])
def test_a_policy_that_selects_by_unseen_labels_is_left_out_and_holds_nothing(spec, operator):
    selector = {"matchExpressions": [{"key": "tier", "operator": operator}]}
    canary = rules(namespace=None, name="canary", namespaceSelector=selector, **spec)
    result = explain([stuck()], canary, rules(BROKEN | {"after": "30s"}, namespace=None, name="rest"))
    assert "would end 1 workload now" in result.stdout
    assert "rest/broken" in result.stdout
    assert "held" not in result.output
    assert "Policy canary is left out" in result.stderr
    assert "pods,jobs,events,namespaces" in result.stderr


@pytest.mark.parametrize("label", ["tier", "kubernetes.io/metadata.name"])
def test_a_selecting_policy_applies_where_its_labels_are_known(label):
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ml", "labels": {"tier": "ml"}}}
    canary = rules(namespace=None, name="canary", namespaceSelector={"matchLabels": {label: "ml"}})
    result = explain([stuck(), namespace] if label == "tier" else [stuck()], canary)
    assert "canary/broken" in result.stdout
    assert "left out" not in result.stderr


def test_it_never_claims_that_no_rule_at_all_matches():
    assert entries([stuck()])[0]["note"] == "no rule that can be seen from here matches"


def test_an_all_clear_for_nothing_says_where_it_looked_and_what_the_dump_has():
    result = explain([stuck(), stuck(namespace="etl")], "-n", "mll")
    assert result.stdout == "Nothing is stuck among 0 pods and 0 Jobs in namespace mll.\n"
    assert "namespaces are: etl, ml." in result.stderr
    rules()
    assert "has no workloads. Give policy files with --rules" in explain(Path("team.yaml").read_text()).stderr


def test_an_outage_is_pointed_out():
    pods = [stuck(namespace=f"team-{n}") for n in range(5)]
    assert "breaker holds" in explain(pods, rules(namespace=None)).stderr
    assert "breaker" not in explain(pods[:4], rules(namespace=None)).stderr


@pytest.mark.parametrize("args", [["job/job"], ["job", "job"], ["Jobs.batch/job"], ["job.v1.batch", "job"], ["po/pod"]])
def test_a_workload_is_named_as_for_kubectl(args):
    assert [each["name"] for each in entries([stuck(), b.job(), stuck("other", "other")], *args)] == ["pod"]


@pytest.mark.parametrize(
    ("args", "names"),
    [
        ([], "abc"),
        (["-A"], "abc"),
        (["-n", "etl"], "a"),
        (["-l", "team=x"], "b"),
        (["-l", "team!=x"], "ac"),
        (["-l", "team in (x, y),!gone"], "bc"),
        (["-l", "team,team notin (x)"], "c"),
    ],
)
def test_a_dump_is_filtered_by_namespace_and_labels(args, names):
    pods = [stuck("a", namespace="etl"), stuck("b", labels={"team": "x"}), stuck("c", labels={"team": "y"})]
    assert "".join(each["name"] for each in entries(pods, *args)) == names


@pytest.mark.parametrize(
    ("args", "status", "words"),
    [
        (["train"], 2, "a name needs its type"),
        (["jbo/x"], 2, "unknown type"),
        (["cronjb/x"], 2, 'did you mean "cronjob"?'),
        (["job/"], 2, "TYPE/NAME"),
        (["job/x", "-l", "a=b"], 2, "cannot be combined"),
        (["-l", "a=b=c"], 2, "is not like team=ml"),
        (["--now", "2026-01-01T00:00:00"], 2, "with its zone"),
        (["job/absent"], 1, "the dump has no Job absent"),
        (["--rules", "absent.yaml"], 1, "absent.yaml: cannot be read"),
    ],
)
def test_a_mistake_is_named(args, status, words):
    result = explain([stuck()], *args)
    assert result.exit_code == status
    assert words in result.stderr


@pytest.mark.parametrize("args", [[], ["-v"], ["pods", "-o", "json"], ["job/job"]])
def test_control_characters_never_reach_the_terminal(args):
    nasty = "a\x1b[2J\x07\x9b\u202e\rb"
    pod = b.pod(b.exited(1, nasty, nasty), phase="Failed", name=f"p{nasty}", owner=b.owner("Job"))
    output = explain([pod, b.job(), stuck(nasty, None)], *args).output
    assert "ExitCode" in output
    assert output.replace("\n", "").isprintable()
    assert "\\u00" not in output


def test_a_dump_with_no_uids_counts_each_workload():
    dump = json.dumps(listed(*(stuck(f"{name}-0", name) for name in "ab"), stuck("bare", None)))
    dump = re.sub(r'"uid": "[^"]*"', '"uid": ""', dump)
    assert "would end 3 workloads now" in explain(dump, rules(BROKEN | {"after": "30s"})).stdout


@pytest.mark.parametrize(("dumped", "outcome"), [(True, "end"), (False, "held")])
def test_an_owner_that_the_dump_lacks_holds_an_ending_that_a_skip_might_prevent(dumped, outcome):
    cluster = {"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": b.metadata("raycluster")}
    objects = [stuck(owner=b.owner("RayCluster", api_version="ray.io/v1")), *([cluster] if dumped else [])]
    [entry] = entries(objects, rules({"match": {"ownerKinds": ["RayJob"]}, "action": "Skip"}, BROKEN))
    assert (entry["outcome"], "RayCluster raycluster is not in the dump" in entry["note"]) == (outcome, not dumped)

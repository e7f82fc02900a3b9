import pytest

from tests.chart import manual
from tests.chart.helm import CHART, MONITORING, ROOT, HelmError, documents, helm, only, render
from triage.cli.run import run
from triage.controller.settings import Settings
from triage.policy.library import Library
from triage.policy.reading import read_paths

TRAINING = (ROOT / "rules/namespaces/ml/training.yaml").read_text()
[DEFAULTS] = documents((CHART / "values.yaml").read_text())


def pod_template(**values):
    return only(render(**values), "Deployment")["spec"]["template"]


def options(**values):
    """The container's arguments, as `triage run` reads them."""
    command, *arguments = pod_template(**values)["spec"]["containers"][0]["args"]
    assert command == "run"
    return run.make_context("run", arguments).params


def files(**values):
    return only(render(**values), "ConfigMap")["data"]


def library(folder, **values):
    for name, text in files(**values).items():
        (folder / name).write_text(text)
    return Library(read_paths([folder]))


@pytest.mark.parametrize("values", [{}, MONITORING, {"namespaced": True}, {"watchNamespaces": ["ml", "123"]}])
def test_the_chart_passes_helm_lint(values):
    assert "0 chart(s) failed" in helm("lint", "--strict", CHART, values=values)


def test_the_default_policy_is_the_example_in_audit_until_one_value_enforces_it():
    example = (ROOT / "rules/default.yaml").read_text()
    assert (CHART / "files/default-policy.yaml").read_text() == example, "copy rules/default.yaml over the chart's"
    [policy] = documents(example)
    assert documents(files(defaultPolicy={"mode": "Enforce"})["default.yaml"]) == [policy]
    assert documents(files()["default.yaml"]) == [policy | {"spec": policy["spec"] | {"mode": "Audit"}}]


@pytest.mark.parametrize("enabled", [True, False])
def test_paused_holds_every_namespace_with_or_without_the_default_policy(tmp_path, enabled):
    assert library(tmp_path, paused=True, defaultPolicy={"enabled": enabled}).scope("any", {}).paused


def test_no_change_to_policies_changes_the_pods():
    changed = pod_template(
        defaultPolicy={"mode": "Enforce"}, paused=True, namespaceRules={"ml": {"a": TRAINING}}, clusterRules={"b": ""}
    )
    assert changed == pod_template()


@pytest.mark.parametrize("name", ["training", "test"])
def test_a_teams_file_is_in_force_in_its_namespace(tmp_path, name):
    loaded = library(tmp_path, namespaceRules={"ml": {name: TRAINING}})
    assert [policy.name for policy in loaded.scope("ml", {})] == ["training", "default"]


@pytest.mark.parametrize(
    "text",
    ["{ not yaml", "\x00\x7f\x85", TRAINING, (ROOT / "rules/default.yaml").read_text()],
    ids=["broken", "binary", "for another namespace", "for the cluster"],
)
def test_a_teams_bad_file_holds_that_team_alone(tmp_path, text):
    loaded = library(tmp_path, namespaceRules={"etl": {"bad": text}, "ml": {"training": TRAINING}})
    assert loaded.scope("etl", {}).incomplete
    assert not loaded.scope("ml", {}).incomplete
    assert [policy.name for policy in loaded.scope("ml", {})] == ["training", "default"]


def test_a_default_policy_of_ones_own_is_in_force_once_the_charts_is_off(tmp_path):
    own = {"default": (ROOT / "rules/default.yaml").read_text()}
    scope = library(tmp_path, clusterRules=own, defaultPolicy={"enabled": False}).scope("ml", {})
    assert ([policy.name for policy in scope], scope.incomplete) == (["default"], "")


def test_users_text_arrives_as_written():
    text = '  {{ fail "run" }} $x <no value\\> é\r\n---\nkind: Secret\n\t\n\n'
    objects = render(namespaceRules={"ml": {"a": text}}, clusterRules={"b": text}, podAnnotations={"c": text})
    assert list(only(objects, "ConfigMap")["data"].values()).count(text) == 2
    assert only(objects, "Deployment")["spec"]["template"]["metadata"]["annotations"] == {"c": text}


def test_the_charts_limits_default_to_the_programs():
    given, defaults = options(), Settings()
    names = ["namespace_budget", "cluster_budget", "breaker_namespaces", "breaker_window", "requests_per_second"]
    assert [given[name] for name in names] == [getattr(defaults, name) for name in names]


def test_values_reach_the_program():
    given = options(
        budgets={"namespace": 0, "cluster": 2_000_000},
        breaker={"namespaces": 3, "window": "1h"},
        requestsPerSecond=7,
        watchNamespaces=["ml", "123"],
        dryRun=True,
    )
    assert (given["namespace_budget"], given["cluster_budget"], given["requests_per_second"]) == (0, 2_000_000, 7)
    assert (given["breaker_namespaces"], given["breaker_window"].total_seconds()) == (3, 3600)
    assert (given["namespaces"], given["dry_run"]) == (("ml", "123"), True)


@pytest.mark.parametrize(
    ("values", "protected"),
    [
        ({}, ("kube-system", "triage")),
        ({"protectedNamespaces": ["db"]}, ("db", "triage")),
        ({"namespaced": True}, ("kube-system",)),
        ({"namespaced": True, "protectedNamespaces": []}, ()),
        ({"namespaced": True, "watchNamespaces": ["ml"]}, ("kube-system", "triage")),
    ],
)
def test_the_releases_namespace_is_protected_unless_it_is_watched_by_name(values, protected):
    assert options(**values)["protected_namespaces"] == protected


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"replicaCount": 2}, "replicaCount"),
        ({"defaultPolicy": {"mode": "enforce"}}, "mode"),
        ({"defaultPolicy": {"mode": "Enforce", "enabled": False}}, "defaultPolicy.enabled"),
        ({"clusterRules": {"default": ""}}, "clusterRules.default does not replace"),
        ({"paused": "false"}, "paused"),
        ({"budgets": {"cluster": -1}}, "cluster"),
        ({"budgets": {"clusters": 1}}, "clusters"),
        ({"breaker": {"window": "10"}}, "window"),
        ({"leaseDuration": "1s"}, "leaseDuration"),
        ({"namespaceRules": {"ml.etl": {"a": ""}}}, "ml.etl"),
        ({"namespaceRules": {"ml": {"../a": ""}}}, "../a"),
        ({"namespaceRules": {"ml": {"a": {"kind": "TriagePolicy"}}}}, "string"),
        ({"namespaceRules": {"ml": {"a": ""}}, "namespaced": True}, "namespaceRules.ml would have no effect"),
        ({"actions": {"retries": True}}, "retries"),
        ({"actions": {"suspend": "false"}}, "suspend"),
        ({"quarantine": {"enable": True}}, "enable"),
        ({"quarantine": {"duration": 30}}, "duration"),
        ({"quarantine": {"duration": "0m"}}, "duration"),
        ({"quarantine": {"maxPercent": 101}}, "maxPercent"),
        ({"quarantine": {"maxPercent": "5%"}}, "maxPercent"),
        ({"quarantine": {"enabled": True}, "namespaced": True, "rbac": {"create": False}}, "quarantine.enabled needs"),
        ({"serviceAccount": {"create": False}}, "serviceAccount.name"),
    ],
)
def test_a_mistake_in_the_values_is_refused_by_name(values, named):
    with pytest.raises(HelmError, match=named):
        render(**values)


def test_a_single_replica_has_no_disruption_budget():
    assert only(render(), "PodDisruptionBudget")["spec"]["maxUnavailable"] == 1
    assert "PodDisruptionBudget" not in {each["kind"] for each in render(replicas=1)}


def test_scheduling_values_and_a_digest_reach_the_pod():
    fields = {"priorityClassName": "high", "nodeSelector": {"pool": "1"}, "tolerations": [{"operator": "Exists"}]}
    fields |= {"affinity": {"nodeAffinity": {}}, "imagePullSecrets": [{"name": "pull"}]}
    spec = pod_template(**fields, image={"digest": f"sha256:{'0' * 64}"})["spec"]
    assert {name: spec[name] for name in fields} == fields
    assert spec["containers"][0]["image"] == f"localhost/pod-triage@sha256:{'0' * 64}"


def test_the_manual_lists_every_value():
    listed = {
        name.split(".")[0]
        for row in manual.rows(manual.section("installing.md", "Values"))
        for name in manual.code(row[0])
    }
    assert listed == set(DEFAULTS)


def test_the_values_for_diagnoses_reach_their_flags():
    usual, changed = options(), options(fixedNodes=True, stalledAfter="1h30m")
    assert (usual["stalled_after"], usual["fixed_nodes"]) == Settings().diagnosis_options
    assert (changed["stalled_after"].total_seconds(), changed["fixed_nodes"]) == (5400, True)
    assert options(fixedNodes=None, stalledAfter=None) == usual


@pytest.mark.parametrize("values", [{"fixedNodes": "yes"}, {"stalledAfter": 10}, {"stalledAfter": "10 minutes"}])
def test_an_ill_formed_value_for_diagnoses_is_refused(values):
    with pytest.raises(HelmError, match=next(iter(values))):
        render(**values)


def test_the_values_for_notices_reach_their_flags_and_the_secret_is_mounted_so_that_it_can_change():
    urls = ["http://am-0:9093", "https://am-1/prefix:"]
    notices = {"alertmanagerUrls": urls, "routingLabels": ["a.b/team"], "webhookSecret": {"name": "123", "key": "on"}}
    given, spec = options(notices=notices), pod_template(notices=notices)["spec"]
    assert given["alertmanager_urls"] == tuple(f"{url}/api/v2/alerts" for url in urls)
    assert (given["routing_labels"], given["webhook_url_file"]) == (("a.b/team",), "/etc/pod-triage/webhook/url")
    mount = {"name": "webhook", "mountPath": "/etc/pod-triage/webhook", "readOnly": True}
    assert mount in spec["containers"][0]["volumeMounts"]
    assert {"name": "webhook", "secret": {"secretName": "123", "items": [{"key": "on", "path": "url"}]}} in spec[
        "volumes"
    ]


def test_values_from_before_notices_still_render():
    assert pod_template(notices=None) == pod_template(notices={"webhookSecret": None}) == pod_template()
    volumes = pod_template(notices={"webhookSecret": {"name": "chat", "key": None}})["spec"]["volumes"]
    assert volumes[-1]["secret"]["items"] == [{"key": "url", "path": "url"}]


@pytest.mark.parametrize(
    "notices", [{"webhookUrl": "https://chat"}, {"alertmanagerUrls": ["am:9093"]}, {"routingLabels": ["a b"]}]
)
def test_an_ill_formed_value_for_notices_is_refused(notices):
    with pytest.raises(HelmError, match=next(iter(notices))):
        render(notices=notices)


def arguments(**values):
    return pod_template(**values)["spec"]["containers"][0]["args"]


@pytest.mark.parametrize(
    ("actions", "switched_off"),
    [
        ({}, ["--no-retry", "--no-suspend"]),
        ({"lowerBackoffLimit": True}, ["--no-retry", "--no-suspend"]),
        ({"retry": True}, ["--no-suspend"]),
        ({"suspend": True}, ["--no-retry"]),
        ({"retry": True, "suspend": True}, []),
    ],
    ids=str,
)
def test_an_action_is_switched_off_without_its_own_value_whichever_other_grants_its_right(actions, switched_off):
    assert [each for each in arguments(actions=actions) if each.startswith("--no-")] == switched_off


def test_the_values_for_quarantine_give_their_flags_only_once_it_is_enabled():
    def flags(**quarantine):
        return [each for each in arguments(quarantine=quarantine) if "quarantine" in each]

    changed = {"duration": "1h30m", "maxPercent": 0}
    assert flags(**changed) == []
    assert flags(enabled=True, **changed) == [
        "--quarantine-nodes",
        "--quarantine-duration=1h30m",
        "--quarantine-max-percent=0",
    ]
    assert flags(enabled=True, duration=None, maxPercent=None) == ["--quarantine-nodes"]


def test_the_program_reads_the_flags_for_quarantine_and_has_the_charts_defaults():
    usual, enabled = options(), options(quarantine={"enabled": True})
    assert [enabled[name] for name in enabled if enabled[name] != usual[name]] == [True]


def test_values_from_before_retry_suspend_and_quarantine_render_as_the_defaults_do():
    assert render(actions={"retry": None, "suspend": None}, quarantine=None) == render(actions=None) == render()

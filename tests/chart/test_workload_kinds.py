"""Each enabled kind reaches the controller, and adds the rights that the manual lists and no others."""

import json

import pytest
import yaml
from click.testing import CliRunner

from tests.chart import manual
from tests.chart.helm import CHART, HelmError, only, render
from triage.cli.main import main
from triage.policy.reading.workload_kinds import SHIPPED, read_kinds

PAGE = "workload-kinds.md"
OWN = yaml.safe_load(manual.examples(manual.page(PAGE), "yaml")[0])["spec"]
SUSPEND = {"actions": {"suspend": True}}


def rights(**values):
    rules = [rule for each in render(**values) for rule in each.get("rules", ())]
    return {
        (verb, f"{resource.partition('/')[0]}.{group}{''.join(resource.partition('/')[1:])}")
        for rule in rules
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }


def template(**values):
    return only(render(**values), "Deployment")["spec"]["template"]


def test_the_chart_offers_exactly_the_shipped_kinds():
    schema = json.loads((CHART / "values.schema.json").read_text())
    assert schema["properties"]["workloadKinds"]["items"]["enum"] == [*SHIPPED]


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_kind_adds_its_flag_and_the_rights_in_the_manual(name):
    rows = manual.rows(manual.section(PAGE, "The kinds that are shipped"))
    [documented] = [manual.code(row[-1]) for row in rows if manual.code(row[0]) == [name]]

    assert rights(workloadKinds=[name]) - rights() == {tuple(each.split()) for each in documented}
    assert f"--enable-kind={name}" in template(workloadKinds=[name])["spec"]["containers"][0]["args"]


def test_an_own_kind_is_mounted_whole_with_its_rights(tmp_path):
    own = OWN | {"end": {"spec": {"deadline": 2_000_000, "retry": None, "note": "no"}}}
    file = tmp_path / "kinds.yaml"
    file.write_text(only(render(ownWorkloadKinds=[own]), "ConfigMap", "pod-triage-kinds")["data"]["kinds.yaml"])

    assert CliRunner().invoke(main, ["check", str(file)]).output == "OK: 1 workload kind in 1 file\n"
    assert json.dumps(read_kinds(file).kinds[0].end, sort_keys=True) == json.dumps(own["end"], sort_keys=True)
    added = {("get", "simulations.example.com"), ("patch", "simulations.example.com"), ("get", "pools.example.com")}
    assert rights(ownWorkloadKinds=[own]) - rights() == added


@pytest.mark.parametrize(
    ("name", "patched"),
    [
        ("SparkApplication", {"sparkapplications.sparkoperator.k8s.io"}),
        ("TrainJob", {"trainjobs.trainer.kubeflow.org"}),
        ("VolcanoJob", {"jobs.batch.volcano.sh"}),  # its ending already has the right on the status
        ("RayJob", set()),
    ],
)
def test_suspend_adds_the_right_to_patch_an_enabled_kind(name, patched):
    added = rights(workloadKinds=[name], **SUSPEND) - rights(workloadKinds=[name]) - rights(**SUSPEND)
    assert added == {("patch", each) for each in patched}


@pytest.mark.parametrize(("part", "patched"), [(None, []), ("spec", [""]), ("status", ["", "/status"])])
def test_an_own_kind_may_be_patched_only_if_it_can_be_suspended_and_that_is_allowed(part, patched):
    own = {key: value for key, value in OWN.items() if key not in ("end", "suspend", "suspendIf")}
    own |= {"suspend": {part: {"paused": True}}} if part else {}

    def writes(**values):
        return {on for verb, on in rights(ownWorkloadKinds=[own], **values) if verb != "get" and "example.com" in on}

    assert writes(**SUSPEND) == {f"simulations.example.com{each}" for each in patched}
    assert writes(actions={"retry": True}) == set()


def test_an_own_kinds_suspend_if_reaches_the_controller(tmp_path):
    own = OWN | {"suspend": {"spec": {"paused": True}}, "suspendIf": {"spec": {"pausable": True}}}
    file = tmp_path / "kinds.yaml"
    file.write_text(only(render(ownWorkloadKinds=[own]), "ConfigMap", "pod-triage-kinds")["data"]["kinds.yaml"])

    assert read_kinds(file).kinds[0].suspend_if == own["suspendIf"]
    with pytest.raises(HelmError, match="suspendIf"):
        render(ownWorkloadKinds=[own | {"suspendIf": True}])


def test_a_change_to_an_own_kind_restarts_the_pods():
    before, after = (template(ownWorkloadKinds=[each], podAnnotations={"a": "b"}) for each in (OWN, OWN | {"via": []}))

    assert before["metadata"]["annotations"] != after["metadata"]["annotations"]
    assert before["metadata"]["annotations"]["a"] == "b"
    assert "--workload-kinds=/etc/pod-triage/kinds/kinds.yaml" in before["spec"]["containers"][0]["args"]


@pytest.mark.parametrize(
    "change",
    [
        {"resource": "*"},
        {"apiVersion": "*/v1"},
        {"apiVersion": "v1", "resource": "pods"},
        {"apiVersion": "rbac.authorization.k8s.io/v1", "resource": "roles"},
        {"apiVersion": "networking.k8s.io/v1", "resource": "networkpolicies"},
        {"via": [{"apiVersion": "v1", "kind": "ServiceAccount", "resource": "serviceaccounts"}]},
        {"via": [{"apiVersion": "v1", "kind": "Secret", "resource": "secrets"}]},
        {"via": [{"apiVersion": "v1", "kind": "Pod", "resource": "pods/log"}]},
    ],
    ids=str,
)
def test_no_own_kind_grants_a_wildcard_a_secret_or_a_write_to_a_built_in_kind(change):
    with pytest.raises(HelmError, match="ownWorkloadKinds"):
        render(ownWorkloadKinds=[OWN | change])


def test_values_from_before_these_settings_still_render():
    assert rights(workloadKinds=None, ownWorkloadKinds=None, actions=None) == rights()

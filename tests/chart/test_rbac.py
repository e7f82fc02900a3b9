import pytest

from tests.chart import manual
from tests.chart.helm import MONITORING, HelmError, only, render
from triage.kube import resources
from triage.workloads.kinds import TYPED_KINDS

MODES = [{}, {"watchNamespaces": ["ml"]}, {"namespaced": True}]


def rights(objects):
    roles = (each for each in objects if each["kind"] in ("Role", "ClusterRole"))
    rules = (rule for role in roles for rule in role["rules"])
    return {(resource, verb) for rule in rules for resource in rule["resources"] for verb in rule["verbs"]}


def controller_rights(**values):
    return rights(render(rbac={"aggregate": False}, **values))


def documented(heading):
    rows = manual.rows(manual.section("installing.md", heading))
    assert all(reason for *_, reason in rows)
    return {(resource, verb) for row in rows for resource in manual.code(row[0]) for verb in manual.code(row[1])}


def test_the_manual_gives_a_reason_for_each_right_and_names_no_other():
    namespaced = documented("In each watched namespace") | documented("In the release's namespace")
    assert controller_rights(namespaced=True) == namespaced
    assert controller_rights() == controller_rights(watchNamespaces=["ml"]) == namespaced | documented("Cluster-wide")


def test_the_rights_are_on_exactly_the_kinds_that_the_code_uses():
    used = {each.plural for each in vars(resources).values() if isinstance(each, resources.Resource)}
    used |= {kind.plural for kind in TYPED_KINDS} | {"replicasets"}
    granted = {resource.removesuffix("/status") for resource, _ in controller_rights()}
    assert granted == used - {"workloads"}  # Only a value grants rights on Kueue's.
    assert not granted & {"secrets", "configmaps", "pods/log", "pods/exec", "*"}


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_a_listed_owner_adds_the_right_to_get_it_and_no_other(mode):
    listed = {"readableOwners": ["rayclusters.ray.io", "replicationcontrollers"]}
    added = controller_rights(**mode, **listed) - controller_rights(**mode)
    rules = [rule for each in render(**mode, **listed) for rule in each.get("rules", ())]

    assert added == {("rayclusters", "get"), ("replicationcontrollers", "get")}
    assert {"apiGroups": ["ray.io"], "resources": ["rayclusters"], "verbs": ["get"]} in rules
    assert {"apiGroups": [""], "resources": ["replicationcontrollers"], "verbs": ["get"]} in rules


def test_values_that_lack_the_list_of_owners_grant_what_an_empty_one_does():
    assert controller_rights(readableOwners=None) == controller_rights()


@pytest.mark.parametrize("owner", ["secrets", "configmaps", "secrets.", "*", "*.ray.io", "pods/log", "RayJob", ""])
def test_no_listed_owner_can_be_a_secret_a_config_map_a_subresource_or_a_wildcard(owner):
    with pytest.raises(HelmError, match="readableOwners"):
        render(readableOwners=[owner])


def test_jobs_are_written_only_through_their_status_unless_a_value_allows_more():
    assert {verb for resource, verb in controller_rights() if resource == "jobs"} == {"get", "list", "watch"}
    assert controller_rights(actions={"lowerBackoffLimit": True}) - controller_rights() == {("jobs", "patch")}


@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize(("action", "verbs"), [("retry", ["list"]), ("suspend", ["list", "patch"])])
def test_an_action_adds_the_rights_on_jobs_and_on_kueues_workloads(mode, action, verbs):
    objects = render(**mode, actions={action: True})
    kueue = {"apiGroups": ["kueue.x-k8s.io"], "resources": ["workloads"], "verbs": verbs}
    [role] = [each for each in objects if kueue in each.get("rules", ())]

    assert rights(objects) - rights(render(**mode)) == {("jobs", "patch"), *(("workloads", verb) for verb in verbs)}
    assert role["kind"] == ("Role" if mode else "ClusterRole")
    assert {"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["patch"]} in role["rules"]


@pytest.mark.parametrize("mode", MODES[:2], ids=str)
def test_quarantine_adds_only_the_right_to_patch_nodes(mode):
    objects = render(**mode, quarantine={"enabled": True})
    assert rights(objects) - rights(render(**mode)) == {("nodes", "patch")}
    assert ("nodes", "patch") in rights([only(objects, "ClusterRole", "pod-triage")])


@pytest.mark.parametrize(
    "value", ["actions.lowerBackoffLimit", "actions.retry", "actions.suspend", "quarantine.enabled"]
)
def test_the_manual_gives_a_reason_for_each_right_that_a_value_adds(value):
    rows = manual.rows(manual.section("installing.md", "Rights that a value adds"))
    listed = [manual.code(right) for values, right, reason in rows if value in manual.code(values) and reason]
    outer, inner = value.split(".")

    added = controller_rights(**{outer: {inner: True}}) - controller_rights()

    assert added == {(each[-1].partition(".")[0], verb) for each in listed for verb in each[:-1]}


def test_a_nodes_events_can_be_listed_and_created_wherever_nodes_are_watched():
    def in_default(**values):
        return rights(each for each in render(**values) if each["metadata"].get("namespace") == "default")

    needed = {("events", "list"), ("events", "create")}
    assert needed <= rights([only(render(), "ClusterRole", "pod-triage")])
    assert in_default(watchNamespaces=["ml"]) == needed
    assert needed <= in_default(watchNamespaces=["ml", "default"])
    assert in_default() == in_default(watchNamespaces=["ml"], namespaced=True) == set()
    binding = only(render(watchNamespaces=["ml"]), "RoleBinding", "pod-triage-node-events")
    assert (binding["metadata"]["namespace"], binding["subjects"][0]["namespace"]) == ("default", "triage")


def test_only_our_own_lease_can_be_read_or_changed():
    rules = only(render(), "Role", "pod-triage-lease")["rules"]
    assert [(rule["verbs"], rule.get("resourceNames")) for rule in rules] == [
        (["create"], None),
        (["get", "update"], ["pod-triage"]),
    ]


def test_teams_may_only_read_what_the_controller_writes():
    roles = [only(render(), "ClusterRole", f"pod-triage-{name}") for name in ("view", "edit")]
    for resource in ("triagerecords", "triagescopes"):
        assert {verb for each, verb in rights(roles) if each == resource} == {"get", "list", "watch"}


def test_the_namespaced_mode_makes_nothing_outside_its_namespace():
    assert {each["metadata"].get("namespace") for each in render(namespaced=True, **MONITORING)} == {"triage"}


@pytest.mark.parametrize("namespaced", [True, False])
def test_rights_on_workloads_reach_only_the_watched_namespaces(namespaced):
    objects = render(watchNamespaces=["ml", "etl"], namespaced=namespaced)
    places = {each["metadata"].get("namespace") for each in objects if ("pods", "delete") in rights([each])}
    assert places == {"ml", "etl"}

"""The values of every earlier release still pass the schema, and give at least the same arguments and rights."""

import json
from functools import cache
from itertools import product

import pytest
import yaml

from tests.chart.helm import only, render
from tests.released.recordings import recorded

AGGREGATE = "rbac.authorization.k8s.io/aggregate-to-"
ANY = "*"

each_file_of_values = pytest.mark.parametrize(("folder", "file", "then"), recorded("chart/expected.json"))


@cache
def rendered(path):
    return render(**yaml.safe_load(path.read_text()))


def arguments(objects):
    return only(objects, "Deployment")["spec"]["template"]["spec"]["containers"][0]["args"]


def flag(argument):
    return argument.partition("=")[0]


def grants(objects):
    """Who holds which rules in which namespace, through a binding or through a built-in role."""
    roles = {(each["kind"], each["metadata"].get("namespace"), each["metadata"]["name"]): each for each in objects}
    for each in objects:
        namespace = each["metadata"].get("namespace")
        if each["kind"] in ("RoleBinding", "ClusterRoleBinding"):
            kind, name = each["roleRef"]["kind"], each["roleRef"]["name"]
            role = roles[kind, namespace if kind == "Role" else None, name]
            for subject in each["subjects"]:
                yield f"{subject['namespace']}/{subject['name']}", namespace or ANY, role["rules"]
        elif each["kind"] == "ClusterRole":
            for label, value in each["metadata"]["labels"].items():
                if label.startswith(AGGREGATE) and value == "true":
                    yield label.removeprefix(AGGREGATE), ANY, each["rules"]


def rights(objects):
    """Each right as its holder, namespace, API group, resource, object's name and verb."""
    return {
        (holder, namespace, group or "core", *rest)
        for holder, namespace, rules in grants(objects)
        for rule in rules
        for group, *rest in product(
            rule["apiGroups"], rule["resources"], rule.get("resourceNames", [ANY]), rule["verbs"]
        )
    }


def covers(held, right):
    return all(have in (want, ANY) for have, want in zip(held, right, strict=True))


@each_file_of_values
def test_the_controller_gets_the_same_arguments_beside_any_new_ones(folder, file, then):
    # A flag that only other values gave, such as --dry-run, is not new, and must not appear here.
    cases = json.loads((folder / "expected.json").read_text()).values()
    known = {flag(argument) for case in cases for argument in case["arguments"]}

    now = arguments(rendered(folder / file))

    assert sorted(argument for argument in now if flag(argument) in known) == sorted(then["arguments"])


@each_file_of_values
def test_every_right_is_still_granted(folder, file, then):
    granted = [(*target.split(), verb) for target, verbs in then["rights"].items() for verb in verbs.split()]

    now = rights(rendered(folder / file))

    assert [right for right in granted if not any(covers(held, right) for held in now)] == []

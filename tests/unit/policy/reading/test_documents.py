import copy
import json
from datetime import timedelta

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.policy.reading.samples import (
    BAD,
    BAD_BEYOND_SCHEMA,
    FULL,
    GOOD,
    cluster_policy,
    many_rules,
    match,
    policy,
    rule,
)
from triage.diagnosis.causes import Category
from triage.policy.model import Action, ExitCodes, Match, Mode, Requirement, Rule, Selector
from triage.policy.reading import read_resource, read_text
from triage.policy.reading.last_applied import ANNOTATION

ALL_BAD = BAD | BAD_BEYOND_SCHEMA


def data(text):
    return yaml.safe_load(text)


def test_a_warning_reaches_the_model():
    text = FULL.replace("after: 1h30m", "after: 1h30m\n      warnAfter: 1h")
    first, second = read_text(text, "a.yaml").policies[0].rules

    assert (first.warn_after, first.lead) == (timedelta(hours=1), timedelta(minutes=30))
    assert (second.warn_after, second.lead) == (None, timedelta(0))


def test_every_field_reaches_the_model():
    (read,) = read_text(FULL, "a.yaml").policies
    first, second = read.rules

    assert (read.name, read.namespace, read.paused, read.mandatory) == ("training", "ml", True, False)
    assert (read.source, first.line, second.line) == ("a.yaml", 10, 23)
    assert first == Rule(
        "training",
        "broken-config",
        Match(
            categories=frozenset({Category.CONFIG}),
            causes=frozenset({"MissingSecret"}),
            reasons=frozenset({"FailedMount"}),
            owner_kinds=frozenset({"CronJob"}),
            requests=frozenset({"nvidia.com/gpu"}),
            others_started=False,
            superseded=True,
        ),
        Action.FAIL_GANG,
        Mode.AUDIT,
        timedelta(minutes=90),
        "Ask in the café 🚀",
        "example.com/gang",
    )
    assert (second.mode, second.after) == (Mode.ENFORCE, None)
    assert (second.match.containers, second.match.min_failures) == ({"main"}, 2)
    assert second.match.exit_codes == ExitCodes(((42, 42), (64, 78)), negated=True)
    assert second.match.selector == Selector(
        (Requirement("team", "In", frozenset({"vision"})), Requirement("debug", "DoesNotExist"))
    )
    assert second.match.message.search("bad row 7")
    assert not second.match.message.search("bad row x")


def test_a_cluster_policy_has_its_own_fields():
    (read,) = read_text(GOOD["cluster fields"], "a").policies
    assert (read.namespace, read.mandatory) == (None, True)
    assert read.namespace_selector.matches({"a": "b"})
    assert not read.namespace_selector.matches({})


@pytest.mark.parametrize("name", GOOD)
def test_a_good_document_reads_the_same_as_a_file_and_as_a_resource(name):
    as_file, as_resource = read_text(GOOD[name], "a"), read_resource(data(GOOD[name]))
    assert as_file.errors == as_resource.errors == ()
    assert as_file.policies == as_resource.policies


@pytest.mark.parametrize("name", ALL_BAD)
def test_a_mistake_gives_one_error_that_names_it(name, capfd):
    text, expected = ALL_BAD[name]
    loaded = read_text(text, "a")
    (error,) = loaded.errors
    assert expected in error.message
    assert error.line > 0
    assert loaded.policies == ()
    assert capfd.readouterr().err == ""


def test_the_images_of_a_file_count_towards_its_limit_on_expressions():
    match = f"match: {{images: {[f'^team{number}/' for number in range(64)]}}}"
    assert read_text(many_rules(20, match), "a").errors == ()
    assert "limit of 200,000 RE2 instructions" in read_text(many_rules(40, match), "a").errors[0].message


def test_all_errors_are_reported_each_on_its_line():
    text = FULL.replace("paused", "pasued").replace("[MissingSecret]", "").replace("1h30m", "5")
    text += "      action: Skip\n---\n" + rule("action: Nope") + "---\n[unclosed\n"
    assert [error.line for error in read_text(text, "a").errors] == [8, 13, 21, 34, 39, 42]


def test_one_broken_document_spoils_the_file():
    assert read_text(policy() + "---\n" + policy("{mode: x}", name="b"), "a").policies == ()


def test_a_policy_defined_twice_in_a_file_is_refused():
    (error,) = read_text(policy() + "---\n" + policy(), "a").errors
    assert str(error) == "a:6: TriagePolicy ml/training is also defined on line 1"


@pytest.mark.parametrize(
    ("text", "scope"),
    [
        (rule("action: x"), {"ml"}),
        (rule("action: Skip, action: Report"), {"ml"}),
        (rule("action: x") + "---\n" + policy(namespace="web"), {"ml", "web"}),
        (json.dumps({"kind": "List", "items": [data(rule("action: x"))]}), {"ml"}),
        (rule("action: x") + "---\n" + cluster_policy(), None),
        (rule("action: x") + "---\n[", None),
        (policy() + cluster_policy(), None),
        (policy(namespace="ml, namespace: web"), None),
        (policy(namespace=None), None),
        (policy(namespace="ML"), None),
        (policy().replace("TriagePolicy", "TriagePolcy"), None),
    ],
)
def test_a_broken_file_has_a_scope_only_where_that_is_certain(text, scope):
    loaded = read_text(text, "a")
    assert loaded.errors
    assert loaded.scope == scope


def test_users_text_reaches_messages_only_in_printable_form():
    (error,) = read_text(rule(r'action: "\e[2J\u202eSkip\n"'), "a").errors
    assert error.message.isprintable()
    assert r"\x1b[2J" in error.message


def test_a_broken_resource_names_the_field_and_pauses_only_its_namespace():
    loaded = read_resource(data(match("causes: [Evictd]")))
    assert loaded.scope == {"ml"}
    assert str(loaded.errors[0]).startswith("TriagePolicy ml/training: spec.rules[0].match.causes[0]: unknown cause")


def test_a_broken_cluster_resource_speaks_for_all_namespaces():
    loaded = read_resource(data(cluster_policy("{mode: x}")))
    assert (loaded.source, loaded.scope) == ("ClusterTriagePolicy default", None)


def test_what_the_api_server_adds_to_a_resource_is_ignored():
    obj = data(policy())
    obj["metadata"] |= {"newField": 1, "annotations": {ANNOTATION: "x" * 300_000}}
    assert read_resource(obj | {"status": {"rules": 0}}).policies


@pytest.mark.parametrize("spec", [{"x": "a" * 300_000}, {"x": [0] * 20_000}, {"x": json.loads("[" * 99 + "]" * 99)}])
def test_the_limits_hold_for_resources(spec):
    loaded = read_resource(data(policy()) | {"spec": spec})
    assert "limit" in loaded.errors[0].message
    assert loaded.scope == {"ml"}


def applied(written, stored):
    obj = data(stored)
    obj["spec"].setdefault("mode", "Enforce")
    obj["metadata"]["annotations"] = {ANNOTATION: json.dumps(data(written))}
    return read_resource(obj)


@pytest.mark.parametrize(
    ("written", "stored", "expected"),
    [
        (match("causes: [Evicted], containers: null"), match("causes: [Evicted]"), "containers: has no value"),
        (match("causes: [Evicted], contianers: [a]"), match("causes: [Evicted]"), "did you mean"),
        (policy("{mode: null}"), policy(), "mode: has no value"),
    ],
)
def test_a_field_dropped_on_its_way_into_the_cluster_is_still_refused(written, stored, expected):
    loaded = applied(written, stored)
    assert loaded.policies == ()
    assert expected in loaded.errors[0].message


def test_the_annotation_is_ignored_once_the_resource_was_changed_by_other_means():
    assert applied(match("causes: [Evicted], containers: null"), match("causes: [Evicted], containers: [a]")).policies
    assert applied(policy("{paused: true}"), policy()).policies[0].paused is False


@settings(max_examples=200, deadline=None)
@given(st.integers(0, len(FULL)), st.integers(0, 20), st.text(" \n\t:-[]{},&*!|>'\"#%<?\\a0\ufeff", max_size=6))
def test_any_edit_gives_policies_or_errors_and_never_an_exception(start, length, insert):
    loaded = read_text(FULL[:start] + insert + FULL[start + length :], "a")
    assert not (loaded.policies and loaded.errors)


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)
FULL_DATA = data(FULL)


@settings(max_examples=200, deadline=None)
@given(st.data(), JSON_VALUES)
def test_any_value_in_a_resource_gives_a_policy_or_errors(draws, value):
    obj = parent = copy.deepcopy(FULL_DATA)
    while True:
        key = draws.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
        if not isinstance(parent[key], dict | list) or draws.draw(st.integers(0, 4)) == 4:
            break
        parent = parent[key]
    parent[key] = value
    loaded = read_resource(obj)
    assert bool(loaded.policies) != bool(loaded.errors)

import pytest
import yaml
from jsonschema import Draft7Validator

from generators.policy_schemas import crd, json_schema
from tests.unit.policy.reading.samples import BAD, BAD_BEYOND_SCHEMA, GOOD
from triage.policy.reading import read_text
from triage.policy.reading.policies import POLICIES

VALIDATOR = Draft7Validator(json_schema())
DOCUMENTS = GOOD | {name: text for name, (text, _) in BAD.items()}


def test_the_schema_is_valid():
    Draft7Validator.check_schema(json_schema())


@pytest.mark.parametrize("name", DOCUMENTS)
def test_schema_and_reader_agree(name):
    document = yaml.safe_load(DOCUMENTS[name])
    good = name in GOOD
    assert (not read_text(DOCUMENTS[name], "a").errors) == good
    assert VALIDATOR.is_valid(document) == good
    assert VALIDATOR.is_valid({"apiVersion": "v1", "kind": "List", "items": [document]}) == good


@pytest.mark.parametrize("name", BAD_BEYOND_SCHEMA)
def test_only_the_reader_finds_the_rest(name):
    assert VALIDATOR.is_valid(yaml.safe_load(BAD_BEYOND_SCHEMA[name][0]))


def undescribed(schema):
    for name, inner in schema.get("items", schema).get("properties", {}).items():
        if name != "metadata":
            yield from undescribed(inner) if inner.get("description") else [name]


@pytest.mark.parametrize("kind", POLICIES)
def test_kubectl_explain_has_words_for_every_field(kind):
    assert list(undescribed(crd(kind)["spec"]["versions"][0]["schema"]["openAPIV3Schema"])) == []

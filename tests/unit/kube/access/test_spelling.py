"""What the YAML of a kubeconfig means where parsers differ."""

import json

import pytest

from tests.unit.kube.access.clusters import certificate, plugin, read
from triage.kube.errors import CredentialsError, KubeError

TEXTS = ["12:30", "012345670123", "012345678901", "1.10", "3600", "1_000", "0x1F", "=", "y", "true", "2026-01-01"]


def spelled(config, text):
    """The kubeconfig, with this YAML in place of each "HERE"."""
    return json.dumps(config).replace('"HERE"', text)


@pytest.mark.parametrize("text", TEXTS)
async def test_a_plugins_arguments_and_variables_arrive_as_written(cluster, text):
    user = plugin(script='echo "$1 $V" > got', args=["HERE"], env=[{"name": "V", "value": "HERE"}])
    await cluster.ask_with(spelled(cluster.config(user), text))
    assert read("got") == f"{text} {text}\n"


@pytest.mark.parametrize("text", TEXTS)
async def test_so_do_tokens_and_names(cluster, text):
    seen = await cluster.ask_with(spelled(cluster.config({"token": "HERE"}), text).replace('"it"', text))
    assert seen.authorization == f"Bearer {text}"


@pytest.mark.parametrize(("text", "token"), [("!!str null", "null"), ("!!binary YWJj", "abc"), ("!!int 7", "7")])
async def test_yamls_own_tags_are_known(cluster, text, token):
    assert (await cluster.ask_with(spelled(cluster.config({"token": "HERE"}), text))).authorization == f"Bearer {token}"


@pytest.mark.parametrize(("yes", "no"), [("y", "n"), ("Yes", "No"), ("ON", "OFF"), ("true", "false")])
async def test_booleans_are_kubectls(cluster, yes, no):
    config = cluster.config(cluster={"certificate-authority-data": None, "insecure-skip-tls-verify": "HERE"})
    await cluster.ask_with(spelled(config, yes))
    with pytest.raises(KubeError, match="certificate verify failed"):
        await cluster.ask_with(spelled(config, no))


async def test_an_extension_has_kubectls_types(cluster):
    user = plugin(script='printf %s "$KUBERNETES_EXEC_INFO" > info', provideClusterInfo=True)
    config = cluster.config(user, {"extensions": [{"name": "client.authentication.k8s.io/exec", "extension": "HERE"}]})
    await cluster.ask_with(spelled(config, "{on: [12:30, 010, 09, 0x1F, 1_000, 1.10, 1e3, n, 'n', =, ~, _1]}"))
    expected = {"true": ["12:30", 8, 9, 31, 1000, 1.1, 1000, False, "n", "=", None, "_1"]}
    assert json.loads(read("info"))["spec"]["cluster"]["config"] == expected


@pytest.mark.parametrize(
    "user",
    [
        "{as: admin, <<: {as: viewer}}",
        "{<<: {as: admin}, as: viewer}",
        "{<<: [{as: viewer}, {as: admin}]}",
        "{as: admin, as: viewer}",
        "{as: viewer, '<<': {as: admin}}",
        "{other: &a {as: viewer}, as: admin, <<: *a}",
    ],
)
async def test_keys_override_each_other_in_kubectls_order(cluster, user):
    assert (await cluster.ask_with(spelled(cluster.config("HERE"), user))).headers["Impersonate-User"] == "viewer"


@pytest.mark.parametrize("text", ["!s3cret ", "!!s3cret ", "*s3cret", "!!binary s3cret", "{[s3cret]: a}"])
async def test_a_password_that_is_read_as_yaml_is_refused_by_its_field_and_not_shown(cluster, text):
    with pytest.raises(CredentialsError, match='line 1: invalid YAML: "password"') as refusal:
        await cluster.ask_with(spelled(cluster.config({"username": "zoe", "password": "HERE"}), text))
    assert "s3cret" not in str(refusal.value)


async def test_a_key_in_the_field_for_its_file_is_not_shown(cluster):
    user = certificate("zoe")
    user["client-key"] = key = user.pop("client-key-data")
    with pytest.raises(CredentialsError, match=r"client-key .* cannot be read") as refusal:
        await cluster.ask(user)
    assert key[60:80] not in str(refusal.value)

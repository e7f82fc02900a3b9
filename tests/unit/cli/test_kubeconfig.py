"""Which cluster and credentials a kubeconfig comes to. No request is sent."""

import json
import os
from pathlib import Path

import pytest

from triage.kube.credentials import Access
from triage.kube.errors import CredentialsError


def write(path, current=None, user=None, namespace="ml", name="c", **cluster):
    config = {
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": namespace}}],
        "clusters": [{"name": name, "cluster": {"server": f"https://{Path(path).name}.invalid", **cluster}}],
        "users": [{"name": name, "user": user or {"token": f"of-{path}"}}],
    }
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(json.dumps(config | ({"current-context": current} if current else {})))
    return path


def with_plugin(script, **fields):
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin", **fields}
    write("kube/config", "c", {"exec": plugin})
    Path("kube/plugin").write_text(f"#!/bin/sh\n{script}\n")
    Path("kube/plugin").chmod(0o755)
    return Access("kube/config")


def printing(**status):
    return f"echo '{json.dumps({'status': status})}'"


@pytest.fixture
def _listed(monkeypatch):
    Path("blank").write_text("# nothing here\n")
    files = ["absent", "blank", "", write("a"), write("b", "c", namespace="b"), write("d", "d", name="d")]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(files))


@pytest.mark.usefixtures("_listed")
async def test_in_a_list_the_first_file_to_set_something_wins():
    found = await Access().load()
    assert (found.configuration.host, found.authorization, found.namespace) == (
        "https://a.invalid",
        "Bearer of-a",
        "ml",
    )


@pytest.mark.usefixtures("_listed")
async def test_the_flags_come_before_the_list():
    assert (await Access(context="d").load()).authorization == "Bearer of-d"
    assert (await Access("b").load()).namespace == "b"
    with pytest.raises(CredentialsError, match="no context called e"):
        await Access(context="e").load()
    with pytest.raises(CredentialsError, match=r"no context called d\\r$"):
        await Access(context="d\r").load()


async def test_a_plugin_is_found_beside_the_kubeconfig_and_told_what_it_asks_for():
    script = f'echo "$KUBERNETES_EXEC_INFO" > "$1.$SUFFIX"; {printing(token="t")}'
    access = with_plugin(script, args=["info"], env=[{"name": "SUFFIX", "value": "json"}], provideClusterInfo=True)
    assert (await access.load()).authorization == "Bearer t"
    assert json.loads(read("info.json"))["spec"]["cluster"] == {"server": "https://config.invalid"}


async def test_a_plugins_certificate_is_used_until_it_expires():
    status = printing(clientCertificateData="cert", clientKeyData="key", expirationTimestamp="2999-01-01T00:00:00Z")
    found = await with_plugin(status).load()
    assert (read(found.configuration.cert_file), read(found.configuration.key_file)) == ("cert", "key")
    assert 2500 < found.good_until.year < 2999


@pytest.mark.parametrize(
    ("script", "fields", "words"),
    [
        ("echo please sign in >&2; exit 3", {}, "failed with status 3. please sign in$"),
        ("echo s3cret", {}, "did not print an ExecCredential$"),
        (printing(), {}, "neither a token nor a certificate"),
        ("", {"command": "./absent", "installHint": "Install it\nfirst."}, "cannot be run: .* Install it first."),
    ],
)
async def test_a_plugin_that_fails_gives_one_line(script, fields, words):
    with pytest.raises(CredentialsError, match=words):
        await with_plugin(script, **fields).load()


def read(path):
    return Path(path).read_text()

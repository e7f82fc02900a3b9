"""The `oidc` auth-provider, against an issuer that accepts each refresh token once."""

import asyncio
import json
import time
from base64 import urlsafe_b64encode
from pathlib import Path

import pytest
import time_machine
import yaml
from aiohttp import web

from tests.unit.kube.access.clusters import AUTHORITY, encoded, read, send_one, serving_as, write
from triage.kube import oidc
from triage.kube.client import Client
from triage.kube.credentials import Access
from triage.kube.errors import CredentialsError


def jwt(seconds):
    claims = json.dumps({"exp": int(time.time()) + seconds, "sub": "???>>>???>>>"})
    return f"e30.{urlsafe_b64encode(claims.encode()).decode().rstrip('=')}.c2ln"


class Issuer:
    def __init__(self):
        self.url, self.issued, self.good = "", [], "refresh-0"
        self.rotates, self.public_client = True, False

    async def handle(self, request):
        if request.path == "/.well-known/openid-configuration":
            return web.json_response({"token_endpoint": f"{self.url}/token"})
        form, basic = await request.post(), request.headers.get("Authorization")
        if not (form.get("client_id") == "kube" if self.public_client else basic == "Basic a3ViZTphJTJCYg=="):
            return web.json_response({"error": "invalid_client"}, status=401)
        if (form["grant_type"], form["refresh_token"]) != ("refresh_token", self.good):
            return web.json_response({"error": "invalid_grant"}, status=400)
        self.issued.append(jwt(3600))
        answer = {"access_token": "unused", "id_token": self.issued[-1]}
        if self.rotates:
            answer["refresh_token"] = self.good = f"refresh-{len(self.issued)}"
        return web.json_response(answer)

    def user(self, changes=None):
        config = {
            "idp-issuer-url": self.url,
            "idp-certificate-authority-data": encoded(AUTHORITY.cert_pem),
            "client-id": "kube",
            "client-secret": "a+b",
            "id-token": jwt(-60),
            "refresh-token": "refresh-0",
        }
        return {"auth-provider": {"name": "oidc", "config": config | (changes or {})}}


@pytest.fixture
async def issuer(serve):
    return await serve(serving_as(AUTHORITY.issue_cert("127.0.0.1")), Issuer)


def saved(file="kube/config"):
    config = yaml.safe_load(read(file))["users"][0]["user"]["auth-provider"]["config"]
    return config["id-token"], config["refresh-token"]


async def test_a_token_that_is_still_good_is_used_as_it_is(cluster, issuer):
    assert (await cluster.ask(issuer.user({"id-token": (token := jwt(120))}))).authorization == f"Bearer {token}"
    assert issuer.issued == []


async def test_a_token_field_comes_before_the_provider(cluster, issuer):
    assert (await cluster.ask(issuer.user() | {"token": "t"})).authorization == "Bearer t"
    assert issuer.issued == []


@pytest.mark.parametrize("rotates", [True, False])
async def test_an_expired_token_is_refreshed_once_and_saved(cluster, issuer, rotates):
    issuer.rotates = rotates
    await cluster.ask(issuer.user())
    await send_one("kube/config")
    [token] = issuer.issued
    assert [each.authorization for each in cluster.seen] == [f"Bearer {token}"] * 2
    assert saved() == (token, issuer.good)


async def test_a_client_needs_no_secret_and_the_ca_may_be_a_file(cluster, issuer):
    issuer.public_client, authority = True, str(write("ca.pem", AUTHORITY.cert_pem.bytes()))
    changes = {"client-secret": "", "idp-certificate-authority-data": "", "idp-certificate-authority": authority}
    assert (await cluster.ask(issuer.user(changes))).authorization == f"Bearer {issuer.issued[0]}"


async def test_saving_changes_nothing_else(cluster, issuer):
    config = cluster.config(issuer.user() | {"as": "n", "as-groups": ["1e3", "no", "é"]})
    file = write("real", json.dumps(config))
    file.chmod(0o640)
    (link := Path("kube/link")).symlink_to("real")
    await send_one(link)
    config["users"][0]["user"]["auth-provider"]["config"] |= {
        "id-token": issuer.issued[0],
        "refresh-token": "refresh-1",
    }
    assert yaml.safe_load(read(file)) == config
    assert 'as: "n"' in read(file)  # kubectl would read it as false without the quotes
    assert file.stat().st_mode & 0o777 == 0o640
    assert sorted(each.name for each in file.parent.iterdir()) == ["link", "real"]


@pytest.mark.parametrize("read_only", [False, True])
async def test_a_running_client_refreshes_again_and_again(cluster, issuer, monkeypatch, read_only):
    def deny(*_):
        raise PermissionError

    if read_only:  # A file's mode would not stop root.
        monkeypatch.setattr(oidc, "_write", deny)
    async with Client(Access(str(write("config", json.dumps(cluster.config(issuer.user())))))) as client:
        for minutes in (0, 30, 61, 90, 122):
            with time_machine.travel(time.time() + minutes * 60):
                await client.request(dict, "GET", "/version")
    assert [each.authorization for each in cluster.seen] == [f"Bearer {issuer.issued[n]}" for n in (0, 0, 1, 1, 2)]


@pytest.mark.parametrize("read_only", [False, True])
async def test_two_clients_with_one_access_spend_a_refresh_token_once(cluster, issuer, monkeypatch, read_only):
    if read_only:
        monkeypatch.setattr(oidc, "_write", lambda *_: None)
    access = Access(str(write("config", json.dumps(cluster.config(issuer.user({"id-token": jwt(120)}))))))
    async with Client(access) as main, Client(access) as election:
        with time_machine.travel(time.time() + 600):
            await asyncio.gather(*(each.request(dict, "GET", "/version") for each in (main, election)))
    [token] = issuer.issued
    assert [each.authorization for each in cluster.seen] == [f"Bearer {token}"] * 2


async def test_kubectls_lock_is_respected(cluster, issuer, monkeypatch):
    monkeypatch.setattr(oidc, "_LOCK_PAUSE_SECONDS", 0)
    lock = write("config.lock", "")
    with pytest.raises(CredentialsError, match=r"config\.lock exists"):
        await cluster.ask(issuer.user())
    assert (saved()[1], read(lock)) == ("refresh-0", "")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"idp-certificate-authority-data": ""}, "cannot be refreshed at .*certificate verify failed"),
        ({"refresh-token": "s3cret"}, "answered 40. with invalid_grant.*; sign in again"),
        ({"refresh-token": ""}, "no valid id-token, and no refresh-token"),
        ({"id-token": "s3cret"}, "id-token is not a JWT"),
    ],
)
async def test_a_token_that_cannot_be_refreshed_gives_the_reason(cluster, issuer, changes, words):
    with pytest.raises(CredentialsError, match=words) as refusal:
        await cluster.ask(issuer.user(changes))
    assert "s3cret" not in str(refusal.value)
    assert issuer.issued == cluster.seen == []


@pytest.mark.parametrize("start", ["https://", "ftp://", ""])
@pytest.mark.parametrize("password", ["s3cret", "a s3cret", "a/s3cret", "a@s3cret", "[s3cret", "s3cret€"])
async def test_a_password_in_the_issuers_url_is_not_shown(cluster, issuer, start, password):
    url = issuer.url.replace("https://", f"{start}zoe:{password}@")
    with pytest.raises(CredentialsError, match=r"cannot be refreshed at 127\.0\.0\.1") as refusal:
        await cluster.ask(issuer.user({"idp-issuer-url": url, "refresh-token": "spent"}))
    assert "s3cret" not in str(refusal.value)


async def test_saving_keeps_the_spelling_of_what_has_no_quotes(cluster, issuer):
    written = ["12:30", "0123", "1.10", "y", "=", "1e3", "2026-01-01"]
    await cluster.ask_with(json.dumps(cluster.config(issuer.user()))[:-1] + f", other: [{', '.join(written)}]}}")
    assert read("kube/config").endswith("other:\n" + "".join(f"- {each}\n" for each in written))

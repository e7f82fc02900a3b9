"""Which server we believe, and how we reach it, given the fields of a kubeconfig's cluster."""

import asyncio
import json
import ssl
from base64 import b64encode
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from urllib.parse import urlsplit

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import ec

from tests.unit.kube.access.clusters import AUTHORITY, certificate, encoded, serving_as, write
from triage.kube.errors import CredentialsError, KubeError

KEY = ec.generate_private_key(ec.SECP256R1())


def key_pem(encryption):
    return KEY.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, encryption)


def bare_certificate(name, extension):
    """It has no key identifiers and no key usage, like those of older clusters, and Python 3.13 is strict on that."""
    subject, issuer = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (name, "kubernetes"))
    now, day = datetime.now(UTC), timedelta(days=1)
    builder = x509.CertificateBuilder(
        issuer, subject, KEY.public_key(), x509.random_serial_number(), now - day, now + day
    )
    return builder.add_extension(extension, critical=False).sign(KEY, hashes.SHA256()).public_bytes(pem.Encoding.PEM)


async def test_a_ca_that_only_strict_checks_refuse_is_trusted(serve):
    authority = bare_certificate("kubernetes", x509.BasicConstraints(ca=True, path_length=None))
    leaf = bare_certificate("api", x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(write("server.pem", leaf + key_pem(pem.NoEncryption())))
    seen = await (await serve(tls)).ask(cluster={"certificate-authority-data": b64encode(authority).decode()})
    assert seen.authorization == "Bearer t"


@pytest.mark.parametrize("trusted", ["the intermediate", "the server's own"])
async def test_the_trusted_certificate_need_not_be_a_root(serve, trusted):
    intermediate = AUTHORITY.create_child_ca()
    issued = intermediate.issue_cert("127.0.0.1")
    anchor = intermediate.cert_pem if trusted == "the intermediate" else issued.cert_chain_pems[0]
    seen = await (await serve(serving_as(issued))).ask(cluster={"certificate-authority-data": encoded(anchor)})
    assert seen.authorization == "Bearer t"


@pytest.mark.parametrize(
    "fields",
    [
        {"certificate-authority-data": encoded(trustme.CA().cert_pem)},
        {"certificate-authority-data": None},
        {"certificate-authority-data": None, "insecure-skip-tls-verify": False},
        {"tls-server-name": "other.invalid"},
    ],
    ids=["another CA", "the system's CAs", "not insecure", "another name"],
)
async def test_a_server_that_is_not_proven_gets_no_request(cluster, fields):
    with pytest.raises(KubeError, match="certificate verify failed"):
        await cluster.ask(cluster=fields)
    assert cluster.seen == []


async def test_a_common_name_proves_nothing(serve):
    cluster = await serve(serving_as(AUTHORITY.issue_cert("192.0.2.1", common_name="api.invalid")))
    with pytest.raises(KubeError, match="certificate verify failed"):
        await cluster.ask(cluster={"tls-server-name": "api.invalid"})


async def test_the_check_can_be_given_a_name_or_be_skipped(serve):
    cluster = await serve(serving_as(AUTHORITY.issue_cert("api.invalid")))
    await cluster.ask(cluster={"tls-server-name": "api.invalid"})
    await cluster.ask(cluster={"certificate-authority-data": None, "insecure-skip-tls-verify": True})
    assert len(cluster.seen) == 2


async def test_compression_can_be_turned_off(cluster):
    assert "gzip" in (await cluster.ask()).headers["Accept-Encoding"]
    assert "gzip" not in (await cluster.ask(cluster={"disable-compression": True})).headers.get("Accept-Encoding", "")


async def test_the_servers_path_is_kept_and_its_query_is_not(cluster):
    seen = await cluster.ask(cluster={"server": f"{cluster.url}/k8s/clusters/c-1/?a=b"})
    assert seen.path == "/k8s/clusters/c-1/version"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"insecure-skip-tls-verify": True}, "certificate-authority and insecure-skip-tls-verify are both set"),
        ({"insecure-skip-tls-verify": "false"}, "Expected `bool`, got `str` - at `insecure-skip-tls-verify`"),
        ({"certificate-authority": "ca.pem"}, "certificate-authority and certificate-authority-data are both set"),
        ({"certificate-authority-data": "YQ=="}, "certificate-authority is not a certificate"),
        ({"certificate-authority-data": "***"}, "certificate-authority-data is not base64"),
        ({"certificate-authority-data": "", "certificate-authority": "absent"}, "certificate-authority .* cannot be"),
        ({"proxy-url": "socks5://zoe:s3cret@ADDRESS"}, "proxy-url is a SOCKS proxy"),
        ({"proxy-url": "zoe:s3cret@ADDRESS"}, "proxy-url is not a URL"),
        ({"server": ""}, "server is not a URL"),
        ({"server": "https://127.0.0.1:port"}, "server is not a URL"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_what_cannot_be_honoured_is_refused_by_name(cluster, fields, words):
    fields = json.loads(json.dumps(fields).replace("ADDRESS", urlsplit(cluster.url).netloc))
    with pytest.raises(CredentialsError, match=words) as refusal:
        await cluster.ask(cluster=fields)
    assert "s3cret" not in str(refusal.value)
    assert cluster.seen == []


async def test_an_encrypted_key_is_refused_without_a_prompt(cluster):
    key = b64encode(key_pem(pem.BestAvailableEncryption(b"passphrase"))).decode()
    with pytest.raises(CredentialsError, match="client-key is encrypted"):
        await cluster.ask(certificate("zoe") | {"client-key-data": key})


async def test_a_bundle_with_a_corrupt_certificate_is_refused_with_that_cause(cluster):
    bundle = b"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n" + AUTHORITY.cert_pem.bytes()
    with pytest.raises(CredentialsError, match=r"certificate-authority .* bundle with a corrupt one"):
        await cluster.ask(cluster={"certificate-authority-data": b64encode(bundle).decode()})


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize(
    ("written", "sent"),
    [("zoe:a%40b", "zoe:a@b"), ("zoë:a €", "zoë:a €"), ("z%3Ae:%E2%82%AC%2541", "z:e:€%41"), ("zoe", "zoe:")],
)
async def test_a_proxy_gets_its_own_password_and_none_of_the_clusters_credentials(serve, scheme, written, sent):
    cluster, asked = await serve(serving_as(AUTHORITY.issue_cert("api.invalid"))), []

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(4096):
                writer.write(data)
        writer.close()

    async def tunnel(reader, writer):
        asked.append(await reader.readuntil(b"\r\n\r\n"))
        from_cluster, to_cluster = await asyncio.open_connection("127.0.0.1", urlsplit(cluster.url).port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(copy(reader, to_cluster), copy(from_cluster, writer))

    tls = serving_as(AUTHORITY.issue_cert("127.0.0.1", "api.invalid")) if scheme == "https" else None
    async with await asyncio.start_server(tunnel, "127.0.0.1", ssl=tls) as proxy:
        url = f"{scheme}://{written}@127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        seen = await cluster.ask({"token": "t", "as": "ann"}, {"proxy-url": url, "tls-server-name": "api.invalid"})
    [connect] = asked
    assert b"Proxy-Authorization: Basic %s\r\n" % b64encode(sent.encode()) in connect
    assert b"Bearer" not in connect
    assert (seen.authorization, seen.headers["Impersonate-User"]) == ("Bearer t", "ann")
    assert "Proxy-Authorization" not in seen.headers


async def test_a_proxys_refusal_does_not_show_its_password(cluster, serve):
    proxy = await serve(None)
    proxy.refused.add(None)
    with pytest.raises(KubeError, match="cannot reach the cluster") as refusal:
        await cluster.ask(cluster={"proxy-url": proxy.url.replace("//", "//zoe:s3cret@")})
    assert "s3cret" not in str(refusal.value)

"""A server on loopback that notes who each request is from, and the kubeconfig that leads to it."""

import json
import ssl
from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path

import trustme
from aiohttp import web

from triage.kube.client import Client
from triage.kube.credentials import Access

AUTHORITY = trustme.CA()


def encoded(pem):
    return b64encode(pem.bytes()).decode()


def certificate(name):
    issued = AUTHORITY.issue_cert(name)
    return {
        "client-certificate-data": encoded(issued.cert_chain_pems[0]),
        "client-key-data": encoded(issued.private_key_pem),
    }


def serving_as(issued):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.verify_mode = ssl.CERT_OPTIONAL
    AUTHORITY.configure_trust(tls)
    issued.configure_cert(tls)
    return tls


@dataclass
class Seen:
    path: str
    headers: object
    certificate: str | None

    @property
    def authorization(self):
        return self.headers.get("Authorization")


class Cluster:
    def __init__(self):
        self.url, self.seen, self.refused = "", [], set()

    async def handle(self, request):
        shown = request.transport.get_extra_info("peercert")
        self.seen.append(Seen(request.path, request.headers, shown["subjectAltName"][0][1] if shown else None))
        return web.json_response({}, status=401 if self.seen[-1].authorization in self.refused else 200)

    def config(self, user=None, cluster=None):
        fields = {"server": self.url, "certificate-authority-data": encoded(AUTHORITY.cert_pem)} | (cluster or {})
        return {
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [{"name": "it", "cluster": fields}],
            "users": [{"name": "it", "user": {"token": "t"} if user is None else user}],
        }

    async def ask(self, user=None, cluster=None):
        """Send one request with these fields, and return what arrived."""
        return await self.ask_with(json.dumps(self.config(user, cluster)).encode())

    async def ask_with(self, content):
        await send_one(write("config", content))
        return self.seen[-1]


def write(name, content):
    """The kubeconfig's folder is not the current one, so that relative paths are put to the test."""
    path = Path("kube", name)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(path):
    return Path(path).read_text()


async def send_one(kubeconfig):
    async with Client(Access(str(kubeconfig))) as client:
        await client.request(dict, "GET", "/version")


def plugin(status=None, script="", **fields):
    """A user whose plugin runs `script`, and then gives `status`."""
    version = "client.authentication.k8s.io/v1"
    answer = {"apiVersion": version, "kind": "ExecCredential", "status": status or {"token": "of-plugin"}}
    write("plugin", f"#!/bin/sh\n{script}\ncat <<'END'\n{json.dumps(answer)}\nEND\n").chmod(0o755)
    return {"exec": {"apiVersion": version, "command": "./plugin", "interactiveMode": "Never"} | fields}

"""Admission webhooks on loopback, each for the namespaces that it is given."""

import base64
import json
import ssl
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme

from testcluster import workloads
from testcluster.api import Json
from testcluster.namespace import Namespace
from testcluster.waiting import wait_for

_KIND = "MutatingWebhookConfiguration"
ALLOWED: Json = {"allowed": True}
TOO_MANY_REQUESTS: Json = {"allowed": False, "status": {"code": 429, "details": {"retryAfterSeconds": 120}}}


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


@contextmanager
def webhook(
    namespaces: Sequence[Namespace], operation: str, resource: str, respond: Callable[[Json], Json]
) -> Iterator[None]:
    """`respond` turns an AdmissionReview's request into its response. The block begins once the webhook is in force."""
    probed = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if (request := review.pop("request"))["kind"]["kind"] == "ConfigMap":
                probed.set()
            response = ALLOWED if request["kind"]["kind"] == "ConfigMap" else respond(request)
            body = json.dumps(review | {"response": response | {"uid": request["uid"]}}).encode()
            with suppress(OSError):  # the API server may have stopped waiting
                self.send_response(200)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    def is_in_force() -> bool:
        api.request("POST", api.path("ConfigMap", namespace=name), workloads.config_map("probe"), {"dryRun": "All"})
        return probed.is_set()

    api, name = namespaces[0].api, namespaces[0].name
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with _Server(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        client = {"url": f"https://127.0.0.1:{server.server_port}/", "caBundle": encoded(authority.cert_pem.bytes())}
        api.create(_configuration(namespaces, client, [(operation, resource), ("CREATE", "configmaps")]))
        try:
            wait_for("the webhook to take effect", is_in_force)
            yield
        finally:
            api.delete(_KIND, name)
            server.shutdown()


@contextmanager
def obstructing(namespaces: Sequence[Namespace], resource: str, response: Json | None = None) -> Iterator[list[Json]]:
    """Give pod-triage's writes this response, or with none let them hang. Yield the growing list of those writes."""
    writes: list[Json] = []
    over = threading.Event()

    def respond(request: Json) -> Json:
        text = json.dumps(request["object"])
        if "podtriage.io/" not in text and '"pod-triage"' not in text:
            return ALLOWED
        writes.append(request)
        if response is None:
            over.wait()
        return response or {"allowed": False}

    with webhook(namespaces, "CREATE" if resource == "events" else "UPDATE", resource, respond):
        try:
            yield writes
        finally:
            over.set()


def encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _configuration(namespaces: Sequence[Namespace], client: Json, writes: Sequence[tuple[str, str]]) -> Json:
    names = [each.name for each in namespaces]
    hook = {
        "name": "webhook.test.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 30,
        "clientConfig": client,
        "namespaceSelector": {
            "matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": names}]
        },
        "rules": [
            {"apiGroups": ["", "batch"], "apiVersions": ["v1"], "operations": [operation], "resources": [resource]}
            for operation, resource in writes
        ],
    }
    version = "admissionregistration.k8s.io/v1"
    return {"apiVersion": version, "kind": _KIND, "metadata": {"name": names[0]}, "webhooks": [hook]}

"""A mutating admission webhook on loopback, for the Jobs of one namespace."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme

from testcluster import workloads

_KIND = "MutatingWebhookConfiguration"


@contextmanager
def mutating_jobs(ns, patch):
    """Apply a JSON patch to every Job that is created in the namespace."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            answer = {"uid": review.pop("request")["uid"], "allowed": True, "patchType": "JSONPatch"}
            body = json.dumps(review | {"response": answer | {"patch": _base64(json.dumps(patch).encode())}}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        ns.api.create(_configuration(ns.name, server.server_port, authority))
        try:
            ns.wait_for("the webhook to take effect", lambda: _mutates(ns))
            yield
        finally:
            ns.api.delete(_KIND, ns.name)
            server.shutdown()


def _configuration(namespace, port, authority):
    hook = {
        "name": "jobs.test.podtriage.io",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 30,
        "clientConfig": {"url": f"https://127.0.0.1:{port}/", "caBundle": _base64(authority.cert_pem.bytes())},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [{"apiGroups": ["batch"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["jobs"]}],
    }
    version = "admissionregistration.k8s.io/v1"
    return {"apiVersion": version, "kind": _KIND, "metadata": {"name": namespace}, "webhooks": [hook]}


def _mutates(ns):
    probe = workloads.job("probe", workloads.succeeds())
    path = ns.api.path("Job", namespace=ns.name)
    admitted = json.loads(ns.api.request("POST", path, probe, {"dryRun": "All"}))
    return len(admitted["spec"]["template"]["spec"]["containers"]) > 1


def _base64(data):
    return base64.b64encode(data).decode()

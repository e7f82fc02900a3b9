"""An OCI registry on loopback whose answers a test sets, and changes, for each repository."""

import json
import re
import socket
import sys
import threading
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from testcluster import images

_ERRORS = {
    401: ("UNAUTHORIZED", "authentication required"),
    403: ("DENIED", "requested access to the resource is denied"),
    404: ("MANIFEST_UNKNOWN", "manifest unknown"),
    429: ("TOOMANYREQUESTS", "too many requests"),
    500: ("UNKNOWN", "internal error"),
    503: ("UNAVAILABLE", "service unavailable"),
}


@dataclass
class _Repository:
    status: int = 404
    image: images.Image | None = None
    requests: int = 0
    held: int = 0
    released: threading.Event = field(default_factory=threading.Event)


@dataclass(frozen=True)
class _Answer:
    status: int
    body: bytes
    headers: dict[str, str]


class Registry:
    """A repository answers 404 until told otherwise. Every tag of a repository is the same image."""

    def __init__(self) -> None:
        self._repositories: dict[str, _Repository] = {}
        self._lock = threading.Lock()
        self._server = _Server(self)
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()

    def image(self, name: str, tag: str = "1") -> str:
        """The reference to put in a pod. `fail`, `serve` and `hold` return it too."""
        return f"localhost:{self.port}/{name}:{tag}"

    def fail(self, name: str, status: int) -> str:
        if status not in _ERRORS:
            raise ValueError(f"status must be one of {sorted(_ERRORS)}")
        self._repository(name).status = status
        return self.image(name)

    def serve(self, name: str) -> str:
        self.release(name)
        return self._publish(name)

    def hold(self, name: str) -> str:
        """Serve the image, but keep its last layer back until `release`: a slow pull."""
        self._repository(name).released.clear()
        return self._publish(name)

    def replace(self, name: str) -> None:
        """Put another image under the same tag, and hold it: a slow pull on a node that has the old one."""
        self._repository(name).released.clear()
        self._repository(name).image = images.busybox(unique=uuid.uuid4().hex)

    def release(self, name: str) -> None:
        self._repository(name).released.set()

    def holding(self, name: str) -> bool:
        """Whether a pull is waiting for the held layer now."""
        return self._repository(name).held > 0

    def requests(self, name: str) -> int:
        """How many requests the repository has had. One pull makes one or more."""
        return self._repository(name).requests

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
        for name in list(self._repositories):
            self.release(name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _repository(self, name: str) -> _Repository:
        return self._repositories.setdefault(name, _Repository())

    def _publish(self, name: str) -> str:
        repository = self._repository(name)
        repository.image = repository.image or images.busybox(unique=uuid.uuid4().hex)
        repository.status = 200
        return self.image(name)

    def _answer(self, method: str, path: str) -> _Answer:
        route = re.fullmatch(r"/v2/(.+)/(manifests|blobs)/([^/]+)", path)
        if not route:
            return _Answer(200, b"{}", {}) if path == "/v2/" else _error(404)
        name, section, reference = route.groups()
        repository = self._repository(name)
        with self._lock:
            repository.requests += 1
        image = repository.image
        if repository.status != 200 or image is None:
            return _error(repository.status)
        blob = image.manifest if section == "manifests" else image.blobs.get(reference)
        if blob is None:
            return _error(404)
        if method == "GET" and blob == image.layers[-1] and not repository.released.is_set():
            with self._lock:
                repository.held += 1
            repository.released.wait()
            with self._lock:
                repository.held -= 1
        media_type = images.MANIFEST_TYPE if section == "manifests" else "application/octet-stream"
        return _Answer(200, blob, {"Content-Type": media_type, "Docker-Content-Digest": images.digest(blob)})


def _error(status: int) -> _Answer:
    code, message = _ERRORS[status]
    body = json.dumps({"errors": [{"code": code, "message": message}]}).encode()
    return _Answer(status, body, {"Content-Type": "application/json"})


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, registry: Registry) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = registry._answer

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a cancelled pull hangs up
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def handle(self) -> None:
        # Newer containerd tries TLS first, and falls back only if the reply is recognisably HTTP.
        if self.connection.recv(1, socket.MSG_PEEK) == b"\x16":
            self.connection.recv(65536)
            self.wfile.write(b"HTTP/1.0 400 Bad Request\r\n\r\n")
        else:
            super().handle()

    def do_GET(self) -> None:
        answer = self.server.answer(self.command, self.path.partition("?")[0])
        self.send_response(answer.status)
        for name, value in {**answer.headers, "Content-Length": str(len(answer.body))}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(answer.body)

    def do_HEAD(self) -> None:
        self.do_GET()

    def log_message(self, format: str, *args: Any) -> None:
        """Keep requests out of the test's output."""

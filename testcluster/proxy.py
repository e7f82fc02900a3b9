"""A proxy on loopback in front of the API server. It records every request, and goes wrong in the ways a test asks."""

import math
import socket
import ssl
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http.client import HTTPException, HTTPResponse, HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import parse_qsl, urlsplit

from testcluster import kubeconfig
from testcluster.cluster import Cluster

Kind = Literal["before", "after", "answer", "lose", "silence", "stall", "tear"]


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str]
    body: bytes = field(repr=False)
    token: str = field(repr=False)
    at: float = field(default_factory=time.monotonic)
    status: int = 0  # until there is an answer

    @property
    def resource(self) -> str:
        """The plural, or nothing for discovery."""
        parts = self.path.split("/")[3 if self.path.startswith("/api/") else 4 :]
        return parts[2] if len(parts) > 2 and parts[0] == "namespaces" else "".join(parts[:1])

    @property
    def watch(self) -> bool:
        return "watch" in self.query

    @property
    def listing(self) -> bool:
        return "limit" in self.query

    @property
    def write(self) -> bool:
        """A write to anything but a Lease."""
        return self.method != "GET" and self.resource != "leases"


When = Callable[[Request], object]


@dataclass
class Fault:
    """In force until it has struck `times` times or is cleared. As a context manager it clears itself."""

    kind: Kind
    when: When
    times: float
    callback: Callable[[], object] = lambda: None
    status: int = 0
    retry_after: int | None = None
    hits: int = 0
    cleared: threading.Event = field(default_factory=threading.Event)

    def clear(self) -> None:
        self.cleared.set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()


class Proxy:
    """It passes on the caller's own token, and has none to add. `close` raises what a callback raised."""

    def __init__(self, cluster: Cluster, folder: Path) -> None:
        self.requests: list[Request] = []
        self.kubeconfig = folder / "kubeconfig"
        self._address = urlsplit(cluster.server).netloc
        self._tls = ssl.create_default_context(cafile=cluster.ca)
        self._faults: list[Fault] = []
        self._watches: dict[socket.socket, Request] = {}
        self._errors: list[BaseException] = []
        self._lock = threading.Lock()
        self._server = _Server(self)
        self.use_token(cluster.token)
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()

    def use_token(self, token: str) -> None:
        """Replace `kubeconfig`, in one step, with one that has this token."""
        kubeconfig.write(self.kubeconfig, "proxy", f"http://127.0.0.1:{self._server.server_port}", {"token": token})

    def seen(self, when: When = bool, since: float = 0) -> list[Request]:
        return [request for request in list(self.requests) if request.at >= since and when(request)]

    def before(self, when: When, callback: Callable[[], object], times: float = 1) -> Fault:
        """Call back before the server gets the request. A callback that waits delays it."""
        return self._add(Fault("before", when, times, callback))

    def after(self, when: When, callback: Callable[[], object], times: float = 1) -> Fault:
        """Call back once the server has answered, before the client hears of it. `when` can see the status."""
        return self._add(Fault("after", when, times, callback))

    def answer(self, when: When, status: int, retry_after: int | None = None, times: float = math.inf) -> Fault:
        """Answer in the server's place, in plain text."""
        return self._add(Fault("answer", when, times, status=status, retry_after=retry_after))

    def lose_answer(self, when: When, times: float = math.inf) -> Fault:
        """Hang up once the server has answered. `when` can see the status."""
        return self._add(Fault("lose", when, times))

    def silence(self, when: When, times: float = math.inf) -> Fault:
        """A watch, open or new, stays open and never sends anything again."""
        return self._add(Fault("silence", when, times))

    def stall(self, when: When) -> Fault:
        """A watch, open or new, keeps its lines back until the fault is cleared."""
        return self._add(Fault("stall", when, math.inf))

    def tear(self, when: When, times: float = 1) -> Fault:
        """A watch sends half of its next line and hangs up."""
        return self._add(Fault("tear", when, times))

    def cut(self, when: When = bool) -> None:
        """Hang up on the watches that are open now."""
        for connection, request in list(self._watches.items()):
            if when(request):
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
        for fault in self._faults:
            fault.clear()
        self.cut()
        if self._errors:
            raise self._errors[0]

    def _add(self, fault: Fault) -> Fault:
        with self._lock:
            self._faults = [each for each in self._faults if not each.cleared.is_set()] + [fault]
        return fault

    def _strike(self, kind: Kind, request: Request) -> Fault | None:
        with self._lock:
            for fault in self._faults:
                if (
                    fault.kind == kind
                    and fault.hits < fault.times
                    and not fault.cleared.is_set()
                    and fault.when(request)
                ):
                    fault.hits += 1
                    break
            else:
                return None
        fault.callback()
        return fault

    def _serve(self, client: "_Handler", request: Request) -> bool:
        """Return whether the client's connection may be used again."""
        self.requests.append(request)
        if request.watch:  # before the faults are tried, so that none slips between a new fault and a `cut`
            self._watches[client.connection] = request
        try:
            return self._forward(client, request)
        finally:
            self._watches.pop(client.connection, None)

    def _forward(self, client: "_Handler", request: Request) -> bool:
        self._strike("before", request)
        if fault := self._strike("answer", request):
            request.status = fault.status
            client.reply(fault.status, "text/plain", fault.retry_after, b"the proxy says no\n")
            return True
        with closing(HTTPSConnection(self._address, context=self._tls, timeout=300)) as server:
            server.request(request.method, client.path, request.body or None, dict(client.headers))
            response = server.getresponse()
            request.status = response.status
            if request.watch and response.status == 200:
                return self._stream(client, request, response)
            body = response.read()
        self._strike("after", request)
        if self._strike("lose", request):
            return False
        client.reply(response.status, "application/json", response.getheader("Retry-After"), body)
        return True

    def _stream(self, client: "_Handler", request: Request, response: HTTPResponse) -> bool:
        client.reply(200, "application/json", None, None)
        while True:
            line = response.readline()
            if self._strike("silence", request):
                client.connection.recv(1)  # until the client gives up
                return False
            if fault := self._strike("stall", request):
                fault.cleared.wait()
            chunk = b"%x\r\n%s\r\n" % (len(line), line)
            if line and self._strike("tear", request):
                client.wfile.write(chunk[: len(chunk) // 2])
                return False
            client.wfile.write(chunk)
            if not line:
                return True


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, proxy: Proxy) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.proxy = proxy

    def handle_error(self, request: Any, client_address: Any) -> None:
        # Either side may go away, and the other then finds its connection closed.
        if (error := sys.exception()) and not isinstance(error, OSError | HTTPException):
            self.proxy._errors.append(error)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        target = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        del self.headers["Accept-Encoding"]
        request = Request(self.command, target.path, dict(parse_qsl(target.query)), body, token)
        self.close_connection = not self.server.proxy._serve(self, request)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET  # noqa: N815  # the names that http.server looks for

    def reply(self, status: int, content_type: str, retry_after: object, body: bytes | None) -> None:
        """With no body, chunks follow."""
        self.send_response_only(status)
        self.send_header("Content-Type", content_type)
        if retry_after is not None:
            self.send_header("Retry-After", str(retry_after))
        self.send_header(*(("Transfer-Encoding", "chunked") if body is None else ("Content-Length", str(len(body)))))
        self.end_headers()
        self.wfile.write(body or b"")

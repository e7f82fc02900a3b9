"""An HTTP server on loopback that keeps the JSON which is posted to it, as a chat tool or a webhook would get it."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass(frozen=True)
class Post:
    path: str
    headers: Mapping[str, str]
    body: Any


@dataclass(frozen=True)
class Answer:
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    text: str = "ok"


@dataclass
class Receiver:
    url: str = ""  # with no path
    posts: list[Post] = field(default_factory=list)  # also those that were refused
    respond: Callable[[Post], Answer] = field(default=lambda _: Answer())
    closing: threading.Event = field(default_factory=threading.Event)

    def bodies(self, path: str = "") -> list[Any]:
        return [post.body for post in self.posts if path in ("", post.path)]

    def hang(self, _: Post) -> Answer:
        """Set `respond` to this for a server that never answers."""
        self.closing.wait()
        return Answer(503)


@contextmanager
def receiving() -> Iterator[Receiver]:
    receiver = Receiver()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            post = Post(self.path, dict(self.headers), json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            receiver.posts.append(post)
            answer = receiver.respond(post)
            with suppress(OSError):  # the client may have stopped waiting
                self.send_response(answer.status)
                for name, value in answer.headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answer.text.encode())

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        receiver.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield receiver
        finally:
            receiver.closing.set()
            server.shutdown()
